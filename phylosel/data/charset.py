"""Named sets of columns, as partition files write them."""

from collections.abc import Iterable
from dataclasses import dataclass

import numpy as np
from numpy.typing import NDArray

Span = tuple[int, int, int]  # first, last and stride; counted from 1, inclusive


@dataclass(frozen=True)
class Charset:
    name: str
    spans: tuple[Span, ...]
    datatype: str = "auto"  # "dna" or "protein" once it is known

    @property
    def sites(self) -> int:
        return sum((last - first) // stride + 1 for first, last, stride in self.spans)

    def columns(self) -> NDArray[np.intp]:
        """Counted from 0, in the order written."""
        return np.concatenate([np.arange(first - 1, last, stride) for first, last, stride in self.spans])

    def codon_positions(self) -> list["Charset"]:
        """The frame starts at the first column and runs on from one span to the next, as through exons."""
        positions: list[list[Span]] = [[], [], []]
        passed = 0
        for first, last, _ in self.spans:
            for column in range(first, min(first + 2, last) + 1):
                positions[(passed + column - first) % 3].append((column, last, 3))
            passed += last - first + 1
        named = enumerate(positions, 1)
        return [Charset(f"{self.name}_pos{n}", tuple(spans), self.datatype) for n, spans in named if spans]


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
