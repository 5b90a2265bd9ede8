"""DNA substitution schemes: six digits that label AC AG AT CG CT GT, where equal digits share one rate."""

from functools import cache

PAIRS = ("AC", "AG", "AT", "CG", "CT", "GT")
ONE_RATE, GTR = "000000", "012345"

# jModelTest's names with equal and with unequal frequencies.
NAMES = {
    "000000": ("JC", "F81"),
    "010010": ("K80", "HKY"),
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

_SMALL_SETS = {
    3: ("000000", "010010", GTR),
    5: ("000000", "010010", "010020", "012210", GTR),
    7: ("000000", "010010", "010020", "012210", "012230", "012314", GTR),
    11: tuple(NAMES),
}
SET_SIZES = (*_SMALL_SETS, 203)


@cache
def scheme_set(size: int) -> tuple[str, ...]:
    """The schemes of one of jModelTest's sets, those with fewer rates first."""
    if size in _SMALL_SETS:
        return _SMALL_SETS[size]
    codes = ["0"]
    for _ in PAIRS[1:]:
        codes = [code + str(digit) for code in codes for digit in range(int(max(code)) + 2)]
    return tuple(sorted(codes, key=free_rates))


def canonical(labels: str) -> str:
    """The code of the scheme that six arbitrary labels describe."""
    distinct = list(dict.fromkeys(labels))
    return "".join(str(distinct.index(label)) for label in labels)


def free_rates(code: str) -> int:
    return int(max(code))


@cache
def nested(small: str, large: str) -> bool:
    """Whether each class of `large` lies inside one class of `small`."""
    return len(set(zip(small, large, strict=True))) == len(set(large))
