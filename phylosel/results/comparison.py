"""The frozen records that `compare` returns, which are also the layout of its JSON."""

from typing import Annotated, Any, Literal

from msgspec import Meta, Struct
from msgspec.structs import asdict

from phylosel.options import PartitionOptions
from phylosel.results.selection import AlignmentInfo, Run
lazy from phylosel.results.notebook import notebook_table


class Entrant(Struct, frozen=True):
    """The best model of one kind. Its lnL is a probability of the same data as every other's."""

    kind: str
    model: str  # of a partitioning, each subset's
    lnl: float
    k: int
    score: float
    delta: float
    command: str  # fits it alone, and prints what a tree search needs
    maic: float | None = None  # of a partitioning


class KindComparison(Struct, frozen=True, kw_only=True):
    schema_version: Literal[1] = 1
    alignment: AlignmentInfo  # its `sample_size` counts codons where the data are coding
    scale: str  # BIC, AIC, AICc or mAIC
    reason: str  # why that scale is valid
    comparison: Annotated[tuple[Entrant, ...], Meta(min_length=1)]  # best first
    tree: str
    warnings: tuple[str, ...]
    run: Run[PartitionOptions]

    @property
    def winner(self) -> Entrant:
        return self.comparison[0]

    def records(self) -> list[dict[str, Any]]:
        """A flat row per kind, as `pandas.DataFrame` takes them."""
        return list(map(asdict, self.comparison))

    def __repr__(self) -> str:
        return f"<KindComparison by {self.scale}: {self.winner.kind} ({self.winner.model})>"

    def _repr_html_(self) -> str:
        rows = [[one.kind, one.model, f"{one.lnl:.2f}", str(one.k), f"{one.delta:.2f}"] for one in self.comparison]
        return notebook_table(repr(self)[1:-1], ["Kind", "Model", "lnL", "K", "Delta"], rows, self.warnings)
