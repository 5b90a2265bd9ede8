"""Codon models. The states are the sense codons, and a branch's length is in substitutions per codon."""

import math
from collections.abc import Sequence
from functools import cache, cached_property, lru_cache
from itertools import combinations
from pathlib import Path
from typing import Self

from msgspec import Struct
from msgspec.structs import replace

from phylosel.data.alphabet import DNA, Alphabet, amino_acids, codons
from phylosel.models.family import Design, Family, FrequencyMode
from phylosel.models.parameters import Block, Log, Values

# Frequencies that are products of base frequencies: one set for the codon, or one for each position.
_PRODUCTS = {"F1X4": 3, "F3X4": 9}  # and their parameters
_MECHANISTIC = {"GY": "GY", "GY94": "GY", "GY0K": "GY0K", "MG": "MG", "MG94": "MG", "MGK": "MGK"}
_EMPIRICAL = {"KOSI07": "KOSI07", "ECMK07": "KOSI07", "SCHN05": "SCHN05", "ECMS05": "SCHN05"}
_OMEGA, _KAPPA, _UNIT = range(3)


class _CodonFamily(Family, Struct, frozen=True, dict=True, cache_hash=True):
    name: str  # with any of the _PRODUCTS, as in GY+F3X4
    code: int = 1

    datatype = "codon"

    @cached_property
    def alphabet(self) -> Alphabet:  # type: ignore[override]
        return codons(self.code)

    @property
    def stem(self) -> str:
        return self.name.partition("+")[0]

    @property
    def product(self) -> str:
        return self.name.partition("+")[2]

    def counting(self, word: str) -> Self | None:
        return replace(self, name=f"{self.stem}+{word}") if word in _PRODUCTS else None

    def counted(self, shares: Values) -> Values:
        return _product_frequencies(self.alphabet, shares, self.product == "F1X4") if self.product else shares

    @property
    def counted_parameters(self) -> int:
        return _PRODUCTS.get(self.product, self.alphabet.size - 1)


class Mechanistic(_CodonFamily, frozen=True):
    """One base changes at a time: kappa times as fast by a transition, and omega times if the amino acid changes.

    Under GY (Goldman and Yang 1994) the rate goes with the new codon's frequency, and under MG (Muse and Gaut 1994)
    with the new base's. MG and GY0K have no kappa.
    """

    @classmethod
    def parse(cls, word: str) -> tuple[Mechanistic, FrequencyMode] | None:
        if not (stem := _MECHANISTIC.get(word.upper())):
            return None
        return cls(f"{stem}+F3X4" if stem.startswith("MG") else stem), "counted"

    @classmethod
    def spellings(cls) -> str:
        return "GY, GY0K, MG or MGK"

    @classmethod
    def candidates(cls, schemes: int, matrices: Sequence[Family]) -> Sequence[Family]:
        return [*(cls(f"{stem}+{product}") for stem in ("GY", "MGK", "MG") for product in ("F3X4", "F1X4")), cls("GY")]

    def on(self, alphabet: Alphabet) -> Family | None:
        return replace(self, code=alphabet.code) if alphabet.code else None

    @property
    def frequency_modes(self) -> tuple[FrequencyMode, ...]:  # type: ignore[override]
        return ("counted",) if self.product else ("counted", "equal")

    @property
    def usual_modes(self) -> tuple[FrequencyMode, ...]:
        return ("counted",)

    @property
    def design(self) -> Design:
        return _design(self.code)

    def base(self, frequencies: Values) -> Values:
        return _muse_gaut(self.code, frequencies) if self.stem.startswith("MG") else self.design.base

    @cached_property
    def block(self) -> Block:
        return Block(
            name="codon_rates",
            label="{}",
            items=("omega", "kappa", ""),  # the last is that of a synonymous transversion
            transform=Log(),
            bounds=(1e-4, 1e3),
            interior=(1.1e-4, 900),
            typical=(0.2, 3.0 if self.hypotheses else 1.0, 1.0),
            ties=(_OMEGA, _KAPPA if self.hypotheses else _UNIT, _UNIT),
            unit=_UNIT,
        )

    @property
    def hypotheses(self) -> frozenset[str]:
        return frozenset(["titv"] if self.stem in ("GY", "MGK") else [])

    def label(self, mode: FrequencyMode) -> str:
        return self.name if self.product else self.name + ("+F" if mode == "counted" else "+FQ")

    def nested_in(self, other: Family) -> bool:
        return other in (self, self.richest())

    def richest(self) -> Mechanistic:
        stem = "MGK" if self.stem.startswith("MG") else "GY"
        return replace(self, name=stem + self.name.removeprefix(self.stem))


