"""The optimiser's space on one alignment and topology, and the way between estimates and points in it."""

import math
from collections.abc import Mapping, Sequence
from functools import cached_property

import numpy as np
from msgspec import Struct
from numpy.typing import NDArray

from phylosel.data.arrays import Floats
from phylosel.engine.layout import layout_of
from phylosel.engine.records import COMMON, PINV, SCALE, SHAPE
from phylosel.engine.rows import RowTable
from phylosel.models.estimates import Fit
from phylosel.models.model import Model
from phylosel.models.parameters import Shares, Values

LENGTH_BOUNDS = (1e-8, 100.0)


def length_bounds(sites: float) -> tuple[float, float]:
    return min(LENGTH_BOUNDS[0], 0.01 / sites), LENGTH_BOUNDS[1]  # in a whole genome, 1e-8 could be several changes


class Optimum(Struct, eq=False):
    model: Model
    lnl: float
    point: Floats
    gradient: Floats
    categories: Floats  # the rates and the weights


class Coordinates:
    """A point holds sqrt(length + offset) for each of the engine's branches, and then a model's `Layout`."""

    frozen = scaled = False  # a subclass may hold the branches still, and free SCALE in their place

    def __init__(self, table: RowTable) -> None:
        self.table = table
        self.branches = table.branches
        self.scale_at, self.pinv_at, self.shape_at = (self.branches + place for place in (SCALE, PINV, SHAPE))
        self.sites = float(table.patterns.weights.sum())
        self.variable_sites = float(table.patterns.weights[table.patterns.shared_states == 0].sum())
        self.constant_share = 1 - self.variable_sites / self.sites
        self.parameter_price = math.log(self.sites)  # under BIC
        # Well below one substitution. Variable sites alone may stand for many more that were never recorded.
        self.offset = (0.1 if self.variable_sites < self.sites else 1e-3) / self.sites
        self._shortest = length_bounds(self.sites)[0]
        self._branch_bounds = np.array([self.branch_coordinates(end) for end in (self._shortest, LENGTH_BOUNDS[1])])
        if not self.frozen:  # arbitrary lengths would sway decision theory
            idle = table.branch_index[table.tree.undetermined(table.patterns.has_data)]
            self._branch_bounds[1, idle] = self._branch_bounds[0, idle]
        self.free_branches = (self._branch_bounds[0] < self._branch_bounds[1]) & (not self.frozen)

    def size(self, model: Model) -> int:
        return self.branches + layout_of(model).size

    def place(self, model: Model, block: str) -> slice | None:
        own = layout_of(model).places.get(block)
        return own and slice(self.branches + own.start, self.branches + own.stop)

    def branch_coordinates(self, lengths: Sequence[float] | Floats | float) -> Floats:
        """The branches that resolve a polytomy get 0, which stands for no length at all."""
        coordinates = np.zeros(self.branches)
        coordinates[self.table.branch_index] = np.sqrt(np.add(lengths, self.offset))
        return coordinates

    def lengths(self, point: Floats) -> Floats:
        """In the order of the tree's branches."""
        lengths = np.square(point.take(self.table.branch_index))
        lengths -= self.offset
        if scale := point[self.scale_at]:
            lengths *= math.exp(scale)
        lengths[lengths < self._shortest * (1 + 1e-6)] = self._shortest  # or rounding would blur the bound
        return lengths

    def exposure(self, lengths: Floats) -> float:
        """The sites that a length stands for: under +ASC, also the constant ones that a short tree implies."""
        return max(self.sites, self.variable_sites / float(lengths.sum()))

    def visible_changes(self, lengths: Floats) -> float:
        """About how many substitutions the data show, since a long branch hides most of its own."""
        return self.exposure(lengths) * float(np.minimum(lengths, 0.3).sum())

    def with_lengths(self, point: Floats, lengths: Floats) -> Floats:
        return np.concatenate([self.branch_coordinates(lengths), point[self.branches :]])

    @cached_property
    def counted_logs(self) -> Floats:
        return np.array(Shares().encode(self.table.patterns.frequencies.tolist()))

    @cached_property
    def colours(self) -> NDArray[np.intp]:
        """0, 1 or 2 for each branch, and never the same for two that meet."""
        children, colours = self.table.rows.children.tolist(), [0] * (self.branches + 1)
        for colour, root in enumerate(self.table.rows.roots):
            colours[root] = colour
        for branch in reversed(range(self.branches)):
            left, right = children[branch]
            colours[left], colours[right] = (colours[branch] + 1) % 3, (colours[branch] + 2) % 3
        return np.array(colours[:-1])

    def limit(self, model: Model, bounds: Floats, tie_index: NDArray[np.intp]) -> None:
        """Write the model's lower and upper `bounds` and its ties."""
        b, layout = self.branches, layout_of(model)
        np.concatenate((self._branch_bounds, layout.bounds), axis=1, out=bounds)
        np.add(layout.tie_index, b, out=tie_index[b:])
        for place in layout.counted:
            bounds[:, b:][:, place] = self.counted_logs

    def with_values(self, model: Model, point: Floats, values: Mapping[str, Sequence[float]]) -> Floats:
        """`point`, with the values of those named blocks that the model has coordinates for."""
        moved = point.copy()
        for block, place in layout_of(model).blocks:
            if block.name in values:
                moved[self.branches :][place] = block.encode(values[block.name])
        return moved

    def with_rates(
        self,
        model: Model,
        point: Floats,
        pinv: float | None = None,
        alpha: float | None = None,
        category_rates: Sequence[float] = (),
        category_weights: Sequence[float] = (),
    ) -> Floats:
        """A point of `model` from one of any model of its kind. None is the value that comes nearest to equal rates."""
        moved, end = np.zeros(self.size(model)), self.branches + layout_of(model).free_rates_at
        moved[:end], moved[self.pinv_at : self.branches + COMMON] = point[:end], 0.0
        scalars = {"pinv": [pinv or 0.0], "alpha": [alpha or math.inf]}
        categories = {"category_rates": category_rates, "category_weights": category_weights}
        return self.with_values(model, moved, {**scalars, **categories})

    def pinv_and_alpha(self, optimum: Optimum) -> tuple[float | None, float | None]:
        values = self.values(optimum)
        return values.get("pinv", (None,))[0], values.get("alpha", (None,))[0]

    def point(self, fit: Fit) -> Floats:
        """Where the estimates of a fit on this topology lie."""
        point = np.concatenate([self.branch_coordinates(fit.branch_lengths), np.zeros(layout_of(fit.model).size)])
        return self.with_values(fit.model, point, fit.values)

    def values(self, optimum: Optimum) -> dict[str, Values]:
        places, own = layout_of(optimum.model).places, optimum.point[self.branches :].tolist()
        values = {
            block.name: block.fixed
            or (
                optimum.model.family.counted(self.counted_frequencies)
                if block.counted
                else block.transform.decode(own[places[block.name]])
            )
            for block in optimum.model.blocks
        }
        categories = optimum.categories.T.tolist()
        ordered = categories if optimum.model.fused else sorted(categories)
        values["category_rates"], values["category_weights"] = zip(*ordered, strict=True)
        return values

    @cached_property
    def counted_frequencies(self) -> Values:
        return tuple(self.table.patterns.frequencies.tolist())

    def fit(self, optimum: Optimum) -> Fit:
        values, lengths = self.values(optimum), tuple(self.lengths(optimum.point).tolist())
        on_bound = [label for block in optimum.model.blocks for label in block.at_limit(values[block.name])]
        if max(lengths) > LENGTH_BOUNDS[1] / 1.01:
            on_bound.append("branch lengths")
        return Fit(optimum.model, values, min(optimum.lnl, 0.0), lengths, tuple(on_bound))
