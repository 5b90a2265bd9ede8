"""A model is one or more substitution processes, and a model of rates across sites."""

from collections.abc import Callable
from functools import cache, cached_property, lru_cache
from itertools import compress
from typing import Any, NamedTuple

from msgspec import Struct
from msgspec.structs import replace
lazy import numpy as np
lazy from numpy.typing import NDArray

from phylosel.data.alphabet import Alphabet
from phylosel.models.family import Family, FrequencyMode
from phylosel.models.parameters import Block, shares
from phylosel.models.rates import Rates

_EQUAL_RATES = Rates()


class Component(NamedTuple):
    """One substitution process."""

    family: Family
    frequency_mode: FrequencyMode


class ComponentBlocks(NamedTuple):
    frequencies: Block
    exchange: Block | None  # the family's own


class Model(Struct, frozen=True, dict=True, cache_hash=True):
    """Equal by content. It owns the list of its parameters: all other code asks for `blocks`."""

    components: tuple[Component, ...]  # one, unless it is a mixture
    rates: Rates = _EQUAL_RATES

    @classmethod
    def of(cls, family: Family, frequency_mode: FrequencyMode, rates: Rates = _EQUAL_RATES) -> Model:
        return cls((Component(family, frequency_mode),), rates)

    @cached_property
    def family(self) -> Family:
        return self.components[0].family

    @cached_property
    def frequency_mode(self) -> FrequencyMode:
        return self.components[0].frequency_mode

    @property
    def scheme(self) -> str:
        return self.family.name

    @property
    def alphabet(self) -> Alphabet:
        return self.family.alphabet

    @cached_property
    def base_name(self) -> str:
        labels = [family.label(mode) for family, mode in self.components]
        return f"MIX{{{','.join(labels)}}}" if labels[1:] else labels[0]

    @cached_property
    def name(self) -> str:
        return self.base_name + self.rates.suffix

    @cached_property
    def component_blocks(self) -> tuple[ComponentBlocks, ...]:
        return tuple(_blocks_of(component, number) for number, component in enumerate(self.components, 1))

    @cached_property
    def blocks(self) -> tuple[Block, ...]:
        blocks = [block for own in self.component_blocks for block in own if block]
        if len(self.components) > 1:
            numbers = [str(number + 1) for number in range(len(self.components))]
            blocks.append(shares("component_weights", "component {} weight", numbers))
        return (*blocks, *self.rates.blocks)

    def block(self, name: str) -> Block | None:
        return next((block for block in self.blocks if block.name == name), None)

    @cached_property
    def free_parameters(self) -> int:
        """Not counting branch lengths."""
        return sum(block.free_parameters for block in self.blocks)

    @cached_property
    def kind(self) -> tuple[type[Family], ...]:
        """Models of one kind have the same substitution parameters, so one can start from another's estimates."""
        return tuple(type(family) for family, _ in self.components)

    def richest(self) -> Model:
        return Model(tuple(Component(family.richest(), mode) for family, mode in self.components), self.rates)

    def with_rates(self, rates: Rates) -> Model:
        return _model(self.components, rates)

    def nested_in(self, other: Model) -> bool:
        """Whether every process that this model allows is one of `other`'s, at least in the limit."""
        return _components_nested(self.components, other.components) and self.rates.nested_in(other.rates)


@lru_cache(maxsize=4096)
def _components_nested(small: tuple[Component, ...], large: tuple[Component, ...]) -> bool:
    return len(small) == len(large) and all(
        other_mode in (mode, "ml") and family.nested_in(other_family)
        for (family, mode), (other_family, other_mode) in zip(small, large, strict=True)
    )


@lru_cache(maxsize=64)
def nesting(models: tuple[Model, ...]) -> NDArray[np.bool_]:
    """[small, large]: whether the first is nested in the second. Components and rates nest independently."""

    def among(parts: list[Any], nested: Callable[[Any, Any], bool]) -> NDArray[np.bool_]:
        distinct: dict[Any, int] = {}
        index = [distinct.setdefault(part, len(distinct)) for part in parts]
        return _relation(tuple(distinct), nested)[index][:, index]

    components, rates = [model.components for model in models], [model.rates for model in models]
    return among(components, _components_nested) & among(rates, Rates.nested_in)


def outermost(models: tuple[Model, ...]) -> list[Model]:
    """Those that no other contains."""
    return list(compress(models, nesting(models).sum(axis=1) == 1))


@lru_cache(maxsize=64)
def _relation(parts: tuple[Any, ...], holds: Callable[[Any, Any], bool]) -> NDArray[np.bool_]:
    return np.array([[holds(first, second) for second in parts] for first in parts])


_model = lru_cache(maxsize=8192)(Model)  # a model that is met again keeps its cached properties


@cache
def _blocks_of(component: Component, number: int) -> ComponentBlocks:
    """From the second component on, names and labels carry its number."""
    family, mode = component
    states = family.alphabet.states
    fixed = {"equal": (1 / len(states),) * len(states), "model": family.own_frequencies}.get(mode)
    frequencies = shares("frequencies", "freq {}", states, family.own_frequencies)

    def numbered(block: Block) -> Block:
        return replace(block, name=f"{block.name} {number}", label=f"{block.label} ({number})") if number > 1 else block

    own = family.block
    return ComponentBlocks(
        numbered(replace(frequencies, fixed=fixed, counted=mode == "counted")), own and numbered(own)
    )
