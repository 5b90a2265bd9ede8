"""Mixtures whose classes have parameters of their own, built one class at a time (after Ren et al. 2025).

A new class starts from seeds: a fixed list of processes, ranked by what each would add to the mixture as it is. From
there it is fitted as the richest of its family, and then as each simpler member. Then all choose again, in turn, until
none changes.
"""

from collections.abc import Callable, Iterator, Sequence
from itertools import combinations
from typing import NamedTuple

import numpy as np
from msgspec.structs import replace

from phylosel.data.arrays import Floats
from phylosel.engine.coordinates import Optimum
from phylosel.engine.fitter import TOLERANCE, Fitter, Target
from phylosel.models.model import WEIGHTS, Component, Model
from phylosel.models.parameters import Values
from phylosel.parallel.threads import Threads
from phylosel.selection.local_optima import LocalOptimum
from phylosel.selection.mixture_starts import carried

Score = Callable[[Model, float], float]  # of a model with that lnL; smaller is better

_ENRICHED, _FASTER = 4.0, 5.0  # a seed's factor on some frequencies, and on some rates
_SEEDS = 3  # per frequency mode
_SHARES = np.array([0.01, 0.02, 0.05, 0.1, 0.2, 0.35, 0.5])  # the weights at which a seed is tried
_ROUGH, _SHORTFALL_SHARE, _PATIENCE = 0.01, 0.1, 60
_CLEARLY = 0.02  # better, in the score


class _Seed(NamedTuple):
    gain: float
    share: float
    frequencies: Values
    parameters: Values


class ClassSearch:
    def __init__(self, workers: Threads[Fitter], score: Score) -> None:
        self._workers, self._score = workers, score

    def build(self, model: Model, single: LocalOptimum) -> LocalOptimum:
        """A given mixture, from the optimum of its first class alone."""
        current = single
        for component in model.components[1:]:
            current = self._polished(self._best(self._with_new_class(current, component)))
        return current

    def grow(self, current: LocalOptimum, choices: Sequence[Component]) -> LocalOptimum:
        """The best mixture with one more class, where any class may be any of the `choices`."""
        richest = dict.fromkeys(choice._replace(family=choice.family.richest()) for choice in choices)
        new = len(current.optimum.model.components)
        starts = [self._with_new_class(current, component) for component in richest]
        best = self._best([self._chosen(self._best(found), new, choices) for found in starts])
        number, settled = new, 1  # the classes that have chosen since the last change
        while settled <= new:
            number = (number + 1) % (new + 1)
            freed = [self._workers.submit(_changed, best, number, component) for component in richest]
            rival = self._best([self._chosen(task.result(), number, choices) for task in freed])
            best, settled = (rival, 1) if self._scored(rival) < self._scored(best) - _CLEARLY else (best, settled + 1)
        return self._polished(best)

    def _with_new_class(self, current: LocalOptimum, component: Component) -> list[LocalOptimum]:
        seeds = self._workers.submit(_best_seeds, current.optimum, component).result()
        return [task.result() for task in [self._workers.submit(_seeded, current, component, seed) for seed in seeds]]

    def _chosen(self, rich: LocalOptimum, number: int, choices: Sequence[Component]) -> LocalOptimum:
        """With the best choice for one class, among those that differ from it only in ties.

        They are tried from few parameters to many, for as long as the rich one's lnL would let them win.
        """
        own, found = rich.optimum.model.components[number], list[LocalOptimum]()
        models = [
            _with_component(rich.optimum.model, number, choice)
            for choice in choices
            if choice._replace(family=choice.family.richest()) == own
        ]
        for size in sorted({model.free_parameters for model in models}):
            group = [model for model in models if model.free_parameters == size]
            # The lnL with which one of them would draw level
            needed = (self._score(group[0], 0.0) - min(map(self._scored, found), default=np.inf)) / 2
            if needed >= rich.optimum.lnl:
                break
            target = Target(needed if found else rich.optimum.lnl, _SHORTFALL_SHARE)
            found += [task.result() for task in [self._workers.submit(_tied, rich, model, target) for model in group]]
        return self._best(found or [rich])

    def _polished(self, rough: LocalOptimum) -> LocalOptimum:
        return self._workers.submit(_polished, rough.optimum).result()

    def _best(self, found: Sequence[LocalOptimum]) -> LocalOptimum:
        return min(found, key=self._scored)

    def _scored(self, local: LocalOptimum) -> float:
        return self._score(local.optimum.model, local.optimum.lnl)


