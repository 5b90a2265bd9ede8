"""Each pattern's likelihood as a function of its rate, on the tree and under the process of one optimum.

The best rates hardly depend on the details of the lengths. So FreeRate's categories are searched for on these curves,
where a trial costs a small part of one pass over the tree.
"""

import math
from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

from phylosel.data.arrays import Floats
from phylosel.engine import records
from phylosel.engine.coordinates import Optimum
from phylosel.engine.curvature import Curvature, extend_curvature, guess_curvature
from phylosel.engine.fitter import Fitter
from phylosel.engine.layout import layout_of
from phylosel.engine.sharing import bind_shared, new_board
from phylosel.models.model import Model
from phylosel.models.parameters import LOG_OFFSET
from phylosel.models.rates import Rates

# The grid's spacing in ln rate, up to so many changes. The error goes as the changes times spacing ** NODES.
_SPACING, _CHANGES = 0.5, 1500
_INVARIABLE, _SLOWEST = 2e-3, 0.01  # the most at the grid's first rate: substitutions on the whole tree, and the rate
_SATURATED, _FASTEST = 20.0, 1000.0  # at its last: substitutions on the mean branch, and the rate itself
_INVARIANT = -30.0  # the ln rate that stands for no change at all
_NO_WEIGHT = 1e-12  # but with a logarithm
_WORTH_HELP = 4000  # terms times categories
_CHUNK = 256  # terms, whose scratch stays in the cache

Category = tuple[float, float]  # the rate, relative to the tree of the curves, and the weight


class Categories(NamedTuple):
    """An optimum on the curves."""

    lnl: float
    categories: list[Category]  # a first rate of 0 is the invariant class
    information: Floats  # the lower triangle, in the coordinates of `records.RateSearch`


class RateCurves:
    def __init__(self, fitter: Fitter, optimum: Optimum) -> None:
        coordinates = self._coordinates = fitter.coordinates
        self._optimum = optimum
        equal = optimum.model.with_rates(Rates(ascertainment=optimum.model.rates.ascertainment))
        self._point, self._lengths = coordinates.with_rates(equal, optimum.point), coordinates.lengths(optimum.point)
        changes = coordinates.visible_changes(self._lengths)
        spacing = _SPACING / max(min(changes / _CHANGES, 100), 1) ** (1 / records.NODES)
        length = float(self._lengths.sum())
        last = math.log(min(_SATURATED * len(self._lengths) / length, _FASTEST))
        first = min(math.log(min(_INVARIABLE / length, _SLOWEST)), last - spacing * records.NODES)
        grid = np.arange(first, last + spacing, spacing).tolist()
        lowest, highest = (math.log(math.exp(end) + LOG_OFFSET) for end in (grid[0], grid[-1]))
        points = self._point[None].repeat(len(grid) + 1, axis=0)
        points[:, coordinates.scale_at] += [*grid, _INVARIANT]
        values, observed = fitter.lnl_terms(equal, points), coordinates.table.patterns.weights
        weights = np.zeros(values.shape[1])
        weights[: len(observed)], weights[-1] = observed, -coordinates.sites
        self._curves = records.Curves(values, weights, first, spacing, LOG_OFFSET, lowest, highest)

    def climb(self, starts: Sequence[Sequence[Category]], invariant: bool) -> list[Categories]:
        """The optimum nearest to each start. All have as many categories; if `invariant`, the first is that class."""
        count, k = len(starts), len(starts[0])
        search = records.RateSearch(
            curves=self._curves,
            invariant=invariant,
            categories=np.array(starts),
            points=np.empty((count, 2, 2 * k)),
            gradients=np.empty((count, 2, 2 * k)),
            information=np.zeros((count, 2, 2 * k, 2 * k)),
            lnl=np.empty(count),
            scratch=np.empty((count, 3 * k + 5, _CHUNK)),
            board=new_board(count),
        )
        helpers = count - 1 if len(self._curves.weights) * k > _WORTH_HELP else 0
        bind_shared(records.CLIMB, lambda helping: (search,), helpers)(0)
        found = zip(search.lnl.tolist(), search.categories.tolist(), strict=True)
        return [
            Categories(lnl, list(map(tuple, own)), search.information[i, records.BEST])
            for i, (lnl, own) in enumerate(found)
        ]

    def nearest(self) -> Categories:
        """The optimum that is reached from the categories of the curves' own optimum."""
        pinv, _ = self._coordinates.pinv_and_alpha(self._optimum)
        return self.climb([categories_of(self._optimum, pinv)], pinv is not None)[0]

    def start(self, model: Model, found: Categories, curvature: Curvature) -> tuple[Floats, Curvature]:
        """The point of `model` with these categories, and its curvature from theirs and that of the curves' optimum."""
        coordinates, first = self._coordinates, int(model.rates.invariant)
        rates, weights = np.array(found.categories[first:]).T
        variable, mean = float(weights.sum()), float((rates * weights).sum())
        speeds, shares = rates * (variable / mean), weights / variable
        point = coordinates.with_lengths(self._point, self._lengths * mean)
        point = coordinates.with_rates(model, point, 1 - variable, None, speeds.tolist(), shares.tolist())

        # The chain rule: how the search's coordinates follow from ln(tree length), PINV, and the model's own.
        k, own = len(rates), np.diag(speeds + LOG_OFFSET)
        d_rates = -np.outer(speeds, np.concatenate([[-1.0, -1.0], shares * own.diagonal(), shares * (speeds - 1)]))
        d_rates[:, 2 : 2 + k] += own
        jacobian = np.zeros((2, first + k, 2 + 2 * k))
        jacobian[0, first:] = d_rates * (mean / variable / (rates + LOG_OFFSET))[:, None]
        jacobian[1, first:, 2 + k :] = np.eye(k) - shares
        jacobian[1, :first, 1] = 1 / max(1 - variable, 1e-12)
        slopes, information = jacobian.reshape(-1, 2 + 2 * k), found.information + found.information.T
        information.flat[:: len(information) + 1] /= 2
        information = np.einsum("ip,iq->pq", slopes, np.einsum("ij,jq->iq", information, slopes))

        # Each of those as a direction among the model's coordinates, and as a function of them.
        b, rates_at = coordinates.branches, coordinates.branches + layout_of(model).free_rates_at
        directions = np.zeros((2 + 2 * k, len(point)))
        directions[1, coordinates.pinv_at], directions[2:, rates_at:] = first, np.eye(2 * k)
        directions[0, coordinates.scale_at] = coordinates.scaled
        functions = directions.copy()
        if not coordinates.frozen:
            directions[0, :b] = np.maximum(point[:b] - coordinates.offset / np.maximum(point[:b], 1e-300), 0) / 2
            functions[0, :b] = directions[0, :b] / np.square(directions[0, :b]).sum()
        known = curvature.stretched(b, 1.0 if coordinates.frozen else math.sqrt(mean))
        diagonal = guess_curvature(coordinates, model, point).diagonal
        diagonal[:rates_at] = np.where(known.diagonal[:rates_at], known.diagonal[:rates_at], diagonal[:rates_at])
        return point, extend_curvature(known, diagonal, directions, information, functions)


def categories_of(optimum: Optimum, pinv: float | None) -> list[Category]:
    """Given `pinv`, the invariant class comes first."""
    variable = 1 - (pinv or 0.0)
    others = [(rate / variable, weight * variable) for rate, weight in optimum.categories.T.tolist()]
    return others if pinv is None else [(0.0, max(pinv, _NO_WEIGHT)), *others]
