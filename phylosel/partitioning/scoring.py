"""The score of a whole scheme."""

import math
from dataclasses import dataclass

from phylosel.ranking import criteria


@dataclass(frozen=True)
class Scoring:
    """Its `k` is the sum of the subsets' own parameters."""

    criterion: str
    sites: int
    common: int  # the parameters that belong to no subset

    def __call__(self, lnl: float, k: int) -> float:
        k += self.common
        if self.criterion == "aicc":
            return criteria.aicc(lnl, k, self.sites) or math.inf
        return criteria.aic(lnl, k) if self.criterion == "aic" else criteria.bic(lnl, k, self.sites)

    def price(self, k: int) -> float:
        """What the last of k parameters adds. Only under AICc does that depend on k, and it must stay finite."""
        k = min(k, self.sites - self.common - 2) if self.criterion == "aicc" else 1
        return self(0, k) - self(0, k - 1)


def common_parameters(branches: str, tree_branches: int) -> int:
    """Proportional subsets each count a rate, but the rates' mean is fixed."""
    return {"proportional": tree_branches - 1, "shared": tree_branches, "separate": 0}[branches]
