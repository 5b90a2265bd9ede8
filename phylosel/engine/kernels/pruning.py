"""Felsenstein pruning over the row table, and its exact gradient in one backward pass.

Forward, a row's message is P times the product of its children's messages. Backward, a row's adjoint
(dlnL / dmessage) flows into its children's adjoints and into dlnL / dP of its branch. Where Q is fixed, only
dlnL / dt is wanted, which is the cheaper adjoint . Q message.

Where the messages of all classes would outgrow the cache, they take turns in one slot. The backward pass then needs
them again, but only for the few patterns to which its class adds anything. lnL itself always sums every class.
"""

import math

import numpy as np

from phylosel.engine.kernels import compiled
from phylosel.engine.kernels.elementary import log
from phylosel.engine.kernels.live_rows import select_rows
from phylosel.engine.kernels.markov import differentiate_times, exponentiate
from phylosel.engine.kernels.simd import (
    add_outer,
    exponent_of,
    filled,
    largest,
    load,
    load_matrix,
    minimum,
    power_of_two,
    prefetch,
    put_back,
    skip,
    smallest,
    store,
    total,
    weigh_rows,
)
from phylosel.engine.kernels.team import share
from phylosel.engine.native import Lanes
from phylosel.engine.records import GENERATOR, SUBJECT, TASK, Objective, Pruning, Rows

# Three messages above this still multiply to a normal double, with room for the smallest transition probability.
_RESCALE_BELOW = 2.0**-256
_UNSCALED, _INHERITS, _RESCALED = 0, 1, 2
_FORWARD, _BACKWARD, _BACKWARD_IN_REVERSE = range(3)
_TINY = 1e-290
_NEGLIGIBLE = 1e-9  # of a site: with less posterior weight in a class, a pattern is left out of its gradient
_PREFETCH_ROWS = 1024  # how far ahead to fetch: with thousands of taxa, the messages outgrow the cache


@compiled
def prune(objective: Objective, differentiate: bool) -> float:
    """Return lnL, and add its derivatives to `work.d_*` and `markov.d_*`."""
    rows, work, board, lnl = objective.rows, objective.work, objective.board, 0.0
    branches, blocks, codes = len(rows.children), len(rows.edges) - 2, work.offsets[0]
    for block in range(blocks + objective.parameters.ascertainment):
        for branch in range(branches):
            work.offsets[branch] = codes + rows.starts[block, branch] - rows.starts[block, 0]
        board[TASK], board[SUBJECT] = _FORWARD, block
        helped = share(board, prune_class, objective)
        lnl += _mix(rows, work, block, block == blocks, objective.lanes)
        if differentiate:  # a thread alone begins with the class whose messages are still in its cache
            board[TASK] = _BACKWARD if helped else _BACKWARD_IN_REVERSE
            share(board, prune_class, objective)
    return lnl


@compiled
def prune_class(objective: Objective, unit: int) -> None:
    """One class's pass over the block on the board. A kept P is made for the first block, and used up by the last."""
    work, markov, lanes = objective.work, objective.markov, objective.lanes
    classes, block, task = len(work.sites), objective.board[SUBJECT], objective.board[TASK]
    site_class = classes - 1 - unit if task == _BACKWARD_IN_REVERSE else unit
    component, kept = site_class // (classes // len(markov.values)), len(work.messages) == classes
    slot, again = site_class if kept else 0, task != _FORWARD and not kept
    rows = work.live if again else objective.rows
    if again:
        select_rows(objective.rows, work, block, work.sites[site_class])
    matters = rows.ends[block, 0] > rows.starts[block, 0]
    if matters and (task == _FORWARD or again):
        if block == 0 or not kept:
            exponentiate(markov, component, markov.times[site_class], work.growth[slot], work.transitions[slot], lanes)
        _forward(rows, work, block, site_class, slot, again, lanes)
    if task == _FORWARD:
        _join_at_root(rows, work, block, site_class, slot, component, lanes)
        return
    fixed = len(lanes) > 4 and not objective.parameters.stale[component]  # a matrix in registers is as cheap
    if matters:
        _backward(objective, rows, block, site_class, slot, component, fixed)
    if not fixed and (again or block == len(rows.edges) - 3 + objective.parameters.ascertainment):
        first = kept or block == 0
        differentiate_times(markov, site_class, component, work.growth[slot], work.d_transitions[slot], first, lanes)


