"""Find a model's optima: from scratch, from simpler rate models, or from those of a richer model."""

from collections.abc import Iterable, Sequence
from dataclasses import dataclass, replace

from phylosel.fitting.curvature import Curvature
from phylosel.fitting.fitter import TOLERANCE, Fitter, Optimum
from phylosel.likelihood.pruning_kernel import Floats
from phylosel.models.model import Model
from phylosel.search.starts import embed, exploring_starts, plain_start
from phylosel.search.swaps import Swap, try_swaps

SAME_LNL = 2e-3
_HUB_TOLERANCE = TOLERANCE / 4
_MODE_MARGIN = 3.0  # a mode is dropped once it is this far below the best, in lnL
_RIDGE_MARGIN = 10.0  # +I+G has several modes only if +I or +G alone comes about this close


@dataclass(frozen=True, eq=False)
class Mode:
    optimum: Optimum
    curvature: Curvature
    swaps: Sequence[Swap] = ()  # those that are too close to call for a similar model


Modes = list[Mode]  # the best first


def first_mode(fitter: Fitter, model: Model) -> Mode:
    return _climb(fitter, model, plain_start(fitter.coordinates, model), None)


def explore(fitter: Fitter, model: Model, known: Modes, simpler: list[Optimum], swaps: Sequence[Swap]) -> Modes:
    """A hub's modes: those that the `known` modes of a relative lead to, and those around the `simpler` rate models."""
    modes = [_climb(fitter, model, mode.optimum.point, mode.curvature) for mode in known]
    return _settle(fitter, _search_around(fitter, model, modes, simpler), swaps)


def descend(fitter: Fitter, model: Model, above: Modes, simpler: list[Optimum]) -> Modes:
    """Follow each mode of a richer or similar model into this one."""
    modes = [replace(mode, optimum=fitter.maximise(model, mode.optimum.point, mode.curvature)) for mode in above]
    return _settle(fitter, _search_around(fitter, model, modes, simpler), above[0].swaps)


def restart(fitter: Fitter, model: Model, nested: Optimum) -> Mode:
    """Climb from the estimates of a model that is nested in this one, and so end no lower."""
    return _climb(fitter, model, embed(fitter.coordinates, nested, model.rates), None)


def _climb(fitter: Fitter, model: Model, start: Floats, curvature: Curvature | None) -> Mode:
    return Mode(fitter.maximise(model, start, curvature, _HUB_TOLERANCE), fitter.learnt_curvature())


def _search_around(fitter: Fitter, model: Model, modes: Modes, simpler: list[Optimum]) -> Modes:
    closest = max((optimum.lnl for optimum in simpler), default=0.0)
    for optimum in simpler:
        for start in exploring_starts(fitter.coordinates, optimum, model.rates):
            best = max((mode.optimum.lnl for mode in modes), default=None)
            if best is None or model.rates.kind == "R" or (len(simpler) > 1 and best < closest + _RIDGE_MARGIN):
                modes.append(_climb(fitter, model, start, None))
    for optimum in simpler:
        if optimum.lnl > max(mode.optimum.lnl for mode in modes) + SAME_LNL:
            modes.append(restart(fitter, model, optimum))
    return modes


def _settle(fitter: Fitter, modes: Iterable[Mode], swaps: Sequence[Swap]) -> Modes:
    """The modes that are worth following, each once and with the best of the swaps."""
    kept = _distinct(modes)
    for i, mode in enumerate(kept if swaps else ()):
        optimum, close = try_swaps(fitter, mode.optimum, mode.curvature, swaps)
        kept[i] = Mode(optimum, mode.curvature, close)
    return _distinct(kept)


def _distinct(modes: Iterable[Mode]) -> Modes:
    kept: Modes = []
    for mode in sorted(modes, key=lambda mode: -mode.optimum.lnl):
        if not kept or kept[0].optimum.lnl - _MODE_MARGIN < mode.optimum.lnl < kept[-1].optimum.lnl - SAME_LNL:
            kept.append(mode)
    return kept
