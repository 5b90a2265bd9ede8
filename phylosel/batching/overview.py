"""A batch on one screen, or on one page."""

import os
import re
from collections import Counter
from statistics import median_high
from typing import NamedTuple
from urllib.parse import quote

from phylosel.batching.folder import Folder
from phylosel.batching.summary import Batch, Row
from phylosel.reports import wording
from phylosel.reports.terminal import columns
from phylosel.results.assessment import TEST_LEVEL
from phylosel.results.selection import LABELS
lazy from phylosel.reports.html import render

_TOP = 15
_BAR = 30
_LISTED = 10
# Each class's title and upper limit
_WEIGHTS = {"under 0.25": 0.25, "0.25 to 0.5": 0.5, "0.5 to 0.75": 0.75, "0.75 to 0.95": 0.95, "0.95 or more": 2}


class Spread(NamedTuple):
    title: str
    loci: int
    least: float
    median: float
    most: float


to_tsv = Batch.to_tsv


def to_text(batch: Batch) -> str:
    wins, total = _top(batch.wins()), len(batch.ok)
    lines = [f"{batch.folder}: {_state(batch)}"]
    if wins:
        most = max(count for _, count in wins)
        table = [(name, f"{n:,}", f"{n / total:.1%}", "#" * round(_BAR * n / most)) for name, n in wins]
        lines += ["", *columns([(f"Best by {LABELS[batch.options.criterion]}", "Loci", "Share", ""), *table], "<>><")]
    counts = {
        "with a composition outlier": sum(bool(row.composition_outliers) for row in batch.rows),
        f"with symmetry rejected at {TEST_LEVEL}": sum(
            row.symmetry_p is not None and row.symmetry_p < TEST_LEVEL for row in batch.rows
        ),
        "with identical sequences": sum(bool(row.identical_sequences) for row in batch.rows),
    }
    if found := [f"{_loci(count)} {what}." for what, count in counts.items() if count]:
        lines += ["", *found, "`phylosel screen` lists the loci that are fit for tree building."]
    if warned := sum(bool(row.warnings) for row in batch.rows):
        lines += ["", f"{_loci(warned)} with warnings: see the column `warnings` of the summary."]
    if failed := batch.failed:
        lines += ["", "Failed:", *(f"  {row.locus}: {row.message}" for row in failed[:_LISTED])]
        if len(failed) > _LISTED:
            lines.append(f"  and {len(failed) - _LISTED:,} more")
    return "\n".join(lines) + "\n"


def to_html(batch: Batch, page_folder: str = os.curdir) -> bytes:
    """Its links lead from `page_folder` to the results."""
    ok, store = batch.ok, Folder(batch.folder).store
    links = {
        row.locus: quote(os.fsencode(os.path.relpath(store.path(row.locus), page_folder or os.curdir))) for row in ok
    }
    rates = Counter(sorted(_rate_model(row) for row in ok))
    weights = Counter(next(title for title, limit in _WEIGHTS.items() if (row.weight or 0) < limit) for row in ok)
    agreement = {
        label: sum(getattr(row, f"best_{method}") == row.model for row in ok) for method, label in LABELS.items()
    }
    del agreement[LABELS[batch.options.criterion]]
    return render(
        "batch.html",
        batch=batch,
        version=batch.version,
        state=_state(batch),
        wins=_top(batch.wins()),
        rates=rates.most_common(),
        weights=[(title, weights[title]) for title in reversed(_WEIGHTS)],
        agreement=list(agreement.items()),
        spreads=_spreads(ok),
        warnings=_by_kind(ok),
        links=links,
    )


def _by_kind(rows: list[Row]) -> list[tuple[str, list[str]]]:
    """An example of each kind of warning, and the loci that have one; commonest first.

    A kind is known by the start of its last sentence, which advises and names no data.
    """
    kinds: dict[str, tuple[str, dict[str, None]]] = {}
    for row in rows:
        for warning in row.warnings:
            last = re.sub(r"'[^']*'|\d", "", warning).rsplit(". ", 1)[-1]
            kinds.setdefault(" ".join(re.findall(r"\b[a-z]+", last)[:4]), (warning, {}))[1][row.locus] = None
    return sorted(((example, list(loci)) for example, loci in kinds.values()), key=lambda kind: -len(kind[1]))


def _loci(count: int) -> str:
    return f"{count:,} {'locus' if count == 1 else 'loci'}"


def _state(batch: Batch) -> str:
    counts = {"ok": len(batch.ok), "failed": len(batch.failed), "not done yet": len(batch.pending)}
    return f"{_loci(sum(counts.values()))}, " + ", ".join(f"{n:,} {state}" for state, n in counts.items() if n)


def _top(wins: list[tuple[str, int]]) -> list[tuple[str, int]]:
    rest = wins[_TOP:]
    return [*wins[:_TOP], (wording.count(len(rest), "other"), sum(n for _, n in rest))] if len(rest) > 1 else wins


def _rate_model(row: Row) -> str:
    parts = (row.model or "").split("+")[1:]
    return "".join(f"+{part}" for part in parts if part[0] in "IGR") or "equal rates"


def _spreads(rows: list[Row]) -> list[Spread]:
    fields = {"Taxa": "taxa", "Sites": "sites", "Tree length": "tree_length", "alpha": "alpha", "pinv": "pinv"}
    found = {title: [x for row in rows if (x := getattr(row, field)) is not None] for title, field in fields.items()}
    return [Spread(title, len(xs), min(xs), median_high(xs), max(xs)) for title, xs in found.items() if xs]
