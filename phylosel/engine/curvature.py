"""The curvature that the optimiser starts with: guessed from counts, or measured by differences of the gradient."""

import math
from collections.abc import Callable
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from phylosel.data.arrays import Floats
from phylosel.engine.coordinates import Coordinates
from phylosel.engine.layout import layout_of
from phylosel.engine.records import SCALE
from phylosel.models.model import WEIGHTS, Model

MOST_PAIRS = 48  # that a fit inherits; the optimiser has room for a few more
_PROBE = 1e-3  # of a standard error
_FEW_CHANGES = 20  # on a branch, below which its curvature varies with its length
_SOFTEST, _STIFFEST = 0.12, 2.0  # of a branch against the guess: its neighbours make the probe noisy


class Curvature(NamedTuple):
    """An inverse Hessian in the form of L-BFGS: a diagonal, and the correction pairs of `records.Lbfgs`."""

    diagonal: Floats
    pairs: Floats
    pair_weights: Floats
    measured_at: Floats | float = 0.0  # the coordinates of the branches with few changes, when they were probed
    rescale: bool = False  # the branches' diagonal may be off by a common factor

    def stretched(self, branches: int, factor: float) -> Curvature:
        """For a point whose branch coordinates are so many times as large."""
        scale = np.ones(len(self.diagonal))
        scale[:branches] = factor
        pairs = self.pairs * np.array([scale, 1 / scale])
        return Curvature(self.diagonal * scale**2, pairs, self.pair_weights, self.measured_at * scale)

    def moved(self, sources: NDArray[np.intp], diagonal: Floats) -> Curvature:
        """For other coordinates, each of which was one of these, or else has the source -1 and the given `diagonal`."""
        old, measured_at = sources >= 0, np.broadcast_to(self.measured_at, self.diagonal.shape)
        diagonal = np.where(old & (self.diagonal[sources] > 0), self.diagonal[sources], diagonal)
        return Curvature(diagonal, self.pairs[:, :, sources] * old, self.pair_weights, measured_at[sources] * old)

    def without_pairs(self) -> Curvature:
        return Curvature(self.diagonal, self.pairs[:0], self.pair_weights[:0], self.measured_at)


def guess_curvature(coordinates: Coordinates, model: Model, point: Floats) -> Curvature:
    """A diagonal from the sampling variance of counts: of sites, and of the substitutions that `point` implies.

    The square root of a Poisson rate that is seen at n sites has the variance 1 / (4 n).
    """
    b, sites, lengths, layout = coordinates.branches, coordinates.sites, coordinates.lengths(point), layout_of(model)
    changes, categories = coordinates.visible_changes(lengths) + 1, 4 * model.rates.categories
    of_rates = {"pinv": 2.0, "alpha": 0.3, "category_rates": categories, "category_weights": categories}
    of_rates[WEIGHTS] = 2 * min(len(model.components), 10)
    parameters = [0.0] * layout.size
    parameters[SCALE] = coordinates.scaled / changes
    for block, place in layout.blocks:  # frequencies, unless the block is one of the rate model's
        variance = of_rates[block.name] / min(sites, changes) if block.name in of_rates else 4 / (sites + changes)
        parameters[place] = [variance] * len(block.items)
    for block, place in layout.exchange:
        exchange = list(map(math.exp, point[b:][place].tolist()))
        each = changes / sum(exchange)
        parameters[place] = [(i != block.unit) / (each * rate + 0.5) for i, rate in enumerate(exchange)]
    blur = 1 + 3 * np.square(np.minimum(np.square(point[:b]), 5))  # of a long branch, by repeated changes
    diagonal = np.concatenate([coordinates.free_branches * blur / (4 * coordinates.exposure(lengths)), parameters])
    return Curvature(diagonal, np.empty((0, 2, len(point))), np.empty((0, 3)), rescale=True)