@compiled
def _forward(rows: Rows, work: Pruning, block: int, site_class: int, slot: int, again: bool, lanes: Lanes) -> None:
    """Done `again` on some of the rows, it rescales where it did before, and so gives the same messages."""
    messages, exponents, scaling = work.messages[slot], work.exponents[slot], work.scaling[site_class]
    pairs, offsets = rows.pairs, work.offsets
    for branch in range(len(rows.children)):
        left, right = rows.children[branch, 0], rows.children[branch, 1]
        first, end = np.uintp(rows.starts[block, branch]), np.uintp(rows.ends[block, branch])
        a, b, own = offsets[left], offsets[right], offsets[branch] - np.intp(first)
        transposed = load_matrix(work.transitions[slot], branch, lanes)
        lefts, rights, lowest = skip(messages, a, lanes), skip(messages, b, lanes), filled(1.0, lanes)
        for row in range(first, end):
            code = pairs[row, 0]
            if len(lanes) > 4 and left < 0 and code < len(lanes) and not work.padding[code]:  # a tip of one state
                message = load(work.transitions[slot, branch], code, lanes)
            else:
                message = (load(lefts, code, lanes) * load(rights, pairs[row, 1], lanes)) @ transposed
            store(messages, own + np.intp(row), message)
            prefetch(messages, own + np.intp(row) + _PREFETCH_ROWS, lanes)
            lowest = minimum(lowest, message)

        # Scaling costs nothing until a branch's messages do get small.
        rescale = smallest(lowest + load(work.padding, 0, lanes)) < _RESCALE_BELOW
        rescale = scaling[branch] == _RESCALED if again else rescale
        from_left, from_right = scaling[left] != _UNSCALED, scaling[right] != _UNSCALED
        scaling[branch] = _RESCALED if rescale else _INHERITS if from_left or from_right else _UNSCALED
        if scaling[branch] != _UNSCALED:
            for row in range(first, end):
                at = np.uintp(own + np.intp(row))
                exponent = exponents[np.uintp(a + pairs[row, 0])] * from_left
                exponent += exponents[np.uintp(b + pairs[row, 1])] * from_right
                if rescale:
                    message = load(messages, at, lanes)
                    shift = exponent_of(largest(message))
                    store(messages, at, message * power_of_two(-shift))
                    exponent += shift
                exponents[at] = exponent


@compiled
def _join_at_root(
    rows: Rows, work: Pruning, block: int, site_class: int, slot: int, component: int, lanes: Lanes
) -> None:
    messages, exponents, scaling, offsets = (
        work.messages[slot],
        work.exponents[slot],
        work.scaling[site_class],
        work.offsets,
    )
    frequencies, tops, start = load(work.frequencies, component, lanes), rows.tops, rows.edges[block]
    x, y, z = rows.roots[0], rows.roots[1], rows.roots[2]
    a, b, c = offsets[x], offsets[y], offsets[z]
    from_x, from_y, from_z = scaling[x] != _UNSCALED, scaling[y] != _UNSCALED, scaling[z] != _UNSCALED
    for pattern in range(np.uintp(start), np.uintp(rows.edges[block + 1])):
        i, j, k = np.uintp(a + tops[pattern, 0]), np.uintp(b + tops[pattern, 1]), np.uintp(c + tops[pattern, 2])
        joint = frequencies * load(messages, i, lanes) * load(messages, j, lanes) * load(messages, k, lanes)
        site, exponent = pattern - np.uintp(start), 0
        if from_x or from_y or from_z:
            exponent = exponents[i] * from_x + exponents[j] * from_y + exponents[k] * from_z
        work.sites[site_class, site], work.site_exponents[site_class, site] = total(joint), exponent


