"""Findings as tables of text, which the terminal and the HTML report both show."""

from typing import NamedTuple


class Table(NamedTuple):
    alignments: str  # < or > for each column
    rows: list[list[str]]  # the headings first


class Section(NamedTuple):
    name: str
    title: str
    tables: list[Table]
    meanings: list[str]


def figure(value: float | None) -> str:
    return "-" if value is None else f"{value:#.4g}" if abs(value) < 999 else f"{value:.0f}"


def span(lower: float | None, upper: float | None) -> str:
    return "-" if lower is None else f"{figure(lower)} to {figure(upper)}"
