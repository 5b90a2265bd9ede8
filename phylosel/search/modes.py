"""Find a model's optima: from scratch, from simpler rate models, or from those of a relative."""

from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass

from phylosel.fitting.curvature import Curvature
from phylosel.fitting.fitter import TOLERANCE, Fitter, Optimum
from phylosel.fitting.objective_kernel import SHAPE
from phylosel.likelihood.pruning_kernel import Floats
from phylosel.models.model import Model
from phylosel.search.starts import embed, exploring_starts, plain_start
from phylosel.search.swaps import CLOSE, POSSIBLE, Swap, find_swaps, try_swaps

SAME_LNL = 2e-3
HUB_TOLERANCE = TOLERANCE / 10
_MODE_MARGIN = 3.0  # a mode is dropped once it is this far below the best, in lnL

# The shape coordinate at which the ridge of +I+G is sampled; with four categories, alpha 14, 1.6, 0.7, 0.36, 0.2, 0.11.
_RIDGE = (0.02, 0.16, 0.34, 0.55, 0.76, 0.93)
_RIDGE_DEPTH = 5.0  # the walk along it ends this far below the best


@dataclass(frozen=True, eq=False)
class Mode:
    optimum: Optimum
    curvature: Curvature
    swaps: Sequence[Swap] = ()


Modes = list[Mode]  # the best first


def explore(fitter: Fitter, model: Model, similar: Modes, simpler: list[Mode]) -> Modes:
    """Search widely: from the modes of a `similar` model, and around the optima of `simpler` rate models."""
    coordinates, rates = fitter.coordinates, model.rates
    modes = [_climb(fitter, model, mode.optimum.point, mode.curvature) for mode in similar]
    starts = (start for mode in simpler for start in exploring_starts(coordinates, mode.optimum, rates))
    if not modes:
        modes.append(_climb(fitter, model, next(starts) if simpler else plain_start(coordinates, model), None))
    if rates.kind == "R":
        modes += [_climb(fitter, model, start, None) for start in starts]
    for nested in (mode.optimum for mode in simpler if mode.optimum.model.nested_in(model)):
        best = _distinct(modes)[0].optimum
        if nested.lnl > best.lnl + SAME_LNL and not capped(best, nested):
            modes.append(restart(fitter, model, nested))
    if rates.kind == "G" and rates.invariant:
        modes += _ridge_modes(fitter, _distinct(modes))
    swaps = [swap for mode in (*similar[:1], *simpler) for swap in mode.swaps]
    if rates.categories == 1:
        swaps += find_swaps(fitter, _distinct(modes)[0].optimum, modes[0].curvature)
    return _settle(fitter, modes, swaps, POSSIBLE)


def descend(fitter: Fitter, model: Model, similar: Modes) -> Modes:
    """Follow each mode of a similar model into this one."""
    modes = [Mode(fitter.maximise(model, mode.optimum.point, mode.curvature), mode.curvature) for mode in similar]
    return _settle(fitter, modes, similar[0].swaps, CLOSE)


def restart(fitter: Fitter, model: Model, nested: Optimum) -> Mode:
    """Climb from the estimates of a model that is nested in this one, and so end no lower."""
    return _climb(fitter, model, embed(fitter.coordinates, nested, model.rates), None)


def capped(optimum: Optimum, nested: Optimum) -> bool:
    """Whether `optimum` stands at the largest alpha and cannot quite reach the equal rates of `nested`."""
    rates = optimum.categories[0]
    return optimum.model.rates.kind == "G" and not nested.model.rates.kind and rates[-1] - rates[0] < 0.1


def _climb(fitter: Fitter, model: Model, start: Floats, curvature: Curvature | None) -> Mode:
    return Mode(fitter.maximise(model, start, curvature, HUB_TOLERANCE), fitter.learnt_curvature())


def _ridge_modes(fitter: Fitter, modes: Modes) -> Iterator[Mode]:
    """Invariant sites and a small alpha explain the same thing, and the ridge between them can have several tops.

    Walk along it either way from the best, with alpha held, and climb wherever it turns up again.
    """
    best, shape = modes[0], fitter.coordinates.branches + SHAPE
    model, here = best.optimum.model, best.optimum.point[shape]
    for direction in (-1, 1):
        last, rising = best.optimum, False
        stops = [stop for stop in _RIDGE[::direction] if (stop - here) * direction > 0.04]
        for stop in stops:
            found = fitter.maximise(model, last.point, best.curvature, tolerance=0.01, held={shape: stop})
            onward = found.gradient[shape] * direction > 0
            # A top lies behind if the ridge has risen and now falls, and ahead if it still rises at the end.
            if ((rising or found.lnl > last.lnl) and not onward) or (onward and stop == stops[-1]):
                peak = last if rising and last.lnl > found.lnl else found
                known = any(abs(mode.optimum.point[shape] - peak.point[shape]) < 0.1 for mode in modes[1:])
                if not known and peak.lnl > best.optimum.lnl - 2 * _MODE_MARGIN:
                    yield _climb(fitter, model, peak.point, None)
            if found.lnl < best.optimum.lnl - _RIDGE_DEPTH and not onward:
                break
            last, rising = found, onward


def _settle(fitter: Fitter, modes: Iterable[Mode], swaps: Sequence[Swap], margin: float) -> Modes:
    """The modes that are worth following, each once and with the best of the swaps."""
    kept = _distinct(modes)
    for i, mode in enumerate(kept if swaps else ()):
        optimum, tried = try_swaps(fitter, mode.optimum, mode.curvature, swaps, margin)
        kept[i] = Mode(optimum, mode.curvature, tried)
    return _distinct(kept)


def _distinct(modes: Iterable[Mode]) -> Modes:
    kept: Modes = []
    for mode in sorted(modes, key=lambda mode: -mode.optimum.lnl):
        if not kept or kept[0].optimum.lnl - _MODE_MARGIN < mode.optimum.lnl < kept[-1].optimum.lnl - SAME_LNL:
            kept.append(mode)
    return kept
