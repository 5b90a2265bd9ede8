"""The score of a whole partitioning."""

import math

from msgspec import Struct

from phylosel.models.criteria import CRITERIA


class Scoring(Struct, frozen=True):
    """Its `k` is the sum of the subsets' own parameters."""

    criterion: str
    sites: int
    common: int  # the parameters that belong to no subset

    def __call__(self, lnl: float, k: int) -> float:
        formula = CRITERIA[self.criterion].score
        score = formula(lnl, k + self.common, self.sites) if formula else None
        return math.inf if score is None else score

    def penalty(self, k: int) -> float:
        """What the last of k parameters adds. Under AICc that depends on k, and must stay finite."""
        k = min(k, self.sites - self.common - 2) if math.isinf(self(0, k)) else k
        return self(0, k) - self(0, k - 1)
