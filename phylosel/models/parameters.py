"""A model's parameters, in named blocks, and the transforms that give them coordinates for the optimiser.

The coordinates make lnL nearly quadratic, and keep a slope at each bound so that an estimate can leave it again.
"""

import math
from collections.abc import Sequence
from functools import cached_property

from msgspec import Struct

Values = tuple[float, ...]
Range = tuple[float, float]

LOG_OFFSET = 0.02  # in the coordinate of a FreeRate rate or a class's weight, so that one of nearly 0 keeps a slope


class Transform(Struct, frozen=True):
    constant: float = 0.0  # for those whose formula has one

    step_limit = 1.5  # the most that one step of the optimiser may change a coordinate

    def encode(self, values: Sequence[float]) -> list[float]:
        raise NotImplementedError

    def decode(self, coordinates: Sequence[float]) -> Values:
        raise NotImplementedError

    def limits(self, bounds: Range) -> Range:
        low, high = sorted(self.encode(bounds))
        return low, high


class Log(Transform, frozen=True):
    """ln(value + constant)"""

    def encode(self, values: Sequence[float]) -> list[float]:
        return [math.log(value + self.constant) for value in values]

    def decode(self, coordinates: Sequence[float]) -> Values:
        return tuple([math.exp(x) - self.constant for x in coordinates])


class Weights(Log, frozen=True):
    """Values that sum to 1, of which many may end at 0. The constant keeps a slope there."""

    def decode(self, coordinates: Sequence[float]) -> Values:
        values = super().decode(coordinates)
        whole = sum(values)
        return tuple([value / whole for value in values])


class Shares(Transform, frozen=True):
    """The centred logarithms of values that sum to 1."""

    def encode(self, values: Sequence[float]) -> list[float]:
        logs = list(map(math.log, values))
        return [x - sum(logs) / len(logs) for x in logs]

    def decode(self, coordinates: Sequence[float]) -> Values:
        shares = list(map(math.exp, coordinates))
        whole = sum(shares)
        return tuple([share / whole for share in shares])

    def limits(self, bounds: Range) -> Range:
        return -9.0, 9.0  # so one share can be 1e-8 of another


class Invariant(Transform, frozen=True):
    """-ln(1 - pinv)"""

    step_limit = 0.5

    def encode(self, values: Sequence[float]) -> list[float]:
        return [-math.log1p(-value) for value in values]

    def decode(self, coordinates: Sequence[float]) -> Values:
        return tuple([abs(math.expm1(-x)) for x in coordinates])


class Shape(Transform, frozen=True):
    """1 - exp(-constant / alpha), since the rates of the slow gamma categories fall so as alpha nears 0."""

    step_limit = 0.25

    def encode(self, values: Sequence[float]) -> list[float]:
        return [-math.expm1(-self.constant / alpha) for alpha in values]

    def decode(self, coordinates: Sequence[float]) -> Values:
        return tuple([-self.constant / math.log1p(-x) for x in coordinates])


class Block(Struct, frozen=True, kw_only=True, dict=True, cache_hash=True):
    """Parameters of one kind: all that the optimiser, reports, averages and intervals need to know of them."""

    name: str  # the key of its values in `Estimates`
    label: str  # of one value, with {} for its item: "rate {}"
    items: tuple[str, ...] = ("",)
    transform: Transform
    bounds: Range
    interior: Range  # an estimate outside it counts as at a limit: lnL is so flat there that a fit can stop short
    typical: Values  # for simulation, where a name gives no values
    ties: tuple[int, ...] = ()  # per value, the index of the last one that must equal it; empty if none must
    unit: int | None = None  # the index of a value that is 1 by definition
    relative: bool = False  # only the ratios of the values matter, as where they sum to 1
    fixed: Values | None = None  # equal or published values, which are not estimated
    counted: bool = False  # estimated by counting states in the alignment
    whole: int | None = None  # its free parameters, if they are not its values, which reports then leave out

    @cached_property
    def tie_index(self) -> tuple[int, ...]:
        return self.ties or tuple(range(len(self.items)))

    @cached_property
    def free(self) -> tuple[tuple[int, ...], ...]:
        """The indices of each set of tied values that is estimated."""
        held = self.tie_index if self.fixed else () if self.unit is None else (self.tie_index[self.unit],)
        sets = (last for last in dict.fromkeys(self.tie_index) if last not in held)
        return tuple(tuple(i for i, own in enumerate(self.tie_index) if own == last) for last in sets)

    @property
    def free_parameters(self) -> int:
        if self.whole is not None:
            return self.whole
        return len(self.free) - 1 if self.relative and self.free else len(self.free)

    @property
    def ceiling(self) -> float:
        """1 for proportions."""
        return 1.0 if self.bounds[1] <= 1 or isinstance(self.transform, Weights) else math.inf

    def label_of(self, *indices: int) -> str:
        return self.label.format("=".join(self.items[i] for i in indices))

    def labelled(self, values: Values) -> list[tuple[str, float]]:
        """A unit without a name is left out."""
        return [(label, value) for i, value in enumerate(values) if (label := self.label_of(i))]

    def encode(self, values: Sequence[float]) -> list[float]:
        low, high = self.bounds
        return self.transform.encode([min(max(value, low), high) for value in values])

    def constrained(self, values: Sequence[float]) -> Values:
        """Any values made to obey the ties and the unit. The first of each tied set stands for it."""
        tied = [values[self.tie_index.index(last)] for last in self.tie_index]
        return tuple(tied if self.unit is None else [value / tied[self.unit] for value in tied])

    def at_limit(self, values: Values) -> list[str]:
        low, high = self.interior
        estimated = () if self.fixed or self.counted else enumerate(values)
        return [self.label_of(i) for i, value in estimated if not low < value < high]


def shares(name: str, label: str, items: Sequence[str], typical: Values | None = None) -> Block:
    """Frequencies or weights."""
    return Block(
        name=name,
        label=label,
        items=tuple(items),
        transform=Shares(),
        bounds=(1e-8, 1.0),
        interior=(1e-5, math.inf),
        typical=typical or (1 / len(items),) * len(items),
        relative=True,
    )