def _with_component(model: Model, number: int, component: Component) -> Model:
    return replace(model, components=(*model.components[:number], component, *model.components[number + 1 :]))


def _polished(fitter: Fitter, rough: Optimum) -> LocalOptimum:
    return LocalOptimum(fitter.maximise(rough.model, rough.point, None, TOLERANCE / 5), fitter.learnt_curvature())


def _tied(fitter: Fitter, rich: LocalOptimum, model: Model, target: Target) -> LocalOptimum:
    optimum = fitter.maximise(model, rich.optimum.point, rich.curvature, _ROUGH, target=target, patience=_PATIENCE)
    return LocalOptimum(optimum, rich.curvature)


def _changed(fitter: Fitter, local: LocalOptimum, number: int, component: Component) -> LocalOptimum:
    model = _with_component(local.optimum.model, number, component)
    return LocalOptimum(fitter.maximise(model, local.optimum.point, None, _ROUGH), fitter.learnt_curvature())


def _seeded(fitter: Fitter, current: LocalOptimum, component: Component, seed: _Seed) -> LocalOptimum:
    coordinates, old = fitter.coordinates, current.optimum.model
    model = replace(old, components=(*old.components, component))
    point, _ = carried(coordinates, current, model, [*range(len(old.components)), None])
    weights = [*np.multiply(coordinates.fit(current.optimum).class_weights, 1 - seed.share), seed.share]
    point = coordinates.with_values(model, point, _values(model, -1, seed) | {WEIGHTS: weights})
    return LocalOptimum(fitter.maximise(model, point, None, _ROUGH), fitter.learnt_curvature())


def _values(model: Model, number: int, seed: _Seed) -> dict[str, Sequence[float]]:
    frequencies, exchange = model.component_blocks[number]
    return {frequencies.name: seed.frequencies} | ({exchange.name: seed.parameters} if exchange else {})


def _best_seeds(fitter: Fitter, current: Optimum, component: Component) -> list[_Seed]:
    coordinates, alone = fitter.coordinates, Model((component._replace(rate=1.0),), current.model.rates)
    [known] = fitter.pattern_lnls(current.model, current.point[None])
    fit, seeds = coordinates.fit(current), list(_seeds(alone, coordinates.counted_frequencies))
    base = coordinates.with_values(
        alone,
        np.resize(current.point, coordinates.size(alone)),
        {block.name: fit.values[block.name] for block in alone.rates.blocks},
    )
    points = np.array([coordinates.with_values(alone, base, _values(alone, 0, seed)) for seed in seeds])
    for number, lnl in enumerate(fitter.pattern_lnls(alone, points)):
        gains = _gains(lnl - known, coordinates.table.patterns.weights)
        seeds[number] = seeds[number]._replace(gain=gains.max(), share=_SHARES[gains.argmax()])
    return sorted(seeds, key=lambda seed: -seed.gain)[:_SEEDS]


def _gains(log_ratios: Floats, weights: Floats) -> Floats:
    """In lnL, if each of the _SHARES of the sites followed the seed."""
    ratios = np.exp(np.minimum(log_ratios, 300))
    return np.einsum("sp,p->s", np.log1p(np.outer(_SHARES, ratios - 1)), weights)


def _seeds(alone: Model, counted: Values) -> Iterator[_Seed]:
    """With each state or pair of states enriched; with equal rates, typical ones, and each fast set faster still."""
    [(frequencies, exchange)], states = alone.component_blocks, range(len(counted))
    profiles = [frequencies.fixed or counted]
    for some in [*combinations(states, 1), *combinations(states, 2)] if alone.frequency_mode == "ml" else ():
        enriched = np.where(np.isin(states, some), _ENRICHED, 1) * np.maximum(counted, 0.01)
        profiles.append(tuple(enriched / enriched.sum()))
    rates: list[Values] = [()]
    if exchange:
        places = range(len(exchange.items))
        faster = (np.where(np.isin(places, fast), _FASTER, 1) * exchange.typical for fast in alone.family.fast_sets)
        rates = [
            exchange.constrained(list(map(float, values)))
            for values in ([1.0] * len(places), exchange.typical, *faster)
        ]
    return (_Seed(0.0, 0.0, profile, own) for profile in profiles for own in dict.fromkeys(rates))
