"""Local optima in the branch lengths.

Where a site's changes can be placed on one set of short branches or about as well on another, each choice is an
optimum, with the other set at length zero. No gradient points from one to the other. So cheap models are refitted from
shaken lengths, and each cluster of branches that then ends elsewhere becomes a swap that related models can try.
"""

import random
from collections import defaultdict
from collections.abc import Iterable
from dataclasses import dataclass, replace

import numpy as np
from numpy.typing import NDArray

from phylosel.arrays import Floats
from phylosel.fitting.coordinates import Coordinates
from phylosel.fitting.curvature import Curvature
from phylosel.fitting.fitter import Fitter, Optimum
from phylosel.fitting.objective_kernel import PINV

_SHAKES, _FACTORS = 3, np.geomspace(0.1, 10, 256)
_MOST_TRIED = 24  # by a model with one category; or the time would grow with the square of the taxa
# In expected substitutions
_EMPTY, _MOVED, _SHORT = 0.02, 0.1, 6.0
# In lnL: the tolerance of a trial, and the gaps between two optima that a similar model, or any, might overturn
_ROUGHLY, CLOSE, POSSIBLE = 2e-3, 0.3, 2.5


@dataclass(frozen=True, eq=False)
class Swap:
    branches: NDArray[np.intp]
    sides: Floats  # [2, branch]: the expected substitutions in either optimum
    gap: float = 0.0  # between their lnL, when last tried

    @property
    def key(self) -> bytes:
        """The branches that fill or empty."""
        empty = self.sides < _EMPTY
        return self.branches[empty[0] != empty[1]].tobytes()

    def apply(self, coordinates: Coordinates, point: Floats) -> Floats:
        """`point`, with these branches moved over to the side that it is not on."""
        changes, exposure = _changes(coordinates, point)
        present = changes[self.branches]
        here, there = self.sides[np.argsort(np.abs(self.sides - present).sum(axis=1))]
        changes[self.branches] = np.where(there > _EMPTY, np.abs(present + there - here), there)
        return coordinates.with_lengths(point, changes / exposure)


def find_swaps(fitter: Fitter, optimum: Optimum, curvature: Curvature) -> list[Swap]:
    coordinates, swaps = fitter.coordinates, []
    before, exposure = _changes(coordinates, optimum.point)
    short, generator = before < _SHORT, random.Random(optimum.model.name)
    draws = np.frombuffer(generator.randbytes(_SHAKES * len(before)), np.uint8).reshape(_SHAKES, -1)
    shaken = np.where(short, (before + 1) * _FACTORS[draws], before) / exposure
    pinv = coordinates.branches + PINV  # it would chase the shaken tree's length, and come back only slowly
    held = {pinv: optimum.point[pinv]} if optimum.model.rates.invariant else None
    for lengths in shaken if short.any() and not coordinates.frozen else ():
        start = coordinates.with_lengths(optimum.point, lengths)
        found = fitter.maximise(optimum.model, start, curvature, _ROUGHLY, held)
        sides = np.array([before, _changes(coordinates, found.point)[0]])
        swaps += [Swap(cluster, sides[:, cluster]) for cluster in _clusters(coordinates, sides)]
    return swaps


def try_swaps(
    fitter: Fitter, optimum: Optimum, curvature: Curvature, swaps: Iterable[Swap], margin: float
) -> tuple[Optimum, list[Swap]]:
    """Try each swap whose gap is within the margin. Return the best optimum, and the swaps that are worth keeping."""
    kept, model = [], optimum.model
    closest_first = sorted({swap.key: swap for swap in swaps}.values(), key=lambda swap: swap.gap)
    for position, swap in enumerate(closest_first):
        if swap.gap < margin and position + 1 <= _MOST_TRIED / (model.rates.categories * fitter.slack):
            start = swap.apply(fitter.coordinates, optimum.point)
            other = fitter.maximise(model, start, curvature, _ROUGHLY, rival=(optimum.lnl, 0.3))
            gap = abs(other.lnl - optimum.lnl)
            if other.lnl > optimum.lnl + _ROUGHLY:
                optimum = fitter.maximise(model, other.point, curvature)
            # With no gap, the sides are tied or this model has no second optimum there; a distant model still may.
            swap = replace(swap, gap=gap if gap > 2 * _ROUGHLY * fitter.slack else CLOSE)
        if swap.gap < POSSIBLE:
            kept.append(swap)
    return optimum, kept


def _changes(coordinates: Coordinates, point: Floats) -> tuple[Floats, float]:
    """The expected substitutions on each branch, and per unit of length."""
    lengths = coordinates.lengths(point)
    exposure = coordinates.exposure(lengths)
    return lengths * exposure, exposure


def _clusters(coordinates: Coordinates, changes: Floats) -> list[NDArray[np.intp]]:
    """Groups of moved branches that touch, directly or across empty ones, and in which a branch fills or empties."""
    moved, empty = np.abs(changes[0] - changes[1]) > _MOVED, changes < _EMPTY
    switched = moved & (empty[0] != empty[1])
    if not switched.any():
        return []
    parents = coordinates.table.tree.parents.tolist()
    top = list(range(len(parents)))  # the highest node of each node's group
    for branch in np.flatnonzero(moved | empty[0])[::-1].tolist():
        top[branch] = top[parents[branch]]
    groups = defaultdict(list)
    for branch in np.flatnonzero(moved).tolist():
        groups[top[branch]].append(branch)
    clusters = [np.array(group) for group in groups.values() if switched[group].any()]
    # One site can tie distant branches together, so the whole change is a candidate too.
    return clusters + [np.flatnonzero(moved)] * (len(groups) > 1)
