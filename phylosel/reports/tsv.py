"""Tab-separated tables for spreadsheets, R and pandas."""

import csv
import io
from collections.abc import Mapping, Sequence

from phylosel.results.partitioning import Partitioning
from phylosel.results.selection import Selection
lazy from phylosel.results.comparison import KindComparison
lazy from phylosel.results.sites import Sites

_FORMULA_STARTS = ("=", "+", "-", "@")
_ONE_LINE = str.maketrans("\t\r\n", "   ")


def to_tsv(result: Selection | Partitioning | Sites | KindComparison) -> bytes:
    """A row per model, best first, or per subset, site or kind."""
    records = result.records()
    return format_tsv(list({column: None for record in records for column in record}), records)


def format_tsv(columns: Sequence[str], rows: Sequence[Mapping[str, object]]) -> bytes:
    """A header, then exactly one line per row. Numbers keep every digit; None or a missing key is an empty cell."""
    text = io.StringIO()
    writer = csv.writer(text, delimiter="\t", lineterminator="\n")
    writer.writerow(map(_cell, columns))
    writer.writerows([_cell(row.get(column)) for column in columns] for row in rows)
    return text.getvalue().encode(errors="backslashreplace")


def _cell(value: object) -> object:
    """An apostrophe keeps a spreadsheet from running text as a formula."""
    if not isinstance(value, str):
        return value
    text = value.translate(_ONE_LINE)
    return f"'{text}" if text.lstrip().startswith(_FORMULA_STARTS) else text
