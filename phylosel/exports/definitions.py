"""A user's profiles, matrices and mixture, as IQ-TREE's -mdef needs them."""

import re
from contextlib import suppress
from itertools import combinations
from pathlib import Path

from phylosel.data.alphabet import PROTEIN
from phylosel.errors import InputError
from phylosel.exports.program import number, numbers
from phylosel.models.empirical import Empirical
from phylosel.models.mixture import Member, Mixture, published_members, read_definitions
from phylosel.models.model import Model


def class_list(mixture: Mixture) -> str:
    words = [f"{member.name}:{number(member.rate)}" for member in mixture.members]
    if not mixture.free:
        words = [f"{word}:{number(weight)}" for word, weight in zip(words, mixture.weights, strict=True)]
    return f"{'F' * mixture.has_profiles}MIX{{{','.join(['empirical'] * mixture.counted + words)}}}"


def own_definitions(model: Model) -> str:
    """The text of a file that defines what the model needs and IQ-TREE lacks; empty if there is no such thing."""
    lines = [_definition(member) for member in _own_members(model)]
    if mixture := _own_mixture(model):
        kind, fused = "frequency" if mixture.has_profiles else "model", mixture.fused and not mixture.has_profiles
        lines.append(f"{kind} {mixture.name} = {class_list(mixture)}{f'*{mixture.variation}' * fused};")
    return f"#nexus\nbegin models; {' '.join(lines)} end;" if lines else ""


def still_defines(path: str, model: Model) -> bool:
    """Whether the user's file is as it was for the fit, and has the frame that IQ-TREE insists on."""
    with suppress(InputError, OSError):
        found, mixture = read_definitions(path), _own_mixture(model)
        members = [(found.members.get(member.name.upper()), member) for member in _own_members(model)]
        is_same = all(now and _definition(now) == _definition(then) for now, then in members)
        is_same &= not mixture or found.mixture(mixture.name) == mixture
        return is_same and bool(re.match(rb"(?is)\s*#nexus.*\bbegin\s+models", Path(path).read_bytes()))
    return False


def _own_mixture(model: Model) -> Mixture | None:
    mixture = model.mixture
    return mixture if mixture and not mixture.citation and "{" not in mixture.name else None


def _own_members(model: Model) -> list[Member]:
    """A matrix with a dot in its name has a file of its own."""
    families = (component.family for component in model.components)
    matrices = [Member(one.name, matrix=one) for one in families if isinstance(one, Empirical) and "." not in one.name]
    members = {member.name.upper(): member for member in (*matrices, *(model.mixture.members if model.mixture else ()))}
    known = published_members()
    return [own for name, own in members.items() if not Empirical.published(name) and name not in known]


def _definition(member: Member) -> str:
    if not (matrix := member.matrix):
        return f"frequency {member.name} = {numbers(member.profile or (), ' ')};"
    rates = dict(zip(combinations(range(PROTEIN.size), 2), matrix.design.base, strict=True))
    lower = [rates[column, row] for row in range(PROTEIN.size) for column in range(row)]
    return f"model {member.name} = {numbers([*lower, *matrix.own_frequencies], ' ')};"
