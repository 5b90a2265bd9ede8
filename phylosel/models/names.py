"""Model names as jModelTest, ModelTest-NG, IQ-TREE and RAxML-NG spell them."""

import re
from collections.abc import Iterable
from typing import NamedTuple

from msgspec.structs import replace

from phylosel.data.alphabet import DNA, PROTEIN, Alphabet
from phylosel.errors import OptionError
from phylosel.models.codon import CodonMatrix, Mechanistic
from phylosel.models.discrete import Mk, TwoState
from phylosel.models.empirical import Empirical
from phylosel.models.family import Family, FrequencyMode
from phylosel.models.gtr import Gtr
from phylosel.models.mixture import FREE, PUBLISHED, Definitions, Mixture, parse_amount, published_mixture
from phylosel.models.model import Component, Model
from phylosel.models.rates import MAX_CATEGORIES, Rates

FAMILIES: tuple[type[Family], ...] = (Gtr, Mechanistic, CodonMatrix, TwoState, Mk, Empirical)  # the last takes any file

MAX_MIXED = 20  # classes in MIX{}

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
    "frequencies": re.compile("|".join([*_FREQUENCY_MODES, "F[13]X4"])),
    "invariant": re.compile("I[OUC]?"),
    "variation": re.compile("G[0-9]{0,9}[MA]?|R[0-9]{0,9}"),
    "ascertainment": re.compile("ASC(_LEWIS)?"),
}
_LIST = re.compile(r"\s*(F?MIX)\s*(\{.*\})\s*", re.I | re.S)
_PART = re.compile(r"\s*([^{}]+?)\s*(?:\{([^{}]*)\})?(?:\{([^{}]*)\})?\s*")


class Part(NamedTuple):
    """What stands between two plus signs: a word, and the text in each pair of braces after it."""

    word: str
    braces: tuple[str, ...]


class Known(NamedTuple):
    """The user's own tables, and the data's alphabet, on which some families depend."""

    matrices: Iterable[Family] = ()
    definitions: Definitions = Definitions()
    alphabet: Alphabet | None = None


_NOTHING = Known()


class Class(NamedTuple):
    """An item of MIX{}, which is written name:rate:weight."""

    parts: dict[str, Part]
    rate: float = 1.0
    weight: float | None = None


def parse_model(text: str, *, gamma_median: bool = False, asc: bool = False, known: Known = _NOTHING) -> Model:
    """The model of that name. `gamma_median` and `asc` hold where the name is silent."""
    parts = split_model(text, known)
    classes = [Class(parts), *split_classes(text, parts)]
    if any(one.weight or any(part.braces for part in one.parts.values()) for one in classes):
        raise OptionError(
            f"Model {text!r}: values in braces cannot be held fixed; every parameter is estimated. Leave them out."
        )
    return assemble(text, parts, gamma_median=gamma_median, asc=asc, known=known)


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
    return [item.strip() for item in _split(text, ",") if item.strip()]


def _split(text: str, separator: str) -> list[str]:
    pieces: list[str] = []
    for piece in text.split(separator):
        if pieces and pieces[-1].count("{") > pieces[-1].count("}"):
            pieces[-1] += separator + piece
        else:
            pieces.append(piece)
    return pieces


def split_model(text: str, known: Known = _NOTHING) -> dict[str, Part]:
    """A name's parts by kind: "base", "mixture", and those of `_KINDS`. A mixture can come in the base's place."""
    parts: dict[str, Part] = {}
    for piece in _split(text, "+"):
        if match := _LIST.fullmatch(piece):
            part = Part(match[1].upper() + "".join(match[2].split()), ())
        elif (match := _PART.fullmatch(piece)) and match[1].strip():
            part = Part(match[1], tuple(braces for braces in match.groups()[1:] if braces is not None))
        else:
            raise OptionError(f"Model {text!r}: cannot read {piece!r}. A model is written as in GTR+I+G4 or LG+F+R3.")
        if parts and (kind := _kind(part.word.upper())):
            part = part._replace(word=part.word.upper())
        elif not (kind := "mixture" if known.definitions.mixture(part.word) else "" if parts else "base"):
            raise OptionError(
                f"Model {text!r}: +{part.word} is not supported. Use +F, +FO, +FQ, +I, +G4, +R3 (any count), +ASC, "
                "+C10 to +C60, +CF4, or a mixture from --definitions."
            )
        if kind in parts and (part.word, parts[kind].word) != ("I", "I"):  # ModelFinder has printed GTR+F+I+I+R3
            raise OptionError(f"Model {text!r}: +{parts[kind].word} and +{part.word} cannot be combined.")
        parts[kind] = part
    return parts


