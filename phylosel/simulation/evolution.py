"""Evolve sites down a tree, all of them at once."""

from collections.abc import Mapping

import numpy as np
from numpy.typing import NDArray

from phylosel.data.tree import Tree
from phylosel.errors import OptionError
from phylosel.simulation.process import Floats, Process

Codes = NDArray[np.uint8]

_BLOCK = 1 << 16  # sites that evolve together, few enough to stay in the cache
_MOST_DRAWS_PER_SITE = 20_000


def evolve(
    process: Process,
    tree: Tree,
    sites: int,
    random: np.random.Generator,
    *,
    missing: NDArray[np.bool_] | None = None,
    shifts: Mapping[int, Process] | None = None,
) -> Codes:
    """Codes by [taxon, site].

    `missing` marks the cells to blank. `shifts` gives some branches the substitution matrix of another process.
    """
    rates, _ = process.site_classes
    transitions = process.transitions(np.outer(tree.lengths, rates))
    for branch, other in (shifts or {}).items():
        transitions[branch] = other.transitions(tree.lengths[branch] * rates)
    # Per branch and (class, state), the running sum of the chances of changing into each state.
    transitions *= 1 - np.eye(process.alphabet.size)
    thresholds = transitions.cumsum(axis=-1).reshape(tree.branches, -1, process.alphabet.size)

    def draw(columns: NDArray[np.intp]) -> Codes:
        codes = np.empty((len(tree.tips), len(columns)), np.uint8)
        for start in range(0, len(columns), _BLOCK):
            _descend(process, tree, thresholds, random, codes[:, start : start + _BLOCK])
        if missing is not None:
            codes[missing[:, columns]] = process.alphabet.missing
        return codes

    codes = draw(np.arange(sites))
    # +ASC records only columns that are seen to vary, so each constant one is drawn again under its own gaps.
    pending = np.flatnonzero(~_varies(codes, process)) if process.model.rates.ascertainment else np.arange(0)
    draws = 0
    while len(pending):
        if draws > _MOST_DRAWS_PER_SITE:
            raise OptionError(
                f"{process.model.name} needs every column to vary, but column {pending[0] + 1} hardly ever does. "
                "Use longer branches or fewer gaps."
            )
        tries = np.tile(pending, max(1, min(_BLOCK // len(pending), draws)))
        fresh = draw(tries)
        varied = np.flatnonzero(_varies(fresh, process))
        done, first = np.unique(tries[varied], return_index=True)
        codes[:, done] = fresh[:, varied[first]]
        draws += len(tries) // len(pending)
        pending = np.setdiff1d(pending, done, assume_unique=True)
    return codes


def _descend(process: Process, tree: Tree, thresholds: Floats, random: np.random.Generator, codes: Codes) -> None:
    sites, size = codes.shape[1], process.alphabet.size
    _, weights = process.site_classes
    offsets = (size * random.choice(len(weights), sites, p=weights)).astype(np.uint16)
    states = {tree.branches: random.choice(size, sites, p=process.frequencies).astype(np.uint8)}
    parents, taxa = tree.parents.tolist(), tree.taxa.tolist()
    waiting = np.bincount(parents[:-1]).tolist()
    ceilings = thresholds[:, :, -1].max(axis=1).tolist()
    for node in reversed(range(tree.branches)):
        parent = parents[node]
        waiting[parent] -= 1
        own = states[parent].copy() if waiting[parent] else states.pop(parent)
        # Most sites cannot change on a short branch, whatever their class and state: only the rest are looked up.
        chances = random.random(sites)
        hit = np.flatnonzero(chances < ceilings[node])
        rows = offsets[hit] + own[hit]
        changed = chances[hit] < thresholds[node, rows, -1]
        hit, rows = hit[changed], rows[changed]
        own[hit] = (chances[hit, None] < thresholds[node].take(rows, axis=0)).argmax(axis=1)
        if taxa[node] >= 0:
            codes[taxa[node]] = own
        else:
            states[node] = own


def _varies(codes: Codes, process: Process) -> NDArray[np.bool_]:
    """Missing data has the highest code, so a column varies if it holds a state above its lowest."""
    return ((codes > codes.min(axis=0)) & (codes != process.alphabet.missing)).any(axis=0)
