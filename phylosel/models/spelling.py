"""Model names as jModelTest, ModelTest-NG, IQ-TREE and RAxML-NG spell them.

Where the programs disagree about a bare name, jModelTest's meaning holds, since our own names are jModelTest's.
"""

import re
from collections.abc import Iterable
from dataclasses import replace
from typing import NamedTuple

from phylosel.errors import OptionError
from phylosel.models import schemes
from phylosel.models.model import FrequencyMode, Matrix, Model, Rates
from phylosel.models.proteins import MATRICES, find_matrix

MAX_CATEGORIES = 64

# The other programs' names with equal and with unequal frequencies.
_ALIASES = {
    "000000": ("JC69", ""),
    "010010": ("K2P", "HKY85"),
    "010020": ("TNe TNef TrNe TN93e TN93ef", "TN TN93"),
    "012210": ("K3P K81", "K3Pu K3Puf K81u K81uf TPM1u"),
    "010212": ("", "TPM2u"),
    "012012": ("", "TPM3u"),
    "012230": ("TIMe TIMef TIM1e", "TIM TIM1uf"),
    "010232": ("TIM2e", "TIM2uf"),
    "012032": ("TIM3e", "TIM3uf"),
    "012314": ("TVMe", ""),
    "012345": ("", "REV"),
}
_DNA_NAMES: dict[str, tuple[str, FrequencyMode]] = {
    name.upper(): (code, "ml" if unequal else "equal")
    for table in (schemes.NAMES, _ALIASES)
    for code, columns in table.items()
    for unequal, names in enumerate(columns)
    for name in names.split()
}
_FREQUENCY_MODES: dict[str, FrequencyMode] = {
    "F": "counted",
    "FC": "counted",
    "FO": "ml",
    "FU": "ml",
    "FQ": "equal",
    "FE": "equal",
}
# Each kind of part after a "+". RAxML-NG marks mean and median gamma rates with M and A.
_KINDS = {
    "frequencies": re.compile("|".join(_FREQUENCY_MODES)),
    "invariant": re.compile("I[OU]?"),
    "variation": re.compile("G[0-9]{0,9}[MA]?|R[0-9]{0,9}"),
    "ascertainment": re.compile("ASC(_LEWIS)?"),
}
_PART = re.compile(r"\s*([^{}]+?)\s*(?:\{([^{}]*)\})?(?:\{([^{}]*)\})?\s*")


class Part(NamedTuple):
    """What stands between two plus signs: a word, and the text in each pair of braces after it."""

    word: str
    braces: tuple[str, ...]


def parse_model(text: str, *, gamma_median: bool = False, asc: bool = False, matrices: Iterable[Matrix] = ()) -> Model:
    """The model of that name. `gamma_median` and `asc` hold where the name is silent; `matrices` are the user's own."""
    parts = split_model(text)
    if any(part.braces for part in parts.values()):
        raise OptionError(
            f"Model {text!r}: values in braces cannot be held fixed; every parameter is estimated. Leave them out."
        )
    return assemble(text, parts, gamma_median=gamma_median, asc=asc, matrices=matrices)


def parse_rates(text: str, *, gamma_median: bool = False) -> tuple[Rates, bool]:
    """One item of `--rates`, and whether it is a bare R, whose categories grow from two."""
    words = text.upper().replace(" ", "").removeprefix("+").split("+")
    if words == ["E"]:
        return Rates(), False
    kinds = {_kind(word): "R2" if word == "R" else word for word in words}
    if len(kinds) < len(words) or not kinds.keys() <= {"invariant", "variation"}:
        raise OptionError(f"--rates: {text!r} is unknown. Use E, I, G, I+G, R or I+R, or give a count as in G8, I+R3.")
    return _rates(f"--rates {text!r}", kinds, gamma_median), "R" in words


def split_list(text: str) -> list[str]:
    """The items of a comma-separated list; commas inside braces separate nothing."""
    return [item.strip() for item in re.split(r",(?![^{]*\})", text) if item.strip()]


