"""A quasi-Newton ascent within bounds, whose knowledge of curvature can pass from one model to the next.

It is L-BFGS with one addition. A linear constraint c is remembered as the pair (H c, c) with infinite curvature, which
restricts the inverse Hessian H to the constraint's subspace. That lets a submodel inherit all that a richer fit has
learnt, and lets a step slide along a bound. The caller evaluates TRIAL and calls `advance` until that says to stop, so
any objective will do.
"""

from phylosel.engine.kernels import compiled
from phylosel.engine.kernels.vectors import add_multiple, dot
from phylosel.engine.native import Floats
from phylosel.engine.records import (
    DIAGONAL,
    EVALUATIONS,
    FAILURES,
    GRADIENT,
    LAST_GAIN,
    LEAST_DIAGONAL,
    LOWER,
    MEASURED_AT,
    PAIRS,
    POINT,
    RESCALE,
    STEP,
    STEP_LIMIT,
    TARGET,
    TARGET_SHARE,
    TOLERANCE,
    TRIAL,
    TRIAL_GRADIENT,
    TRIAL_VALUE,
    UPPER,
    VALUE,
    VECTORS,
    Lbfgs,
)

_DIRECTION, _FREE, _FREE_DIAGONAL = range(VECTORS - 3, VECTORS)  # the scratch rows
_MAX_EVALUATIONS = 20_000  # for `drive`; `Fitter` stops far sooner
_MAX_BLOCKERS = 8  # bounds that one step takes into account; the rest only clip it
_MAX_FAILURES = 4  # shortened steps in a row, after which the pairs are dropped
_PAIRS_DROPPED = _MAX_FAILURES + 1  # as a count of failures: the step follows the diagonal alone
_SHRINK, _GROW = 0.4, 3.0  # the step limits of a branch's coordinate, which is far from quadratic beyond them
_STIFFEST = 1e4  # the most curvature that a pair may show, against the diagonal's
# The pairs can understate the gain left, so it is taken as at least these shares of the diagonal's estimate and of the
# last step's gain. Larger shares cost evaluations on nearly every fit.
_DIAGONAL_SHARE, _LAST_GAIN_SHARE = 0.05, 0.02


@compiled
def _apply_inverse_hessian(pairs: Floats, weights: Floats, count: int, diagonal: Floats, vector: Floats) -> None:
    for p in range(count - 1, -1, -1):
        weights[p, 2] = weights[p, 0] * dot(pairs[p, 0], vector)
        add_multiple(vector, -weights[p, 2], pairs[p, 1])
    for i in range(len(vector)):
        vector[i] *= diagonal[i]
    for p in range(count):
        add_multiple(vector, weights[p, 1] * weights[p, 2] - weights[p, 0] * dot(pairs[p, 1], vector), pairs[p, 0])


@compiled
def _restrict(v: Floats, pairs: Floats, weights: Floats, count: int, i: int, tied_to: int, change: float) -> int:
    """Bend the direction so that coordinate i, less any that it is tied to, moves by `change` and no further."""
    move, normal = pairs[count, 0], pairs[count, 1]
    for j in range(len(move)):
        move[j] = normal[j] = 1.0 if j == i else -1.0 if j == tied_to else 0.0
    _apply_inverse_hessian(pairs, weights, count, v[_FREE_DIAGONAL], move)
    variance = dot(move, normal)
    if not variance > 1e-9 * v[DIAGONAL, i]:  # earlier constraints imply this one
        return count
    add_multiple(v[_DIRECTION], (change - dot(v[_DIRECTION], normal)) / variance, move)
    weights[count, 0], weights[count, 1] = 1.0 / variance, 0.0
    return count + 1


@compiled
def _forget(pairs: Floats, weights: Floats, count: int, oldest: int) -> int:
    """Drop the `oldest` pairs, but no constraint, and return how many are left."""
    kept = 0
    for p in range(count):
        if p >= oldest or weights[p, 1] == 0.0:
            weights[kept, 0], weights[kept, 1] = weights[p, 0], weights[p, 1]
            for i in range(pairs.shape[2]):
                pairs[kept, 0, i], pairs[kept, 1, i] = pairs[p, 0, i], pairs[p, 1, i]
            kept += 1
    return kept


@compiled
def _limited(v: Floats, i: int, change: float) -> float:
    """Where a change would take coordinate i, as far as its step limit and its bounds allow."""
    x, limit = v[POINT, i], v[STEP_LIMIT, i]
    low, high = (x - limit, x + limit) if limit else (_SHRINK * x, _GROW * x)
    x = min(max(x + change, low), high)
    return v[LOWER, i] if x < v[LOWER, i] + 1e-14 else min(x, v[UPPER, i])  # a step aimed at a bound lands on it


