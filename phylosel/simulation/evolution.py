"""Evolve sites down a tree, all of them at once."""

from collections.abc import Callable, Mapping

import numpy as np
from numpy.typing import NDArray

from phylosel.data.alphabet import Alphabet
from phylosel.data.arrays import Floats
from phylosel.data.tree import Tree
from phylosel.errors import OptionError
from phylosel.models.estimates import Estimates, SiteClasses

Codes = NDArray[np.uint8]

_BLOCK = 1 << 16  # sites that evolve together, few enough to stay in the cache
_CHANCES_AT_ONCE = 1 << 21
_SATURATED = 1e30  # a length that is as good as infinite, and cannot overflow
_CELLS_PER_TRY = 100_000
_MOST_FRUITLESS_DRAWS = 2_000_000


def evolve(
    process: Estimates,
    tree: Tree,
    sites: int,
    random: np.random.Generator,
    *,
    missing: NDArray[np.bool_] | None = None,
    shifts: Mapping[int, Estimates] | None = None,
) -> Codes:
    """Codes by [taxon, site].

    `missing` marks the cells to blank. `shifts` gives some branches the substitution matrix of another process.
    """
    classes = process.site_classes()
    thresholds = _thresholds(classes, tree, shifts or {})

    def draw(columns: NDArray[np.intp]) -> Codes:
        codes = np.empty((len(tree.tips), len(columns)), np.uint8)
        for start in range(0, len(columns), _BLOCK):
            _descend(classes, tree, thresholds, random, codes[:, start : start + _BLOCK])
        if missing is not None:
            codes[missing[:, columns]] = process.model.alphabet.missing
        return codes

    codes = draw(np.arange(sites))
    if process.model.rates.ascertainment:
        _redraw_constant(process, codes, draw)
    return codes


def _thresholds(classes: SiteClasses, tree: Tree, shifts: Mapping[int, Estimates]) -> Floats:
    """Per branch and (class, state), the running sum of the chances of changing into each state.

    The last class is that of the invariable sites.
    """
    lengths, size = np.minimum(tree.lengths, _SATURATED), len(classes.invariant)
    chances = np.zeros((tree.branches, len(classes.rate) + 1, size, size))
    for start in range(0, tree.branches, step := _CHANCES_AT_ONCE // chances[0].size + 1):
        some = slice(start, start + step)
        chances[some, :-1] = classes.transitions(lengths[some])
    for branch, other in shifts.items():
        q, root, *_ = other.site_classes()
        chances[branch, :-1] = classes._replace(q=q, root=root).transitions(lengths[[branch]])
    chances *= 1 - np.eye(size)
    return chances.cumsum(axis=-1, out=chances).reshape(tree.branches, -1, size)


def _redraw_constant(process: Estimates, codes: Codes, draw: Callable[[NDArray[np.intp]], Codes]) -> None:
    """+ASC records only columns that are seen to vary, so each constant one is drawn again under its own gaps."""
    pending, fruitless = np.flatnonzero(~varies(codes, process.model.alphabet)), 0
    while len(pending):
        if fruitless > _MOST_FRUITLESS_DRAWS:
            raise OptionError(
                f"{process.model.name} needs every column to vary, but column {pending[0] + 1} hardly ever does. "
                "Use longer branches or fewer gaps."
            )
        tries = np.tile(pending, max(1, (_CELLS_PER_TRY + fruitless) // len(codes) // len(pending)))
        fresh = draw(tries)
        varied = np.flatnonzero(varies(fresh, process.model.alphabet))
        done, first = np.unique(tries[varied], return_index=True)
        codes[:, done] = fresh[:, varied[first]]
        pending = np.setdiff1d(pending, done, assume_unique=True)
        fruitless = 0 if len(done) else fruitless + len(tries)


def _descend(classes: SiteClasses, tree: Tree, thresholds: Floats, random: np.random.Generator, codes: Codes) -> None:
    sites, size, pinv = codes.shape[1], len(classes.invariant), classes.invariant.sum()
    of_site = random.choice(len(classes.weight) + 1, (sites,), p=np.append(classes.weight, pinv))
    offsets = (size * of_site).astype(np.uint32)
    ends = np.vstack([classes.root[classes.component], classes.invariant / (pinv or 1)]).cumsum(axis=1)[:, :-1]
    draws = random.random((sites,))
    states = {tree.branches: sum((draws >= end[of_site] for end in ends.T), np.zeros(sites, np.uint8))}
    parents, taxa = tree.parents.tolist(), tree.taxa.tolist()
    waiting = np.bincount(parents[:-1]).tolist()
    ceilings = thresholds[:, :, -1].max(axis=1).tolist()
    for node in reversed(range(tree.branches)):
        parent = parents[node]
        waiting[parent] -= 1
        own = states[parent].copy() if waiting[parent] else states.pop(parent)
        # Most sites cannot change on a short branch, whatever their class and state: only the rest are looked up.
        chances = random.random((sites,))
        hit = np.flatnonzero(chances < ceilings[node])
        rows = offsets[hit] + own[hit]
        changed = chances[hit] < thresholds[node, rows, -1]
        hit, rows = hit[changed], rows[changed]
        own[hit] = (chances[hit, None] < thresholds[node].take(rows, axis=0)).argmax(axis=1)
        if taxa[node] >= 0:
            codes[taxa[node]] = own
        else:
            states[node] = own


def varies(codes: Codes, alphabet: Alphabet) -> NDArray[np.bool_]:
    """Which columns hold two states, among codes without ambiguities: missing data is then the highest."""
    return ((codes > codes.min(axis=0)) & (codes != alphabet.missing)).any(axis=0)