def split_model(text: str) -> dict[str, Part]:
    """A name's parts by kind: "base", and those of "frequencies", "invariant", "variation" and "ascertainment"."""
    parts: dict[str, Part] = {}
    for piece in re.split(r"\+(?![^{]*\})", text):
        if not (match := _PART.fullmatch(piece)) or not match[1].strip():
            raise OptionError(f"Model {text!r}: cannot read {piece!r}. A model is written as in GTR+I+G4 or LG+F+R3.")
        word = match[1].upper() if parts else match[1]
        if not (kind := _kind(word) if parts else "base"):
            raise OptionError(
                f"Model {text!r}: +{match[1]} is not supported. Use +F, +FO, +FQ, +I, +G4, +R3 (any count) or +ASC."
            )
        if kind in parts:
            raise OptionError(f"Model {text!r}: +{parts[kind].word} and +{word} cannot be combined.")
        parts[kind] = Part(word, tuple(braces for braces in match.groups()[1:] if braces is not None))
    return parts


def assemble(
    text: str, parts: dict[str, Part], *, gamma_median: bool = False, asc: bool = False, matrices: Iterable[Matrix] = ()
) -> Model:
    """The model that the words of `split_model` name."""
    place = f"Model {text!r}"
    words = {kind: part.word for kind, part in parts.items()} | ({"ascertainment": "ASC"} if asc else {})
    if words.get("invariant") == "IU" and not parts["invariant"].braces:
        raise OptionError(f"{place}: +IU stands for a fixed value, but none is given.")
    model = _base(place, words["base"], matrices)
    mode = _frequency_mode(place, model, parts) if "frequencies" in parts else model.frequency_mode
    return replace(model, frequency_mode=mode, rates=_rates(place, words, gamma_median))


def _kind(word: str) -> str:
    return next((kind for kind, pattern in _KINDS.items() if pattern.fullmatch(word)), "")


def _base(place: str, word: str, matrices: Iterable[Matrix]) -> Model:
    if word.upper() in _DNA_NAMES:
        return Model(*_DNA_NAMES[word.upper()])
    if code := re.fullmatch("(DNA)?([0-9]{6})", word.upper()):
        return Model(schemes.canonical(code[2]), "ml" if code[1] else "equal")
    if matrix := find_matrix(word, matrices):
        return Model(matrix.name, "model", matrix=matrix)
    names = ", ".join(name for pair in schemes.NAMES.values() for name in pair)
    raise OptionError(
        f"{place}: {word!r} is unknown. For DNA use a six-digit code or one of {names}. "
        f"For proteins use a PAML file or one of {', '.join(MATRICES)}."
    )


def _frequency_mode(place: str, base: Model, parts: dict[str, Part]) -> FrequencyMode:
    word, values = parts["frequencies"]
    if base.is_dna:
        if word == "FU" and not values:
            raise OptionError(f"{place}: +FU stands for fixed values, but none are given.")
        # jModelTest writes ML frequencies after a bare code as +F; elsewhere +F is IQ-TREE's, and counted.
        return "ml" if word == "F" and parts["base"].word.isdigit() else _FREQUENCY_MODES[word]
    if values or _FREQUENCY_MODES[word] == "counted":
        return "counted"
    if word != "FU":  # IQ-TREE's mark for the matrix's own frequencies
        raise OptionError(f"{place}: a protein model has its matrix's frequencies, or counted ones with +F.")
    return "model"


def _rates(place: str, words: dict[str, str], gamma_median: bool) -> Rates:
    rates = Rates(invariant="invariant" in words, ascertainment="ascertainment" in words)
    if rates.invariant and rates.ascertainment:
        raise OptionError(f"{place}: +I cannot go with +ASC, which is for data without constant sites.")
    if not (word := words.get("variation")):
        return rates
    categories = int(word.strip("GRMA") or 4)
    if not 2 <= categories <= MAX_CATEGORIES:
        raise OptionError(f"{place}: the number of rate categories must be from 2 to {MAX_CATEGORIES}.")
    if word[0] == "R":
        return replace(rates, kind="R", categories=categories)
    return replace(rates, kind="G", categories=categories, median={"A": True, "M": False}.get(word[-1], gamma_median))
