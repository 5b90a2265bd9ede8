"""Fit a set of models on one topology, in the order of their `plan`."""

from collections.abc import Callable, Iterable, Sequence

import numpy as np

from phylosel.engine.coordinates import Coordinates, Optimum
from phylosel.engine.curvature import Curvature
from phylosel.engine.fitter import Fitter
from phylosel.models.model import Model, nesting
from phylosel.parallel.threads import Pending, Threads
from phylosel.selection.contenders import BIC_MARGIN, FINE_TOLERANCE, to_refine, twins, within
from phylosel.selection.free_rates import CategorySearch, descend_free_rates, gamma_of
from phylosel.selection.local_optima import (
    SAME_LNL,
    LocalOptima,
    LocalOptimum,
    approach,
    capped,
    descend,
    explore,
    restart,
    shifted,
)
from phylosel.selection.plan import Step, plan
from phylosel.selection.restarts import Restarts
from phylosel.selection.starts import embed
from phylosel.selection.swaps import SHAKES, Swap, find_swaps, try_all_swaps


class Search:
    def __init__(
        self, coordinates: Coordinates, workers: Threads[Fitter], fitted: Callable[[Optimum, int, int], None]
    ) -> None:
        """`fitted` is called with each new optimum, the number of models done, and the number asked for so far."""
        self.coordinates, self._workers, self._fitted = coordinates, workers, fitted
        self._found: dict[Model, Pending[LocalOptima]] = {}
        self._approached: dict[Model, Pending[LocalOptima]] = {}
        self._categories: dict[Model, Pending[CategorySearch]] = {}  # by the gamma model that gives the curves
        self._tried: set[tuple[int, Optimum]] = set()  # restarts from nested models
        self.optima: dict[Model, Optimum] = {}

    def fit(self, models: Sequence[Model]) -> None:
        """Add the models to `optima`."""
        new = dict.fromkeys(model for model in models if model not in self.optima)
        order, found, total = self.start(list(new)), {}, len(self.optima) + len(new)
        for model in filter(new.__contains__, order):
            found[model] = self._found[model].result()[0].optimum
            self._fitted(found[model], len(self.optima) + len(found), total)
        self.optima |= {model: found[model] for model in new}

    def find(self, models: Sequence[Model]) -> list[Optimum]:
        """The optima of models that need not be candidates."""
        self.start(models)
        return [self.optima.get(model) or self._found[model].result()[0].optimum for model in models]

    def local_optima(self, models: Sequence[Model]) -> list[LocalOptimum]:
        """As `find`, with the curvature that the first fit of each learnt."""
        return [LocalOptimum(found, self._found[found.model].result()[0].curvature) for found in self.find(models)]

    def start(self, models: Sequence[Model]) -> Iterable[Model]:
        """Submit those that are new, and all that they start from. Return them in the order in which they will end."""
        free = [model for model in models if model.rates.kind == "R"]
        planned = [model for model in models if model.rates.kind != "R"] + [gamma_of(_head(model)) for model in free]
        order = []
        if any(model not in self._found for model in planned):
            for step in plan(tuple(dict.fromkeys(planned))):
                order.append(step.model)
                if step.model not in self._found:
                    self._found[step.model] = self._submit(step)
        for model in (*map(_head, free), *free):
            if model not in self._found:
                self._found[model] = self._submit_free_rates(model)
        return dict.fromkeys([*order, *models])

    def expected_gain(self, model: Model) -> float:
        """About what the last category of a FreeRate model that has been started adds to lnL. It needs no fit."""
        search = self._categories[gamma_of(_head(model))]
        return self._workers.submit(_expected_gain, model, search, after=[search]).result()

    def contend(self, models: Sequence[Model]) -> bool:
        """Whether any of them is in contention."""
        return not set(models).isdisjoint(within(self.coordinates, [*self.optima.values()], BIC_MARGIN))

    def challenge(self, restarts: bool) -> None:
        """Look further for the optima of the models in contention."""
        workers, optima = self._workers, self.optima
        swaps = [swap for pending in self._found.values() for swap in pending.result()[0].swaps]
        contending = within(self.coordinates, [*optima.values()], BIC_MARGIN)
        fits = [(optima[model], self._found[model].result()[0].curvature) for model in contending]
        if swaps:  # they came from models of one rate category, and the leader may have others
            shakes = [workers.submit(find_swaps, *fits[0], [shake]) for shake in range(SHAKES)]
            swaps = [swap for pending in shakes for swap in pending.result()] + swaps
        for pending in [workers.submit(_challenge, *fit, swaps) for fit in fits]:
            optima[pending.result().model] = pending.result()
        optima |= Restarts(self.coordinates, workers, optima).run(at_random=restarts)
        self.mend_nesting()

    def refine(self) -> None:
        """Converge further where the ranking turns on the branch lengths."""
        workers, optima = self._workers, self.optima
        same = twins(self.coordinates, optima)
        chosen = dict.fromkeys(same.get(model, model) for model in to_refine(self.coordinates, [*optima.values()]))
        fits = [(model, optima[model].point, self._curvature(model)) for model in chosen]
        for pending in [workers.submit(Fitter.maximise, *fit, FINE_TOLERANCE) for fit in fits]:
            optima[pending.result().model] = pending.result()
        # On a flat ridge, two models may only now have met.
        same = {model: twin for model, twin in twins(self.coordinates, optima).items() if model in chosen} | same
        optima |= {model: embed(self.coordinates, optima[twin], model) for model, twin in same.items()}

    def _curvature(self, model: Model) -> Curvature | None:
        """None if the model has since moved to another optimum."""
        first = self._found[model].result()[0]
        return first.curvature if first.optimum is self.optima[model] else None

    def _submit_free_rates(self, model: Model) -> Pending[LocalOptima]:
        submit, gamma = self._workers.submit, gamma_of(model)
        if (head := _head(model)) != model:
            return submit(_descend, model, self._found[head], after=[self._found[head]])
        if gamma not in self._categories:
            self._categories[gamma] = submit(_category_search, self._found[gamma], after=[self._found[gamma]])
        return submit(_explore_categories, model, self._categories[gamma], after=[self._categories[gamma]])

    def _submit(self, step: Step) -> Pending[LocalOptima]:
        """Exploring is a task of its own, so that the first rich models can overlap: all other models wait for them."""
        # The first +I model of a group needs only a rough optimum of its relatives, and so need not wait for theirs.
        early = not step.similar and step.model.rates.invariant
        starts = self._approached if early else self._found
        needs = {model: starts[model] for model in (*step.similar, *step.guides, *(step.simpler or ()))}
        found = self._approached[step.model] = self._workers.submit(_take, step, needs, after=list(needs.values()))
        if step.simpler is None:
            return found
        relatives = [self._found[model] for model in step.relatives]
        return self._workers.submit(_explore, found, relatives, after=[found, *relatives])

    def mend_nesting(self) -> bool:
        """Restart each model that lies below one nested in it from that one's estimates. Return whether any did."""
        if not (models := tuple(self.optima)):
            return False
        nested = nesting(models)
        mended = False
        while True:
            optima = list(self.optima.values())
            lnl = np.array([optimum.lnl for optimum in optima])
            order = np.argsort(-lnl, kind="stable")
            best = order[nested[order].argmax(axis=0)]
            below = np.flatnonzero(lnl[best] > lnl + SAME_LNL).tolist()
            faults = {(i, optima[best[i]]) for i in below if not capped(optima[i], optima[best[i]])} - self._tried
            if not faults:
                return mended
            self._tried, mended = self._tried | faults, True
            for pending in [self._workers.submit(restart, models[i], start) for i, start in faults]:
                optimum = pending.result().optimum
                self.optima[optimum.model] = max(self.optima[optimum.model], optimum, key=lambda found: found.lnl)


