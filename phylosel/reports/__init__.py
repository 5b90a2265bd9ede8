"""Show a result: as text, as a table or as a page. Each format is imported only when it is asked for."""

from collections.abc import Collection

from phylosel.results.selection import Selection
lazy from phylosel.reports import comparison, html, partitioning, terminal
lazy from phylosel.results.comparison import KindComparison
lazy from phylosel.results.partitioning import Partitioning


def to_text(result: Selection | Partitioning | KindComparison, details: Collection[str] = ()) -> str:
    """`details` names sections to add: "tables", and for a selection "tests" and "averages"."""
    if isinstance(result, Selection):
        return terminal.to_text(result, details)
    return partitioning.to_text(result, details) if isinstance(result, Partitioning) else comparison.to_text(result)


def to_html(result: Selection | Partitioning) -> bytes:
    return html.to_html(result)
