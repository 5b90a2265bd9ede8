"""Find a model's optima: from scratch, from simpler rate models, or from those of a relative."""

from collections.abc import Sequence

from msgspec import Struct
from msgspec.structs import replace

from phylosel.data.arrays import Floats
from phylosel.engine.coordinates import Coordinates, Optimum
from phylosel.engine.curvature import Curvature
from phylosel.engine.fitter import TOLERANCE, Fitter
from phylosel.models.model import Model
from phylosel.selection.gamma_optima import LONGER, SHORTER, is_new_scale, other_scales, ridge_peaks, scale_ratio
from phylosel.selection.starts import embed, exploring_start, plain_start
from phylosel.selection.swaps import CLOSE, POSSIBLE, Swap, find_swaps, try_swaps

SAME_LNL = 2e-3  # two fits of one optimum differ by less
RICH_TOLERANCE = TOLERANCE / 5  # for a model that others start from, and take their curvature from
_KEPT_MARGIN = 3.0  # a local optimum is dropped once it is this far below the best, in lnL
_DRIFTED = 1.1  # if the tree's scale moves this much between relatives, the data barely determine it
_NEARLY_EQUAL = 0.1  # the range of the gamma rates at the largest alpha is below this
_DIFFERENT = 1.5  # a model this far below its relative, in lnL, may have optima that the other lacks


class LocalOptimum(Struct, eq=False):
    """With the curvature there, and the swaps that lead to others close by."""

    optimum: Optimum
    curvature: Curvature
    swaps: Sequence[Swap] = ()


LocalOptima = list[LocalOptimum]  # the best first


def approach(fitter: Fitter, model: Model, similar: LocalOptima, simpler: list[LocalOptimum]) -> LocalOptima:
    """Start from the local optima of a `similar` model, or from around the optima of `simpler` rate models."""
    coordinates, rates = fitter.coordinates, model.rates
    rescale = model.family.single_rate  # it sees less saturation than its relative, so its branches have less variance
    optima = [_fit(fitter, model, local.optimum.point, local.curvature._replace(rescale=rescale)) for local in similar]
    if not optima:
        start = exploring_start(coordinates, simpler[0].optimum, model) if simpler else plain_start(coordinates, model)
        optima.append(_fit(fitter, model, start, None))
    optima = _distinct(coordinates, optima)
    if rates.categories == 1:
        optima[0].swaps = find_swaps(fitter, optima[0].optimum, optima[0].curvature)
    return optima


def explore(fitter: Fitter, found: LocalOptima, relatives: list[LocalOptimum]) -> LocalOptima:
    """Search widely around what `approach` found, with all that the relatives know."""
    optima, model = list(found), found[0].optimum.model
    for nested in (local.optimum for local in relatives if local.optimum.model.nested_in(model)):
        if nested.lnl > _best(optima).optimum.lnl + SAME_LNL and not capped(_best(optima).optimum, nested):
            optima.append(restart(fitter, model, nested))
    if model.rates.kind == "G":
        first = all(local.optimum.model.rates != model.rates for local in relatives)
        optima += _at_other_scales(fitter, optima, [SHORTER, LONGER] if first else [SHORTER])
        optima += _along_ridge(fitter, _distinct(fitter.coordinates, optima), widely=True)
    return settle(fitter, optima, [swap for local in (*relatives, found[0]) for swap in local.swaps], POSSIBLE)


def descend(fitter: Fitter, model: Model, similar: LocalOptima) -> LocalOptima:
    """Follow each local optimum of a similar model into this one."""
    optima = [
        LocalOptimum(fitter.maximise(model, local.optimum.point, local.curvature), local.curvature) for local in similar
    ]
    different = abs(similar[0].optimum.lnl - optima[0].optimum.lnl) > _DIFFERENT
    if different and model.rates.kind == "G":
        drift = scale_ratio(fitter.coordinates, optima[0].optimum, similar[0].optimum)
        if not 1 / _DRIFTED < drift < _DRIFTED:  # another optimum would lie on the far side of the relative's
            optima += _at_other_scales(fitter, optima, [SHORTER if drift > 1 else LONGER])
        optima += _along_ridge(fitter, _distinct(fitter.coordinates, optima), widely=False)
    return settle(fitter, optima, similar[0].swaps, CLOSE)


def shifted(optima: LocalOptima, before: LocalOptima, after: LocalOptima) -> LocalOptima:
    """`optima`, moved as the optimum of their sibling without +I moved from one matrix or scheme to another."""
    if len(before) > 1 or len(after) > 1:
        return optima
    shift = after[0].optimum.point - before[0].optimum.point
    return [LocalOptimum(replace(m.optimum, point=m.optimum.point + shift), m.curvature, m.swaps) for m in optima]


def restart(fitter: Fitter, model: Model, nested: Optimum) -> LocalOptimum:
    """Start from the estimates of a model that is nested in this one, and so end no lower."""
    return _fit(fitter, model, embed(fitter.coordinates, nested, model).point, None)


def capped(optimum: Optimum, nested: Optimum) -> bool:
    """Whether `optimum` stands at the largest alpha and cannot quite reach the equal rates of `nested`."""
    rates = optimum.categories[0]
    return optimum.model.rates.kind == "G" and not nested.model.rates.kind and rates[-1] - rates[0] < _NEARLY_EQUAL


def _fit(fitter: Fitter, model: Model, start: Floats, curvature: Curvature | None) -> LocalOptimum:
    tolerance = TOLERANCE if model.family.single_rate else RICH_TOLERANCE  # none descends from a one-rate model
    return LocalOptimum(fitter.maximise(model, start, curvature, tolerance), fitter.learnt_curvature())


def _at_other_scales(fitter: Fitter, optima: LocalOptima, factors: Sequence[float]) -> LocalOptima:
    known = [local.optimum for local in _distinct(fitter.coordinates, optima)]
    return [_fit(fitter, known[0].model, start, None) for start in other_scales(fitter, known, factors)]


def _along_ridge(fitter: Fitter, optima: LocalOptima, widely: bool) -> LocalOptima:
    peaks = ridge_peaks(fitter, [local.optimum for local in optima], optima[0].curvature, widely)
    return [_fit(fitter, optima[0].optimum.model, start, optima[0].curvature) for start in peaks]


def settle(fitter: Fitter, optima: LocalOptima, swaps: Sequence[Swap], margin: float) -> LocalOptima:
    """The local optima that are worth following, each once and with the best of the swaps."""
    kept = _distinct(fitter.coordinates, optima)
    for i, local in enumerate(kept if swaps else ()):
        optimum, tried = try_swaps(fitter, local.optimum, local.curvature, swaps, margin)
        kept[i] = LocalOptimum(optimum, local.curvature, tried)
    return _distinct(fitter.coordinates, kept)


def _best(optima: LocalOptima) -> LocalOptimum:
    return max(optima, key=lambda local: local.optimum.lnl)


def _distinct(coordinates: Coordinates, optima: LocalOptima) -> LocalOptima:
    """Which scale of tree is best can change abruptly between gamma models, so every scale is kept."""
    if len(optima) == 1:
        return list(optima)
    best, *others = sorted(optima, key=lambda local: -local.optimum.lnl)
    kept = [best]
    for local in others:
        optimum = local.optimum
        close = best.optimum.lnl - _KEPT_MARGIN < optimum.lnl < kept[-1].optimum.lnl - SAME_LNL
        if close or (optimum.model.rates.kind == "G" and is_new_scale(coordinates, optimum, [m.optimum for m in kept])):
            kept.append(local)
    return kept
