"""The frozen records that `check` returns."""

from msgspec import Struct


class SequenceCheck(Struct, frozen=True):
    name: str
    missing: float  # the share of gaps and unknown states
    frequencies: tuple[float, ...]  # among its unambiguous states
    p_value: float | None  # of its composition against the whole alignment's; None with too few states to test
    is_outlier: bool


class Check(Struct, frozen=True):
    source: str
    datatype: str
    taxa: int
    sites: int
    patterns: int
    constant_sites: int  # every sequence allows one and the same state
    informative_sites: int  # for parsimony
    missing: float  # shares of all cells
    ambiguous: float
    states: str
    frequencies: tuple[float, ...]
    sequences: tuple[SequenceCheck, ...]
    duplicates: tuple[tuple[str, ...], ...]  # sets of identical sequences
    models: int
    threads: int
    memory: int  # bytes, estimated for that many models and threads
    warnings: tuple[str, ...]
