"""Where a model's parameters lie among the optimiser's coordinates, counted from the end of the branches.

SCALE, PINV and SHAPE come first in every model. Then come each component's exchangeability parameters and frequencies,
the components' weights, and FreeRate's rates and weights. Models of one kind differ only in their ties and bounds, and
in the number of FreeRate categories, so each can start from another's point and curvature.
"""

from functools import cached_property, lru_cache
from itertools import combinations

import numpy as np

from phylosel.data.arrays import Floats
from phylosel.engine.records import COMMON, PINV, SHAPE, Parameters
from phylosel.models.model import WEIGHTS, Component, Model
from phylosel.models.parameters import LOG_OFFSET, Block, Transform, Values

_COMMON_PLACES = {"pinv": PINV, "alpha": SHAPE}


class Layout:
    def __init__(self, model: Model) -> None:
        self.model, self.size = model, COMMON
        self.places: dict[str, slice] = {}  # by block; frequencies that a family never estimates by ML have none
        for (family, mode, *_), (frequencies, exchange) in zip(model.components, model.component_blocks, strict=True):
            self._append(exchange)
            self._append(frequencies if "ml" in (mode, *family.frequency_modes) else None)
        weights = model.block(WEIGHTS)
        self._append(None if not weights or weights.fixed else weights)
        self.free_rates_at = self.size
        for block in model.rates.blocks:
            self._append(block)
        self.blocks = [(block, self.places[block.name]) for block in model.blocks if block.name in self.places]
        self.exchange = [(own, self.places[own.name]) for _, own in model.component_blocks if own]
        self.counted = [place for block, place in self.blocks if block.counted]

        self.bounds, ties = np.zeros((2, self.size)), list(range(self.size))  # the counted are left to fill in
        for block, place in self.blocks:
            self.bounds[:, place], ties[place] = _bounds(block), [place.start + last for last in block.tie_index]
        self.tie_index, self.base = np.array(ties), _base_exchangeabilities(model.components)
        # Models with equal keys can share the arrays of `parameters`.
        designs = [(type(one.family), one.family.design.terms, one.rate) for one in model.components]
        self.key = (model.rates, self.size, model.mixture, *designs, *self.places)

    def _append(self, block: Block | None) -> None:
        if block and block.name in _COMMON_PLACES:
            self.places[block.name] = slice(_COMMON_PLACES[block.name], _COMMON_PLACES[block.name] + 1)
        elif block and block.name not in self.places:
            self.places[block.name] = slice(self.size, self.size + len(block.items))
            self.size += len(block.items)

    @cached_property
    def step_limits(self) -> Floats:
        limits = np.full(self.size, Transform.step_limit)
        for block, place in self.blocks:
            limits[place] = block.transform.step_limit
        return limits

    def parameters(self, length_offset: float) -> Parameters:
        """New arrays for the kernel, with the base exchangeabilities left to fill in."""
        model, rates, states = self.model, self.model.rates, self.model.alphabet.size
        pairs, count, k = list(combinations(range(states), 2)), len(model.components), rates.categories
        terms, powers = [], []
        for number, ((family, *_), (_, exchange)) in enumerate(
            zip(model.components, model.component_blocks, strict=True)
        ):
            for pair, index, power in family.design.terms:
                assert exchange
                terms.append((number, *pairs[pair], self.places[exchange.name].start + index))
                powers.append(power)
        frequencies = (self.places.get(own.frequencies.name, slice(0, 0)) for own in model.component_blocks)
        return Parameters(
            base=np.zeros((count, states, states)),
            terms=np.array(terms, np.intp).reshape(-1, 4),
            powers=np.array(powers, float),
            frequencies_at=np.array([place.start for place in frequencies]),
            stale=np.ones(count, bool),
            speeds=np.array([component.rate for component in model.components]),
            shares=np.array([weights.typical if (weights := model.block(WEIGHTS)) else [1.0] * count] * 2),
            rates=np.array([[1.0] * k, [1 / k] * k, *[[0.0] * k] * 3]),
            shares_at=self.places.get(WEIGHTS, slice(0, 0)).start,
            fused=model.fused,
            free_rates_at=self.free_rates_at,
            length_offset=length_offset,
            log_offset=LOG_OFFSET,
            decay=rates.shape_decay,
            median=rates.median,
            ascertainment=rates.ascertainment,
        )


@lru_cache(maxsize=4096)
def layout_of(model: Model) -> Layout:
    return Layout(model)


@lru_cache(maxsize=512)
def _base_exchangeabilities(components: tuple[Component, ...]) -> Floats:
    """[component, state, state]"""
    return np.array([symmetric(one.family.design.base, one.family.alphabet.size) for one in components])


def symmetric(triangle: Values, states: int) -> Floats:
    upper = np.zeros((states, states))
    upper[np.arange(states)[:, None] < np.arange(states)] = triangle
    return upper + upper.T


@lru_cache(maxsize=1024)
def _bounds(block: Block) -> Floats:
    """[lower or upper, value]. A value that is not estimated has equal bounds."""
    held = block.encode(block.fixed) if block.fixed else [0.0] * len(block.items)
    free, limits = {index for tied in block.free for index in tied}, block.transform.limits(block.bounds)
    return np.array([limits if index in free else (value, value) for index, value in enumerate(held)]).T
