"""What several chains' draws of one figure, by [chain, draw], say of their own precision (Vehtari et al. 2021)."""

import math

import numpy as np

from phylosel.data.arrays import Floats


def effective_size(draws: Floats) -> float:
    """The independent draws that they are worth. Chains that disagree are worth few."""
    halves, within, overall = _variances(draws)
    if not within:
        return float(draws.size) if not overall else 1.0
    length = halves.shape[1]
    power = np.square(np.abs(np.fft.rfft(halves - halves.mean(axis=1, keepdims=True), 2 * length)))
    covariances = np.fft.irfft(power).mean(axis=0)[: length - length % 2] / (length - 1)
    # Geyer's rule: sums of neighbouring autocorrelations are positive and fall, so the rest is noise.
    pairs = np.minimum.accumulate((1 - (within - covariances) / overall).reshape(-1, 2).sum(axis=1))
    return halves.size / max(2 * float(pairs[pairs > 0].sum()) - 1, 1.0)


def error_of_mean(draws: Floats) -> float:
    return float(draws.std(ddof=1)) / math.sqrt(effective_size(draws))


def r_hat(draws: Floats) -> float:
    """The spread of all draws over that within half a chain: near 1 once the chains have mixed."""
    _, within, overall = _variances(draws)
    return math.sqrt(overall / max(within, 1e-6 * overall)) if overall else 1.0


def ranks(draws: Floats) -> Floats:
    """On these, a long tail cannot hide a disagreement."""
    return np.searchsorted(np.sort(draws, axis=None), draws).astype(float)


def _variances(draws: Floats) -> tuple[Floats, float, float]:
    """The chains' halves, and the variance within them and overall."""
    length = draws.shape[1] // 2
    halves = draws[:, -2 * length :].reshape(-1, length)
    within = float(halves.var(axis=1, ddof=1).mean())
    return halves, within, within * (length - 1) / length + float(halves.mean(axis=1).var(ddof=1))
