"""Improve a topology under one model with fixed parameters."""

import math
from collections.abc import Callable

import numpy as np
from numpy.typing import NDArray

from phylosel.data.alignment import Alignment
from phylosel.data.arrays import Floats
from phylosel.data.patterns import Patterns
from phylosel.data.tree import Tree, tree_from_edges
from phylosel.engine.native import lanes_for
from phylosel.engine.parsimony import SPR_RADIUS, fitch_tree, state_bits
from phylosel.engine.records import LNL, MOVES, REARRANGE, UNIT_PATTERNS, Partials, SprSearch
from phylosel.engine.sharing import bind_shared, new_board
from phylosel.engine.workspace import aligned
from phylosel.models.estimates import Fit
from phylosel.parallel.resources import most_viewed

SHORTLIST = 2  # distant places that are tried for each subtree
_WORK_PER_CALL = 1e8  # multiplications between two chances for Python to hear of an interrupt
_WORTH_A_THREAD = 25_000  # multiplications in one pass
_WORK_PER_PASS = 5000  # whatever the number of patterns


class Rearranger:
    """Holds the arrays of one thread's searches on one alignment."""

    def __init__(self, alignment: Alignment, patterns: Patterns, check: Callable[[], None] = lambda: None) -> None:
        """`check` is called now and then, and may raise to abandon a search."""
        self._patterns, self._ranks, self._check = patterns, alignment.content_ranks(), check
        self._fitch = fitch_tree(state_bits(alignment))
        self._partials = aligned(0)

    def improve(self, tree: Tree, fit: Fit) -> tuple[Tree | None, float]:
        """Rearrange the binary `tree` of `fit` until no move helps. Return the new tree, if any, and its gain in lnL.

        The gain counts from after the first edge is optimised, which changes nothing if the fit has converged.
        """
        views, fitch, states = self._views(fit), self._fitch, fit.model.alphabet.size
        search = SprSearch(
            views,
            fitch,
            ports=_connect(tree.with_lengths(fit.branch_lengths), fitch.links, views.lengths),
            pending=np.ones(len(views.links), bool),
            targets=np.zeros(SHORTLIST + 1, np.intp),
            costs=np.zeros(SHORTLIST + 1),
            distances=np.zeros(SPR_RADIUS + 1),
            status=np.zeros(2),
            sites=self._patterns.weights.sum(),
        )
        views.links[:] = fitch.links
        helpers = min(len(views.sums), views.terms.size * states // _WORTH_A_THREAD) - 1
        rearrange, first = bind_shared(REARRANGE, lambda helping: (search,), helpers, states), 3 * fitch.taxa
        rearrange(first, 0)
        before, passes = search.status[LNL], math.ceil(_WORK_PER_CALL / (views.terms.size * states + _WORK_PER_PASS))
        while search.pending[first:].any():
            port = first
            while port < len(views.links):
                port = rearrange(port, passes)
                self._check()
        ends = zip(views.links.tolist(), views.lengths.tolist(), strict=True)
        edges = [(a // 3, b // 3, length) for a, (b, length) in enumerate(ends) if a > b >= 0]
        moved = tree_from_edges(edges, self._ranks) if search.status[MOVES] else None
        return moved, float(search.status[LNL] - before)

    def _views(self, fit: Fit) -> Partials:
        patterns, classes = self._patterns, fit.site_classes()
        (values,), (left,), (right,) = classes.eigensystem()  # all classes share one, so no mixture will do
        values, left, right = values[::-1], left[:, ::-1], right[::-1]
        taxa, states, categories, lanes = len(patterns.codes), len(values), len(classes.rate), lanes_for(len(values))
        basis, speeds = aligned(2, lanes, lanes), aligned(categories, lanes)
        basis[:, :states, :states], speeds[:, :states] = (left.T, right.T), np.outer(classes.rate, values)
        weights = thin(patterns.weights, most_viewed(taxa, states, categories))
        order = np.argsort(weights, kind="stable")[np.count_nonzero(weights == 0) :]
        codes, weights, allowed = patterns.codes[:, order], weights[order], patterns.alphabet.allowed
        invariant = ((patterns.shared_states[order, None] >> np.arange(states) & 1) * classes.invariant).sum(axis=1)
        if fit.model.rates.ascertainment:
            codes = np.hstack([codes, np.tile(np.arange(states, dtype=np.uint8), (taxa, 1))])
            weights, invariant = np.append(weights, -weights.sum()), np.append(invariant, 0.0)
        count = codes.shape[1]
        size = ((taxa - 2) * count + len(allowed)) * categories * lanes
        if size > len(self._partials):
            self._partials = aligned(size)
        partials = self._partials[:size].reshape(-1, categories, lanes)
        partials[-len(allowed) :] = np.einsum("cs,sk->ck", allowed, basis[1, :states])[:, None]
        return Partials(
            links=np.empty_like(self._fitch.links),
            lengths=np.zeros(len(self._fitch.links)),
            facing=np.full(2 * taxa - 2, -1),
            stack=np.empty(2 * taxa, np.intp),
            codes=np.ascontiguousarray(codes),
            weights=weights,
            invariant=invariant,
            partials=partials,
            exponents=np.zeros((taxa - 1, count), np.int32),
            basis=basis,
            speeds=speeds,
            mixture=classes.weight,
            carriers=aligned(2, categories, lanes, lanes),
            tips=aligned(2, len(allowed), categories, lanes),
            factors=aligned(3, categories, lanes),
            terms=aligned(count, categories, lanes),
            constants=np.zeros(len(weights)),
            sums=aligned(units := math.ceil(count / UNIT_PATTERNS), 8),
            board=new_board(units),
            passes=np.zeros(1, np.intp),
        )


def thin(weights: Floats, most: int) -> Floats:
    """Weights of nearly the same sum, at most so many of them nonzero. One in every few rare sites stands for all."""
    stride, thinned = 1, weights
    while np.count_nonzero(thinned) > most:
        stride += 1 + stride // 4
        rare = weights < stride
        thinned = np.where(rare, stride * np.diff(np.cumsum(weights * rare) // stride, prepend=0), weights)
    return thinned


def _connect(tree: Tree, links: NDArray[np.intp], lengths: Floats) -> NDArray[np.intp]:
    """Write a binary tree as ports. Return the inner ports, each after the two whose views make its own."""
    inner, taxa = tree.taxa < 0, len(tree.tips)
    first = 3 * np.where(inner, taxa + np.cumsum(inner) - 1, tree.taxa)
    # A node's children take its ports from the last one down, which leaves the first for its parent.
    free, down = (first + 2).tolist(), []
    for parent in tree.parents[:-1].tolist():
        down.append(free[parent])
        free[parent] -= 1
    up = first[:-1]
    links[up], links[down] = down, up
    lengths[up] = lengths[down] = tree.lengths
    return np.concatenate([up[inner[:-1]], down[::-1]])
