"""Protein mixtures with names: those that ship in `mixtures/`, and users' files in the same (IQ-TREE's) format."""

import math
import re
from collections import ChainMap
from collections.abc import Iterable, Iterator, Mapping
from functools import cache
from pathlib import Path
from typing import Annotated, NamedTuple

from msgspec import Meta, Struct
from msgspec.structs import replace

from phylosel.data.alphabet import PROTEIN
from phylosel.errors import InputError
from phylosel.models.empirical import Empirical, parse_matrix, read_table
from phylosel.models.parameters import Values

PROFILE_SETS = ("C10", "C20", "C30", "C40", "C50", "C60")
MATRIX_SETS = ("LG4M", "LG4X", "EX2", "EX3", "EHO", "UL2", "UL3", "EX_EHO")
PUBLISHED = (*PROFILE_SETS, "CF4", *MATRIX_SETS)
FREE = "Opt"  # after the name of a set of profiles, it frees their weights
ANY_MATRIX = "POISSON"  # that of profiles whose definition names none
MAX_CLASSES = 1024

_COUNTED = "EMPIRICAL"  # in a list of profiles, the class of the alignment's own frequencies
_LEAST_FREQUENCY = 1e-10
_LIST = re.compile(r"(?P<before>(?:[\w.-]+\+)*)(?P<kind>F?MIX)\{(?P<items>[^{}]*)\}(?P<after>(?:[+*]\w+)*)", re.I)
_COMMAND = re.compile(r"(?:frequency|model)\s+(?P<name>[^\s=]+)\s*=(?P<body>[^=]*)", re.I)


class Member(Struct, frozen=True, omit_defaults=True):
    """One class of a mixture: a profile, which goes with any matrix, or a matrix."""

    name: str
    rate: Annotated[float, Meta(gt=0)] = 1.0
    profile: Values | None = None
    matrix: Empirical | None = None


class Mixture(Struct, frozen=True, cache_hash=True):
    """A set of profiles or of matrices."""

    name: str
    members: Annotated[tuple[Member, ...], Meta(min_length=1)]
    weights: Values
    free: bool  # whether the weights are estimated
    counted: bool = False  # whether it always has a class of counted frequencies too
    fused: bool = False  # each class has one rate category, and that category's weight
    matrix: str = ANY_MATRIX  # for its profiles, where a name gives none
    variation: str = ""  # the rate model, where a name gives none
    citation: str = ""

    @property
    def has_profiles(self) -> bool:
        return self.members[0].profile is not None


class Definitions(NamedTuple):
    """What a file defines, by its name in capitals."""

    members: Mapping[str, Member] = {}
    mixtures: Mapping[str, Mixture] = {}

    @classmethod
    def of(cls, mixtures: Iterable[Mixture]) -> Definitions:
        return cls({}, {mixture.name.upper(): mixture for mixture in mixtures})

    def mixture(self, word: str) -> Mixture | None:
        """The one of that name, or the profiles that a word such as FMIX{C20pi1,C20pi2} lists."""
        if found := self.mixtures.get(word.upper()) or published_mixture(word):
            return found
        if word.upper().startswith("FMIX{"):
            return _mixture(word, word, ChainMap(dict(self.members), published_members()), f"Model term {word!r}")
        return None

    def matrix(self, word: str) -> Empirical | None:
        """Of one class, such as LG4X1."""
        member = self.members.get(word.upper()) or published_members().get(word.upper())
        return member.matrix if member else None


def published_mixture(word: str) -> Mixture | None:
    names = {name.upper(): name for name in PUBLISHED}
    if word.upper() in names:
        return _published(names[word.upper()])
    if (name := word.upper().removesuffix(FREE.upper())) in PROFILE_SETS:
        return replace(_published(name), name=name + FREE, free=True)
    return None


def read_definitions(path: str | None) -> Definitions:
    if not path:
        return Definitions()
    found = _parse(read_table(path), path, published_members())
    names = [*found.mixtures, *found.members]
    built_in = (published_mixture, Empirical.published, lambda name: name.upper() in published_members())
    if taken := next((name for name in names if any(has(name) for has in built_in)), None):
        raise InputError(f"{path}: {taken} is built in, and needs no definition. If yours is another, rename it.")
    return found


@cache
def _published(name: str) -> Mixture:
    text = (Path(__file__).with_name("mixtures") / f"{name}.nex").read_text("ascii")
    [mixture] = _parse(text, name, {}).mixtures.values()
    return replace(mixture, citation=text.partition("[Citation: ")[2].partition("]")[0])


@cache
def published_members() -> dict[str, Member]:
    return {member.name.upper(): member for name in PUBLISHED for member in _published(name).members}


def _parse(text: str, source: str, published: Mapping[str, Member]) -> Definitions:
    members, mixtures = dict[str, Member](), dict[str, Mixture]()
    for place, name, body in _commands(text, source):
        if name.upper() in members.keys() | mixtures.keys():
            raise InputError(f"{place}: that name is defined twice.")
        if "{" in body:
            mixtures[name.upper()] = _mixture(name, "".join(body.split()), ChainMap(members, dict(published)), place)
        elif len(words := body.replace(",", " ").split()) < 100:
            members[name.upper()] = Member(name, profile=_profile(words, place))
        else:
            members[name.upper()] = Member(name, matrix=parse_matrix(body, name, place))
    if not members and not mixtures:
        raise InputError(f"{source}: it defines nothing. Write a profile as `frequency NAME = 20 numbers;`.")
    return Definitions(members, mixtures)


