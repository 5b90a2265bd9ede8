"""Fitch parsimony, 64 sites to a word: stepwise addition, then subtree pruning and regrafting.

Each port of a `FitchTree` keeps its view, so placing a subtree on any edge is scored at once.
"""

import math
from typing import Any

from phylosel.engine.kernels import compiled
from phylosel.engine.kernels.simd import count_bits, filled, load, skip, store
from phylosel.engine.native import Bits, Lanes
from phylosel.engine.records import CHUNK, FitchTree

_VECTOR, _SITES = (0,) * CHUNK, 64 * CHUNK
_SURE_DEPTH = 3  # a subtree is tried on every edge this near


@compiled
def view_of(port: int, taxa: int) -> int:
    return port // 3 if port < 3 * taxa else port - 2 * taxa


@compiled
def next_port(port: int) -> int:
    return port - 2 if port % 3 == 2 else port + 1


@compiled
def _sets(views: Bits, view: int, states: int) -> Any:
    return skip(views, view * views.shape[1] * states, _VECTOR)


@compiled
def combine(views: Bits, own: int, a: int, b: int, states: Lanes) -> bool:
    """Fitch's rule: the intersection of two sets, or their union where that is empty. Return whether `own` changed."""
    n, changed = len(states), filled(0.0, _VECTOR)
    x, y, result = _sets(views, a, n), _sets(views, b, n), _sets(views, own, n)
    for chunk in range(views.shape[1]):
        meet = filled(0.0, _VECTOR)
        for i in range(n):
            meet = meet | load(x, chunk * n + i, _VECTOR) & load(y, chunk * n + i, _VECTOR)
        for i in range(n):
            u, v = load(x, chunk * n + i, _VECTOR), load(y, chunk * n + i, _VECTOR)
            merged = (u | v) ^ ((u ^ v) & meet)
            changed = changed | (merged ^ load(result, chunk * n + i, _VECTOR))
            store(result, chunk * n + i, merged)
    return count_bits(changed) > 0


@compiled
def joining_cost(views: Bits, own: int, a: int, b: int, limit: int, states: Lanes) -> int:
    """The changes that joining `own` to the edge between views a and b adds. Counting stops at `limit`."""
    n, cost = len(states), 0
    x, y, z = _sets(views, a, n), _sets(views, b, n), _sets(views, own, n)
    for chunk in range(views.shape[1]):
        meet = in_both = in_either = filled(0.0, _VECTOR)
        for i in range(n):
            u, v, w = load(x, chunk * n + i, _VECTOR), load(y, chunk * n + i, _VECTOR), load(z, chunk * n + i, _VECTOR)
            meet, in_both, in_either = meet | u & v, in_both | u & v & w, in_either | (u | v) & w
        cost += _SITES - count_bits(in_both | (in_either ^ (in_either & meet)))
        if cost >= limit:
            break
    return cost


@compiled
def _too_far(views: Bits, own: int, first: int, limit: int, states: Lanes) -> bool:
    """Whether `own` matches none of a node's three views at `limit` sites, which all but rules out its three edges."""
    n = len(states)
    x, y, z, w = _sets(views, first, n), _sets(views, first + 1, n), _sets(views, first + 2, n), _sets(views, own, n)
    for chunk in range(views.shape[1]):
        meet = filled(0.0, _VECTOR)
        for i in range(n):
            meet = meet | (
                load(x, chunk * n + i, _VECTOR) | load(y, chunk * n + i, _VECTOR) | load(z, chunk * n + i, _VECTOR)
            ) & load(w, chunk * n + i, _VECTOR)
        limit -= _SITES - count_bits(meet)
        if limit <= 0:
            return True
    return False


@compiled
def renew(tree: FitchTree, port: int) -> None:
    """Compute the view at an inner port from the two that lead to it."""
    views, links, taxa, states = tree.views, tree.links, tree.taxa, tree.lanes
    a, b = links[next_port(port)], links[next_port(next_port(port))]
    combine(views, view_of(port, taxa), view_of(a, taxa), view_of(b, taxa), states)


