"""Named sets of columns, as partition files write them."""

from collections.abc import Iterable, Sequence

import numpy as np
from msgspec import Struct
from msgspec.structs import replace
from numpy.typing import NDArray

Span = tuple[int, int, int]  # first, last and stride; counted from 1, inclusive

_SPANS_SHOWN = 5


class Charset(Struct, frozen=True):
    name: str
    spans: tuple[Span, ...]
    datatype: str = "auto"  # a key of ALPHABETS once it is known
    code: int = 0  # of codons, where it has a genetic code of its own

    @property
    def sites(self) -> int:
        return sum((last - first) // stride + 1 for first, last, stride in self.spans)

    def columns(self) -> NDArray[np.intp]:
        """Counted from 0, in the order written."""
        return np.concatenate([np.arange(first - 1, last, stride) for first, last, stride in self.spans])

    def within(self, kept: NDArray[np.bool_]) -> Charset:
        """Without the columns that are not `kept`; it may then have no spans."""
        columns = self.columns()
        return self if kept[columns].all() else replace(self, spans=spans_of(columns[kept[columns]]))

    def codon_positions(self, start: int = 1) -> list[Charset]:
        """The frame starts at that one of its columns, and runs on from one span to the next, as through exons."""
        positions: list[list[Span]] = [[], [], []]
        passed = 1 - start
        for first, last, _ in self.spans:
            for column in range(first, min(first + 2, last) + 1):
                positions[(passed + column - first) % 3].append((column, last, 3))
            passed += last - first + 1
        named = enumerate(positions, 1)
        return [Charset(f"{self.name}_pos{n}", tuple(spans), self.datatype) for n, spans in named if spans]


def spans_of(columns: NDArray[np.intp]) -> tuple[Span, ...]:
    """Distinct columns, counted from 0, as few spans of one stride."""
    if not len(columns):
        return ()
    ways = []
    for stride in (1, 3, 2):
        ordered = columns[np.lexsort((columns, columns % stride))] + 1
        starts = np.flatnonzero(np.diff(ordered) != stride) + 1
        ways.append((ordered[np.append(0, starts)], ordered[np.append(starts - 1, -1)], stride))
    firsts, lasts, stride = min(ways, key=lambda way: len(way[0]))
    ends = sorted(zip(firsts.tolist(), lasts.tolist(), strict=True))
    return tuple((first, last, stride if last > first else 1) for first, last in ends)


def spans_excerpt(spans: Sequence[Span]) -> str:
    """The first few, for a message."""
    return spans_text(spans[:_SPANS_SHOWN], ", ") + (", ..." if spans[_SPANS_SHOWN:] else "")


def spans_text(spans: Iterable[Span], separator: str = " ") -> str:
    return separator.join(
        str(first) if first + stride > last else f"{first}-{last}" + f"\\{stride}" * (stride > 1)
        for first, last, stride in spans
    )


def unassigned(charsets: Iterable[Charset], sites: int) -> tuple[Span, ...]:
    """The runs of columns that belong to none of the charsets."""
    free = np.ones(sites, np.int8)
    for charset in charsets:
        free[charset.columns()] = 0
    edges = np.flatnonzero(np.diff(free, prepend=0, append=0)).reshape(-1, 2)
    return tuple((start + 1, end, 1) for start, end in edges.tolist())
