"""The states of a data type, and the symbols that stand for sets of them."""

from functools import cached_property

from msgspec import Struct
lazy import numpy as np
lazy from numpy.typing import NDArray

INVALID = 255


class Alphabet(Struct, frozen=True, dict=True):
    """Codes count the states first, then missing data, then the ambiguity symbols."""

    name: str
    label: str  # for people
    states: str
    missing_symbols: str
    ambiguities: dict[str, str]
    synonyms: dict[str, str]

    def __hash__(self) -> int:
        return hash(self.name)

    @property
    def size(self) -> int:
        return len(self.states)

    @property
    def missing(self) -> int:
        """The one code for gaps and unknown states, which the likelihood treats alike."""
        return self.size

    @property
    def symbols(self) -> str:
        """The symbol that is written for each code."""
        return self.states + self.missing_symbols[0] + "".join(self.ambiguities)

    @cached_property
    def allowed(self) -> NDArray[np.bool_]:
        """[code, state]: whether the code permits the state."""
        sets = [*self.states, self.states, *self.ambiguities.values()]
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
ALPHABETS = {alphabet.name: alphabet for alphabet in (DNA, PROTEIN)}