@compiled
def _step_to(v: Floats, step: float) -> float:
    """Put TRIAL along the direction, and return the gain that the gradient promises."""
    gain = 0.0
    for i in range(v.shape[1]):
        v[TRIAL, i] = _limited(v, i, step * v[_DIRECTION, i])
        gain += (v[TRIAL, i] - v[POINT, i]) * v[GRADIENT, i]
    return gain


@compiled
def begin(state: Lbfgs) -> None:
    """Put TRIAL where, seen from POINT, the remembered curvature expects the optimum under the ties and bounds."""
    status, v, tie_index, pairs, weights = state.status, state.vectors, state.tie_index, state.pairs, state.pair_weights
    count = int(status[PAIRS])
    if count + _MAX_BLOCKERS > len(pairs) - _MAX_BLOCKERS:
        count = _forget(pairs, weights, count, 2 * _MAX_BLOCKERS)
    for i in range(len(tie_index)):
        v[_DIRECTION, i], v[_FREE_DIAGONAL, i] = 0.0, v[DIAGONAL, i]
    for i in range(len(tie_index)):
        tied_to = tie_index[i]
        if v[DIAGONAL, i] and (tied_to != i or v[LOWER, i] == v[UPPER, i]) and count + _MAX_BLOCKERS < len(pairs):
            change = (v[LOWER, i] if tied_to == i else v[POINT, tied_to]) - v[POINT, i]
            count = _restrict(v, pairs, weights, count, i, tied_to, change)
    status[PAIRS] = count
    for i in range(len(tie_index) - 1, -1, -1):  # backwards, since a tie points to a later coordinate
        v[TRIAL, i] = v[TRIAL, tie_index[i]] if tie_index[i] != i else _limited(v, i, v[_DIRECTION, i])


@compiled
def _rescale(v: Floats, step: Floats, y: Floats) -> None:
    """After a long step, scale the branches' diagonal by s . y / y . H y (Shanno and Phua 1978)."""
    product = expected = 0.0
    for i in range(len(step)):
        product += step[i] * y[i] * (not v[STEP_LIMIT, i])
        expected += y[i] * y[i] * v[DIAGONAL, i] * (not v[STEP_LIMIT, i])
    if product > 1.0:
        factor = min(max(product / expected, 0.3), 3.0)
        for i in range(len(step)):
            v[DIAGONAL, i] *= 1.0 if v[STEP_LIMIT, i] else factor


