"""The order in which models are fitted, and the relatives that each starts from.

Models of one kind that share a rate model and their frequency modes form a group. Its richest model is explored widely,
and keeps each local optimum that it finds with the curvature there. Every other model then starts, at each of those
optima, from the closest model above it, and borrows that curvature. FreeRate models are not planned here.
"""

from collections import defaultdict
from collections.abc import Sequence
from functools import lru_cache
from typing import NamedTuple

from msgspec.structs import replace

from phylosel.models.model import Model
from phylosel.selection.starts import simpler_rates


class Step(NamedTuple):
    model: Model
    similar: list[Model]  # with the same rate model: it starts from the closest of them
    guides: list[Model]  # each similar model and then itself, all without +I
    simpler: list[Model] | None = None  # itself with nested rate models, if it is to be explored
    relatives: Sequence[Model] = ()  # whose optima and swaps its exploration draws on


@lru_cache(maxsize=16)
def plan(models: tuple[Model, ...]) -> list[Step]:
    """Steps for the models and for those that they need, each after the ones that it starts from."""
    kinds = dict.fromkeys(model.kind for model in models)
    return [step for kind in kinds for step in _plan_kind([model for model in models if model.kind == kind])]


def _plan_kind(models: list[Model]) -> list[Step]:
    groups = _groups(models)
    steps: dict[Model, Step] = {}
    first = groups[0][0]

    def guides(model: Model, similar: list[Model]) -> list[Model]:
        """The optimum moves from one matrix or scheme to another much as it does without +I."""
        if not similar or not model.rates.invariant:
            return []
        siblings = [each.with_rates(replace(model.rates, invariant=False)) for each in (*similar, model)]
        return siblings if set(siblings) <= steps.keys() else []

    def add_explored(model: Model, source: Model) -> None:
        """Plan `model` after `source` with the same rate model, and after its own simpler rate models."""
        if model not in steps:
            counterpart = source.with_rates(model.rates)
            similar = [counterpart] if counterpart != model else []
            for relative in similar:
                add_explored(relative, first if relative.family == first.family else relative)
            for relative in _simpler(model):
                add_explored(relative, source)
            relatives = [*similar, *_simpler(model)]
            if model.family.single_rate and model.frequency_mode == "equal" and not model.rates.kind:
                similar = []  # JC costs no more without GTR, and so gives a second thread work from the start
                if (f81 := Model.of(model.family, "ml", model.rates)) in steps:
                    relatives.append(f81)
            nested = [relative for relative in _simpler(model) if relative.nested_in(model)]
            steps[model] = Step(model, similar, guides(model, similar), nested, relatives)

    # The richest rate model first, since the longest chain of fits leads through it.
    for richest, *_ in sorted(groups, key=lambda members: -members[0].rates.free_parameters):
        add_explored(richest, first if richest.family == first.family else richest)
    # One rate for all changes reads homoplasy so differently that it has local optima of its own.
    for richest, *others in groups:
        for model in (model for model in others if model.family.single_rate):
            add_explored(model, richest)
    for model, parents in _submodels(groups):
        steps.setdefault(model, Step(model, parents, guides(model, parents)))
    return list(steps.values())


def _groups(models: list[Model]) -> list[list[Model]]:
    """Each from rich to simple. Where no member contains all the others, the family's richest is put first."""
    groups = defaultdict(list)
    for model in sorted(models, key=lambda m: (m.frequency_mode != "ml", m.rates.free_parameters, -m.free_parameters)):
        groups[model.rates, model.frequency_mode].append(model)
    for members in groups.values():
        if members[0].richest() != members[0] and not all(model.nested_in(members[0]) for model in members):
            members.insert(0, members[0].richest())
    return list(groups.values())


def _submodels(groups: list[list[Model]]) -> list[tuple[Model, list[Model]]]:
    """All but the richest of each group, with the models just above. The slow come first, so no thread ends late."""
    submodels = []
    for members in groups:
        for i, model in enumerate(members[1:], 1):
            above = [other for other in members[:i] if model.nested_in(other)] or members[:1]
            parents: list[Model] = []
            for other in reversed(above):  # a set of schemes can skip a step, as from TVM to TPM1uf
                if other.free_parameters > above[-1].free_parameters + 1:
                    break
                if not any(parent.nested_in(other) for parent in parents):
                    parents.append(other)
            depth = members[0].free_parameters - model.free_parameters
            submodels.append(((-model.rates.categories, model.frequency_mode != "equal", depth), model, parents))
    return [(model, parents) for _, model, parents in sorted(submodels, key=lambda entry: entry[0])]


def _simpler(model: Model) -> list[Model]:
    return [model.with_rates(rates) for rates in simpler_rates(model.rates)]
