"""GTR and its special cases. A scheme is six digits that label AC AG AT CG CT GT; equal digits share one rate."""

import re
from collections.abc import Sequence
from functools import cache, cached_property

from msgspec import Struct

from phylosel.data.alphabet import DNA
from phylosel.models.family import Derived, Design, Family, FrequencyMode
from phylosel.models.parameters import Block, Log, Values
lazy from phylosel.models.estimates import Estimates

PAIRS = ("AC", "AG", "AT", "CG", "CT", "GT")
F81, HKY, GTR = "000000", "010010", "012345"

# jModelTest's names with equal and with unequal frequencies.
NAMES = {
    F81: ("JC", "F81"),
    HKY: ("K80", "HKY"),
    "010020": ("TrNef", "TrN"),
    "012210": ("TPM1", "TPM1uf"),
    "010212": ("TPM2", "TPM2uf"),
    "012012": ("TPM3", "TPM3uf"),
    "012230": ("TIM1ef", "TIM1"),
    "010232": ("TIM2ef", "TIM2"),
    "012032": ("TIM3ef", "TIM3"),
    "012314": ("TVMef", "TVM"),
    GTR: ("SYM", "GTR"),
}
# Those of the other programs. Where they disagree about a bare name, jModelTest's meaning holds.
_ALIASES = {
    F81: ("JC69", ""),
    HKY: ("K2P", "HKY85"),
    "010020": ("TNe TNef TrNe TN93e TN93ef", "TN TN93"),
    "012210": ("K3P K81 TPM1ef", "K3Pu K3Puf K81u K81uf TPM1u"),
    "010212": ("TPM2ef", "TPM2u"),
    "012012": ("TPM3ef", "TPM3u"),
    "012230": ("TIMe TIMef TIM1e", "TIM TIM1uf"),
    "010232": ("TIM2e", "TIM2uf"),
    "012032": ("TIM3e", "TIM3uf"),
    "012314": ("TVMe", ""),
    GTR: ("", "REV"),
}
_SPELLINGS: dict[str, tuple[str, FrequencyMode]] = {
    name.upper(): (code, "ml" if unequal else "equal")
    for table in (NAMES, _ALIASES)
    for code, columns in table.items()
    for unequal, names in enumerate(columns)
    for name in names.split()
}
_SMALL_SETS = {
    3: (F81, HKY, GTR),
    5: (F81, HKY, "010020", "012210", GTR),
    7: (F81, HKY, "010020", "012210", "012230", "012314", GTR),
    11: tuple(NAMES),
}
SET_SIZES = (*_SMALL_SETS, 203)
_DESIGN = Design((1.0,) * 6, tuple((pair, pair, 1.0) for pair in range(6)))
_TYPICAL_RATES = (1.5, 4.0, 0.7, 1.2, 6.0, 1.0)  # docs/assess.md lists them


class Gtr(Family, Struct, frozen=True, dict=True, cache_hash=True):
    name: str  # the scheme

    alphabet = DNA
    frequency_modes = ("equal", "ml", "counted")
    fast_sets = ((1,), (4,), (1, 4))  # the transitions

    @classmethod
    def parse(cls, word: str) -> tuple[Gtr, FrequencyMode] | None:
        if word.upper() in _SPELLINGS:
            code, mode = _SPELLINGS[word.upper()]
            return cls(code), mode
        if not (found := re.fullmatch("(DNA)?([0-9]{6})", word.upper())):
            return None
        distinct = list(dict.fromkeys(found[2]))
        return cls("".join(str(distinct.index(digit)) for digit in found[2])), "ml" if found[1] else "equal"

    @classmethod
    def spellings(cls) -> str:
        return "a six-digit code or one of " + ", ".join(name for pair in NAMES.values() for name in pair)

    @classmethod
    def candidates(cls, schemes: int, matrices: Sequence[Family]) -> Sequence[Family]:
        return tuple(map(cls, scheme_set(schemes)))

    @property
    def design(self) -> Design:
        return _DESIGN

    @cached_property
    def block(self) -> Block:
        code = self.name
        tied = [[rate for rate, own in zip(_TYPICAL_RATES, code, strict=True) if own == digit] for digit in code]
        typical = [sum(rates) / len(rates) for rates in tied]
        return Block(
            name="exchangeabilities",
            label="rate {}",
            items=PAIRS,
            transform=Log(),
            bounds=(1e-4, 1e4),
            interior=(1e-3, 1e3),
            typical=tuple(rate / typical[-1] for rate in typical),
            ties=tuple(map(code.rindex, code)),
            unit=5,
        )

    @property
    def own_frequencies(self) -> Values:
        return 0.32, 0.18, 0.22, 0.28

    @property
    def derived(self) -> tuple[Derived, ...]:
        if self.name != HKY:
            return ()
        return Derived("kappa", lambda estimates: estimates.exchangeabilities[1], 1), Derived("ti/tv", transition_ratio)

    @property
    def hypotheses(self) -> frozenset[str] | None:
        ac, ag, at, cg, ct, gt = map(int, self.name)
        transversions = len({ac, at, cg, gt})
        present = {"titv": ag != ac, "2ti": ag != ct, "2tv": transversions >= 2, "4tv": transversions == 4}
        return frozenset(name for name, has in present.items() if has) if self.name in NAMES else None

    @property
    def single_rate(self) -> bool:
        return self.name == F81

    def label(self, mode: FrequencyMode) -> str:
        """jModelTest's name, in which +F marks an unnamed scheme's ML frequencies."""
        if mode == "counted":
            return NAMES.get(self.name, (self.name,))[-1] + "+FC"
        return NAMES.get(self.name, (self.name, self.name + "+F"))[mode == "ml"]

    def nested_in(self, other: Family) -> bool:
        return isinstance(other, Gtr) and _nested(self.name, other.name)

    def richest(self) -> Gtr:
        return Gtr(GTR)


@cache
def scheme_set(size: int) -> tuple[str, ...]:
    """The schemes of one of jModelTest's sets, those with fewer rates first."""
    if size in _SMALL_SETS:
        return _SMALL_SETS[size]
    codes = ["0"]
    for _ in PAIRS[1:]:
        codes = [code + str(digit) for code in codes for digit in range(int(max(code)) + 2)]
    return tuple(sorted(codes, key=max))


def transition_ratio(estimates: Estimates) -> float:
    """Expected transitions per transversion under K80 or HKY."""
    a, c, g, t = estimates.frequencies
    return estimates.exchangeabilities[1] * (a * g + c * t) / ((a + g) * (c + t))


@cache
def _nested(small: str, large: str) -> bool:
    """Whether each set of tied rates in `large` lies inside one of `small`."""
    return len(set(zip(small, large, strict=True))) == len(set(large))