def _commands(text: str, source: str) -> Iterator[tuple[str, str, str]]:
    """The place, the name and the rest of each definition."""
    text, line = re.sub(r"(?i)\[[^\]]*\]|#nexus", lambda match: " " + "\n" * match[0].count("\n"), text), 1
    for command in text.split(";"):
        start = line + command[: -len(command.lstrip())].count("\n")
        line += command.count("\n")
        if found := _COMMAND.fullmatch(command.strip()):
            yield f"{source}, line {start} ({found['name']})", found["name"], found["body"]
        elif not re.fullmatch(r"(?i)\s*(begin\s+models|end(block)?)?\s*", command):
            raise InputError(
                f"{source}, line {start}: expected `frequency NAME = ...;` or `model NAME = ...;`, each with its "
                f"semicolon, but found {' '.join(command.split())[:30]!r}."
            )


def _profile(words: list[str], place: str) -> Values:
    values = [parse_amount(word, place) for word in words]
    if len(values) != PROTEIN.size:
        raise InputError(f"{place}: a profile has 20 frequencies, for {PROTEIN.states}, and this has {len(values)}.")
    if abs((total := math.fsum(values)) - 1) > 0.01:
        raise InputError(f"{place}: the frequencies sum to {total:.6g}, not 1.")
    return tuple(max(value / total, _LEAST_FREQUENCY) for value in values)


def parse_amount(word: str, place: str) -> float:
    if not re.fullmatch(r"(?a)(\d+\.?\d*|\.\d+)([eE][-+]?\d{1,2})?", word):
        raise InputError(f"{place}: expected a number that is not negative, but found {word[:20]!r}.")
    return float(word)


def _mixture(name: str, text: str, known: Mapping[str, Member], place: str) -> Mixture:
    """From text such as POISSON+G4+FMIX{profile:rate:weight,...} or MIX{matrix:rate,...}*G4."""
    if not (found := _LIST.fullmatch(text)):
        raise InputError(f"{place}: expected a list such as FMIX{{profile,profile}} or MIX{{matrix,matrix}}.")
    items = [item.strip().split(":") for item in found["items"].split(",")]
    listed = [item for item in items if item[0].upper() != _COUNTED]
    kind = "profile" if found["kind"].upper() == "FMIX" else "matrix"
    members, weights = zip(*(_member(item, kind, known, place) for item in listed or [[""]]), strict=True)
    if not 2 <= len(items) <= MAX_CLASSES:
        raise InputError(f"{place}: a mixture has from 2 to {MAX_CLASSES:,} classes, and this has {len(items):,}.")
    if len({weight is None for weight in weights}) > 1:
        raise InputError(f"{place}: give every class a weight, or none.")
    if len(listed) < len(items) and (None not in weights or any(item[1:] for item in items if item not in listed)):
        raise InputError(
            f"{place}: beside the class `empirical`, all weights are estimated. Write it and the others without."
        )
    total = math.fsum(weight or 1 for weight in weights)
    mixture = Mixture(name, members, tuple((weight or 1) / total for weight in weights), free=None in weights)
    mixture = replace(mixture, counted=len(listed) < len(items), fused="*" in found["after"])
    for number, word in enumerate(re.findall(r"[\w.-]+", found["before"] + found["after"])):
        if re.fullmatch(r"(?i)G\d*|R\d+", word):
            mixture = replace(mixture, variation=word.upper() + ("" if word[1:] else "4"))
        elif word.upper() == "F" and kind == "profile":
            mixture = replace(mixture, counted=True)
        elif found["before"] and not number and kind == "profile":
            if not (matrix := Empirical.published(word)):
                raise InputError(f"{place}: {word!r} is no published matrix. Add it to the name of the model instead.")
            mixture = replace(mixture, matrix=matrix.name)
        else:
            raise InputError(f"{place}: {word!r} cannot be part of a definition. Add it to the name of the model.")
    if mixture.counted and (kind == "matrix" or mixture.fused):
        raise InputError(f"{place}: the class `empirical` belongs in FMIX{{}}, without a * after it.")
    if mixture.fused and int(mixture.variation[1:]) != len(members):
        raise InputError(
            f"{place}: after a *, each class has a rate category. Write *{mixture.variation[0]}{len(members)}."
        )
    return mixture


def _member(item: list[str], kind: str, known: Mapping[str, Member], place: str) -> tuple[Member, float | None]:
    """From its name, rate and weight, of which the last two may be missing."""
    name, numbers = item[0], [parse_amount(word, place) for word in item[1:]]
    member = known.get(name.upper())
    if not member and (found := Empirical.published(name)):
        member = Member(found.name, matrix=found)
    if not member or getattr(member, kind) is None:
        raise InputError(f"{place}: no {kind} called {name!r} is defined before it.")
    if len(numbers) > 2 or not all(numbers):
        raise InputError(f"{place}: write {name} as name:rate:weight, with positive numbers.")
    return replace(member, rate=numbers[0] if numbers else 1.0), numbers[1] if numbers[1:] else None
