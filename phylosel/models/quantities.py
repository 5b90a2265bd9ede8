"""The named numbers that tables of estimates, model averages and intervals list for a model."""

from collections.abc import Callable
from functools import lru_cache, partial
from typing import NamedTuple

from phylosel.models.estimates import Estimates, Fit
from phylosel.models.model import Model
from phylosel.models.parameters import Block


class Quantity(NamedTuple):
    name: str
    value: Callable[[Fit], float]
    block: Block | None = None
    place: int | None = None  # in the block, if the quantity is just that value
    order: tuple[object, ...] = ()  # its place in a table of several models' quantities


def parameters(model: Model) -> list[Quantity]:
    """Each free parameter once, with tied ones under a joint name such as "rate AG=CT"."""
    return [
        _of(block, tied[0], block.label_of(*tied)) for block in model.blocks if not block.whole for tied in block.free
    ]


@lru_cache(maxsize=4096)
def comparable(model: Model) -> tuple[Quantity, ...]:
    """The free parameters, under names that mean the same in every model that has them."""
    rates, (frequencies, exchange), found = model.rates, model.component_blocks[0], []
    # pinv and alpha take over each other's work, so their estimates are pooled only within one kind of rate model.
    kind = "+".join(filter(None, ["I" if rates.invariant else "", rates.kind]))
    for number, block in enumerate(rates.blocks):
        if len(block.items) == 1:
            found.append(_of(block, 0, f"{block.label} (+{kind})", (1, rates.kind, rates.invariant, number)))
    if rates.kind == "R":
        found.append(Quantity("categories (+R)", lambda estimates: rates.categories, order=(2,)))
    if model.is_mixture:  # its classes have no counterparts in other models
        return tuple(found)
    found += [
        _of(frequencies, i, frequencies.label_of(i), (0, i)) for (i,) in frequencies.free if not frequencies.whole
    ]
    for number, (name, value, index) in enumerate(model.family.derived):
        found.append(Quantity(name, value, exchange, index, (3, number)))
    if exchange:
        found += [_of(exchange, i, exchange.label_of(i), (4, i)) for tied in exchange.free for i in tied]
    return tuple(found)


def _of(block: Block, index: int, name: str, order: tuple[object, ...] = ()) -> Quantity:
    return Quantity(name, partial(_value, block.name, index), block, index, order)


def _value(block: str, index: int, estimates: Estimates) -> float:
    return estimates.values[block][index]
