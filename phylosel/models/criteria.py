"""The criteria that rank models, as one table. Smaller scores are better."""

import math
from collections.abc import Callable
from functools import partial
from typing import NamedTuple


class Criterion(NamedTuple):
    name: str  # in options, and as the field of a result
    label: str
    title: str  # for a methods paragraph, with its citation
    # -2 lnL plus a penalty, from lnL, the free parameters and the sample size; None where it is undefined. Decision
    # theory has no such formula: its risk compares the branch lengths of all models.
    score: Callable[[float, int, int], float | None] | None
    weighted_by: str = ""  # the criterion whose weights it borrows, if its own scores give none
    style: str = ".2f"  # for scores and their differences
    needs: str = "more sites"  # for the warning where its score is undefined

    @property
    def weighting(self) -> Criterion:
        return CRITERIA[self.weighted_by or self.name]


def aic(lnl: float, k: int, n: int) -> float:
    return 2 * k - 2 * lnl


def aicc(lnl: float, k: int, n: int) -> float | None:
    return aic(lnl, k, n) + 2 * k * (k + 1) / (n - k - 1) if n > k + 1 else None


def bic(lnl: float, k: int, n: int) -> float:
    return k * math.log(n) - 2 * lnl


CRITERIA = {
    criterion.name: criterion
    for criterion in (
        Criterion("bic", "BIC", "the Bayesian information criterion (BIC; Schwarz 1978)", bic),
        Criterion("aic", "AIC", "the Akaike information criterion (AIC; Akaike 1974)", aic),
        Criterion(
            "aicc",
            "AICc",
            "the corrected Akaike information criterion (AICc; Hurvich and Tsai 1989)",
            aicc,
            needs="more than K + 1 sites for K parameters",
        ),
        Criterion("dt", "DT", "decision theory (DT; Minin et al. 2003; Sullivan and Joyce 2005)", None, "bic", ".2e"),
    )
}


def penalties(criterion: str, n: int, branches: int) -> list[Callable[[int], float]]:
    """What each criterion adds to -2 lnL for a model's own parameters; infinite where it is undefined.

    The first is that of `information_score`.
    """

    def penalty(score: Callable[[float, int, int], float | None], k: int) -> float:
        return score(0.0, k + branches, n) or math.inf

    others = [partial(penalty, each.score) for each in CRITERIA.values() if each.score]
    return [lambda k: information_score(criterion, n, 0.0, k + branches), *others]


def information_score(criterion: str, n: int, lnl: float, k: int) -> float:
    """For choices that are made before the ranking: the criterion's weighting, or BIC where that is undefined."""
    score = CRITERIA[criterion].weighting.score
    return (score and score(lnl, k, n)) or bic(lnl, k, n)
