"""Starts for the other optima that gamma rates bring. The optima in hand are given best first."""

import math
from collections.abc import Iterator, Sequence
from functools import partial

import numpy as np

from phylosel.data.arrays import Floats
from phylosel.engine.coordinates import Coordinates, Optimum
from phylosel.engine.curvature import Curvature
from phylosel.engine.fitter import Fitter, Target

# In the shape coordinate
_STOPS = (0.02, 0.16, 0.34, 0.55, 0.76, 0.93)  # with four categories, alpha 14, 1.6, 0.7, 0.36, 0.2 and 0.11
_TOO_NEAR = 0.06  # a stop this near the best optimum shows nothing new
_SAME_PEAK = 0.1  # a peak this near a known optimum is that one
# In lnL
_DEEP, _SHALLOW = 5.0, 1.0  # how far below the best a wide and a short walk end
_HOPELESS = 40.0  # below the best after one evaluation, which can be far too low
_STOP_TOLERANCE, _NOISE = 0.01, 0.02  # of the fit at a stop, and so of the difference between two
_SHORTFALL_SHARE = 0.02  # a stop far below the best needs less precision
_PARABOLA_SHARE = 0.7  # of the drop that the slopes at both ends predict
_TRAPPED_PINV = 0.6  # pinv's coordinate over the share of constant sites; the usual trap near +G lies below

_SATURATED = 1.3  # substitutions per column on the long branches, in the fastest category
SHORTER, LONGER = 1 / 3.5, 3.5  # about the ratio of neighbouring categories' rates
_SAME_SCALE = 1.7  # trees whose lengths differ by less are at one optimum
_SITES_PER_LNL = 2000  # sets the tolerance of a fit that only has to show its scale
_ROOT_OF_LONGEST = math.sqrt(2)  # a point holds about the square root of each length


def ridge_peaks(fitter: Fitter, optima: list[Optimum], curvature: Curvature, widely: bool) -> Iterator[Floats]:
    """Invariant sites and a small alpha explain the same thing, and lnL can have several peaks on the ridge between.

    A short walk only leaves the end near +G, which is the usual trap.
    """
    best, coordinates = optima[0], fitter.coordinates
    trapped = best.point[coordinates.pinv_at] < _TRAPPED_PINV * coordinates.constant_share
    if not best.model.rates.invariant or not (widely or trapped):
        return
    known = [other.point[coordinates.shape_at] for other in optima[1:]]
    for direction in (-1, 1) if widely else (-1,):
        for peak in _walk(fitter, best, curvature, direction, widely):
            new = all(abs(shape - peak.point[coordinates.shape_at]) >= _SAME_PEAK for shape in known)
            if new and peak.lnl > best.lnl - _DEEP:
                yield peak.point


def _walk(fitter: Fitter, best: Optimum, curvature: Curvature, direction: int, widely: bool) -> Iterator[Optimum]:
    """Profile lnL from `best` in one direction of alpha, and give the stops that lie near a peak."""
    shape, last, rising = fitter.coordinates.shape_at, best, False
    stops = [stop for stop in _STOPS[::direction] if (stop - best.point[shape]) * direction > _TOO_NEAR]
    for stop in stops:
        profile = partial(fitter.maximise, best.model, held={shape: stop}, target=Target(best.lnl, _SHORTFALL_SHARE))
        start = last.point
        if not widely:  # one evaluation spares the fit where the ridge is steep
            glimpse = profile(start, curvature, math.inf)
            if glimpse.lnl < best.lnl - _HOPELESS:
                return
            start = glimpse.point
        found = profile(start, curvature, _STOP_TOLERANCE)
        drop, step = last.lnl - found.lnl, stop - last.point[shape]
        # The drop over this step, if the slope at its start or at its end held all the way
        by_start, by_end = 0.0 if last is best else -last.gradient[shape] * step, -found.gradient[shape] * step
        if by_end > 0 and (rising or _hides_peak(drop, by_start, by_end)):
            yield last if rising and drop > 0 else found
        rising = by_end < 0
        if rising and stop == stops[-1]:
            yield found
        if not rising and found.lnl < best.lnl - (_DEEP if widely else _SHALLOW):
            return
        last = found


def _hides_peak(drop: float, by_start: float, by_end: float) -> bool:
    """Whether lnL may rise somewhere in or just after a step, although it falls at both ends.

    On a parabola the drop is the mean of those that the two slopes predict. If it is much less, lnL rose in between.
    If the final slope is under half of the mean slope, the curve is levelling off towards another peak.
    """
    rose = drop < _PARABOLA_SHARE * (by_start + by_end) / 2 - _NOISE
    levelling = by_end < drop / 2 - _NOISE
    return (rose or levelling) and drop < 1.5 * _SHALLOW


def other_scales(fitter: Fitter, optima: list[Optimum], factors: Sequence[float]) -> Iterator[Floats]:
    """Near saturation, a tree several times as long fits too, with each site a category slower."""
    best, coordinates = optima[0], fitter.coordinates
    lengths = coordinates.lengths(best.point)
    long, roughly = np.sort(lengths)[len(lengths) * 9 // 10], coordinates.sites / _SITES_PER_LNL
    if len(optima) > 1 and is_new_scale(coordinates, best, optima[1:]):
        return
    for factor in factors:
        if (
            long * best.categories[0, -1] * max(factor, 1) > _SATURATED * best.model.alphabet.width
            and not coordinates.frozen
        ):
            start = coordinates.with_lengths(best.point, lengths * factor)
            found = fitter.maximise(best.model, start, fitter.guess_curvature(best.model, start), roughly)
            if found.lnl > best.lnl or is_new_scale(coordinates, found, optima):
                yield found.point


def is_new_scale(coordinates: Coordinates, optimum: Optimum, others: list[Optimum]) -> bool:
    return all(not 1 / _SAME_SCALE < scale_ratio(coordinates, optimum, other) < _SAME_SCALE for other in others)


def scale_ratio(coordinates: Coordinates, optimum: Optimum, other: Optimum) -> float:
    """By the typical branch, since one saturated branch can be any length."""
    b, scale = coordinates.branches, coordinates.scale_at
    own, theirs = (float(np.minimum(found.point[:b], _ROOT_OF_LONGEST).sum()) for found in (optimum, other))
    return (own / theirs) ** 2 * math.exp(optimum.point[scale] - other.point[scale])