def split_classes(text: str, parts: dict[str, Part]) -> list[Class]:
    """Empty unless the base is MIX{}."""
    word, classes = parts["base"].word if "base" in parts else "", []
    for item in _split(word[4:-1], ",") if word.startswith("MIX{") else ():
        name, *numbers = item.split(":")
        own = split_model(name)
        if not own.keys() <= {"base", "frequencies"} or own["base"].word.startswith("MIX{") or numbers[2:]:
            raise OptionError(f"Model {text!r}: {item!r} is no class. Write it as in MIX{{HKY+FO,K80}}+G4.")
        if not all(values := [parse_amount(number, f"Model {text!r}") for number in numbers]):
            raise OptionError(f"Model {text!r}: the rate and the weight of {name} must be positive.")
        classes.append(Class(own, *values))
    return classes


def assemble(
    text: str, parts: dict[str, Part], *, gamma_median: bool = False, asc: bool = False, known: Known = _NOTHING
) -> Model:
    """The model that the words of `split_model` name."""
    place = f"Model {text!r}"
    words = {kind: part.word for kind, part in parts.items()} | ({"ascertainment": "ASC"} if asc else {})
    if words.get("invariant") == "IU" and not parts["invariant"].braces:
        raise OptionError(f"{place}: +IU stands for a fixed value, but none is given.")
    if mixture := "mixture" in words and known.definitions.mixture(words["mixture"]):
        rates = _rates(place, {"variation": mixture.variation} | words, gamma_median)
        return _named_mixture(place, mixture, parts, known, rates)
    classes, rates = split_classes(text, parts), _rates(place, words, gamma_median)
    if not classes:
        return Model((_component(place, parts, known),), rates)
    components = [_component(place, one.parts, known)._replace(rate=one.rate) for one in classes]
    if "frequencies" in parts and parts["frequencies"].word not in _FREQUENCY_MODES:
        raise OptionError(f"{place}: +{parts['frequencies'].word} is for codon models.")
    for number, one in enumerate(classes):  # frequencies after the list are for the classes that may have unequal ones
        if "frequencies" in parts and "frequencies" not in one.parts and components[number].frequency_mode != "equal":
            shared = one.parts | {"frequencies": parts["frequencies"]}
            components[number] = _component(place, shared, known)._replace(rate=one.rate)
    if not 2 <= len(components) <= MAX_MIXED or {one.family.alphabet for one in components} not in ({DNA}, {PROTEIN}):
        raise OptionError(f"{place}: MIX{{}} takes from 2 to {MAX_MIXED} classes for one type of data, DNA or protein.")
    return Model(tuple(components), rates)


def _named_mixture(place: str, mixture: Mixture, parts: dict[str, Part], known: Known, rates: Rates) -> Model:
    parts = parts if mixture.has_profiles or "base" not in parts else {}
    matrix = _component(place, {"base": Part(mixture.matrix, ())} | parts, known)
    if not parts or not isinstance(matrix.family, Empirical):
        raise OptionError(f"{place}: {mixture.name} {'needs one protein matrix' if parts else 'has its own matrices'}.")
    if mixture.fused and rates.categories != len(mixture.members):
        raise OptionError(
            f"{place}: {mixture.name} needs a rate category for each of its {len(mixture.members)} classes."
        )
    counted = matrix.frequency_mode == "counted"
    if counted and published_mixture(mixture.name):  # +F frees the weights anyway
        mixture = published_mixture(mixture.name.removesuffix(FREE)) or mixture
    return Model.mixed(mixture, matrix.family, counted, rates)


def _component(place: str, parts: dict[str, Part], known: Known) -> Component:
    """The base is one of the user's own matrices, a member of any family, or one class of a published mixture."""
    word = parts["base"].word
    own = ((family, family.frequency_modes[0]) for family in known.matrices if family.name == word)
    found = next(own, None) or next(filter(None, (family.parse(word) for family in FAMILIES)), None)
    if not found and (matrix := known.definitions.matrix(word)):
        found = matrix, "model"
    if not found:
        uses = " ".join(
            f"For {datatype_of(family).replace('dna', 'DNA')} use {family.spellings()}." for family in FAMILIES
        )
        raise OptionError(f"{place}: {word!r} is unknown. {uses} The mixtures are MIX{{}}, {', '.join(PUBLISHED)}.")
    family, mode = found
    family = (known.alphabet and family.on(known.alphabet)) or family
    if "frequencies" in parts and (term := parts["frequencies"].word) not in _FREQUENCY_MODES:
        if not (counting := family.counting(term)):
            raise OptionError(f"{place}: +{term} is for codon models.")
        return Component(counting, "counted")
    if "frequencies" in parts and "+" in family.name:
        raise OptionError(f"{place}: {word} takes +F1X4 or +F3X4.")
    return Component(family, _frequency_mode(place, family, parts) if "frequencies" in parts else mode)


def datatype_of(kind: type[Family]) -> str:
    return kind.datatype or kind.alphabet.name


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
