"""Which model wins when the sites are resampled.

Scoring a resample at the old estimates (RELL) would rob each richer model of just the gain by which it sometimes wins.
So every model that could win a replicate is fitted again. A model is skipped if it is too far behind at the old
estimates, or if the lnL of a refitted model that contains it, which bounds its own, is too low. Refits start from the
old estimates. If one ends far from them, lnL may have several local optima, and the replicate gets the whole search.
"""

import math
from functools import partial
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from phylosel.assessment.study import REFIT_TOLERANCE, Study
from phylosel.data.arrays import Floats
from phylosel.engine.coordinates import Optimum
from phylosel.engine.curvature import Curvature
from phylosel.engine.fitter import Fitter
from phylosel.models.criteria import bic
from phylosel.models.model import nesting
from phylosel.ranking.decision import risks
from phylosel.ranking.weights import weights_of
from phylosel.results.selection import RankedFit

_SLACK = 5.0  # in lnL; see `_allowance`
_SAFETY = 5.0  # standard deviations by which a model must trail to be left out of every replicate
_NEAR = 0.5  # in the optimiser's coordinates: a factor of 1.65 in a rate or a frequency
_NOISE = 4 * REFIT_TOLERANCE


def resampled_winners(study: Study, replicates: int) -> list[str]:
    winner = partial(_least_risk, study) if study.selection.criterion == "dt" else _Contenders(study).winner
    return study.each("Resampling sites", winner, range(replicates))


def resampled_sites(study: Study, replicate: int) -> NDArray[np.intp]:
    return study.random("resampling", replicate).integers(study.alignment.sites, size=study.alignment.sites)


def _least_risk(study: Study, fitter: Fitter, replicate: int) -> str:
    """DT can choose a model however badly it fits, so none can be left out."""
    codes = study.alignment.codes[:, resampled_sites(study, replicate)]
    fits = study.fit_afresh(codes, study.models, fitter)
    weights = weights_of(np.array([bic(fit.lnl, fit.k, codes.shape[1]) for fit in fits]))
    lengths = np.array([fit.branch_lengths for fit in fits])
    return fits[risks(lengths, weights, study.selection.run.options.dt_loss).argmin()].name


def _allowance(gain: float, extra_parameters: NDArray[np.intp] | int) -> Floats:
    """How much more a model may gain from refitting than the leader, which gained `gain`.

    The parameters that they share gain about the same in both, and each further one gains half a chi-square.
    """
    return _SLACK + math.sqrt(gain) + np.maximum(extra_parameters, 0)


class _Refit(NamedTuple):
    optimum: Optimum
    curvature: Curvature


