"""The plain-text report of `check`."""

import textwrap

from phylosel.data.diagnosis import listing
from phylosel.io.text import first_few
from phylosel.reports.terminal import columns
from phylosel.reports.wording import DATATYPES, count, p_value
from phylosel.results.assessment import TEST_LEVEL
from phylosel.results.check import Check, SequenceCheck, Symmetry

_LISTED = 10


def check_text(check: Check, every_sequence: bool = False) -> str:
    """Warnings are left to the caller, since they belong on standard error."""
    kind = DATATYPES[check.datatype]
    outliers = sorted((entry for entry in check.sequences if entry.is_outlier), key=lambda entry: entry.p_value or 0)
    gappiest = max(check.sequences, key=lambda entry: entry.missing)
    composition = textwrap.wrap("  ".join(map("{}={:.3f}".format, check.states, check.frequencies, strict=True)), 62)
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
        "Symmetry": _symmetry(check.symmetry),
        "Memory": [
            f"about {_size(check.memory)} for {count(check.models, 'model')} on {count(check.threads, 'thread')}"
        ],
    }
    if check.datatype == "morphology":  # a symbol means something else in every character
        del facts["Composition"], facts["Symmetry"]
    if check.coding:
        facts["Looks coding"] = textwrap.wrap(f"{check.coding}: `phylosel compare` tries codon models too", 62)
    rows = [["" if index else title, line] for title, lines in facts.items() for index, line in enumerate(lines)]
    lines = [f"{check.source}: {check.taxa:,} taxa x {count(check.sites, kind + ' site')}", "", *columns(rows, "<<")]
    if listed := check.sequences if every_sequence else outliers[:_LISTED]:
        lines += ["", "Sequences (* marks an outlier)" if every_sequence else "Outliers (--sequences lists all)"]
        header = ["", "Name", "Missing", "P", *(check.states if check.datatype == "dna" else "")]
        lines += columns([header, *(_row(entry)[: len(header)] for entry in listed)], "<<".ljust(len(header), ">"))
    return "\n".join(lines) + "\n"


def _symmetry(found: Symmetry | None) -> list[str]:
    if not found:
        return ["undefined, since no two sequences differ"]
    tests = {"P": found.overall, "marginal": found.marginal, "internal": found.internal}
    pairs = first_few([listing(pair, " and ") for pair in found.pairs])
    return [
        ", ".join(f"{name} {p_value(test.p_value) if test else 'undefined'}" for name, test in tests.items()),
        f"for the most divergent: {pairs}",
        f"{found.rejected_pairs:,} of {count(found.tested_pairs, 'pair')} with P below {TEST_LEVEL}",
    ]


def _row(entry: SequenceCheck) -> list[str]:
    tested = "-" if entry.p_value is None else p_value(entry.p_value)
    mark, frequencies = "*" if entry.is_outlier else "", map("{:.3f}".format, entry.frequencies)
    return [mark, entry.name, f"{entry.missing:.1%}", tested, *frequencies]


def _size(size: int) -> str:
    return f"{size / 1e9:,.1f} GB" if size >= 1e9 else f"{size / 1e6:.0f} MB"
