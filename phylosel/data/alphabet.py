"""The states of a data type, and the symbols that stand for sets of them."""

from collections.abc import Mapping, Sequence
from functools import cache, cached_property
from itertools import product

from msgspec import Struct
from msgspec.structs import replace
lazy import numpy as np
lazy from Bio.Data import CodonTable
lazy from numpy.typing import NDArray

INVALID = 255
MAX_STATES = 63  # a bit for each fits in a signed word
# NCBI's genetic codes, but for those in which a codon is both sense and stop
GENETIC_CODES = (1, 2, 3, 4, 5, 6, 9, 10, 11, 12, 13, 14, 15, 16, 21, 22, 23, 24, 25, 26, 29, 30, 32, 33)


class Alphabet(Struct, frozen=True, dict=True, eq=False):
    """Codes count the states first, then missing data, then the ambiguity symbols.

    Files are read in alphabets of single letters. Models may see them in another, which `data.recoding` gives.
    """

    name: str
    label: str  # for people
    states: Sequence[str]
    missing_symbols: str
    ambiguities: Mapping[str, Sequence[str]]
    synonyms: Mapping[str, str]
    code: int = 0  # of codons: the genetic code
    groups: tuple[int, ...] = ()  # of morphology: the characters with each number of states have states of their own

    def __hash__(self) -> int:
        return hash(self.name)

    def __eq__(self, other: object) -> bool:
        """Ambiguities can vary with the data, and are nothing to a model."""
        return isinstance(other, Alphabet) and (self.name, self.code, self.states) == (
            other.name,
            other.code,
            other.states,
        )

    def __ne__(self, other: object) -> bool:  # a struct does not derive it
        return not self == other

    @property
    def size(self) -> int:
        return len(self.states)

    @property
    def missing(self) -> int:
        """The one code for gaps and unknown states, which the likelihood treats alike."""
        return self.size

    @property
    def width(self) -> int:
        """The columns of a file that make one site."""
        return 3 if self.code else 1

    @property
    def symbols(self) -> str:
        """The letter of each code."""
        return "".join([*self.states, self.missing_symbols[0], *self.ambiguities])

    @property
    def polymorphisms(self) -> dict[str, Sequence[str]]:
        """The sets of states that a file spelled out, by the symbol that stands in for each."""
        return {symbol: states for symbol, states in self.ambiguities.items() if not symbol.isalnum()}

    @cached_property
    def group_of(self) -> tuple[int, ...]:
        """Per state. No character ever leaves its group."""
        return tuple(group for group, size in enumerate(self.groups or [self.size]) for _ in range(size))

    @cached_property
    def equal_frequencies(self) -> tuple[float, ...]:
        sizes = self.groups or (self.size,)
        return tuple(1 / (len(sizes) * sizes[group]) for group in self.group_of)

    @cached_property
    def allowed(self) -> NDArray[np.bool_]:
        """[code, state]: whether the code permits the state."""
        sets = [*([state] for state in self.states), self.states, *self.ambiguities.values()]
        return np.array([[state in members for state in self.states] for members in sets])

    @cached_property
    def byte_codes(self) -> bytes:
        """A `bytes.translate` table from ASCII in either case to codes; other bytes give INVALID."""
        codes = {symbol: code for code, symbol in enumerate(self.symbols)}
        codes |= dict.fromkeys(self.missing_symbols, self.missing)
        codes |= {synonym: codes[symbol] for synonym, symbol in self.synonyms.items()}
        return bytes(codes.get(chr(byte).upper(), INVALID) if byte < 128 else INVALID for byte in range(256))


DNA = Alphabet(
    "dna",
    "DNA",
    states="ACGT",
    missing_symbols="-?NX",
    ambiguities={
        "R": "AG",
        "Y": "CT",
        "S": "CG",
        "W": "AT",
        "K": "GT",
        "M": "AC",
        "B": "CGT",
        "D": "AGT",
        "H": "ACT",
        "V": "ACG",
    },
    synonyms={"U": "T"},
)
PROTEIN = Alphabet(
    "protein",
    "protein",
    states="ARNDCQEGHILKMFPSTWYV",
    missing_symbols="-?XUO",
    ambiguities={"B": "ND", "Z": "QE", "J": "IL"},
    synonyms={},
)
BINARY = Alphabet("binary", "binary", "01", "-?", {}, {})
MORPHOLOGY = Alphabet("morphology", "morphological", "0123456789ABCDEFGHIJKLMN", "-?", {}, {})
ALPHABETS = {"dna": DNA, "protein": PROTEIN, "codon": DNA, "binary": BINARY, "morphology": MORPHOLOGY}  # as read
TRIPLETS = tuple(map("".join, product(DNA.states, repeat=3)))


def letters(datatype: str, polymorphisms: Mapping[str, Sequence[str]]) -> Alphabet:
    """The alphabet in which that type is read. "mixed" has every symbol, and the codes of protein come first."""
    if datatype == "mixed":
        return replace(
            PROTEIN, ambiguities={**PROTEIN.ambiguities, **dict.fromkeys("0123456789", "A"), **polymorphisms}
        )
    if (alphabet := ALPHABETS[datatype]) in (DNA, PROTEIN):
        return alphabet
    return replace(
        alphabet, ambiguities={symbol: own for symbol, own in polymorphisms.items() if {*own} <= {*alphabet.states}}
    )


@cache
def amino_acids(code: int) -> dict[str, str]:
    """Of each sense codon, in alphabetical order."""
    return dict(sorted(CodonTable.unambiguous_dna_by_id[code].forward_table.items()))


@cache
def codons(code: int) -> Alphabet:
    return Alphabet("codon", "codon", tuple(amino_acids(code)), "-", {}, {}, code=code)


@cache
def grouped(counts: tuple[int, ...]) -> Alphabet:
    """For characters with these numbers of states. "0/3" is the first state of those that have three."""
    states = tuple(f"{MORPHOLOGY.states[state]}/{count}" for count in counts for state in range(count))
    return replace(MORPHOLOGY, states=states, groups=counts)
