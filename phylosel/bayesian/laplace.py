"""A posterior's modes, and the normal approximation at each."""

import math
from itertools import pairwise
from typing import NamedTuple

import numpy as np
from msgspec.structs import replace

from phylosel.data.arrays import Floats
from phylosel.engine import records
from phylosel.engine.coordinates import Coordinates
from phylosel.engine.fitter import Fitter, new_lbfgs
from phylosel.engine.posterior import Evaluator, Normal, Posterior, Spread, Wall
from phylosel.models.estimates import Fit
from phylosel.models.priors import Priors

_TOLERANCE, _STEP_LIMIT = 2e-3, 1.5  # in ln p, and in any coordinate
_PROBE = 1e-3  # of a rough standard error
_FLATTEST = 0.02  # curvature, where a mode is so skewed that less is measured
_OTHER_SCALE = math.log(3.5)  # of the tree, as in `gamma_optima`
_NEGLIGIBLE = 7.0  # below the highest, in ln p
_LEFT, _VALLEY = 0.02, 1.5  # in ln p: the gain that a mode may leave, and the least dip between two modes


class Mode(NamedTuple):
    """The covariance is in factors: of the branches given the rest, of the rest, and how the branches follow."""

    posterior: Posterior
    theta: Floats
    height: float  # ln(likelihood x prior)
    figures: Floats
    of_branches: Floats
    following: Floats
    of_parameters: Floats

    @property
    def log_evidence(self) -> float:
        """Laplace's approximation."""
        logs = sum(float(np.log(factor.diagonal()).sum()) for factor in (self.of_branches, self.of_parameters))
        return self.height + logs + len(self.theta) / 2 * math.log(2 * math.pi)

    @property
    def deviations(self) -> Floats:
        """Of the coordinates after the branches."""
        return np.linalg.norm(self.of_parameters, axis=1)

    def normal(self) -> Normal:
        below = np.zeros_like(self.following.T)
        return Normal(self.theta, np.block([[self.of_branches, self.following], [below, self.of_parameters]]))


def spread_of(fitter: Fitter, fit: Fit, priors: Priors) -> Spread:
    """From the posterior of one model, under a first guess."""
    posterior = Posterior(fitter.coordinates, fit.model, priors, guess := _poisson_spread(fitter.coordinates, fit))
    mode = find_mode(fitter, posterior, fit)
    half, b = np.linalg.norm(mode.normal().factor, axis=1) / 2, posterior.branches
    values, low, high = (posterior.positives(mode.theta + side * half)[:b] for side in (0, -1, 1))
    ratios = (np.square(high - low) / values).clip(0.2 * guess.ratios, 1e3 * guess.ratios)
    return Spread(ratios, 1 / float(ratios @ values))


def _poisson_spread(coordinates: Coordinates, fit: Fit) -> Spread:
    changes = coordinates.visible_changes(lengths := np.array(fit.branch_lengths)) + len(lengths)
    return Spread(np.full(len(lengths), 1 / changes), changes)


def find_mode(fitter: Fitter, posterior: Posterior, fit: Fit, relative: Mode | None = None) -> Mode:
    """The one next to the ML estimates. A `relative` lends its curvature among the branches, the costly part."""
    errors, b = posterior.rough_errors(fitter, fit), posterior.branches
    density = Evaluator(fitter, posterior)
    mode = _measure(density, posterior, _ascend(density, posterior.near(fit), errors)[0], errors, relative)
    # The rough errors can be far too small, as for the tree's length under +ASC, and then the ascent stops short.
    if np.square(density(mode.theta)[1][b:] @ mode.of_parameters).sum() / 2 > _LEFT:
        errors[b:] = mode.deviations
        return _measure(density, posterior, _ascend(density, mode.theta, errors)[0], errors, mode)
    return mode


def find_modes(fitter: Fitter, posterior: Posterior, fit: Fit) -> list[Mode]:
    """With those at other scales of the tree, and at the ends of +I+G's ridge. Each is walled off from the others."""
    errors, modes = posterior.rough_errors(fitter, fit), [find_mode(fitter, posterior, fit)]
    density, errors[posterior.branches :] = Evaluator(fitter, posterior), modes[0].deviations

    def is_apart(theta: Floats, height: float, known: Mode) -> bool:
        """The chains would cross a shallow valley by themselves."""
        valley = density((theta + known.theta) / 2)[0] + posterior.log_constant
        return valley < min(height, known.height) - _VALLEY

    for start in _other_starts(modes[0]):
        theta, height = _ascend(density, start, errors)
        height += posterior.log_constant
        if height > modes[0].height - _NEGLIGIBLE and all(is_apart(theta, height, known) for known in modes):
            modes.append(_measure(density, posterior, theta, errors))
    highest = max(mode.log_evidence for mode in modes)
    return _walled([mode for mode in modes if mode.log_evidence > highest - _NEGLIGIBLE])


