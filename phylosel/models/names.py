"""Model names as jModelTest, ModelTest-NG, IQ-TREE and RAxML-NG spell them."""

import re
from collections.abc import Iterable
from typing import NamedTuple

from msgspec.structs import replace

from phylosel.errors import OptionError
from phylosel.models.empirical import Empirical
from phylosel.models.family import Family, FrequencyMode
from phylosel.models.gtr import Gtr
from phylosel.models.model import Component, Model
from phylosel.models.rates import MAX_CATEGORIES, Rates

FAMILIES: tuple[type[Family], ...] = (Gtr, Empirical)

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
    "invariant": re.compile("I[OUC]?"),
    "variation": re.compile("G[0-9]{0,9}[MA]?|R[0-9]{0,9}"),
    "ascertainment": re.compile("ASC(_LEWIS)?"),
}
_PART = re.compile(r"\s*([^{}]+?)\s*(?:\{([^{}]*)\})?(?:\{([^{}]*)\})?\s*")


class Part(NamedTuple):
    """What stands between two plus signs: a word, and the text in each pair of braces after it."""

    word: str
    braces: tuple[str, ...]


def parse_model(text: str, *, gamma_median: bool = False, asc: bool = False, matrices: Iterable[Family] = ()) -> Model:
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
        if kind in parts and (word, parts[kind].word) != ("I", "I"):  # ModelFinder has printed GTR+F+I+I+R3
            raise OptionError(f"Model {text!r}: +{parts[kind].word} and +{word} cannot be combined.")
        parts[kind] = Part(word, tuple(braces for braces in match.groups()[1:] if braces is not None))
    return parts


def assemble(
    text: str, parts: dict[str, Part], *, gamma_median: bool = False, asc: bool = False, matrices: Iterable[Family] = ()
) -> Model:
    """The model that the words of `split_model` name."""
    place = f"Model {text!r}"
    words = {kind: part.word for kind, part in parts.items()} | ({"ascertainment": "ASC"} if asc else {})
    if words.get("invariant") == "IU" and not parts["invariant"].braces:
        raise OptionError(f"{place}: +IU stands for a fixed value, but none is given.")
    if not (found := find_component(words["base"], matrices)):
        uses = " ".join(f"For {family.alphabet.label} use {family.spellings()}." for family in FAMILIES)
        raise OptionError(f"{place}: {words['base']!r} is unknown. {uses}")
    mode = _frequency_mode(place, found.family, parts) if "frequencies" in parts else found.frequency_mode
    return Model.of(found.family, mode, _rates(place, words, gamma_median))


def find_component(word: str, own: Iterable[Family] = ()) -> Component | None:
    """What the first word of a name stands for: one of the user's `own` matrices, or else a member of any family."""
    known = ((family, family.frequency_modes[0]) for family in own if family.name == word)
    found = next(known, None) or next(filter(None, (family.parse(word) for family in FAMILIES)), None)
    return found and Component(*found)


def _kind(word: str) -> str:
    return next((kind for kind, pattern in _KINDS.items() if pattern.fullmatch(word)), "")


def _frequency_mode(place: str, family: Family, parts: dict[str, Part]) -> FrequencyMode:
    (word, values), modes = parts["frequencies"], family.frequency_modes
    if word == "FU" and not values:  # IQ-TREE's mark for a matrix's own frequencies
        if "model" not in modes:
            raise OptionError(f"{place}: +FU stands for fixed values, but none are given.")
        return "model"
    if values and "ml" not in modes:
        return "counted"
    # jModelTest writes ML frequencies after a bare code as +F; elsewhere +F is IQ-TREE's, and counted.
    mode = "ml" if word == "F" and parts["base"].word.isdigit() else _FREQUENCY_MODES[word]
    if mode not in modes:
        raise OptionError(f"{place}: its frequencies allow only {' or '.join(map(family.label, modes))}.")
    return mode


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