class CodonMatrix(_CodonFamily, frozen=True):
    """Empirical exchangeabilities, which let several bases change at once. They are for the standard code."""

    @classmethod
    def parse(cls, word: str) -> tuple[CodonMatrix, FrequencyMode] | None:
        return (cls(_EMPIRICAL[word.upper()]), "model") if word.upper() in _EMPIRICAL else None

    @classmethod
    def spellings(cls) -> str:
        return "KOSI07 or SCHN05, under the standard code"

    @classmethod
    def candidates(cls, schemes: int, matrices: Sequence[Family]) -> Sequence[Family]:
        return [cls(stem + product) for stem in ("KOSI07", "SCHN05") for product in ("", "+F3X4", "+F1X4")]

    def on(self, alphabet: Alphabet) -> Family | None:
        return (
            replace(self, code=alphabet.code)
            if alphabet.code and amino_acids(alphabet.code) == amino_acids(1)
            else None
        )

    @property
    def frequency_modes(self) -> tuple[FrequencyMode, ...]:  # type: ignore[override]
        return ("counted",) if self.product else ("model", "counted", "equal")

    @property
    def design(self) -> Design:
        return _table(self.stem)[0]

    @property
    def own_frequencies(self) -> Values:
        return _table(self.stem)[1]


@cache
def _table(name: str) -> tuple[Design, Values]:
    """The file has the lower triangle, and then the frequencies."""
    text = (Path(__file__).with_name("matrices") / f"{name}.dat").read_text("ascii")
    values, size = list(map(float, text.partition("Citation")[0].split())), codons(1).size
    upper = tuple(values[j * (j - 1) // 2 + i] for i, j in combinations(range(size), 2))
    total = math.fsum(values[len(upper) :])
    return Design(upper), tuple(value / total for value in values[len(upper) :])


@cache
def _single_changes(code: int) -> list[tuple[int, str, str, int]]:
    """The number of each pair that differs at one position, its codons, and that position."""
    pairs = enumerate(combinations(amino_acids(code), 2))
    found = ((pair, a, b, [i for i in range(3) if a[i] != b[i]]) for pair, (a, b) in pairs)
    return [(pair, a, b, positions[0]) for pair, a, b, positions in found if len(positions) == 1]


@cache
def _design(code: int) -> Design:
    meaning, terms = amino_acids(code), []
    base = [0.0] * math.comb(len(meaning), 2)
    for pair, a, b, position in _single_changes(code):
        base[pair] = 1.0
        if meaning[a] != meaning[b]:
            terms.append((pair, _OMEGA, 1.0))
        if a[position] + b[position] in ("AG", "CT"):
            terms.append((pair, _KAPPA, 1.0))
    return Design(tuple(base), tuple(terms))


@lru_cache(maxsize=16)
def _muse_gaut(code: int, frequencies: Values) -> Values:
    """The new codon's frequency is a product of three bases'. These divide out the two that stay."""
    of_codon, base = dict(zip(amino_acids(code), frequencies, strict=True)), list(_design(code).base)
    # Beside two Cs, no base makes a stop in any code.
    weights = [{one: of_codon["CC"[:i] + one + "CC"[i:]] for one in DNA.states} for i in range(3)]
    shares = [{one: weight / sum(own.values()) for one, weight in own.items()} for own in weights]
    for pair, codon, _, position in _single_changes(code):
        base[pair] = 1 / math.prod(shares[i][codon[i]] for i in range(3) if i != position)
    return tuple(base)


@lru_cache(maxsize=16)
def _product_frequencies(alphabet: Alphabet, shares: Values, pooled: bool) -> Values:
    bases = [dict.fromkeys(DNA.states, 0.0) for _ in range(1 if pooled else 3)]
    for codon, share in zip(alphabet.states, shares, strict=True):
        for position, base in enumerate(codon):
            bases[position % len(bases)][base] += share
    products = [
        math.prod(max(bases[i % len(bases)][base], 1e-4) for i, base in enumerate(codon)) for codon in alphabet.states
    ]
    total = math.fsum(products)
    return tuple(product / total for product in products)
