"""The mixtures of a run: those that the user lists, and those that --mixtures adds to the best single model."""

from collections.abc import Callable, Sequence

import numpy as np
from msgspec.structs import replace

from phylosel.engine.coordinates import Optimum
from phylosel.engine.fitter import Fitter
from phylosel.models.candidates import MAX_SEARCHED, Candidates
from phylosel.models.empirical import published_matrix
from phylosel.models.family import Family
from phylosel.models.mixture import ANY_MATRIX, FREE, PROFILE_SETS, Mixture, published_mixture
from phylosel.models.model import Model, nesting
from phylosel.models.rates import Rates
from phylosel.parallel.threads import Threads
from phylosel.selection.class_search import ClassSearch
from phylosel.selection.free_rates import CategorySearch
from phylosel.selection.growth import Penalty
from phylosel.selection.local_optima import SAME_LNL, LocalOptimum, capped
from phylosel.selection.mixture_starts import by_weight, embedded
from phylosel.selection.named_mixtures import fit_named, single_relative
from phylosel.selection.search import Search

_PILOT = "C20"  # it chooses the matrix for all the profiles
_MOST_ORDERS = 3  # in which the classes of a listed mixture are added


class Mixtures:
    """The `search` has fitted the single models."""

    def __init__(
        self, search: Search, workers: Threads[Fitter], penalty: Penalty, progress: Callable[[int, int], None]
    ) -> None:
        self._search, self._workers, self._penalty, self._progress = search, workers, penalty, progress
        self._classes, self._found = ClassSearch(workers, self._score), dict[Model, LocalOptimum]()

    def run(self, candidates: Candidates) -> list[Optimum]:
        self._fit([model for model in candidates.models if model.is_mixture])
        if candidates.mixtures is not None and self._search.optima:
            best = min(self._search.optima.values(), key=self._scored).model
            if candidates.mixtures:
                self._add_named(candidates, best)
            else:
                self._add_classes(candidates, best)
        self._mend_nesting()
        return [local.optimum for local in self._found.values()]

    def _fit(self, models: Sequence[Model]) -> None:
        new = [model for model in dict.fromkeys(models) if model not in self._found]
        given = [model for model in new if not any(component.family.block for component in model.components)]
        sources = self._search.local_optima(list(map(single_relative, given)))
        tasks = {
            model: self._workers.submit(fit_named, model, source) for model, source in zip(given, sources, strict=True)
        }
        for number, model in enumerate(new):
            self._found[model] = tasks[model].result() if model in tasks else self._built(model)
            self._progress(
                len(self._search.optima) + len(self._found),
                len(self._search.optima) + len(self._found) + len(new) - number - 1,
            )

    def _built(self, model: Model) -> LocalOptimum:
        """With each of the first few classes as the one that the others are added to."""
        components, found = model.components, []
        for first in list({component: i for i, component in enumerate(components)}.values())[:_MOST_ORDERS]:
            [single] = self._search.local_optima([Model((components[first]._replace(rate=1.0),), model.rates)])
            alone = replace(single, optimum=replace(single.optimum, model=Model((components[first],), model.rates)))
            found.append(self._classes.build(replace(model, components=components[first:] + components[:first]), alone))
        return self._workers.submit(
            _from_nested, model, max(found, key=lambda local: local.optimum.lnl).optimum
        ).result()

    def _add_named(self, candidates: Candidates, best: Model) -> None:
        """All under gamma rates. Then two sets of profiles get free weights, and the best of all other rate models."""
        gamma = Rates(
            "G",
            4,
            median=any(model.rates.median for model in candidates.models),
            ascertainment=candidates.ascertainment,
        )
        sets = {mixture.name: mixture for mixture in candidates.mixtures or ()}

        def model(mixture: Mixture, matrix: Family, counted: bool = False) -> Model:
            """A definition's own matrix and rate model hold."""
            kind, count = (mixture.variation[:1], int(mixture.variation[1:])) if mixture.variation else ("G", 4)
            rates = replace(gamma, kind=kind, categories=count, median=gamma.median and kind == "G")
            is_open = not mixture.has_profiles or mixture.matrix == ANY_MATRIX
            return Model.mixed(mixture, matrix if is_open else published_matrix(mixture.matrix), counted, rates)

        matrices = dict.fromkeys(
            [best.family, *(one.family for one in candidates.models if one.family == published_matrix("LG"))]
        )
        matrix = self._best([model(sets[_PILOT], one) for one in matrices]).family if _PILOT in sets else best.family
        fixed = {name: model(mixture, matrix) for name, mixture in sets.items()}
        self._fit(list(fixed.values()))
        if _PILOT in sets:
            leader = self._best([fixed[name] for name in PROFILE_SETS])
            for name in (name for name in PROFILE_SETS if name == _PILOT or fixed[name] == leader):
                self._fit(
                    [model(sets[name], matrix, True), model(published_mixture(name + FREE) or sets[name], matrix)]
                )
        winner = self._best(list(self._found))
        others = (
            [replace(winner.rates, invariant=True)] if any(one.rates.invariant for one in candidates.models) else []
        )
        self._refit(winner, others + ([best.rates] if best.rates.kind == "R" and not winner.fused else []))

    def _add_classes(self, candidates: Candidates, best: Model) -> None:
        """Under the best model's rates, until a class fails to improve the score. Then under other rate models."""
        choices = list(dict.fromkeys(model.components[0] for model in candidates.models if not model.is_mixture))
        [current], grown = self._search.local_optima([best]), []
        while len(current.optimum.model.components) < MAX_SEARCHED:
            larger = self._classes.grow(current, choices)
            grown.append(optimum := by_weight(self._search.coordinates, larger.optimum))
            self._keep(replace(larger, optimum=optimum))
            self._progress(len(self._search.optima) + len(self._found), len(self._search.optima) + len(self._found) + 1)
            if not self._scored(optimum) < self._scored(current.optimum):
                break
            current = larger
        others = [model.rates for model in candidates.models if model.rates.kind != "R" and model.rates != best.rates]
        place = grown.index(min(grown, key=self._scored))
        for optimum in grown[max(place - 1, 0) : place + 1]:  # the last class may only make up for the rate model
            self._refit(optimum.model, others)

    def _refit(self, model: Model, others: Sequence[Rates]) -> None:
        models = [other for rates in dict.fromkeys(others) if (other := model.with_rates(rates)) not in self._found]
        for task in [self._workers.submit(_with_other_rates, other, self._found[model]) for other in models]:
            self._keep(task.result())

    def _mend_nesting(self) -> None:
        """Restart each mixture that lies below a model in it from that one's estimates, the simplest first."""
        singles = list(self._search.optima.values())
        mixtures = sorted(self._found, key=lambda model: model.free_parameters)
        nested = nesting((*self._search.optima, *mixtures))[:, len(singles) :]
        for model, inside in zip(mixtures, nested.T, strict=True):
            optima, own = [*singles, *(self._found[one].optimum for one in mixtures)], self._found[model].optimum
            best = max((optima[i] for i in np.flatnonzero(inside)), key=lambda optimum: optimum.lnl)
            if best.lnl > own.lnl + SAME_LNL and not capped(own, best):
                self._keep(self._workers.submit(_from_nested, model, best).result())

    def _keep(self, local: LocalOptimum) -> None:
        known = self._found.setdefault(local.optimum.model, local)
        self._found[local.optimum.model] = max(known, local, key=lambda one: one.optimum.lnl)

    def _best(self, models: Sequence[Model]) -> Model:
        self._fit(models)
        return min(models, key=lambda model: self._scored(self._found[model].optimum))

    def _score(self, model: Model, lnl: float) -> float:
        return self._penalty(model.free_parameters) - 2 * lnl

    def _scored(self, optimum: Optimum) -> float:
        return self._score(optimum.model, optimum.lnl)


def _from_nested(fitter: Fitter, model: Model, nested: Optimum) -> LocalOptimum:
    optimum = fitter.maximise(model, embedded(fitter.coordinates, nested, model), None)
    return LocalOptimum(optimum, fitter.learnt_curvature())


def _with_other_rates(fitter: Fitter, model: Model, source: LocalOptimum) -> LocalOptimum:
    coordinates, optimum = fitter.coordinates, source.optimum
    if model.rates.kind == "R" and not model.fused:
        return CategorySearch(fitter, source).explore(fitter, model)[0]
    pinv, alpha = coordinates.pinv_and_alpha(optimum)
    pinv = pinv or coordinates.constant_share * (0.2 if model.rates.kind else 0.7)
    start = coordinates.with_rates(model, optimum.point, pinv, alpha or 0.7, *optimum.categories.tolist())
    return LocalOptimum(fitter.maximise(model, start, None), fitter.learnt_curvature())
