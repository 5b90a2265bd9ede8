"""The frozen records that `check` returns."""

from msgspec import Struct

from phylosel.data.coding import Frame
lazy from phylosel.results.notebook import notebook_table


class SequenceCheck(Struct, frozen=True):
    name: str
    missing: float  # the share of gaps and unknown states
    frequencies: tuple[float, ...]  # among its unambiguous states
    p_value: float | None  # of its composition against the whole alignment's; None with too few states to test
    is_outlier: bool


class SymmetryTest(Struct, frozen=True):
    statistic: float
    df: int
    p_value: float


class Symmetry(Struct, frozen=True):
    """The matched-pairs tests. One that is undefined is None."""

    pairs: tuple[tuple[str, str], ...]  # the most divergent; several if they tie
    overall: SymmetryTest | None  # Bowker's
    marginal: SymmetryTest | None  # Stuart's: a rejection points to changing composition
    internal: SymmetryTest | None  # Ababneh's: to differing rate matrices
    tested_pairs: int
    rejected_pairs: int  # by Bowker's test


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
    symmetry: Symmetry | None  # None for morphology, and if no two sequences differ
    coding: Frame | None = None  # of DNA that looks coding

    def _repr_html_(self) -> str:
        caption = f"{self.source}: {self.taxa:,} taxa x {self.sites:,} sites, {self.informative_sites:,} informative"
        rows = [
            [one.name, f"{one.missing:.1%}", "-" if one.p_value is None else f"{one.p_value:.2g}"]
            for one in sorted(self.sequences, key=lambda one: 2 if one.p_value is None else one.p_value)
        ]
        return notebook_table(caption, ["Sequence", "Missing", "Composition P"], rows, self.warnings)