def _other_starts(mode: Mode) -> list[Floats]:
    posterior, starts = mode.posterior, []
    if not posterior.model.rates.kind:
        return []
    at, constant = posterior.length_at, min(posterior.coordinates.constant_share, 0.99) + 1e-3
    for step in (-_OTHER_SCALE, _OTHER_SCALE):
        starts.append(mode.theta + step * (np.arange(len(mode.theta)) == at))
    for share, step in ((0.02, -0.7), (0.9, 1.5)) if posterior.model.rates.invariant else ():
        start, positives = mode.theta.copy(), posterior.positives(mode.theta)
        positives[-1] = -math.log1p(-share * constant)
        start[:at], start[at + 1] = posterior.with_positives(positives), start[at + 1] + step
        starts.append(start)
    return starts


def _walled(modes: list[Mode]) -> list[Mode]:
    """The walls lie across the parameter that parts the modes best. They leave the sum of the evidences as it is."""
    if len(modes) == 1:
        return modes
    b = modes[0].posterior.branches
    places = np.array([mode.theta[b:] for mode in modes])
    deviations = np.array([mode.deviations for mode in modes])
    at = int((np.diff(np.sort(places, axis=0), axis=0).min(axis=0) / deviations.mean(axis=0)).argmax())
    order = places[:, at].argsort().tolist()
    between = [float(np.average(places[two, at], weights=1 / deviations[two, at])) for two in pairwise(order)]
    ranges = zip(order, pairwise([-math.inf, *between, math.inf]), strict=True)
    return [modes[i]._replace(posterior=replace(modes[i].posterior, wall=Wall(b + at, *own))) for i, own in ranges]


def _ascend(density: Evaluator, start: Floats, errors: Floats) -> tuple[Floats, float]:
    status, vectors, *_ = state = new_lbfgs(len(start))
    vectors[records.POINT], vectors[records.DIAGONAL], vectors[records.STEP_LIMIT] = start, errors**2, _STEP_LIMIT
    vectors[records.LOWER], vectors[records.UPPER], status[records.TOLERANCE] = -math.inf, math.inf, _TOLERANCE
    drive, first = records.DRIVE.bind(state), True
    while drive(first):
        first, (status[records.TRIAL_VALUE], vectors[records.TRIAL_GRADIENT]) = False, density(vectors[records.TRIAL])
    return vectors[records.POINT].copy(), status.item(records.VALUE)


def _measure(
    density: Evaluator, posterior: Posterior, theta: Floats, errors: Floats, relative: Mode | None = None
) -> Mode:
    """The curvature comes from differences of the exact gradient."""
    (height, slope), b = density(theta), posterior.branches
    figures = density.last.figures[0].copy()

    def row(i: int) -> Floats:
        moved = theta.copy()
        moved[i] += _PROBE * errors[i]
        return (slope - density(moved)[1]) / (_PROBE * errors[i])

    of_branches = relative.of_branches if relative else _factor(np.array([row(i)[:b] for i in range(b)]))
    rows = np.array([row(i) for i in range(b, len(theta))])
    coupling = rows[:, :b] @ of_branches
    of_parameters = _factor(rows[:, b:] - coupling @ coupling.T)  # the Schur complement
    following = -of_branches @ (coupling.T @ of_parameters)
    return Mode(posterior, theta, height + posterior.log_constant, figures, of_branches, following, of_parameters)


def _factor(curvature: Floats) -> Floats:
    """The upper triangular U for which U @ U.T is the inverse."""
    curvature = (curvature + curvature.T) / 2
    try:
        np.linalg.cholesky(curvature - _FLATTEST * np.eye(len(curvature)))
    except np.linalg.LinAlgError:
        values, vectors = np.linalg.eigh(curvature)
        curvature = vectors * np.maximum(np.abs(values), _FLATTEST) @ vectors.T
    return np.triu(np.linalg.inv(np.linalg.cholesky(curvature)).T)
