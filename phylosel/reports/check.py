"""The result of `check`, and its report."""

import textwrap
from dataclasses import dataclass

from phylosel.data.diagnosis import listing
from phylosel.reports.terminal import columns
from phylosel.reports.wording import count, p_value

_LISTED = 10


@dataclass(frozen=True)
class SequenceCheck:
    name: str
    missing: float  # the share of gaps and unknown states
    frequencies: tuple[float, ...]  # among its unambiguous states
    p_value: float | None  # of its composition against the whole alignment's; None with too few states to test
    is_outlier: bool


@dataclass(frozen=True)
class Check:
    source: str
    datatype: str
    taxa: int
    sites: int
    patterns: int
    constant_sites: int  # every sequence allows one and the same state
    informative_sites: int  # for parsimony
    missing: float  # shares of all cells
    ambiguous: float
    states: str
    frequencies: tuple[float, ...]
    sequences: tuple[SequenceCheck, ...]
    duplicates: tuple[tuple[str, ...], ...]  # sets of identical sequences
    models: int
    threads: int
    memory: int  # bytes, estimated for that many models and threads
    warnings: tuple[str, ...]


def check_text(check: Check, every_sequence: bool = False) -> str:
    """Warnings are left to the caller, since they belong on standard error."""
    kind = "DNA" if check.datatype == "dna" else "protein"
    outliers = sorted((entry for entry in check.sequences if entry.is_outlier), key=lambda entry: entry.p_value or 0)
    gappiest = max(check.sequences, key=lambda entry: entry.missing)
    composition = textwrap.wrap("  ".join(map("{}={:.3f}".format, check.states, check.frequencies)), 62)
    duplicates = [listing(group, " = ", 4) for group in check.duplicates[:_LISTED]] or ["none"]
    if len(check.duplicates) > _LISTED:
        duplicates.append(f"and {count(len(check.duplicates) - _LISTED, 'more set')}")
    facts = {
        "Patterns": [f"{check.patterns:,}"],
        "Sites": [f"{check.constant_sites:,} constant, {check.informative_sites:,} parsimony-informative"],
        "Gaps, unknown": [
            f"{check.missing:.1%}" + (f", most in {gappiest.name} ({gappiest.missing:.1%})" if check.missing else "")
        ],
        "Ambiguous": [f"{check.ambiguous:.1%}"],
        "Duplicates": duplicates,
        "Composition": [*composition, f"{count(len(outliers), 'outlier')} among the sequences"],
        "Memory": [
            f"about {_size(check.memory)} for {count(check.models, 'model')} on {count(check.threads, 'thread')}"
        ],
    }
    rows = [[title * (index == 0), line] for title, lines in facts.items() for index, line in enumerate(lines)]
    lines = [f"{check.source}: {check.taxa:,} taxa x {count(check.sites, kind + ' site')}", "", *columns(rows, "<<")]
    if listed := check.sequences if every_sequence else outliers[:_LISTED]:
        lines += ["", "Sequences (* marks an outlier)" if every_sequence else "Outliers (--sequences lists all)"]
        header = ["", "Name", "Missing", "P", *(check.states if check.datatype == "dna" else "")]
        lines += columns([header, *(_row(entry)[: len(header)] for entry in listed)], "<<".ljust(len(header), ">"))
    return "\n".join(lines) + "\n"


def _row(entry: SequenceCheck) -> list[str]:
    tested = "-" if entry.p_value is None else p_value(entry.p_value)
    return [
        "*" * entry.is_outlier,
        entry.name,
        f"{entry.missing:.1%}",
        tested,
        *map("{:.3f}".format, entry.frequencies),
    ]


def _size(size: int) -> str:
    return f"{size / 1e9:,.1f} GB" if size >= 1e9 else f"{size / 1e6:.0f} MB"
