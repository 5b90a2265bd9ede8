"""FreeRate's local optima: searched for on rate curves, one category at a time, and then fitted on the tree."""

import threading
from collections.abc import Iterable, Iterator

from phylosel.engine.coordinates import Coordinates, Optimum
from phylosel.engine.fitter import Fitter
from phylosel.engine.rate_curves import Categories, Category, RateCurves
from phylosel.models.model import Model
from phylosel.models.rates import RICHEST_GAMMA, Rates
from phylosel.selection.local_optima import RICH_TOLERANCE, SAME_LNL, LocalOptima, LocalOptimum, descend, settle
from phylosel.selection.starts import split
from phylosel.selection.swaps import POSSIBLE

_DISTINCT = 0.02  # in lnL, between two optima on the curves
_RIVAL = 1.5  # in lnL: an optimum this near the best on the curves may overtake it once the lengths are free
_MOST_RIVALS = 3
_EMPTY = 0.5  # sites in a category
_FASTER, _RARE = 5.0, 0.002  # a new fastest category, for the few sites that are misaligned or saturated


def gamma_of(model: Model) -> Model:
    """The relative whose optimum gives a FreeRate model its curves."""
    return model.with_rates(RICHEST_GAMMA[model.rates.ascertainment])


def descend_free_rates(fitter: Fitter, model: Model, richer: LocalOptima) -> LocalOptima:
    best, *others = descend(fitter, model, richer)
    if has_empty_category(fitter.coordinates, best.optimum):
        best = CategorySearch(fitter, best).challenge(fitter)
    return [best, *others]


def has_empty_category(coordinates: Coordinates, optimum: Optimum) -> bool:
    """Such a category could serve elsewhere. Its rate is arbitrary, too, and with it the length of the tree."""
    return bool(optimum.categories[1].min() * coordinates.sites < _EMPTY)


class CategorySearch:
    """The optima with each number of categories, on the curves of one fit. Threads may share it."""

    def __init__(self, fitter: Fitter, source: LocalOptimum) -> None:
        self._source, self._lock = source, threading.Lock()
        self._curves = RateCurves(fitter, source.optimum)
        free = source.optimum.model.rates.kind == "R"  # then its pairs are about other categories
        self._curvature = source.curvature.without_pairs() if free else source.curvature
        self._levels = [self._curves.climb([[(1.0, 1.0)]], False)]  # with 1, 2, ... categories

    def explore(self, fitter: Fitter, model: Model) -> LocalOptima:
        optima = [self._fit(fitter, model, found) for found in self._optima(fitter, model.rates)]
        return settle(fitter, optima, self._source.swaps, POSSIBLE)

    def gain(self, fitter: Fitter, rates: Rates) -> float:
        """Of the last category, on the curves. The invariant class counts as one."""
        count = rates.categories + rates.invariant
        return self._level(fitter, count)[0].lnl - self._level(fitter, count - 1)[0].lnl

    def challenge(self, fitter: Fitter) -> LocalOptimum:
        """The source, itself a FreeRate fit, or a better optimum. On its own curves, its categories lose nothing."""
        source, coordinates = self._source.optimum, fitter.coordinates
        rivals = self._optima(fitter, source.model.rates)
        slack = SAME_LNL if has_empty_category(coordinates, source) else 0.0
        if not slack:
            own = self._curves.nearest()
            rivals = [
                found for found in rivals if found.lnl > own.lnl - _RIVAL and abs(found.lnl - own.lnl) > _DISTINCT
            ]
        fits = (self._fit(fitter, source.model, found) for found in rivals)
        better = (local for local in fits if local.optimum.lnl > source.lnl - slack)
        return max(better, key=lambda local: local.optimum.lnl, default=self._source)

    def _fit(self, fitter: Fitter, model: Model, found: Categories) -> LocalOptimum:
        start, curvature = self._curves.start(model, found, self._curvature)
        return LocalOptimum(fitter.maximise(model, start, curvature, RICH_TOLERANCE), fitter.learnt_curvature())

    def _optima(self, fitter: Fitter, rates: Rates) -> list[Categories]:
        """+I+Rk lies between +Rk and +R(k+1), so it starts from both."""
        if not rates.invariant:
            return self._level(fitter, rates.categories)
        (rate, weight), *others = sorted(self._level(fitter, rates.categories)[0].categories)
        starts = [sorted(found.categories) for found in self._level(fitter, rates.categories + 1)]
        return _rivals(self._curves.climb([*starts, [(0.0, weight / 2), (2 * rate, weight / 2), *others]], True))

    def _level(self, fitter: Fitter, categories: int) -> list[Categories]:
        with self._lock:
            levels = self._levels
            while len(levels) < categories:
                fitter.check()
                exhausted = len(levels) > 1 and levels[-1][0].lnl < levels[-2][0].lnl + _DISTINCT
                starts = list(_enlarged(sorted(levels[-1][0].categories)))
                levels.append(_rivals(self._curves.climb(starts[-1:] if exhausted else starts, False)))
            return levels[categories - 1]


def _enlarged(categories: list[Category]) -> Iterator[list[Category]]:
    """With a new fastest category, and with each one split; the heaviest last."""
    yield [*categories, (_FASTER * categories[-1][0], _RARE)]
    for c in sorted(range(len(categories)), key=lambda c: categories[c][1]):
        yield split(categories, c)


def _rivals(optima: Iterable[Categories]) -> list[Categories]:
    """The best and those close to it."""

    def merit(found: Categories) -> float:
        """Among equals, two categories of one rate are better than an empty one."""
        return found.lnl + _DISTINCT * (min(weight for _, weight in found.categories[1:]) > _RARE / 2)

    best, *others = sorted(optima, key=merit, reverse=True)
    kept = [best]
    for found in others:
        if best.lnl - _RIVAL < found.lnl < kept[-1].lnl - _DISTINCT:
            kept.append(found)
    return kept[:_MOST_RIVALS]
