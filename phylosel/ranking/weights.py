"""What follows from the differences between models' scores."""

import math
from collections.abc import Sequence

import numpy as np

from phylosel.data.arrays import Floats
from phylosel.results.bayes import BayesFactor
from phylosel.results.selection import Ranking


def weights_of(scores: Floats) -> Floats:
    """exp(-delta / 2), summing to 1. An undefined score is infinite here, and gets no weight."""
    relative = np.exp((scores.min() - scores) / 2)
    return relative / relative.sum()


def ranking(names: Sequence[str], scores: Floats, weights: Floats, confidence: float) -> Ranking:
    """Sort the models whose scores are finite. Ties keep the order given."""
    order = np.argsort(scores, kind="stable")[: np.count_nonzero(np.isfinite(scores))]
    models = tuple([names[index] for index in order.tolist()])
    # Rounding lets the running sum reach 1 early, but level 1 means every model.
    size = len(models) if confidence >= 1 else int(np.searchsorted(weights[order].cumsum(), confidence)) + 1
    deltas = scores[order] - scores[order[0]]
    return Ranking(models, tuple(deltas.tolist()), tuple(weights[order].tolist()), models[:size])


def bayes_factor(by_bic: Ranking) -> BayesFactor | None:
    """exp(delta BIC / 2)"""
    models = by_bic.models
    return factor_between(models[0], models[1], by_bic.deltas[1] / 2) if len(models) > 1 else None


def factor_between(winner: str, rival: str, log_factor: float) -> BayesFactor:
    """On Jeffreys' scale, as adapted by Wasserman (2000)."""
    log10 = log_factor / math.log(10)
    return BayesFactor(winner, rival, log10, "strong" if log10 > 1 else "moderate" if log10 > math.log10(3) else "weak")
