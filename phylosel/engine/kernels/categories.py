"""The best rates and weights of FreeRate categories on a fixed tree, from each pattern's lnL at a grid of rates.

A pattern's likelihood is sum(weight_c L(rate_c)), with ln L interpolated in ln rate. The weights need not sum to 1: the
last term divides that out. The method is Newton's, with Levenberg and Marquardt's damping.
"""

import math

from phylosel.engine.kernels import compiled
from phylosel.engine.kernels.elementary import exp, log
from phylosel.engine.kernels.simd import filled, load, store
from phylosel.engine.kernels.team import assist, share
from phylosel.engine.records import ASSIST, BEST, CANDIDATE, NODES, RateSearch

_FOUR = (0, 0, 0, 0)  # terms in a vector
_TOLERANCE = 2e-3  # in lnL
_MOST_STEPS = 200
_STEP_LIMIT = 1.0
_FIRST_DAMPING, _LEAST_DAMPING, _MOST_DAMPING = 1e-2, 1e-7, 1e4


@compiled
def _lagrange(search: RateSearch, unit: int, c: int) -> int:
    """Set the factors on NODES curves that give a category's ln L and its two derivatives. Return the first curve."""
    factors, rate = search.scratch[unit][-3:], math.exp(search.points[unit, CANDIDATE, c]) - search.curves.offset
    if c < search.invariant:
        for node in range(NODES):
            factors[0, node], factors[1, node], factors[2, node] = node == NODES - 1, 0.0, 0.0
        return len(search.curves.values) - NODES
    place = (math.log(rate) - search.curves.first) / search.curves.spacing
    row = min(max(int(place) - (NODES // 2 - 1), 0), len(search.curves.values) - 1 - NODES)
    d_place = (rate + search.curves.offset) / (rate * search.curves.spacing)
    for node in range(NODES):
        value, slope, bend = 1.0, 0.0, 0.0
        for other in range(NODES):
            if other != node:
                term, d_term = (place - row - other) / (node - other), d_place / (node - other)
                value, slope, bend = value * term, slope * term + value * d_term, bend * term + 2 * slope * d_term
        factors[0, node], factors[1, node], factors[2, node] = value, slope, bend - slope * search.curves.offset / rate
    return row


@compiled
def _add_terms(search: RateSearch, unit: int, k: int, start: int, count: int) -> float:
    """Add the derivatives of some terms to the CANDIDATE's, and return their lnL."""
    gradient, information = search.gradients[unit, CANDIDATE], search.information[unit, CANDIDATE]
    scores, weights, lnl = search.scratch[unit], search.curves.weights[start:], 0.0
    bends, top, total = scores[2 * k :], scores[3 * k], scores[3 * k + 1]
    for s in range(count):
        top[s], total[s] = -math.inf, 0.0
    for c in range(k):
        row, log_weight, own = _lagrange(search, unit, c), search.points[unit, CANDIDATE, k + c], scores[k + c]
        curves, f, stride = search.curves.values[row, start:], scores[-3:], search.curves.values.shape[1] // len(_FOUR)
        for four in range(count // len(_FOUR)):
            value, slope, bend = filled(log_weight, _FOUR), filled(0.0, _FOUR), filled(0.0, _FOUR)
            for node in range(NODES):
                curve = load(curves, node * stride + four, _FOUR)
                value, slope, bend = value + curve * f[0, node], slope + curve * f[1, node], bend + curve * f[2, node]
            store(own, four, value)
            store(scores[c], four, slope)
            store(bends[c], four, bend + slope * slope)
        for s in range(count):
            top[s] = top[s] if top[s] > own[s] else own[s]
    for c in range(k):
        for s in range(count):
            scores[k + c, s] = exp(scores[k + c, s] - top[s])
            total[s] += scores[k + c, s]
    for s in range(count):
        lnl += weights[s] * (log(total[s]) + top[s])
        total[s] = 1.0 / total[s]
    for c in range(k):
        d_rate = d_weight = second = 0.0
        for s in range(count):
            posterior = scores[k + c, s] = scores[k + c, s] * total[s]
            scores[c, s] *= posterior
            d_rate += weights[s] * scores[c, s]
            d_weight += weights[s] * posterior
            second += weights[s] * posterior * bends[c, s]
        gradient[c] += d_rate
        gradient[k + c] += d_weight
        information[c, c] -= second
        information[k + c, c] -= d_rate
        information[k + c, k + c] -= d_weight
    for i in range(2 * k):
        for s in range(count):
            top[s] = weights[s] * scores[i, s]
        for j in range(i + 1):
            product = 0.0
            for s in range(count):
                product += top[s] * scores[j, s]
            information[i, j] += product
    return lnl


@compiled
def _evaluate(search: RateSearch, unit: int, k: int) -> float:
    lnl, terms, chunk = 0.0, len(search.curves.weights), search.scratch.shape[2]
    for i in range(2 * k):
        search.gradients[unit, CANDIDATE, i] = 0.0
        for j in range(i + 1):
            search.information[unit, CANDIDATE, i, j] = 0.0
    for start in range(0, terms, chunk):
        lnl += _add_terms(search, unit, k, start, min(chunk, terms - start))
    return lnl


@compiled
def _propose(search: RateSearch, unit: int, k: int, damping: float) -> float:
    """Put the CANDIDATE one damped step from the BEST, by Cholesky's method. Return the promised gain, or -1."""
    point, gradient, information = (
        search.points[unit, BEST],
        search.gradients[unit, BEST],
        search.information[unit, BEST],
    )
    root, step, gain, longest = search.information[unit, CANDIDATE], search.points[unit, CANDIDATE], 0.0, _STEP_LIMIT
    for i in range(2 * k):
        outward = point[i] <= search.curves.lowest if gradient[i] < 0.0 else point[i] >= search.curves.highest
        held = i < search.invariant or (i < k and outward)
        step[i] = gradient[i]
        for j in range(i + 1):
            value = information[i, j]
            if j == i:
                value += 1e100 if held else damping * (abs(value) + 1.0)
            for m in range(j):
                value -= root[i, m] * root[j, m]
            if j == i and not value > 0.0:
                return -1.0
            root[i, j] = math.sqrt(value) if j == i else value / root[j, j]
            step[i] = step[i] / root[i, i] if j == i else step[i] - root[i, j] * step[j]
        gain += 0.5 * step[i] * step[i]
    for i in range(2 * k - 1, -1, -1):
        for j in range(i + 1, 2 * k):
            step[i] -= root[j, i] * step[j]
        step[i] /= root[i, i]
        longest = max(longest, abs(step[i]))
    for i in range(2 * k):
        step[i] = point[i] + step[i] * _STEP_LIMIT / longest
        step[i] = min(max(step[i], search.curves.lowest), search.curves.highest) if i < k else step[i]
    return gain


@compiled
def _climb(search: RateSearch, unit: int) -> None:
    """From one start's categories to the nearest optimum, which ends as the BEST."""
    k, damping, search.lnl[unit] = search.points.shape[2] // 2, 4 * _FIRST_DAMPING, -math.inf
    curves, categories, best, start = (
        search.curves,
        search.categories[unit],
        search.points[unit, BEST],
        search.points[unit, CANDIDATE],
    )
    for c in range(k):
        start[c] = min(max(math.log(categories[c, 0] + curves.offset), curves.lowest), curves.highest)
        start[k + c] = math.log(categories[c, 1])
    for _ in range(_MOST_STEPS):
        lnl = _evaluate(search, unit, k)
        gain = lnl - search.lnl[unit]
        if gain > 0.0:
            search.lnl[unit], damping = lnl, max(damping / 4, _LEAST_DAMPING)
            for i in range(2 * k):
                search.points[unit, BEST, i] = search.points[unit, CANDIDATE, i]
                search.gradients[unit, BEST, i] = search.gradients[unit, CANDIDATE, i]
                for j in range(i + 1):
                    search.information[unit, BEST, i, j] = search.information[unit, CANDIDATE, i, j]
        else:
            damping *= 4
        promised = _propose(search, unit, k, damping)
        while promised < 0.0 and damping < _MOST_DAMPING:
            damping *= 4
            promised = _propose(search, unit, k, damping)
        if max(promised, gain) < _TOLERANCE or damping >= _MOST_DAMPING:
            break
    whole = 0.0
    for c in range(k):
        whole += math.exp(best[k + c])
    for c in range(k):
        categories[c, 0] = (math.exp(best[c]) - curves.offset) * (c >= search.invariant)
        categories[c, 1] = math.exp(best[k + c]) / whole


@compiled
def climb(search: RateSearch, seat: int) -> int:
    if seat <= ASSIST:
        assist(search.board, _climb, search, seat)
    else:
        share(search.board, _climb, search)
    return 0
