"""The evidence by bridge sampling (Meng and Wong 1996), along a ladder from the normal q to the posterior p.

The rungs are q ** (1 - beta) p ** beta, evenly spaced in beta (Fan et al. 2011). Their normalising constants run from
1 to the evidence, and each ratio of neighbours comes from the draws of both.
"""

import math
from collections.abc import Sequence
from itertools import pairwise

import numpy as np

from phylosel.bayesian.convergence import error_of_mean
from phylosel.data.arrays import Floats

_MOST_ROUNDS, _SETTLED = 200, 1e-8


def bridge(log_ratios: Sequence[Floats]) -> tuple[float, float]:
    """The log evidence and its standard error, from each rung's ln(p / q) by [chain, draw]. All have as many."""
    steps = [own / (len(log_ratios) - 1) for own in log_ratios]
    total, influences = 0.0, [np.zeros_like(own) for own in steps]  # of each draw on the estimate
    for rung, (lower, upper) in enumerate(pairwise(steps)):
        ratio = float(np.median(upper))
        for _ in range(_MOST_ROUNDS):
            (up, by_lower), (down, by_upper) = _log_mean_logistic(lower - ratio), _log_mean_logistic(ratio - upper)
            ratio += up - down
            if abs(up - down) < _SETTLED:
                break
        total += ratio
        influences[rung] += by_lower
        influences[rung + 1] -= by_upper
    return total, math.hypot(*map(error_of_mean, influences))


def _log_mean_logistic(x: Floats) -> tuple[float, Floats]:
    """Also each term over that mean."""
    logs = -np.logaddexp(0, -x)
    terms = np.exp(logs - logs.max())
    return float(logs.max() + np.log(terms.mean())), terms / terms.mean()
