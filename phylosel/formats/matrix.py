"""What every parser returns: named rows of text, not yet checked."""

from collections.abc import Iterable
from dataclasses import dataclass, field
from typing import NamedTuple

from phylosel.errors import InputError
from phylosel.formats.limits import check_size


class Row(NamedTuple):
    name: str
    symbols: str  # without white space
    line: int = 0  # where the name stands; 0 if the row came from no file

    def __str__(self) -> str:
        return f"sequence {self.name!r}" + (f" (line {self.line})" if self.line else "")


@dataclass
class Matrix:
    rows: list[Row]
    dots: str = "auto"  # what the format says that "." means: "match", "gap", or "auto" if it does not say
    datatype: str = "auto"  # as the file declares it
    warnings: list[str] = field(default_factory=list)


def squeeze(text: str) -> str:
    return "".join(text.split())


def repeated_name(name: str, first_line: int, line: int) -> InputError:
    place = f" (lines {first_line} and {line})" if line else ""
    return InputError(f"the name {name!r} is used twice{place}. Give every sequence a name of its own.")


def join_blocks(pieces: Iterable[Row]) -> list[Row]:
    """Join an interleaved layout in which every piece carries its sequence's name.

    A name that comes again before all the others have had their turn is a second sequence or follows a lost line.
    """
    found: dict[str, tuple[int, list[str]]] = {}
    block: dict[str, int] = {}
    first_block = True
    for name, symbols, line in pieces:
        if name in block:
            if len(block) < len(found):
                absent = next(other for other in found if other not in block)
                raise InputError(
                    f"line {line}: {name!r} comes again, but the block before has no line for {absent!r}. "
                    "Every block must list every sequence once."
                )
            block, first_block = {}, False
        if name not in found:
            if not first_block:
                raise _late_name(name, line, block, found)
            found[name] = (line, [])
            check_size(len(found))
        block[name] = line
        found[name][1].append(symbols)
    if len(block) == 1 < len(found) and len(found[name][1]) == 2:
        raise repeated_name(name, found[name][0], line)
    return [Row(name, squeeze("".join(parts)), line) for name, (line, parts) in found.items()]


def _late_name(name: str, line: int, block: dict[str, int], found: dict[str, tuple[int, list[str]]]) -> InputError:
    before, before_line = next(iter(block.items()), (name, line))
    if len(block) == 1 and len(found[before][1]) == 2:
        return repeated_name(before, found[before][0], before_line)
    return InputError(f"line {line}: {name!r} is not among the names of the first block. Correct the name.")