@compiled
def _mix(rows: Rows, work: Pruning, block: int, unobservable: bool, lanes: Lanes) -> float:
    """Sum the classes of each pattern, and leave in `work.sites` the factor that starts each one's adjoint.

    The unobservable block holds the constant patterns, and gives Lewis's -n ln(1 - their probability) per group.
    """
    sites, exponents, mixture = work.sites, work.site_exponents, work.mixture
    classes, start = len(sites), rows.edges[block]
    count, pinv = rows.edges[block + 1] - start, mixture[classes]
    lnl, constant_weights = 0.0, work.site_sums[2]
    for group in range(len(rows.group_sites) if unobservable else 0):
        observable = 1.0
        for site_class in range(classes):
            for site in range(count):
                chance = mixture[site_class] * sites[site_class, site] * power_of_two(exponents[site_class, site])
                observable -= chance if rows.group_of[site] == group else 0.0
        lnl -= rows.group_sites[group] * math.log(observable)
        for site in range(count):
            if rows.group_of[site] == group:
                constant_weights[site] = rows.group_sites[group] / observable

    # Each loop over the sites is simple enough to run on several at once.
    invariant, likelihood, site_lnl = work.site_sums[0], work.site_sums[1], work.pattern_lnl[start:]
    frequencies, d_frequencies = work.frequencies[-1], work.d_frequencies[-1]
    top, shared, weights = exponents[classes], rows.shared[start:], rows.weights[start:]
    for site in range(count):
        invariant[site] = 0.0
        for state in range(len(lanes) if shared[site] else 0):
            invariant[site] += frequencies[state] * (shared[site] >> state & 1)
        likelihood[site] = pinv * invariant[site] + _TINY
        top[site] = 0 if unobservable or pinv * invariant[site] > 0 else exponents[0, site]
    for site_class in range(1, classes):
        for site in range(count):
            top[site] = max(top[site], exponents[site_class, site])
    for site_class in range(classes):
        weight = mixture[site_class]
        for site in range(count):
            likelihood[site] += weight * sites[site_class, site] * power_of_two(exponents[site_class, site] - top[site])

    factor = likelihood  # each site's takes the place of its likelihood
    for site in range(count):
        site_lnl[site] = log(likelihood[site]) + top[site] * math.log(2.0)
        lnl += weights[site] * site_lnl[site]
        factor[site] = constant_weights[site] if unobservable else weights[site] / likelihood[site]

    least = _NEGLIGIBLE if len(work.messages) < classes else -1.0
    for site_class in range(classes):
        weight, slope = mixture[site_class], 0.0
        for site in range(count if len(work.posteriors) and not unobservable else 0):
            part = weight * sites[site_class, site] * power_of_two(exponents[site_class, site] - top[site])
            work.posteriors[site_class, start + site] = part * factor[site] / weights[site]
        for site in range(count):
            share = factor[site] * power_of_two(exponents[site_class, site] - top[site])
            slope += share * sites[site_class, site]
            sites[site_class, site] = share * weight if share * weight * sites[site_class, site] > least else 0.0
        work.d_mixture[site_class] += slope
    for site in range(count):
        if shared[site]:
            work.d_mixture[classes] += factor[site] * invariant[site] * power_of_two(min(-top[site], 64))
            for state in range(len(lanes)):
                d_frequencies[state] += factor[site] * pinv * (shared[site] >> state & 1)
    return lnl


