"""DIC (Spiegelhalter et al. 2002) and WAIC (Watanabe 2010), with their Monte Carlo errors."""

import math
from collections.abc import Iterator

import numpy as np

from phylosel.bayesian.convergence import error_of_mean
from phylosel.bayesian.sampling import Draws
from phylosel.data.arrays import Floats
from phylosel.engine.fitter import Fitter
from phylosel.engine.posterior import Posterior
from phylosel.engine.records import LN_ALPHA, LOG_LIKELIHOOD

_MOST_DRAWS = 100  # per chain, for WAIC, which evaluates each twice more
_AT_ONCE = 1e6  # patterns times draws


def dic(fitter: Fitter, posterior: Posterior, draws: Draws) -> tuple[float, float]:
    """Twice the mean deviance, less the deviance at the mean: of the lengths and pinv, and of the others' logs."""
    coordinates, model = fitter.coordinates, posterior.model
    points, figures = (column.reshape(-1, column.shape[2]) for column in (draws.points, draws.figures))
    estimates, lengths = posterior.estimates(points, figures)
    centre = coordinates.with_lengths(points.mean(axis=0), lengths.mean(axis=0))
    centre[coordinates.scale_at] = 0
    pinv, alpha = float(np.mean(estimates.values.get("pinv", 0))), math.exp(figures[:, LN_ALPHA].mean())
    at_mean, _ = fitter.evaluate(model, coordinates.with_rates(model, centre, pinv, alpha))
    return _mean(2 * at_mean - 4 * draws.figures[:, :, LOG_LIKELIHOOD], draws.control)


def waic(fitter: Fitter, posterior: Posterior, draws: Draws) -> tuple[float, float]:
    """-2 times the sum over the sites of ln(mean likelihood) - the variance of the log likelihood."""
    stride = math.ceil(draws.control.shape[1] / _MOST_DRAWS)
    points, control = np.concatenate(draws.points[:, ::stride]), draws.control[:, ::stride]
    weights, count = fitter.coordinates.table.patterns.weights, len(points)

    def site_lnl() -> Iterator[Floats]:
        for first in range(0, count, each := math.ceil(_AT_ONCE / len(weights))):
            yield fitter.pattern_lnls(posterior.model, points[first : first + each])

    mean, log_mean = np.zeros(len(weights)), np.full(len(weights), -np.inf)
    for some in site_lnl():
        mean, top = mean + some.sum(axis=0) / count, some.max(axis=0)
        log_mean = np.logaddexp(log_mean, top + np.log(np.exp(some - top).sum(axis=0) / count))
    # Each draw's part of WAIC, with the logarithm linearised
    parts = (log_mean + np.expm1(some - log_mean) - np.square(some - mean) * count / (count - 1) for some in site_lnl())
    return _mean(-2 * np.concatenate([part @ weights for part in parts]).reshape(control.shape), control)


def _mean(values: Floats, control: Floats) -> tuple[float, float]:
    """And its standard error. What the `control` explains of the values is noise, since its mean is 0."""
    if spread := float(control.var()):
        values = values - control * ((values - values.mean()) * control).mean() / spread
    return float(values.mean()), error_of_mean(values)