def measure_curvature(
    gradients: Callable[[Floats], Floats],
    point: Floats,
    diagonal: Floats,
    bounds: Floats,
    tie_index: NDArray[np.intp],
    colours: NDArray[np.intp],
) -> Curvature:
    """Correct the guessed `diagonal` with one probe per free parameter, and three for all the branches together.

    Branches of one colour never meet, so a probe that moves them all, with mixed signs, shows nearly each one's own
    curvature. The parameters' probes also give their exact coupling to everything else.
    """
    b, index = len(colours), np.arange(len(point))
    lower, upper = bounds
    probe_of = np.concatenate([colours, tie_index[b:]])
    movable = (lower < upper) & (diagonal > 0)
    size = np.sqrt(diagonal[tie_index]) * movable
    # Multiples of the golden ratio give the branches signs without a pattern.
    signs = np.where((index < b) & (index * 0.618 % 1 < 0.5) | (point + _PROBE * size > upper), -1.0, 1.0)
    signs[point - _PROBE * size < lower] = 1.0
    probes = np.flatnonzero(np.bincount(probe_of[movable], minlength=1))
    steps = (probe_of == probes[:, None]) * (signs * size)
    found = gradients(np.concatenate([point[None], point + _PROBE * steps]))
    decreases = (found[0] - found[1:]) / _PROBE

    # Stiffness is the measured curvature over the guessed one.
    stiffness, own = np.ones(len(point)), steps * decreases
    stiffness[:b] = np.minimum(np.maximum(own[:, :b].sum(axis=0), _SOFTEST), _STIFFEST)
    of_parameters = slice(np.count_nonzero(probes < b), None)
    totals = own[of_parameters].sum(axis=1)
    stiffness[b:] += np.einsum("p,pi->i", np.maximum(np.abs(totals), 1e-3) - 1, steps[of_parameters, b:] != 0)

    measured_at = point * ((index < b) & (point * point < 4 * _FEW_CHANGES * diagonal))
    return Curvature(diagonal / stiffness, *_as_pairs(steps[of_parameters], decreases[of_parameters]), measured_at)


def extend_curvature(
    known: Curvature,
    diagonal: Floats,
    directions: Floats,
    information: Floats,
    functions: Floats,
    most: int = MOST_PAIRS,
) -> Curvature:
    """`known`, which may lack the last coordinates, with a new `diagonal` and the `information` in a few quantities.

    Quantity i is functions[i] . point, and moves alone along directions[i].
    """
    errors = np.sqrt((functions * functions * diagonal).sum(axis=1))[:, None]
    new, new_weights = _as_pairs(errors * directions, errors * np.einsum("pq,qi->pi", information, functions), most)
    old, shared = min(len(known.pairs), most - len(new)), len(known.diagonal)
    pairs, measured_at = np.zeros((old + len(new), 2, len(diagonal))), np.zeros(len(diagonal))
    pairs[:old, :, :shared], pairs[old:], measured_at[:shared] = known.pairs[:old], new, known.measured_at
    weights = np.concatenate([known.pair_weights[:old], new_weights])
    return Curvature(diagonal, pairs, weights, measured_at)


def _as_pairs(steps: Floats, decreases: Floats, most: int = MOST_PAIRS) -> tuple[Floats, Floats]:
    """Steps of about a standard error, made conjugate, or each would undo part of the last. With the pairs' weights."""
    block = np.einsum("pi,qi->pq", steps, decreases)
    values, vectors = np.linalg.eigh(np.where(np.isfinite(block + block.T), (block + block.T) / 2, 0.0))
    first = max(int(values.searchsorted(1e-3, "right")), len(values) - most)  # the stiffest come last
    weights = np.ones((len(values) - first, 3))
    weights[:, 0] = 1 / values[first:]
    pairs = np.einsum("pq,pi->qi", vectors[:, first:], np.concatenate([steps, decreases], axis=1))
    return pairs.reshape(len(weights), 2, steps.shape[1]), weights
