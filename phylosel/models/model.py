"""A model is one or more substitution processes, and a model of rates across sites."""

from collections.abc import Callable, Sequence
from functools import cache, cached_property, lru_cache
from itertools import compress
from typing import Any, NamedTuple

from msgspec import Struct
from msgspec.structs import replace
lazy import numpy as np
lazy from numpy.typing import NDArray

from phylosel.data.alphabet import Alphabet
from phylosel.models.family import Family, FrequencyMode
from phylosel.models.parameters import LOG_OFFSET, Block, Values, Weights, shares
from phylosel.models.rates import Rates
lazy from phylosel.models.mixture import Mixture

WEIGHTS = "class_weights"  # the block of a mixture's weights
_EQUAL_RATES = Rates()


class Component(NamedTuple):
    """One substitution process. Users know those of a mixture as its classes."""

    family: Family
    frequency_mode: FrequencyMode
    profile: Values | None = None  # under the mode "model", in place of the family's own frequencies
    rate: float = 1.0  # against those of the other components

    @property
    def label(self) -> str:
        """In a mixture's list. There IQ-TREE reads a bare name in its own way, so ML frequencies are marked."""
        name = self.family.label(self.frequency_mode)
        name += "+FO" if self.frequency_mode == "ml" and "+" not in name else ""
        return name if self.rate == 1 else f"{name}:{self.rate!r}"

    def nested_in(self, other: Component) -> bool:
        same = (self.frequency_mode, self.profile) == (other.frequency_mode, other.profile)
        return (same or other.frequency_mode == "ml") and self.family.nested_in(other.family)


class ComponentBlocks(NamedTuple):
    frequencies: Block
    exchange: Block | None  # the family's own


class Model(Struct, frozen=True, dict=True, cache_hash=True):
    """Equal by content. It owns the list of its parameters: all other code asks for `blocks`."""

    components: tuple[Component, ...]  # one, unless it is a mixture
    rates: Rates = _EQUAL_RATES
    mixture: Mixture | None = None  # the named set that they come from

    @classmethod
    def of(cls, family: Family, frequency_mode: FrequencyMode, rates: Rates = _EQUAL_RATES) -> Model:
        return cls((Component(family, frequency_mode),), rates)

    @classmethod
    def mixed(cls, mixture: Mixture, matrix: Family, counted: bool, rates: Rates = _EQUAL_RATES) -> Model:
        """`matrix` is for profiles. Counted frequencies join those as the first class, but replace matrices' own."""
        mode: FrequencyMode = "counted" if counted and not mixture.has_profiles else "model"
        components = [Component(one.matrix or matrix, mode, one.profile, one.rate) for one in mixture.members]
        extra = [Component(matrix, "counted")] if mixture.has_profiles and (counted or mixture.counted) else []
        return cls((*extra, *components), rates, mixture)

    @property
    def is_mixture(self) -> bool:
        return len(self.components) > 1

    @property
    def is_classic(self) -> bool:
        """Neither a mixture nor FreeRate: every program has such models, and chi-square tests can compare them."""
        return not self.is_mixture and self.rates.kind != "R"

    @property
    def has_profiles(self) -> bool:
        """Whether it mixes frequencies on one matrix."""
        return bool(self.mixture and self.mixture.has_profiles)

    @property
    def fused(self) -> bool:
        """Whether each component has one of the rate categories, where otherwise each has all."""
        return bool(self.mixture and self.mixture.fused)

    @property
    def classes(self) -> int:
        """Of variable sites: each is one component at one rate."""
        return self.rates.categories * (1 if self.fused else len(self.components))

    @property
    def class_names(self) -> tuple[str, ...]:
        """Of a mixture's components; F is the class of counted frequencies."""
        if not self.mixture:
            return tuple(component.label for component in self.components) if self.is_mixture else ()
        return ("F", *(member.name for member in self.mixture.members))[-len(self.components) :]

    @cached_property
    def family(self) -> Family:
        return self.components[0].family

    @cached_property
    def frequency_mode(self) -> FrequencyMode:
        return self.components[0].frequency_mode

    @property
    def scheme(self) -> str:
        return self.mixture.name if self.mixture and not self.mixture.has_profiles else self.family.name

    @property
    def alphabet(self) -> Alphabet:
        return self.family.alphabet

    @cached_property
    def base_name(self) -> str:
        if mixture := self.mixture:
            name = f"{self.family.name}+{mixture.name}" if mixture.has_profiles else mixture.name
            return name + ("+F" if self.frequency_mode == "counted" and not mixture.counted else "")
        if self.is_mixture:
            return f"MIX{{{','.join(component.label for component in self.components)}}}"
        return self.family.label(self.frequency_mode)

    @cached_property
    def name(self) -> str:
        """That of a fused mixture implies its usual rate model."""
        implied = f"+{self.mixture.variation}" if self.mixture and self.fused and not self.rates.median else ""
        return self.base_name + self.rates.suffix.replace(implied, "")

    @cached_property
    def component_blocks(self) -> tuple[ComponentBlocks, ...]:
        numbered = enumerate(self.components, self.is_mixture)
        return tuple(_blocks_of(component, number) for number, component in numbered)

    @cached_property
    def blocks(self) -> tuple[Block, ...]:
        blocks = {block.name: block for own in self.component_blocks for block in own if block}
        weights = [_weights(self)] if self.is_mixture and not self.fused else []
        return (*blocks.values(), *weights, *self.rates.blocks)

    def block(self, name: str) -> Block | None:
        return next((block for block in self.blocks if block.name == name), None)

    @cached_property
    def free_parameters(self) -> int:
        """Not counting branch lengths."""
        return sum(block.free_parameters for block in self.blocks)

    @cached_property
    def kind(self) -> tuple[type[Family], ...]:
        """Models of one kind have the same substitution parameters, so one can start from another's estimates."""
        return tuple(type(component.family) for component in self.components)

    def richest(self) -> Model:
        return replace(self, components=tuple(one._replace(family=one.family.richest()) for one in self.components))

    def with_rates(self, rates: Rates) -> Model:
        return _model(self.components, rates, self.mixture)

    @cached_property
    def process(self) -> Model:
        """All but its rate model."""
        return self.with_rates(_EQUAL_RATES)

    def nested_in(self, other: Model) -> bool:
        """Whether every process that this model allows is one of `other`'s, at least in the limit."""
        return _process_nested(self.process, other.process) and self.rates.nested_in(other.rates)