@compiled
def _remember(state: Lbfgs) -> None:
    """Keep the step to TRIAL as a pair, if it shows a curvature that can be believed."""
    status, v, pairs, weights = state.status, state.vectors, state.pairs, state.pair_weights
    count = int(status[PAIRS])
    if count + _MAX_BLOCKERS >= len(pairs):
        count = _forget(pairs, weights, count, count // 4)
    step, y, stiffness = pairs[count, 0], pairs[count, 1], 0.0
    for i in range(len(step)):
        step[i] = v[TRIAL, i] - v[POINT, i]
        y[i] = (v[GRADIENT, i] - v[TRIAL_GRADIENT, i]) * v[_FREE, i]
        stiffness += y[i] * y[i] * v[DIAGONAL, i]
    product, promised = dot(step, y), dot(step, v[GRADIENT])
    if product < 0.0:  # Powell's damping: where lnL curves upwards, longer steps follow
        for i in range(len(step)):
            y[i] = 0.25 * v[GRADIENT, i] * v[_FREE, i]
        product, stiffness = 0.25 * promised, 0.0
    # lnL goes as ln t near a length of zero. That huge curvature holds only there, and would freeze the branch.
    if product > 1e-13 and stiffness < _STIFFEST * product:
        weights[count, 0], weights[count, 1] = 1.0 / product, 1.0
        count += 1
        if status[RESCALE]:
            _rescale(v, step, y)
    status[PAIRS] = count


@compiled
def _diagonal_at(x: float, diagonal: float, measured_at: float, least: float) -> float:
    """A short branch's inverse curvature at the coordinate x, whose square is its length.

    It is `least` if every change on the branch is certain. Changes that could lie on other branches add an excess,
    which goes as 1 / length.
    """
    if not measured_at or diagonal <= least:
        return diagonal
    floor = 1.2 * least  # the length of 0.3 changes; it and the cap keep a vanishing branch's steps in check
    return least + (diagonal - least) * min((measured_at * measured_at + floor) / (x * x + floor), 3.0)


@compiled
def _set_direction(state: Lbfgs) -> bool:
    """Set the direction from POINT. Return whether enough is left to gain."""
    status, v, tie_index, pairs, weights = state.status, state.vectors, state.tie_index, state.pairs, state.pair_weights
    count, direction, plain_gain = int(status[PAIRS]), v[_DIRECTION], 0.0
    for i in range(len(tie_index)):
        x, g = v[POINT, i], v[GRADIENT, tie_index[i]]
        v[_FREE, i] = (x > v[LOWER, i] or g > 0.0) and (x < v[UPPER, i] or g < 0.0) and v[LOWER, i] < v[UPPER, i]
        v[_FREE_DIAGONAL, i] = v[_FREE, i] * _diagonal_at(x, v[DIAGONAL, i], v[MEASURED_AT, i], status[LEAST_DIAGONAL])
        direction[i] = v[_FREE, i] * v[GRADIENT, i]
        plain_gain += 0.5 * direction[i] * (_limited(v, i, v[DIAGONAL, i] * direction[i]) - x)
    _apply_inverse_hessian(pairs, weights, count, v[_FREE_DIAGONAL], direction)

    for _ in range(_MAX_BLOCKERS):
        # Of the coordinates whose clipping would spoil the step, hold the one that is stopped first.
        blocker, first, held, slight = -1, 1.0, 0.0, 0.1 * abs(dot(direction, v[GRADIENT]))
        for i in range(len(tie_index)):
            allowed = (_limited(v, i, direction[i]) - v[POINT, i]) * v[_FREE, i]
            if (direction[i] - allowed) ** 2 > slight * v[DIAGONAL, i] > 0.0 and allowed / direction[i] < first:
                blocker, first, held = i, allowed / direction[i], allowed
        if blocker < 0:
            break
        count = _restrict(v, pairs, weights, count, blocker, blocker, held)
    for i in range(len(tie_index)):
        direction[i] = direction[tie_index[i]] * v[_FREE, i]
    left = max(
        0.5 * abs(dot(direction, v[GRADIENT])), _DIAGONAL_SHARE * plain_gain, _LAST_GAIN_SHARE * status[LAST_GAIN]
    )
    return left > max(status[TOLERANCE], status[TARGET_SHARE] * (status[TARGET] - status[VALUE]))


@compiled
def advance(state: Lbfgs, value: float) -> bool:
    """Take the `value` and gradient at TRIAL. Return True with a new TRIAL, or False when POINT is the optimum."""
    status, v, pairs, weights = state.status, state.vectors, state.pairs, state.pair_weights
    first, gain = status[EVALUATIONS] == 0, value - status[VALUE]
    status[EVALUATIONS] += 1
    turn = first or gain > 0.0  # whether the next step needs a new direction
    if turn:
        if not first:
            _remember(state)
        for i in range(v.shape[1]):
            v[POINT, i], v[GRADIENT, i] = v[TRIAL, i], v[TRIAL_GRADIENT, i]
        status[VALUE], status[LAST_GAIN], status[FAILURES], status[STEP] = value, 0.0 if first else gain, 0, 1.0
    else:
        promised = _step_to(v, status[STEP])
        shrink = 0.5 * promised / (promised - gain)  # to the top of the parabola
        status[STEP] *= min(shrink, 0.5) if shrink > 0.1 else 0.1
        status[FAILURES] += 1
    noise = 1e-13 + 4e-15 * abs(status[VALUE])
    while not turn or (_set_direction(state) and status[EVALUATIONS] < _MAX_EVALUATIONS):
        promised, turn = _step_to(v, status[STEP]), False
        if promised > noise and status[FAILURES] != _MAX_FAILURES:
            return True
        if promised < -noise and status[STEP] > 1e-2:  # clipping has bent the step downhill
            status[STEP] *= 0.3
        elif status[FAILURES] >= _PAIRS_DROPPED:  # not even the bare gradient leads up
            break
        else:
            status[PAIRS] = _forget(pairs, weights, int(status[PAIRS]), len(pairs))
            status[FAILURES], status[STEP], status[LAST_GAIN], turn = _PAIRS_DROPPED, 1.0, 0.0, True
    return False


@compiled
def drive(state: Lbfgs, first: int) -> bool:
    """For an objective in Python: `begin` at first, and then `advance` with the TRIAL_VALUE."""
    if first:
        begin(state)
        return True
    return advance(state, state.status[TRIAL_VALUE])
