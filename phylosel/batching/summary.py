"""What a batch knows of each locus without opening its result: a row of summary.tsv."""

from collections import Counter
from typing import Any, Literal, get_args

from msgspec import Struct, defstruct, structs

from phylosel.data.alignment import Alignment
from phylosel.data.diagnosis import repeated_sequences
from phylosel.data.patterns import compress
from phylosel.io.text import first_few
from phylosel.models.gtr import PAIRS
from phylosel.options import Options
from phylosel.reports.tsv import format_tsv
from phylosel.results.assessment import Statistic
from phylosel.results.selection import LABELS, Selection
lazy from phylosel.exports import can_express, export
lazy from phylosel.results.notebook import notebook_table
lazy from phylosel.selection.composition import composition_outliers
lazy from phylosel.selection.symmetry import symmetry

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
    iqtree_model: str | None = None
    raxml_ng_model: str | None = None
    informative_sites: int | None = None
    missing: float | None = None
    identical_sequences: int | None = None
    composition_outliers: int | None = None
    symmetry_p: float | None = None
    marginal_symmetry_p: float | None = None
    internal_symmetry_p: float | None = None
    symmetry_pair: str | None = None
    goldman_cox_p: float | None = None  # these three come from --adequacy
    composition_p: float | None = None
    diversity_p: float | None = None


_EXPANDED = _VECTORS | {"k": ["k", *_WINNERS]}
COLUMNS = [column for field in Row.__annotations__ for column in _EXPANDED.get(field, [field])]


def described(locus: str, alignment: Alignment) -> Row:
    """The row's columns that need no fit."""
    patterns = compress(alignment)
    values: dict[str, Any] = {}
    if found := symmetry(alignment.names, patterns):
        tests = {"symmetry_p": found.overall, "marginal_symmetry_p": found.marginal}
        tests["internal_symmetry_p"] = found.internal
        values = {column: test.p_value for column, test in tests.items() if test}
        values["symmetry_pair"] = first_few([" and ".join(pair) for pair in found.pairs])
    return Row(
        locus=locus,
        status="ok",
        informative_sites=patterns.informative_sites,
        missing=patterns.missing,
        identical_sequences=repeated_sequences(patterns),
        composition_outliers=len(composition_outliers(patterns)),
        **values,
    )


def with_winner(row: Row, selection: Selection) -> Row:
    alignment, winner = selection.alignment, selection.winner
    values = {name: getattr(alignment, name) for name in ("taxa", "sites", "sample_size", "patterns", "datatype")}
    values |= {name: getattr(winner, name) for name in ("lnl", "k", "pinv", "alpha")}
    values |= {f"best_{method}": name for method, name in selection.best.items()}
    if alignment.datatype == "dna":
        values |= {"frequencies": winner.frequencies, "rates": winner.exchangeabilities}
    values |= {f"{statistic}_p": None for statistic in get_args(Statistic)}
    if selection.assessment and selection.assessment.model == winner.name:
        values |= {f"{test.statistic}_p": test.p_value for test in selection.assessment.adequacy or ()}
    return structs.replace(
        row,
        model=winner.name,
        iqtree_model=_model_for(selection, "iqtree"),
        raxml_ng_model=_model_for(selection, "raxml-ng"),
        criterion=selection.criterion,
        weight=selection.rankings[selection.criterion].weights[0],
        tree_length=sum(winner.branch_lengths),
        warnings=selection.warnings,
        **values,
    )


def _model_for(selection: Selection, program: str) -> str | None:
    known = any(can_express(program, fit.model) for fit in selection.models)
    return export(selection, program, model_only=True).text if known else None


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

    def _repr_html_(self) -> str:
        rows = [[model, f"{count:,}"] for model, count in self.wins()]
        return notebook_table(repr(self)[1:-1], ["Best model", "Loci"], rows, self.warnings)

    def __repr__(self) -> str:
        return f"<Batch in {self.folder}: {len(self.ok)} ok, {len(self.failed)} failed, {len(self.pending)} pending>"


def _record(row: Row) -> dict[str, Any]:
    values = structs.asdict(row) | {"warnings": " | ".join(row.warnings)}
    for field, columns in _VECTORS.items():
        values.update(zip(columns, values[field], strict=False))
    return {column: values.get(column) for column in COLUMNS}
