"""How rates vary across sites: +I, +G and +R; and +ASC."""

import math
from functools import cached_property
from typing import Literal

from msgspec import Struct
lazy import numpy as np
lazy from scipy.special import gammainc, gammaincinv

from phylosel.models.parameters import LOG_OFFSET, Block, Invariant, Log, Shape, Values, shares

MAX_CATEGORIES = 64
_MAX_PINV, _TYPICAL_PINV, _TYPICAL_ALPHA = 1 - 1e-6, 0.25, 0.5


class Rates(Struct, frozen=True, dict=True, cache_hash=True):
    """How rates vary across sites, and whether constant sites could be observed at all."""

    kind: Literal["", "G", "R"] = ""  # equal, discrete gamma or FreeRate
    categories: int = 1
    invariant: bool = False
    median: bool = False  # gamma categories take their medians, not their means
    ascertainment: bool = False  # Lewis's correction

    @cached_property
    def suffix(self) -> str:
        """Median gamma rates carry RAxML-NG's mark, as in `+G4a`, so that a name says all of its model."""
        parts = {"+I": self.invariant, f"+{self.kind}{self.categories}": self.kind, "a": self.median}
        return "".join(part for part, present in (parts | {"+ASC": self.ascertainment}).items() if present)

    @cached_property
    def blocks(self) -> tuple[Block, ...]:
        blocks, numbers = [], tuple(str(category + 1) for category in range(self.categories))
        if self.invariant:
            blocks.append(
                Block(
                    name="pinv",
                    label="pinv",
                    transform=Invariant(),
                    bounds=(0.0, _MAX_PINV),
                    interior=(1e-9, _MAX_PINV - 1e-9),
                    typical=(_TYPICAL_PINV,),
                )
            )
        if self.kind == "G":
            blocks.append(
                Block(
                    name="alpha",
                    label="alpha",
                    transform=Shape(self.shape_decay),
                    bounds=(0.02, 1000.0),
                    interior=(0.0202, 990.0),
                    typical=(_TYPICAL_ALPHA,),
                )
            )
        if self.kind == "R":
            rates = Block(
                name="category_rates",
                label="category {} rate",
                items=numbers,
                transform=Log(LOG_OFFSET),
                bounds=(1e-10, 1000.0),  # as low as a gamma category can be, or +R would not contain +G
                interior=(1e-6, math.inf),
                typical=(),  # those of `gamma_rates`
                relative=True,
            )
            blocks += [rates, shares("category_weights", "category {} weight", numbers)]
        return tuple(blocks)

    @cached_property
    def free_parameters(self) -> int:
        return sum(block.free_parameters for block in self.blocks)

    @property
    def shape_decay(self) -> float:
        """As alpha falls, the second fastest gamma category's rate goes as exp(-decay / alpha). 0 without gamma."""
        k = self.categories
        if self.kind != "G":
            return 0.0
        # Any more, and the coordinate of the smallest alpha would round to 1.
        return min(math.log((2 * k - 1) / (2 * k - 3) if self.median else k / (k - 1)), 0.3)

    def gamma_rates(self, alpha: float | None = None) -> Values:
        """Yang's discrete gamma rates. scipy gives them here, so that simulating needs no compiled kernels."""
        if not self.kind:
            return (1.0,)
        alpha, count = alpha or _TYPICAL_ALPHA, self.categories
        if self.median:
            rates = gammaincinv(alpha, (np.arange(count) + 0.5) / count)
        else:
            rates = np.diff(gammainc(alpha + 1, gammaincinv(alpha, np.arange(count + 1) / count)))
        return tuple((rates / rates.mean()).tolist())

    def nested_in(self, other: Rates) -> bool:
        if self.ascertainment != other.ascertainment:
            return False
        if other.kind == "R":  # a category of rate 0 is an invariant class
            return self.categories + (self.invariant > other.invariant) <= other.categories
        if self.invariant > other.invariant:
            return False
        return not self.kind or (self.kind, self.categories, self.median) == ("G", other.categories, other.median)


RICHEST_GAMMA = {False: Rates("G", 4, invariant=True), True: Rates("G", 4, ascertainment=True)}  # by +ASC
