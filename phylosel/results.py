"""The frozen records that the verbs return."""

from dataclasses import dataclass

from phylosel.models.model import Model


@dataclass(frozen=True)
class Fit:
    """One model at its maximum likelihood."""

    model: Model
    lnl: float
    exchangeabilities: tuple[float, ...]  # the upper triangle, row by row; GT is 1 for DNA
    frequencies: tuple[float, ...]
    pinv: float | None
    alpha: float | None
    category_rates: tuple[float, ...]  # weighted mean 1, before the division by 1 - pinv
    category_weights: tuple[float, ...]
    branch_lengths: tuple[float, ...]  # in the order of the tree's branches
    on_bound: tuple[str, ...] = ()  # estimates that stopped at a limit, such as "alpha" or "rate AG"
    tree: str | None = None  # Newick, only where the model has a topology of its own

    @property
    def name(self) -> str:
        return self.model.name

    @property
    def k(self) -> int:
        """Free parameters, branches included."""
        return self.model.free_parameters + len(self.branch_lengths)
