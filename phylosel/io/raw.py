"""What every parser returns: named rows of text, not yet checked."""

import re
from collections import Counter
from collections.abc import Iterable, Sequence
from typing import NamedTuple

from msgspec import Struct, field

from phylosel.data.charset import Charset
from phylosel.errors import InputError
from phylosel.io.limits import check_size
from phylosel.io.nexus import Command

# Each stands in for one set of states such as {01}, as a cell is one byte. No file has them in its data.
SET_SYMBOLS = "".join(map(chr, [*range(1, 9), *range(14, 28), 127])) + "^`|#$%&+<=@_"

_SEQUENCE = re.compile(r"[-A-Z?.*!~]*+|[-a-z?.*!~]*+|[-ACGTUNRYSWKMacgtunryswkm?.]*+|[-0-9?\x01-\x1b]*+")


class Row(NamedTuple):
    name: str
    symbols: str  # without white space
    line: int = 0  # where the name stands; 0 if the row came from no file

    def __str__(self) -> str:
        return f"sequence {self.name!r}" + (f" (line {self.line})" if self.line else "")


class RawAlignment(Struct):
    rows: list[Row]
    dots: str = "auto"  # what the format says that "." means: "match", "gap", or "auto" if it does not say
    datatype: str = "auto"  # as the file declares it
    warnings: list[str] = field(default_factory=list)
    commands: list[Command] = field(default_factory=list)  # of a NEXUS file, without MATRIX and TREE
    labels: list[str] = field(default_factory=list)  # its TAXLABELS
    loci: dict[str, Charset] = field(default_factory=dict)  # by path, if it was joined from several files
    polymorphisms: dict[str, Sequence[str]] = field(default_factory=dict)  # by one of SET_SYMBOLS
    fewest_rows: int = 3


def squeeze(text: str) -> str:
    return "".join(text.split())


def mostly_digits(text: str) -> bool:
    """Whether it looks like morphological or binary data, by its start."""
    return sum(map(str.isdigit, text[:20_000])) > sum(map(str.isalpha, text[:20_000]))


def stray_symbol(rows: Sequence[Row]) -> str:
    """A pattern for what is in no alphabet that these rows could have."""
    is_discrete = mostly_digits("".join(row.symbols[:1000] for row in rows[:10]))
    return rf"[^-A-Za-z?~.*!{'0-9' + re.escape(SET_SYMBOLS) if is_discrete else ''}]"


def repeated_name(name: str, first_line: int, line: int) -> InputError:
    place = f" (lines {first_line} and {line})" if line else ""
    return InputError(f"the name {name!r} is used twice{place}. Give every sequence a name of its own.")


def join_blocks(pieces: Iterable[tuple[str, str, int]]) -> list[Row]:
    """Join an interleaved layout in which every piece, given as (name, symbols, line), carries its name."""
    found: dict[str, tuple[list[str], list[int]]] = {}
    for name, symbols, line in pieces:
        if name not in found:
            found[name] = [], []
            check_size(len(found))
        parts, lines = found[name]
        parts.append(symbols)
        if len(lines) < 2:
            lines.append(line)
    rows = [Row(name, squeeze("".join(parts)), lines[0]) for name, (parts, lines) in found.items()]
    usual, _ = usual_length(rows)
    for row, (parts, lines) in zip(rows, found.values(), strict=True):
        if len(row.symbols) == 2 * usual > 0 and len(parts) > 1:
            raise repeated_name(row.name, *lines)
    return rows


def usual_length(rows: Iterable[Row]) -> tuple[int, int]:
    """The commonest length, and how many rows have it."""
    return (Counter(len(row.symbols) for row in rows).most_common(1) or [(0, 0)])[0]


def respell(rows: list[Row], meanings: dict[str, str]) -> list[Row]:
    """Turn the symbols that a file declares for itself, in either case, into the usual ones."""
    table = {
        ord(case): usual
        for own, usual in meanings.items()
        for case in (own.lower(), own.upper())
        if len(case) == 1 and own != usual
    }
    return [row._replace(symbols=row.symbols.translate(table)) for row in rows] if table else rows


def disagreement(rows: Sequence[Row], taxa: int, sites: int) -> str | None:
    """How the rows differ from the dimensions that the file declares."""
    usual, agreeing = usual_length(rows)
    odd = next((row for row in rows if len(row.symbols) != sites), None)
    if odd is None:
        return None if len(rows) == taxa else f"{len(rows)} sequences were found"
    if stray := re.search(stray_symbol(rows), odd.symbols):
        return f"{odd} has {len(odd.symbols)} sites, with {stray[0]!r} at site {stray.start() + 1}"
    if agreeing == len(rows) > 1:
        return f"every sequence has {usual} sites"
    return f"{odd} has {len(odd.symbols)} sites"


def fitness(rows: Sequence[Row], sites: int) -> int:
    """How much these rows look like an alignment. If no layout fits a file, the error is about the best-scoring one."""
    clean = [row for row in rows if row.symbols and _SEQUENCE.fullmatch(row.symbols)]
    whole = sum(len(row.symbols) == sites for row in clean)
    return 2 * whole + usual_length(clean)[1] - (len(rows) - len(clean))


def several_alignments(line: int) -> InputError:
    return InputError(
        f"it holds more than one alignment; the second starts at line {line}. "
        "Save each in a file of its own, and run them with `phylosel batch`."
    )
