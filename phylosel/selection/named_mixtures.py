"""Fit a mixture whose classes are given: only their weights, the rates and the branch lengths are free."""

from itertools import pairwise

import numpy as np

from phylosel.engine.fitter import Fitter, Target
from phylosel.engine.weights import many_weights, reweighted, weight_curvature
from phylosel.models.empirical import published_matrix
from phylosel.models.model import Model
from phylosel.models.rates import Rates
from phylosel.selection.free_rates import CategorySearch
from phylosel.selection.local_optima import SAME_LNL, LocalOptimum
from phylosel.selection.mixture_starts import carried

_PATIENCE = 100  # evaluations; measuring the curvature anew would cost as much as a whole fit
_ROUGH, _SHORTFALL_SHARE = 0.01, 0.05


def single_relative(model: Model) -> Model:
    """The model of one matrix that it starts from."""
    rates = model.rates
    if rates.kind == "R":
        rates = Rates("G", rates.categories if model.fused else 4, rates.invariant, ascertainment=rates.ascertainment)
    return Model.of(
        model.family if model.has_profiles or not model.mixture else published_matrix("LG"), "counted", rates
    )


def fit_named(fitter: Fitter, model: Model, source: LocalOptimum) -> LocalOptimum:
    """From the optimum of its `single_relative`, or of a mixture with the same rate model as that."""
    if model.rates.kind != "R":
        return _fit(fitter, model, source)
    gamma = _fit(fitter, model.with_rates(source.optimum.model.rates), source)
    return (
        _fused_free_rates(fitter, model, gamma)
        if model.fused
        else CategorySearch(fitter, gamma).explore(fitter, model)[0]
    )


def _fit(fitter: Fitter, model: Model, source: LocalOptimum) -> LocalOptimum:
    coordinates = fitter.coordinates
    point, curvature = carried(coordinates, source, model, [None] * len(model.components))
    if many_weights(coordinates, model):
        point, posteriors = reweighted(coordinates, model, point, fitter.posteriors(model, point))
        curvature = weight_curvature(coordinates, model, point, curvature, posteriors)
    optimum = fitter.maximise(model, point, curvature._replace(rescale=True), patience=_PATIENCE)
    return LocalOptimum(optimum, fitter.learnt_curvature())


def _fused_free_rates(fitter: Fitter, model: Model, gamma: LocalOptimum) -> LocalOptimum:
    """Each order of the matrices from slow to fast has its own optimum. Neighbours change places while that helps."""
    coordinates = fitter.coordinates
    pinv, _ = coordinates.pinv_and_alpha(gamma.optimum)
    best = fitter.maximise(
        model, coordinates.with_rates(model, gamma.optimum.point, pinv, None, *gamma.optimum.categories.tolist()), None
    )
    curvature, tried = fitter.learnt_curvature(), set[tuple[int, ...]]()
    while True:
        order, rivals = np.argsort(best.categories[0], kind="stable"), []
        tried.add(tuple(order))
        for first, second in pairwise(order):
            swap = np.arange(len(order))
            swap[[first, second]] = second, first
            if tuple(swap[order]) not in tried:
                tried.add(tuple(swap[order]))
                start = coordinates.with_rates(
                    model, best.point, coordinates.pinv_and_alpha(best)[0], None, *best.categories[:, swap].tolist()
                )
                guess = fitter.guess_curvature(model, start)
                rivals.append(
                    fitter.maximise(
                        model, start, guess, _ROUGH, target=Target(best.lnl, _SHORTFALL_SHARE), patience=_PATIENCE
                    )
                )
        rival = max(rivals, key=lambda found: found.lnl, default=best)
        if rival.lnl < best.lnl + SAME_LNL:
            return LocalOptimum(best, curvature)
        best, curvature = fitter.maximise(model, rival.point, None), fitter.learnt_curvature()
