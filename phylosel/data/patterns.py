"""The distinct columns of an alignment."""

from functools import cached_property

import numpy as np
from msgspec import Struct
from numpy.typing import NDArray

from phylosel.data.alignment import Alignment
from phylosel.data.alphabet import Alphabet

_SHARING_ROUNDS = 8
_MIN_FREQUENCY, _MIN_CODON_FREQUENCY = 1e-6, 1e-9  # a gene can lack dozens of codons


class Patterns(Struct, frozen=True, eq=False, dict=True):
    codes: NDArray[np.uint8]  # [taxon, pattern], taxa in the alignment's order
    weights: NDArray[np.float64]  # how many sites show each pattern
    of_site: NDArray[np.intp]  # the pattern of each site
    alphabet: Alphabet

    @property
    def count(self) -> int:
        return len(self.weights)

    @cached_property
    def has_data(self) -> NDArray[np.bool_]:
        """Per taxon, whether it shows anything but gaps and missing data."""
        return (self.codes != self.alphabet.missing).any(axis=1)

    @cached_property
    def tallies(self) -> dict[int, NDArray[np.unsignedinteger]]:
        """For each code that occurs, how many taxa show it in each pattern."""
        cells, counter = self.codes.tobytes(), np.min_scalar_type(len(self.codes))
        present = (code for code in range(len(self.alphabet.allowed)) if code in cells)
        return {code: (self.codes == code).sum(axis=0, dtype=counter) for code in present}

    @cached_property
    def shared_states(self) -> NDArray[np.intp]:
        """Per pattern, a bit for each state that every taxon allows: the ways in which it could be constant."""
        masks = self.alphabet.allowed @ (1 << np.arange(self.alphabet.size))
        shared = masks[self.codes[0]]
        for code, tally in self.tallies.items():
            shared[tally > 0] &= masks[code]
        return shared

    @property
    def informative_sites(self) -> int:
        """Those at which two or more states each occur, unambiguously, in two or more sequences."""
        repeated = [tally >= 2 for code, tally in self.tallies.items() if code < self.alphabet.size]
        return int(self.weights[np.sum(repeated, axis=0) >= 2].sum()) if repeated else 0

    @property
    def missing(self) -> float:
        """The share of the cells that are gaps or unknown."""
        absent = self.tallies.get(self.alphabet.missing, 0) * self.weights
        return float(absent.sum() / (self.weights.sum() * len(self.codes)))

    @property
    def group_sites(self) -> NDArray[np.float64]:
        """The sites in each of the alphabet's groups of states."""
        alphabet = self.alphabet
        if not alphabet.groups:
            return np.array([self.weights.sum()])
        of_code = np.take(alphabet.group_of, alphabet.allowed.argmax(axis=1))  # missing data counts for the first
        return np.bincount(of_code[self.codes].max(axis=0), self.weights, len(alphabet.groups))

    @cached_property
    def frequencies(self) -> NDArray[np.float64]:
        """Counted state frequencies. An ambiguous symbol is shared among its states; absent states get a floor."""
        allowed, least = self.alphabet.allowed, _MIN_CODON_FREQUENCY if self.alphabet.code else _MIN_FREQUENCY
        counts = np.zeros(len(allowed))
        for code, tally in self.tallies.items():
            counts[code] = (tally * self.weights).sum()
        counts[self.alphabet.missing] = 0
        frequencies = np.ones(self.alphabet.size)
        for _ in range(_SHARING_ROUNDS):
            shares = frequencies * ((counts / (allowed @ frequencies)) @ allowed)
            frequencies = np.maximum(shares / max(counts.sum(), 1), least)
        return frequencies / frequencies.sum()


def compress(alignment: Alignment, taxon_order: NDArray[np.intp] | None = None) -> Patterns:
    """Patterns sorted as words read in `taxon_order`, so that a tree's order puts similar ones side by side."""
    # One column stands for each state's counted constant sites.
    counted = np.array(alignment.constant_sites, float)
    codes = alignment.with_constant_sites(tuple(min(count, 1) for count in alignment.constant_sites)).expanded().codes
    order = slice(None) if taxon_order is None else taxon_order
    words = np.ascontiguousarray(codes[order].T).view(f"S{alignment.taxa}").ravel()
    _, first, of_site, counts = np.unique(words, return_index=True, return_inverse=True, return_counts=True)
    weights = counts.astype(float)
    weights[of_site[alignment.sites :]] += counted[counted > 0] - 1
    return Patterns(codes.take(first, axis=1), weights, of_site[: alignment.sites], alignment.alphabet)