class _Contenders:
    """The contenders, simplest first. A model's merit is minus half its score: lnL less a penalty."""

    def __init__(self, study: Study) -> None:
        self._study, self._top = study, study.selection.winner
        self._patterns = study.coordinates(study.alignment.codes).table.patterns
        (self._top_lnl,) = study.each("Scoring sites", Fitter.pattern_lnl, [self._top])
        fits = (fit for fit in study.selection.models if fit.score(study.selection.criterion) is not None)
        scored = sorted(fits, key=lambda fit: (fit.k, fit.name))
        found = zip(scored, study.each("Scoring sites", self._lnl_if_contending, scored), strict=True)
        contenders = [(fit, lnl) for fit, lnl in found if lnl is not None]
        self._fits = [fit for fit, _ in contenders]
        self._pattern_lnl = np.array([lnl for _, lnl in contenders])
        self._penalties = np.array([fit.lnl - self._merit(fit) for fit in self._fits])
        self._sizes = np.array([fit.k for fit in self._fits])
        self._contains = nesting(tuple(fit.model for fit in self._fits)).T
        self._curvatures: dict[int, Curvature] = {}  # on first use; two threads would measure the same

    def winner(self, fitter: Fitter, replicate: int) -> str:
        if len(self._fits) == 1:
            return self._top.name
        sites = resampled_sites(self._study, replicate)
        counts = np.bincount(self._patterns.of_site[sites], minlength=self._patterns.count)
        old = np.einsum("mp,p->m", self._pattern_lnl, counts.astype(float))
        codes = self._study.alignment.codes[:, sites]
        resampled, refits = Fitter(self._study.coordinates(codes), check=fitter.check), dict[int, _Refit]()
        lnl, index = np.full(len(old), -np.inf), int((old - self._penalties).argmax())
        while True:
            refits[index] = self._refit(fitter, resampled, index, refits)
            lnl[index] = refits[index].optimum.lnl
            if len(refits) == 1:
                gain = max(lnl[index] - old[index], 0.0)
                optimistic = old + gain + _allowance(gain, self._sizes - self._sizes[index])
                upper_bounds = optimistic
            best = (lnl - self._penalties).max()
            if self._strayed(resampled, index, refits[index].optimum, lnl):
                close = np.flatnonzero(np.maximum(optimistic, lnl) - self._penalties >= best)
                fits = self._study.fit_afresh(codes, [self._fits[i].model for i in close], fitter)
                lnl[close] = np.maximum(lnl[close], [fit.lnl for fit in fits])
                break
            upper_bounds = np.where(self._contains[index], np.minimum(upper_bounds, lnl[index]), upper_bounds)
            if not len(undecided := np.flatnonzero((upper_bounds - self._penalties > best) & np.isinf(lnl))):
                break
            index = int(undecided[-1])  # the richest can rule out the most others
        return self._fits[(lnl - self._penalties).argmax()].name

    def _merit(self, fit: RankedFit) -> float:
        return -(fit.score(self._study.selection.criterion) or 0.0) / 2

    def _lnl_if_contending(self, fitter: Fitter, fit: RankedFit) -> Floats | None:
        lnl, weights = fitter.pattern_lnl(fit), self._patterns.weights
        differences = lnl - self._top_lnl
        deviation = math.sqrt((weights * (differences - np.average(differences, weights=weights)) ** 2).sum())
        margin = _SAFETY * deviation + _allowance(fit.k / 2, fit.k - self._top.k)
        return lnl if self._merit(self._top) - self._merit(fit) < margin else None

    def _refit(self, original: Fitter, fitter: Fitter, index: int, refits: dict[int, _Refit]) -> _Refit:
        """From a richer relative's new optimum if any, else from the old one with the leader's change in lengths."""
        coordinates, fit = fitter.coordinates, self._fits[index]
        group = fit.model.rates, fit.model.frequency_mode
        for other, (optimum, curvature) in reversed(refits.items()):
            alike = (optimum.model.rates, optimum.model.frequency_mode) == group and not optimum.model.is_mixture
            if self._contains[other, index] and alike:
                return _Refit(fitter.maximise(fit.model, optimum.point, curvature, REFIT_TOLERANCE), curvature)
        start, b = coordinates.point(fit), coordinates.branches
        if refits:
            leader = next(iter(refits))
            shift = refits[leader].optimum.point[:b] - coordinates.point(self._fits[leader])[:b]
            start[:b] = np.maximum(start[:b] + shift, coordinates.branch_coordinates(0.0))
        if index not in self._curvatures:
            original.maximise(fit.model, original.coordinates.point(fit), None)
            self._curvatures[index] = original.learnt_curvature()
        optimum = fitter.maximise(fit.model, start, self._curvatures[index], REFIT_TOLERANCE)
        return _Refit(optimum, fitter.learnt_curvature())

    def _strayed(self, fitter: Fitter, index: int, optimum: Optimum, lnl: Floats) -> bool:
        """Whether a refit ended far from its old estimates, or below a model that it contains."""
        moves = (optimum.point - fitter.coordinates.point(self._fits[index]))[fitter.coordinates.branches :]
        return bool(np.abs(moves).max() > _NEAR or lnl[self._contains[index]].max() > optimum.lnl + _NOISE)