def _take(fitter: Fitter, step: Step, needs: dict[Model, Pending[LocalOptima]]) -> LocalOptima:
    known = {model: pending.result() for model, pending in needs.items()}
    # Of the models that contain another, the one that fits worst is nearest to it.
    nearest = min(range(len(step.similar)), key=lambda i: known[step.similar[i]][0].optimum.lnl, default=0)
    closest = known[step.similar[nearest]] if step.similar else []
    if step.guides:
        closest = shifted(closest, known[step.guides[nearest]], known[step.guides[-1]])
    if step.simpler is None:
        return descend(fitter, step.model, closest)
    return approach(fitter, step.model, closest, [known[model][0] for model in step.simpler])


def _explore(fitter: Fitter, found: Pending[LocalOptima], relatives: list[Pending[LocalOptima]]) -> LocalOptima:
    return explore(fitter, found.result(), [relative.result()[0] for relative in relatives])


def _category_search(fitter: Fitter, gamma: Pending[LocalOptima]) -> CategorySearch:
    return CategorySearch(fitter, gamma.result()[0])


def _explore_categories(fitter: Fitter, model: Model, search: Pending[CategorySearch]) -> LocalOptima:
    return search.result().explore(fitter, model)


def _expected_gain(fitter: Fitter, model: Model, search: Pending[CategorySearch]) -> float:
    return search.result().gain(fitter, model.rates)


def _descend(fitter: Fitter, model: Model, richest: Pending[LocalOptima]) -> LocalOptima:
    return descend_free_rates(fitter, model, richest.result())


def _challenge(fitter: Fitter, optimum: Optimum, curvature: Curvature, swaps: list[Swap]) -> Optimum:
    optimum = try_all_swaps(fitter, optimum, curvature, swaps)
    if optimum.model.rates.kind == "R":
        return CategorySearch(fitter, LocalOptimum(optimum, curvature)).challenge(fitter).optimum
    return optimum


def _head(model: Model) -> Model:
    """The FreeRate model whose categories are searched for this one."""
    return model if model.family.single_rate else model.richest()
