"""Models for characters that are no sequences: Lewis's (2001) Mk, its ordered form, and those of two states."""

from collections.abc import Sequence
from functools import cached_property
from itertools import combinations

from msgspec import Struct
from msgspec.structs import replace

from phylosel.data.alphabet import BINARY, Alphabet, grouped
from phylosel.models.family import Design, Family, FrequencyMode
from phylosel.models.parameters import Values

ORDERED = "ORDERED"


class Mk(Family, Struct, frozen=True, dict=True, cache_hash=True):
    """All changes share one rate; if ordered, they lead only to a neighbouring state."""

    name: str = "MK"
    counts: tuple[int, ...] = (2,)  # the numbers of states that the characters have

    datatype = "morphology"
    frequency_modes = ("equal",)

    @classmethod
    def parse(cls, word: str) -> tuple[Mk, FrequencyMode] | None:
        return (cls(word.upper()), "equal") if word.upper() in ("MK", ORDERED) else None

    @classmethod
    def spellings(cls) -> str:
        return f"MK or {ORDERED}"

    @classmethod
    def candidates(cls, schemes: int, matrices: Sequence[Family]) -> Sequence[Family]:
        return [cls()]

    def on(self, alphabet: Alphabet) -> Family | None:
        if alphabet == BINARY:
            return TwoState()
        return replace(self, counts=alphabet.groups) if alphabet.groups else None

    @cached_property
    def alphabet(self) -> Alphabet:  # type: ignore[override]
        return grouped(self.counts)

    @cached_property
    def design(self) -> Design:
        """A character changes equally often in every group, and never leaves its own."""
        groups = self.alphabet.group_of

        def rate(i: int, j: int) -> float:
            count, is_ordered = self.counts[groups[i]], self.name == ORDERED
            neighbours = 2 * (count - 1) / count if is_ordered else count - 1  # of the average state
            return count / neighbours if groups[i] == groups[j] and (j == i + 1 or not is_ordered) else 0.0

        return Design(tuple(rate(i, j) for i, j in combinations(range(len(groups)), 2)))


class TwoState(Family, Struct, frozen=True):
    """For data in which 0 and 1 mean the same in every column, such as absence and presence."""

    name: str = "GTR2"

    alphabet = BINARY
    frequency_modes = ("equal", "ml", "counted")

    @classmethod
    def parse(cls, word: str) -> tuple[TwoState, FrequencyMode] | None:
        modes: dict[str, FrequencyMode] = {"JC2": "equal", "GTR2": "ml", "BIN": "ml"}
        return (cls(), modes[word.upper()]) if word.upper() in modes else None

    @classmethod
    def spellings(cls) -> str:
        return "JC2 or GTR2"

    @classmethod
    def candidates(cls, schemes: int, matrices: Sequence[Family]) -> Sequence[Family]:
        return [cls()]

    @property
    def design(self) -> Design:
        return Design((1.0,))

    @property
    def own_frequencies(self) -> Values:
        return 0.7, 0.3

    def label(self, mode: FrequencyMode) -> str:
        return {"equal": "JC2", "ml": "GTR2"}.get(mode, "GTR2+FC")
