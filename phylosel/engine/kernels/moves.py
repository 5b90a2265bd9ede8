"""Rearrangements that are kept when they raise the likelihood.

Every move prunes the subtree beyond a port, with that port's node, and regrafts it. One step away this is a
nearest-neighbour interchange, and all of those are tried. Further away, only the places that parsimony likes best are.
"""

import math

from phylosel.engine.kernels import compiled
from phylosel.engine.kernels.parsimony import combine, graft, joining_cost, next_port, refresh, renew, view_of
from phylosel.engine.kernels.partials import do_patterns, focus, optimise_edge
from phylosel.engine.kernels.team import assist
from phylosel.engine.native import Floats, Indices
from phylosel.engine.records import ASSIST, LNL, MOVES, Partials, SprSearch

_MIN_GAIN = 0.02  # in lnL
_SLACK = 1.5  # a place may cost more than the present one by so many standard deviations of a count
_VANISHING = 0.05  # an edge with fewer expected substitutions is no edge
_SCAN_PASSES = 4  # about what a parsimony scan costs


@compiled
def _link(views: Partials, a: int, b: int, length: float) -> None:
    views.links[a], views.links[b] = b, a
    views.lengths[a] = views.lengths[b] = length


@compiled
def _move(views: Partials, port: int, a: int, closed: float, to_a: float, to_b: float) -> None:
    """Take the node of `port` out, close the gap with an edge of length `closed`, and put it on the edge at `a`."""
    first, second = next_port(port), next_port(next_port(port))
    focus(views, port, False)
    views.facing[port // 3] = -1
    _link(views, views.links[first], views.links[second], closed)
    focus(views, a, False)
    b = views.links[a]
    _link(views, first, a, to_a)
    _link(views, second, b, to_b)


@compiled
def _resize(views: Partials, edge: int, length: float) -> None:
    focus(views, edge, False)
    _link(views, edge, views.links[edge], length)


@compiled
def _attempt(search: SprSearch, port: int, target: int) -> bool:
    """Move the subtree beyond `port` to the edge whose far end is `target`, and back unless lnL rises."""
    views, links, lengths, present = search.views, search.views.links, search.views.lengths, search.status[LNL]
    first, second, near = next_port(port), next_port(next_port(port)), links[target]
    a, b, to_a, to_b, whole = links[first], links[second], lengths[first], lengths[second], lengths[target]
    interchange = near // 3 == b // 3
    if interchange:  # the five edges keep their lengths, and the middle one decides
        _move(views, port, target, to_a, whole, max(to_b, 0.5 / search.sites))
        edges = (second, port, first, a, next_port(b) if next_port(b) != near else next_port(near))
    else:
        _move(views, port, target, to_a + to_b, 0.5 * whole, 0.5 * whole)
        edges = (port, first, second, port, a)
    stem, beside = lengths[port], lengths[edges[4]]
    margin = 2.0 + 0.1 * math.sqrt(search.sites)  # the most that the other edges are likely to add
    lnl = optimise_edge(views, edges[0], present - margin)
    # An interchange whose middle edge vanishes is a star, which the present tree contains.
    if lnl > present - margin and not (interchange and lengths[second] * search.sites < _VANISHING):
        for i in range(1, 5):
            lnl = optimise_edge(views, edges[i], -math.inf)
            if i == 2 and not interchange and lnl < present - 0.5 * margin:
                break
        if lnl > present + _MIN_GAIN:
            search.status[LNL] = lnl
            _accept(search, port, target)
            return True
        if interchange:
            _resize(views, edges[4], beside)
    _move(views, port, a, whole, to_a, to_b)
    _resize(views, port, stem)
    return False


@compiled
def _accept(search: SprSearch, port: int, target: int) -> None:
    """Repeat a move in the parsimony tree, and have both of its neighbourhoods looked at again."""
    fitch, links = search.fitch, search.fitch.links
    a, b = links[next_port(port)], links[next_port(next_port(port))]
    links[a], links[b] = b, a
    refresh(fitch, a)
    refresh(fitch, b)
    graft(fitch, port, target)
    search.status[MOVES] += 1
    for end in (a, b, target, links[port], links[next_port(next_port(port))]):
        for k in range(3 if end >= 3 * fitch.taxa else 1):
            neighbour = links[end // 3 * 3 + k] // 3
            for j in range(3):
                search.pending[end // 3 * 3 + j] = search.pending[3 * neighbour + j] = True


@compiled
def _shortlist(search: SprSearch, port: int) -> int:
    """List the cheapest places, two or more steps away, for the subtree beyond `port`. Return how many there are."""
    sets, links = search.fitch.views, search.fitch.links
    stack, taxa, states = search.fitch.stack, search.fitch.taxa, search.fitch.lanes
    a, b, own = links[next_port(port)], links[next_port(next_port(port))], view_of(links[port], taxa)
    present = joining_cost(sets, own, view_of(a, taxa), view_of(b, taxa), 1 << 60, states)
    limit, count = present + 1 + int(_SLACK * math.sqrt(present)), 0
    distances, spare = search.distances, len(sets) - len(search.distances)
    for start, behind in ((a, b), (b, a)):
        stack[0, 0], stack[0, 1], height = start, 0, 1
        while height:
            height -= 1
            entry, depth = stack[height, 0], stack[height, 1]
            changes = search.views.lengths[entry] * search.sites
            distances[depth] = changes + (distances[depth - 1] if depth else 0.0)
            if depth:
                before = spare + depth - 1 if depth > 1 else view_of(behind, taxa)
                combine(sets, spare + depth, before, view_of(stack[height, 2], taxa), states)
            if depth > 1:
                cost = joining_cost(sets, own, spare + depth, view_of(entry, taxa), limit, states)
                # Edges without length are one place with their neighbours, so they need a reason from parsimony.
                same_place = changes < _VANISHING or (distances[depth - 1] < _VANISHING and cost == present)
                if cost < (present if same_place else limit):  # among equals, a long edge offers the most room
                    count = _insert(search.targets, search.costs, count, entry, cost + 1 / (2 + changes))
            if entry >= 3 * taxa and depth + 1 < len(distances):
                left, right = links[next_port(entry)], links[next_port(next_port(entry))]
                for onward, other in ((left, right), (right, left)):
                    stack[height, 0], stack[height, 1], stack[height, 2] = onward, depth + 1, other
                    height += 1
    search.views.passes[0] += _SCAN_PASSES
    return count


@compiled
def _insert(targets: Indices, costs: Floats, count: int, target: int, cost: float) -> int:
    """Keep the list sorted by cost. Its last place takes what falls off."""
    at = count
    while at and cost < costs[at - 1]:
        targets[at], costs[at] = targets[at - 1], costs[at - 1]
        at -= 1
    targets[at], costs[at] = target, cost
    return min(count + 1, len(targets) - 1)


@compiled
def rearrange(search: SprSearch, port: int, passes: int) -> int:
    """Try the moves of the pending ports from `port` on, for about so many passes. Return the port to go on from.

    With 0 passes, start a search: compute the state sets and lnL.
    """
    if passes <= ASSIST:
        assist(search.views.board, do_patterns, search.views, passes)
        return port
    if not passes:
        for inner in search.ports:
            renew(search.fitch, inner)
        search.status[LNL] = optimise_edge(search.views, port, -math.inf)
    views, links = search.views, search.views.links
    views.passes[0] = 0
    while port < len(links) and views.passes[0] < passes:
        if search.pending[port]:
            search.pending[port] = False
            if links[port] < port:
                search.status[LNL] = optimise_edge(views, port, -math.inf)
            count = _shortlist(search, port)
            # Each inner edge has two interchanges, which one of the four subtrees around it is enough to make.
            middle = next_port(next_port(port))
            swaps = 2 * (3 * len(views.codes) <= links[middle] < middle)
            for i in range(-swaps, count):
                across = next_port(links[middle]) if i == -1 else next_port(next_port(links[middle]))
                if _attempt(search, port, links[across] if i < 0 else search.targets[i]):
                    break
        port += 1
    return port