@compiled
def refresh(tree: FitchTree, port: int) -> None:
    """Renew the views that look away from the edge at `port`, as far as they change."""
    views, links, stack, taxa, states = tree.views, tree.links, tree.stack, tree.taxa, tree.lanes
    stack[0, 0], height = port, 1
    while height:
        height -= 1
        entry = stack[height, 0]
        if entry >= 3 * taxa:
            own, other = next_port(entry), next_port(next_port(entry))
            for _ in range(2):
                if combine(views, view_of(own, taxa), view_of(links[entry], taxa), view_of(links[other], taxa), states):
                    stack[height, 0] = links[own]
                    height += 1
                own, other = other, own


@compiled
def graft(tree: FitchTree, port: int, edge: int) -> None:
    """Put the inner node of `port`, which holds a subtree by that port, on an edge."""
    links = tree.links
    first, second, far = next_port(port), next_port(next_port(port)), links[edge]
    links[first], links[edge], links[second], links[far] = edge, first, far, second
    for own in (port, first, second):
        renew(tree, own)
    for own in (port, first, second):
        refresh(tree, links[own])


@compiled
def _regraft(tree: FitchTree, port: int, radius: int) -> int:
    """Move the subtree beyond `port` to the best edge within the radius. Return the changes saved."""
    views, links, stack, taxa, states = tree.views, tree.links, tree.stack, tree.taxa, tree.lanes
    a, b, own = links[next_port(port)], links[next_port(next_port(port))], view_of(links[port], taxa)
    present = least = joining_cost(views, own, view_of(a, taxa), view_of(b, taxa), 1 << 60, states)
    hopeless = present + 3 + int(math.sqrt(present))  # the search seldom finds a better edge beyond such a one
    # Views from the pruned place outwards are made on the way, in the spare views, one for each depth.
    spare, best = len(views) - radius - 1, -1
    for start, behind in ((a, b), (b, a)):
        stack[0, 0], stack[0, 1], height = start, 0, 1
        while height and least:
            height -= 1
            entry, depth = stack[height, 0], stack[height, 1]
            if depth:
                exit_ = links[entry]
                side = next_port(exit_) if stack[height, 2] != next_port(exit_) else next_port(next_port(exit_))
                before = spare + depth - 1 if depth > 1 else view_of(behind, taxa)
                combine(views, spare + depth, before, view_of(links[side], taxa), states)
                cost = joining_cost(views, own, spare + depth, view_of(entry, taxa), hopeless, states)
                if cost < least:
                    least, best = cost, entry
                if cost >= hopeless and depth >= _SURE_DEPTH:
                    continue
            if entry >= 3 * taxa and depth < radius:
                for onward in (next_port(entry), next_port(next_port(entry))):
                    stack[height, 0], stack[height, 1], stack[height, 2] = links[onward], depth + 1, entry
                    height += 1
    if best >= 0:
        links[a], links[b] = b, a
        refresh(tree, a)
        refresh(tree, b)
        graft(tree, port, best)
    return present - least


@compiled
def improve(tree: FitchTree, first: int, end: int, radius: int) -> int:
    """With radius 0, add tips first .. end. Otherwise try to move what hangs on their inner nodes; return the saving.

    Tip t comes with inner node taxa + t - 2. The first two tips must be linked already.
    """
    views, links, taxa, states = tree.views, tree.links, tree.taxa, tree.lanes
    saved = 0
    for tip in range(first, end):
        port = 3 * (taxa + tip - 2)
        if radius:
            for k in range(3):
                saved += _regraft(tree, port + k, radius)
            continue
        # The newest edges go first, since a good early cost cuts the other counts short.
        least, best = 1 << 60, 0
        for node in range(port - 3, 3 * taxa - 1, -3):
            if not _too_far(views, tip, view_of(node, taxa), least, states):
                for edge in range(node + 2, node - 1, -1):
                    cost = joining_cost(views, tip, view_of(edge, taxa), view_of(links[edge], taxa), least, states)
                    if cost < least:
                        least, best = cost, edge
        links[port], links[3 * tip] = 3 * tip, port
        graft(tree, port, best)
    return saved