@compiled
def _backward(
    objective: Objective, rows: Rows, block: int, site_class: int, slot: int, component: int, fixed: bool
) -> None:
    work, markov, lanes = objective.work, objective.markov, objective.lanes
    fixed = fixed and len(lanes) > 4  # so that the compiler drops it
    messages, exponents, scaling = work.messages[slot], work.exponents[slot], work.scaling[site_class]
    pairs, offsets, slots, adjoints = rows.pairs, work.offsets, rows.slots, work.adjoints
    zero, n = filled(0.0, lanes), len(lanes)

    frequencies, tops, start = load(work.frequencies, component, lanes), rows.tops, rows.edges[block]
    x, y, z = rows.roots[0], rows.roots[1], rows.roots[2]
    us, vs, ws = skip(messages, offsets[x], lanes), skip(messages, offsets[y], lanes), skip(messages, offsets[z], lanes)
    to_u, to_v, to_w = skip(adjoints, slots[x], lanes), skip(adjoints, slots[y], lanes), skip(adjoints, slots[z], lanes)
    d_root = load(work.d_root, site_class, lanes)
    for pattern in range(np.uintp(start), np.uintp(rows.edges[block + 1])):
        i, j, k = tops[pattern, 0], tops[pattern, 1], tops[pattern, 2]
        u, v, w = load(us, i, lanes), load(vs, j, lanes), load(ws, k, lanes)
        factor = work.sites[site_class, pattern - np.uintp(start)]
        adjoint, both = frequencies * factor, v * w
        store(to_u, i, load(to_u, i, lanes) + adjoint * both)
        store(to_v, j, load(to_v, j, lanes) + adjoint * u * w)
        store(to_w, k, load(to_w, k, lanes) + adjoint * u * v)
        d_root = d_root + u * both * factor
    store(work.d_root, site_class, d_root)

    for branch in range(len(rows.children) - 1, -1, -1):
        left, right = rows.children[branch, 0], rows.children[branch, 1]
        first, end = np.uintp(rows.starts[block, branch]), np.uintp(rows.ends[block, branch])
        a, b, own = offsets[left], offsets[right], slots[branch] - np.intp(first)
        above, sent = skip(adjoints, slots[branch], lanes), skip(messages, offsets[branch], lanes)
        # A fixed matrix takes rows in twos; after an odd one comes an adjoint of 0.
        twos = (np.intp(end - first) + 1) // 2
        if fixed:
            generator, slope = load_matrix(markov.matrices[component], GENERATOR, lanes), zero
            for two in range(twos):  # into the codes' slot, which is free
                store(adjoints, two, weigh_rows(load(above, two, lanes + lanes), generator))
            for row in range(end - first):
                slope = slope + load(adjoints, row, lanes) * load(sent, row, lanes)
            markov.d_times[site_class, branch] += total(slope)
            if left < 0:
                for row in range(2 * twos):
                    store(above, row, zero)
                continue
        if scaling[branch] == _RESCALED:
            for row in range(first, end):
                shift = exponents[a + pairs[row, 0]] * (scaling[left] != _UNSCALED)
                shift += exponents[b + pairs[row, 1]] * (scaling[right] != _UNSCALED)
                shift -= exponents[offsets[branch] + np.intp(row - first)]
                store(adjoints, own + np.intp(row), load(adjoints, own + np.intp(row), lanes) * power_of_two(shift))

        for state in range(n):
            transposed = load(work.transitions[slot], branch * n + state, lanes)
            store(work.transition, state, transposed * load(work.reversal, component * n + state, lanes))
        matrix = load_matrix(work.transition, 0, lanes)
        for two in range(twos if fixed else 0):
            store(above, two, weigh_rows(load(above, two, lanes + lanes), matrix))
        d_matrix = load_matrix(work.d_transitions[slot], branch, lanes)
        lefts, to_lefts = skip(messages, a, lanes), skip(adjoints, slots[left], lanes)
        rights, to_rights = skip(messages, b, lanes), skip(adjoints, slots[right], lanes)
        ahead = offsets[branch] + np.intp(end) - _PREFETCH_ROWS
        for row in range(first, end):
            prefetch(messages, ahead - np.intp(row), lanes)
            i, j = pairs[row, 0], pairs[row, 1]
            u, v = load(lefts, i, lanes), load(rights, j, lanes)
            below = adjoint = load(adjoints, own + np.intp(row), lanes)
            store(adjoints, own + np.intp(row), zero)
            if not fixed:
                d_matrix = add_outer(d_matrix, adjoint, u * v)
                below = weigh_rows(adjoint, matrix)  # a tip's goes to the codes' slot, unread: cheaper than a test
            store(to_lefts, i, load(to_lefts, i, lanes) + below * v)
            store(to_rights, j, load(to_rights, j, lanes) + below * u)
        put_back(work.d_transitions[slot], branch, d_matrix)
