"""Local optima in the branch lengths.

Where a site's changes can be placed on one set of short branches or equally well on another, each choice is an optimum,
with the other set at length zero. No gradient points from one to the other. So the cheapest model is refitted from
shaken lengths, and each cluster of branches that then ends elsewhere becomes a swap that every other model can try.
"""

import random
from collections import defaultdict
from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np
from numpy.typing import NDArray

from phylosel.fitting.coordinates import Coordinates
from phylosel.fitting.curvature import Curvature
from phylosel.fitting.fitter import Fitter, Optimum
from phylosel.likelihood.pruning_kernel import Floats

SHAKES = 6
# In expected substitutions
_EMPTY, _MOVED, _SHORT = 0.02, 0.1, 4.0
# In lnL, against the optimum in hand
_TIED, _PROMISING, _CLOSE, _POSSIBLE = 2e-3, 0.03, 0.25, 1.5


@dataclass(frozen=True, eq=False)
class Swap:
    branches: NDArray[np.intp]
    sides: Floats  # [2, branch]: the lengths in either optimum

    def apply(self, coordinates: Coordinates, point: Floats) -> Floats:
        """`point`, with these branches moved over to the side that it is not on."""
        lengths = coordinates.lengths(point)
        present = lengths[self.branches]
        here, there = self.sides[np.argsort(np.abs(self.sides - present).sum(axis=1))]
        lengths[self.branches] = np.where(there * coordinates.sites > _EMPTY, np.abs(present + there - here), there)
        return coordinates.with_lengths(point, lengths)


def find_swaps(fitter: Fitter, optimum: Optimum, curvature: Curvature, seed: int) -> list[Swap]:
    coordinates = fitter.coordinates
    before = coordinates.lengths(optimum.point)
    changes = before * coordinates.sites
    if changes.min() > _SHORT:
        return []
    draws = np.frombuffer(random.Random(seed).randbytes(len(before)), np.uint8) / 255
    shaken = np.where(changes < _SHORT, (before + 1 / coordinates.sites) * 30.0 ** (draws - 0.7), before)
    start = coordinates.with_lengths(optimum.point, shaken)
    after = coordinates.lengths(fitter.maximise(optimum.model, start, curvature, tolerance=3e-3).point)
    sides = np.array([before, after])
    swaps = [Swap(cluster, sides[:, cluster]) for cluster in _clusters(coordinates, sides * coordinates.sites)]
    return [swap for swap in swaps if (gain := _gain(fitter, optimum, swap)) > -_POSSIBLE and abs(gain) > _TIED]


def distinct_swaps(coordinates: Coordinates, swaps: list[Swap]) -> list[Swap]:
    """One for each set of branches that fill or empty."""
    distinct: dict[bytes, Swap] = {}
    for swap in swaps:
        empty = swap.sides * coordinates.sites < _EMPTY
        distinct.setdefault(swap.branches[empty[0] != empty[1]].tobytes(), swap)
    return list(distinct.values())


def try_swaps(fitter: Fitter, optimum: Optimum, curvature: Curvature, swaps: Sequence[Swap]) -> tuple[Optimum, list[Swap]]:
    """The best optimum that the swaps lead to, and those of them that a similar model might decide otherwise."""
    close = []
    for swap in swaps:
        gain = _gain(fitter, optimum, swap)
        if gain > -_PROMISING:
            other = fitter.maximise(optimum.model, swap.apply(fitter.coordinates, optimum.point), curvature)
            optimum = max(optimum, other, key=lambda found: found.lnl)
        if abs(gain) < _CLOSE:
            close.append(swap)
    return optimum, close


def _gain(fitter: Fitter, optimum: Optimum, swap: Swap) -> float:
    return fitter.evaluate(optimum.model, swap.apply(fitter.coordinates, optimum.point))[0] - optimum.lnl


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
    return [np.array(group) for group in groups.values() if switched[group].any()]
