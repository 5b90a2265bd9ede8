"""Local optima in the branch lengths.

Where a site's changes can be placed on one set of short branches or about as well on another, each choice is an
optimum, with the other set at length zero. No gradient points from one to the other. So cheap models are refitted from
shaken lengths, and each cluster of branches that then ends elsewhere becomes a swap that related models can try.
"""

import random
from collections import defaultdict
from collections.abc import Iterable
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from phylosel.data.arrays import Floats
from phylosel.engine.coordinates import Coordinates, Optimum
from phylosel.engine.curvature import Curvature
from phylosel.engine.fitter import TOLERANCE, Fitter, Target

SHAKES, _FACTORS = 3, np.geomspace(0.1, 10, 256)  # refits, and the factors from which each short branch draws one
_SHORTFALL_SHARE = 0.3  # of a trial below the best: its gap need only be known roughly
_FEW_SWAPS = 2  # so many are cheaper to try one at a time
_MOST_BATCHES = 24  # for a model that may be out of contention; fewer with more categories, and on a huge tree
_QUADRATURE = ((0.04691, 0.11846), (0.23077, 0.23931), (0.5, 0.28444), (0.76923, 0.23931), (0.95309, 0.11846))  # Gauss
# In expected substitutions: a branch without changes, a difference between optima, and a branch that could lose all
_EMPTY, _MOVED, _SHORT = 0.02, 0.1, 6.0
# In lnL: the tolerance of a trial, and the gaps between two optima that a similar model, or any, might overturn
_ROUGHLY, CLOSE, POSSIBLE = 2e-3, 0.3, 2.5


class Swap(NamedTuple):
    branches: NDArray[np.intp]
    sides: Floats  # [2, branch]: the expected substitutions in either optimum
    key: bytes  # the branches that fill or empty
    gap: float = 0.0  # between their lnL, when last tried


def find_swaps(
    fitter: Fitter, optimum: Optimum, curvature: Curvature, shakes: Iterable[int] = range(SHAKES)
) -> list[Swap]:
    coordinates, swaps = fitter.coordinates, []
    before, exposure = _changes(coordinates, optimum.point)
    short, generator = before < _SHORT, random.Random(optimum.model.name)
    draws = np.frombuffer(generator.randbytes(SHAKES * len(before)), np.uint8).reshape(SHAKES, -1)
    shaken = np.where(short, (before + 1) * _FACTORS[draws[list(shakes)]], before) / exposure
    pinv = coordinates.pinv_at  # it would chase the shaken tree's length, and come back only slowly
    held = {pinv: optimum.point[pinv]} if optimum.model.rates.invariant else None
    for lengths in shaken if short.any() and not coordinates.frozen else ():
        start = coordinates.with_lengths(optimum.point, lengths)
        found = fitter.maximise(optimum.model, start, curvature, _ROUGHLY, held)
        sides = np.array([before, _changes(coordinates, found.point)[0]])
        switched = (sides[0] < _EMPTY) != (sides[1] < _EMPTY)
        swaps += [Swap(own, sides[:, own], own[switched[own]].tobytes()) for own in _clusters(coordinates, sides)]
    return swaps


def try_all_swaps(fitter: Fitter, optimum: Optimum, curvature: Curvature, swaps: Iterable[Swap]) -> Optimum:
    """For a model in contention, which gets none of the slack that a huge tree allows the others."""
    optimum = try_swaps(fitter, optimum, curvature, swaps, POSSIBLE, most=None)[0]
    if fitter.slack > 1:
        return fitter.maximise(optimum.model, optimum.point, curvature, TOLERANCE / fitter.slack)
    return optimum


def try_swaps(
    fitter: Fitter,
    optimum: Optimum,
    curvature: Curvature,
    swaps: Iterable[Swap],
    margin: float,
    most: int | None = _MOST_BATCHES,
) -> tuple[Optimum, list[Swap]]:
    """Try the swaps whose gap is within the margin. Return the best optimum, and the swaps that are worth keeping."""
    coordinates, model = fitter.coordinates, optimum.model
    closest_first = sorted({swap.key: swap for swap in swaps}.values(), key=lambda swap: swap.gap)
    affordable = most and int(most / (model.rates.categories * fitter.slack**2))
    gaps: dict[bytes, float] = {}
    for batch in _batches([swap for swap in closest_first if swap.gap < margin])[:affordable]:
        start = _swapped(coordinates, optimum.point, batch)
        if len(batch) == 1:
            other = fitter.maximise(model, start, curvature, _ROUGHLY, target=Target(optimum.lnl, _SHORTFALL_SHARE))
            gains, better = [other.lnl - optimum.lnl], other.point
        else:
            other = fitter.maximise(model, start, curvature, _ROUGHLY * len(batch))
            shares = _gain_by_branch(fitter, optimum, other)
            gains = [float(shares[swap.branches].sum()) for swap in batch]
            lengths, others = coordinates.lengths(optimum.point), coordinates.lengths(other.point)
            for swap, gain in zip(batch, gains, strict=True):
                if gain > _ROUGHLY:
                    lengths[swap.branches] = others[swap.branches]
            better = coordinates.with_lengths(optimum.point, lengths)
        if max(gains) > _ROUGHLY:
            optimum = max(optimum, fitter.maximise(model, better, curvature), key=lambda found: found.lnl)
        # With no gap, the sides are tied or this model has no second optimum there; a distant model still may.
        for swap, gap in zip(batch, map(abs, gains), strict=True):
            gaps[swap.key] = gap if gap > 2 * _ROUGHLY * fitter.slack else CLOSE
    kept = (swap._replace(gap=gaps[swap.key]) if swap.key in gaps else swap for swap in closest_first)
    return optimum, [swap for swap in kept if swap.gap < POSSIBLE]


def _batches(swaps: list[Swap]) -> list[list[Swap]]:
    """Swaps on different branches hardly interact, so one fit tries many. That keeps the time linear in the taxa."""
    if len(swaps) <= _FEW_SWAPS:
        return [[swap] for swap in swaps]
    batches: list[tuple[list[Swap], set[int]]] = []
    for swap in swaps:
        branches = swap.branches.tolist()
        if not (room := next((batch for batch in batches if batch[1].isdisjoint(branches)), None)):
            batches.append(room := ([], set()))
        room[0].append(swap)
        room[1].update(branches)
    return [batch for batch, _ in batches]


def _swapped(coordinates: Coordinates, point: Floats, swaps: list[Swap]) -> Floats:
    """`point`, with the branches of each swap moved over to the side that it is not on."""
    changes, exposure = _changes(coordinates, point)
    for swap in swaps:
        present = changes[swap.branches]
        here, there = swap.sides[np.argsort(np.abs(swap.sides - present).sum(axis=1))]
        changes[swap.branches] = np.where(there > _EMPTY, np.abs(present + there - here), there)
    return coordinates.with_lengths(point, changes / exposure)


def _gain_by_branch(fitter: Fitter, start: Optimum, end: Optimum) -> Floats:
    """Each branch's part of the change in lnL: its slope, integrated along the straight line between the lengths."""
    coordinates = fitter.coordinates
    index, first, last = (
        coordinates.table.branch_index,
        coordinates.lengths(start.point),
        coordinates.lengths(end.point),
    )
    slopes = np.zeros(len(index))
    for node, weight in _QUADRATURE:
        point = coordinates.with_lengths(start.point + node * (end.point - start.point), first + node * (last - first))
        slopes += weight * fitter.evaluate(start.model, point)[1][index] / (2 * point[index])
    return slopes * (last - first)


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
    return [*clusters, np.flatnonzero(moved)] if len(groups) > 1 else clusters
