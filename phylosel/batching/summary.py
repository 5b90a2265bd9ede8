"""What a batch knows of each locus without opening its result: a row of summary.tsv."""

from collections import Counter
from typing import Any, Literal

from msgspec import Struct, defstruct, structs

from phylosel.models.gtr import PAIRS
from phylosel.options import Options
from phylosel.reports.tsv import format_tsv
from phylosel.results.selection import LABELS, Selection

_VECTORS = {"frequencies": [f"freq_{base}" for base in "ACGT"], "rates": [f"rate_{pair}" for pair in PAIRS]}
_WINNERS = [f"best_{method}" for method in LABELS]
_Winners: Any = defstruct("_Winners", [(name, str | None, None) for name in _WINNERS], frozen=True, kw_only=True)


class Row(_Winners, Struct, frozen=True, kw_only=True, omit_defaults=True):
    """Rows are stored, so a field that is added needs a default."""

    locus: str
    status: Literal["ok", "failed"]
    model: str | None = None
    message: str = ""  # why it failed
    taxa: int | None = None
    sites: int | None = None
    sample_size: int | None = None
    patterns: int | None = None
    datatype: str | None = None
    criterion: str | None = None
    weight: float | None = None
    lnl: float | None = None
    k: int | None = None
    pinv: float | None = None
    alpha: float | None = None
    tree_length: float | None = None
    frequencies: tuple[float, ...] = ()  # DNA only, like `rates`
    rates: tuple[float, ...] = ()
    warnings: tuple[str, ...] = ()
    input: str = ""


_EXPANDED = _VECTORS | {"k": ["k", *_WINNERS]}
COLUMNS = [column for field in Row.__annotations__ for column in _EXPANDED.get(field, [field])]


def row_of(locus: str, selection: Selection) -> Row:
    alignment, winner = selection.alignment, selection.winner
    values = {name: getattr(alignment, name) for name in ("taxa", "sites", "sample_size", "patterns", "datatype")}
    values |= {name: getattr(winner, name) for name in ("lnl", "k", "pinv", "alpha")}
    values |= {f"best_{method}": name for method, name in selection.best.items()}
    if alignment.datatype == "dna":
        values |= {"frequencies": winner.frequencies, "rates": winner.exchangeabilities}
    return Row(
        locus=locus,
        status="ok",
        model=winner.name,
        criterion=selection.criterion,
        weight=selection.rankings[selection.criterion].weights[0],
        tree_length=sum(winner.branch_lengths),
        warnings=selection.warnings,
        **values,
    )


def failed_row(locus: str, reason: str) -> Row:
    return Row(locus=locus, status="failed", message=reason.encode(errors="backslashreplace").decode())


class Batch(Struct, frozen=True):
    """A batch folder as it stands."""

    folder: str
    version: str
    options: Options
    rows: tuple[Row, ...]  # by locus
    pending: tuple[str, ...]  # loci that another shard or a rerun has yet to do
    ran: frozenset[str] = frozenset()  # the loci that this call worked on
    warnings: tuple[str, ...] = ()

    @property
    def ok(self) -> list[Row]:
        return [row for row in self.rows if row.status == "ok"]

    @property
    def failed(self) -> list[Row]:
        return [row for row in self.rows if row.status == "failed"]

    def wins(self) -> list[tuple[str, int]]:
        """How often each model won, most often first."""
        return Counter(sorted(row.model for row in self.rows if row.model)).most_common()

    def records(self) -> list[dict[str, Any]]:
        """The rows of summary.tsv, as `pandas.DataFrame` takes them."""
        return [_record(row) for row in self.rows]

    def to_tsv(self) -> bytes:
        return format_tsv(COLUMNS, self.records())

    def __repr__(self) -> str:
        return f"<Batch in {self.folder}: {len(self.ok)} ok, {len(self.failed)} failed, {len(self.pending)} pending>"


def _record(row: Row) -> dict[str, Any]:
    values = structs.asdict(row) | {"warnings": " | ".join(row.warnings)}
    for field, columns in _VECTORS.items():
        values.update(zip(columns, values[field], strict=False))
    return {column: values.get(column) for column in COLUMNS}