def embedding(small: Model, large: Model) -> list[int] | None:
    """For each component of one model, one of the other's that can stand for it. None if some has none."""
    weights, count = large.block(WEIGHTS), len(small.components)
    if small.fused or not weights or weights.fixed:  # each component has its place
        pairs = zip(small.components, large.components, strict=False)
        alike = (small.mixture, count) == (large.mixture, len(large.components))
        return list(range(count)) if alike and all(own.nested_in(other) for own, other in pairs) else None
    return _matching(
        [
            [
                i
                for i, other in enumerate(large.components)
                if (count == 1 or own.rate == other.rate) and own.nested_in(other)
            ]
            for own in small.components
        ]
    )


def _matching(choices: Sequence[Sequence[int]]) -> list[int] | None:
    """A different one of its choices for each, by augmenting paths."""
    owners: dict[int, int] = {}

    def place(chooser: int, seen: set[int]) -> bool:
        for choice in sorted(choices[chooser], key=owners.__contains__):
            if choice not in seen and (choice not in owners or place(owners[choice], seen := seen | {choice})):
                owners[choice] = chooser
                return True
        return False

    return sorted(owners, key=owners.__getitem__) if all(place(i, set()) for i in range(len(choices))) else None


@lru_cache(maxsize=4096)
def _process_nested(small: Model, large: Model) -> bool:
    return embedding(small, large) is not None


@lru_cache(maxsize=64)
def nesting(models: tuple[Model, ...]) -> NDArray[np.bool_]:
    """[small, large]: whether the first is nested in the second. Components and rates nest independently."""

    def among(parts: list[Any], nested: Callable[[Any, Any], bool]) -> NDArray[np.bool_]:
        distinct: dict[Any, int] = {}
        index = [distinct.setdefault(part, len(distinct)) for part in parts]
        return _relation(tuple(distinct), nested)[index][:, index]

    processes, rates = [model.process for model in models], [model.rates for model in models]
    return among(processes, _process_nested) & among(rates, Rates.nested_in)


def outermost(models: tuple[Model, ...]) -> list[Model]:
    """Those that no other contains."""
    return list(compress(models, nesting(models).sum(axis=1) == 1))


@lru_cache(maxsize=64)
def _relation(parts: tuple[Any, ...], holds: Callable[[Any, Any], bool]) -> NDArray[np.bool_]:
    return np.array([[holds(first, second) for second in parts] for first in parts])


_model = lru_cache(maxsize=8192)(Model)  # a model that is met again keeps its cached properties


@cache
def _blocks_of(component: Component, number: int) -> ComponentBlocks:
    """In a mixture, names and labels carry the component's number. All share one block of counted frequencies."""
    family, mode, profile, _ = component
    states = family.alphabet.states
    fixed = {"equal": family.alphabet.equal_frequencies, "model": profile or family.own_frequencies}.get(mode)
    frequencies = shares("frequencies", "freq {}", states, family.own_frequencies)

    def numbered(block: Block) -> Block:
        mark = "counted" if block.counted else number
        return replace(block, name=f"{block.name} {mark}", label=f"{block.label} ({mark})") if number else block

    own, whole = family.block, family.counted_parameters if mode == "counted" else None
    frequencies = replace(frequencies, fixed=fixed, counted=mode == "counted", whole=whole)
    return ComponentBlocks(numbered(frequencies), own and numbered(own))


def _weights(model: Model) -> Block:
    """A class of counted frequencies frees those of a published mixture."""
    count, mixture = len(model.components), model.mixture
    listed = mixture.weights if mixture and len(mixture.weights) == count else None
    return Block(
        name=WEIGHTS,
        label="class {} weight",
        items=tuple(str(number + 1) for number in range(count)),
        transform=Weights(LOG_OFFSET),
        bounds=(1e-10, 10.0),
        interior=(0.0, 2.0),  # an empty class is no cause for a warning
        typical=listed or (1 / count,) * count,
        relative=True,
        fixed=None if mixture and mixture.free else listed,
    )
