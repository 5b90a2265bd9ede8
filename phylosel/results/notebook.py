"""How a result shows itself in Jupyter."""

from collections.abc import Iterable, Sequence
from html import escape

_ROWS = 10


def notebook_table(
    caption: str, headings: Sequence[str], rows: Sequence[Sequence[str]], warnings: Iterable[str]
) -> str:
    """The top of a table. All that is given is plain text."""

    def line(tag: str, cells: Sequence[str]) -> str:
        return "<tr>" + "".join(f"<{tag}>{escape(cell)}</{tag}>" for cell in cells) + "</tr>"

    body = "".join(line("td", row) for row in rows[:_ROWS])
    notes = [f"The first {_ROWS} of {len(rows):,} rows."] if len(rows) > _ROWS else []
    below = "".join(f"<p>{escape(note)}</p>" for note in (*notes, *(f"Warning: {warning}" for warning in warnings)))
    return f"<p>{escape(caption)}</p><table><thead>{line('th', headings)}</thead><tbody>{body}</tbody></table>{below}"
