"""The row table: each distinct pattern of the tips below each branch, listed once.

It depends on alignment and topology alone, so all models and threads share it.
"""

from itertools import pairwise
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from phylosel.data.patterns import Patterns
from phylosel.data.tree import Tree
from phylosel.engine.records import NUMBER_ROWS, Rows, RowScratch
from phylosel.parallel.resources import BLOCK_PATTERNS

_BUCKETS = 1 << 14  # several times the rows that one branch can have in a block


class RowTable(NamedTuple):
    patterns: Patterns
    tree: Tree
    rows: Rows
    # Where each of the tree's branches lies among the engine's, which add zero-length ones to resolve polytomies.
    branch_index: NDArray[np.intp]

    @property
    def branches(self) -> int:
        return len(self.rows.children)

    @property
    def size(self) -> int:
        return len(self.rows.pairs)


def build_rows(patterns: Patterns, tree: Tree) -> RowTable:
    """`tree` is unrooted, as `tree_from_edges` lays it out."""
    taxa, children, roots, branch_index = _resolve(tree)
    slots = _assign_slots(taxa)
    states = patterns.alphabet.size
    # A last block holds the constant patterns, which only the ascertainment correction evaluates.
    codes = np.hstack([patterns.codes, np.tile(np.arange(states, dtype=np.uint8), (len(patterns.codes), 1))])
    blocks = -(-patterns.count // BLOCK_PATTERNS)
    edges = [patterns.count * i // blocks for i in range(blocks + 1)] + [patterns.count + states]
    widest = max(end - first for first, end in pairwise(edges))
    scratch = RowScratch(
        codes=np.ascontiguousarray(codes),
        taxa=taxa,
        children=children,
        slots=slots,
        row_of=np.empty((slots.max() + 1, widest), np.uint16),
        buckets=np.empty(_BUCKETS, np.intp),
        starts=np.empty(len(taxa) + 1, np.intp),
        pairs=np.empty((len(taxa) * widest, 2), np.uint16),
        missing=patterns.alphabet.missing,
    )
    number_rows, starts = NUMBER_ROWS.bind(scratch, states=states), np.empty((blocks + 1, len(taxa) + 1), np.intp)
    pairs, tops = [], []
    for block, (first, end) in enumerate(pairwise(edges)):
        scratch.buckets.fill(-1)
        pairs.append(scratch.pairs[: number_rows(first, end - first)].copy())
        tops.append(scratch.row_of[slots[roots], : end - first].T)
        starts[block] = scratch.starts
    starts += np.cumsum([0] + [len(block) for block in pairs[:-1]])[:, None]
    rows = Rows(
        children=children,
        roots=roots,
        slots=slots * (max(widest, len(patterns.alphabet.allowed)) + 1),  # a kernel may read one row too many
        starts=starts,
        ends=starts[:, 1:].copy(),
        pairs=np.concatenate(pairs),
        edges=np.array(edges),
        tops=np.ascontiguousarray(np.concatenate(tops)),
        weights=np.concatenate([patterns.weights, np.zeros(states)]),
        shared=np.concatenate([patterns.shared_states, np.zeros(states, np.intp)]),
        group_of=np.array(patterns.alphabet.group_of),
        group_sites=patterns.group_sites,
    )
    return RowTable(patterns, tree, rows, branch_index)


def _resolve(tree: Tree) -> tuple[NDArray[Any], ...]:
    """A binary tree under a root of three: its taxa and children by branch, the root's children, and the old branches.

    Both children of a tip are -1, which the kernels read as the table of codes.
    """
    taxa: list[int] = []
    children: list[tuple[int, int]] = []
    index: list[int] = []
    waiting: list[int] = []

    def join() -> None:
        taxa.append(-1)
        children.append((waiting[-2], waiting[-1]))
        waiting[-2:] = [len(taxa) - 1]

    degrees = np.bincount(tree.parents[:-1], minlength=len(tree.parents)).tolist()
    for taxon, degree in zip(tree.taxa[:-1].tolist(), degrees, strict=False):
        if degree == 0:
            waiting.append(len(taxa))
            taxa.append(taxon)
            children.append((-1, -1))
        for _ in range(degree - 1):
            join()
        index.append(len(taxa) - 1)
    while len(waiting) > 3:
        join()
    return np.array(taxa), np.array(children), np.array(waiting), np.array(index)


def _assign_slots(taxa: NDArray[np.intp]) -> NDArray[np.intp]:
    """A scratch area for each branch that no other needs between its turn and its parent's; the codes' comes last.

    Postorder works like a stack. Each height has two areas, as a parent takes over the height of its left child.
    """
    slots: list[int] = []
    stack: list[int] = []
    for taxon in taxa.tolist():
        if taxon >= 0:
            stack.append(2 * len(stack) + 2)
        else:
            stack.pop()
            stack[-1] ^= 1
        slots.append(stack[-1])
    return np.array([*slots, 0])
