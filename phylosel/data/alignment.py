"""A checked alignment: unique names, equal lengths, known symbols."""

import hashlib

import numpy as np
from msgspec import Struct
from msgspec.structs import replace
from numpy.typing import NDArray

from phylosel.data.alphabet import Alphabet, letters


class Alignment(Struct, frozen=True, eq=False):
    names: tuple[str, ...]
    codes: NDArray[np.uint8]  # [taxon, site], in the alphabet's codes
    alphabet: Alphabet
    source: str = "alignment"  # what messages call it: the path as the user gave it
    warnings: tuple[str, ...] = ()  # what the reader had to interpret
    constant_sites: tuple[int, ...] = ()  # per state, the constant columns that are counted but not held in `codes`

    @property
    def taxa(self) -> int:
        return self.codes.shape[0]

    @property
    def sites(self) -> int:
        return self.codes.shape[1]

    @property
    def length(self) -> int:
        """The sites that are held and those that are only counted."""
        return self.sites + sum(self.constant_sites)

    def with_constant_sites(self, counts: tuple[int, ...]) -> Alignment:
        return replace(self, constant_sites=counts)

    def expanded(self) -> Alignment:
        """With the constant sites written out, after the others."""
        if not self.constant_sites:
            return self
        states = np.repeat(np.arange(self.alphabet.size, dtype=np.uint8), self.constant_sites)
        codes = np.hstack([self.codes, np.broadcast_to(states, (self.taxa, len(states)))])
        return replace(self, codes=codes, constant_sites=())

    def has_data(self) -> NDArray[np.bool_]:
        """Per column, whether any sequence has more than a gap or missing data there."""
        return (self.codes != self.alphabet.missing).any(axis=0)

    def keep(self, columns: NDArray[np.bool_]) -> Alignment:
        return self if columns.all() else replace(self, codes=self.codes.compress(columns, axis=1))

    def without_empty_columns(self) -> Alignment:
        return self.keep(self.has_data())

    def take(self, columns: NDArray[np.intp], datatype: str) -> Alignment:
        """Those columns, with the same letters in the alphabet of a type that has them all."""
        alphabet = letters(datatype, self.alphabet.polymorphisms)
        table = self.alphabet.symbols.encode().translate(alphabet.byte_codes)
        cells = self.codes.take(columns, axis=1).tobytes().translate(table.ljust(256))
        return Alignment(self.names, np.frombuffer(cells, np.uint8).reshape(self.taxa, -1), alphabet, self.source)

    def content_hash(self) -> str:
        """Of the names and the states, so that it is the same in every file format."""
        digest = hashlib.sha256("\n".join(self.names).encode(errors="backslashreplace"))
        digest.update(np.ascontiguousarray(self.codes).data)
        digest.update(" ".join(map("".join, self.alphabet.polymorphisms.values())).encode())
        return digest.hexdigest()

    def content_ranks(self) -> NDArray[np.intp]:
        """Each sequence's rank by content, equal for identical ones: an order that names and position cannot move."""
        rows = [row.tobytes() for row in self.codes]
        ranks = {row: rank for rank, row in enumerate(sorted(set(rows)))}
        return np.array([ranks[row] for row in rows])
