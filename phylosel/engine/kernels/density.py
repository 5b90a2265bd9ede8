"""The log posterior density and its gradient, but for a constant. `engine.posterior` describes the coordinates."""

import math

from phylosel.engine.kernels import compiled
from phylosel.engine.kernels.objective import evaluate
from phylosel.engine.kernels.vectors import dot
from phylosel.engine.native import Floats
from phylosel.engine.records import (
    ALPHA,
    LENGTH,
    LN_ALPHA,
    LN_LENGTH,
    LN_PINV,
    LN_SHARES,
    LN_VARIABLE,
    LOG_LIKELIHOOD,
    OUTSIDE,
    PINV,
    SCALE,
    SHAPE,
    SIMPLICES,
    Density,
    Objective,
)

# Beyond these, the gamma rates no longer change: all but the fastest are 0, or all are 1.
_MOST_DECAY, _MOST_ALPHA = 25.0, 1e4


@compiled
def _set_positives(density: Density, theta: Floats, slope: Floats, figures: Floats) -> tuple[float, float]:
    """Fill in v = scale softplus(theta) ** 3 and d ln v / d theta. Return the branches' sum of v, and ln Jacobian."""
    values, growth, count = density.scratch[0], density.scratch[1], len(density.branches)
    whole = jacobian = logs = 0.0
    for i in range(len(values)):
        soft = max(theta[i], 0.0) + math.log1p(math.exp(-abs(theta[i])))
        logistic, ln_soft = math.exp(theta[i] - soft), math.log(soft)
        values[i], growth[i] = density.scales[i] * soft * soft * soft, 3.0 * logistic / soft
        jacobian += math.log(3.0) + theta[i] - soft - ln_soft
        slope[i] = 1.0 - logistic - logistic / soft
        if i < count:
            whole += values[i]
            logs += math.log(values[i])
    figures[LN_SHARES] = logs - count * math.log(whole)
    return whole, jacobian


@compiled
def _simplex(density: Density, number: int, theta: Floats, slope: Floats) -> float:
    """The sum over the classes of size times ln share. Set the slope of its term in the log prior."""
    ratios, unit, sizes = (
        range(density.starts[number], density.starts[number + 1]),
        density.units[number],
        density.sizes,
    )
    whole, members, statistic = unit, unit, unit * math.log(unit)
    for i in ratios:
        whole += sizes[i] * math.exp(theta[i])
        members += sizes[i]
        statistic += sizes[i] * (theta[i] + math.log(sizes[i]))
    for i in ratios:
        slope[i] = density.powers[SIMPLICES + number] * sizes[i] * (1.0 - members * math.exp(theta[i]) / whole)
    return statistic - members * math.log(whole)


@compiled
def log_density(
    objective: Objective, density: Density, theta: Floats, slope: Floats, figures: Floats, point: Floats, exact: bool
) -> float:
    """Fill `figures` and the engine's `point`. The `slope` is the gradient only if it is to be `exact`."""
    values, growth, powers, gradient = density.scratch[0], density.scratch[1], density.powers, density.gradient
    b, count, length_at = len(objective.rows.children), len(density.branches), len(values)
    p, d_p, decay, changes = point[b:], gradient[b:], objective.parameters.decay, density.changes

    whole, value = _set_positives(density, theta, slope, figures)
    value += changes * (math.log(whole) - whole)
    for i in range(count):
        point[density.branches[i]] = math.sqrt(values[i] + objective.parameters.length_offset)
    figures[LN_LENGTH], figures[LENGTH] = theta[length_at], math.exp(theta[length_at])
    p[SCALE], pinv, d_shape = theta[length_at] - math.log(whole), 0.0, 0.0
    if length_at > count:
        p[PINV], pinv = values[count], -math.expm1(-values[count])
        figures[LN_PINV], figures[LN_VARIABLE] = math.log(pinv), -values[count]
        value += math.log(values[count] / pinv)
    if decay:
        figures[LN_ALPHA], figures[ALPHA] = theta[length_at + 1], math.exp(theta[length_at + 1])
        exponent = min(max(decay / figures[ALPHA], decay / _MOST_ALPHA), _MOST_DECAY)
        p[SHAPE] = -math.expm1(-exponent)
        d_shape = -exponent * math.exp(-exponent) * (decay / _MOST_ALPHA < exponent < _MOST_DECAY)
    for number in range(len(density.units)):
        figures[SIMPLICES + number] = _simplex(density, number, theta, slope)
    for j in range(len(p)):
        if density.sources[j] >= 0:
            p[j] = theta[density.sources[j]]

    figures[LOG_LIKELIHOOD] = lnl = evaluate(objective, point, gradient, exact)
    value += lnl + dot(powers[LN_LENGTH:], figures[LN_LENGTH:])

    by_sum = (changes - d_p[SCALE] - powers[LN_SHARES] * count) / whole - changes
    for i in range(count):
        by_length = gradient[density.branches[i]] / (2.0 * point[density.branches[i]])
        slope[i] += growth[i] * (values[i] * (by_length + by_sum) + powers[LN_SHARES])
    if length_at > count:
        by_value = d_p[PINV] + (powers[LN_PINV] - 1.0) * (1.0 - pinv) / pinv - powers[LN_VARIABLE]
        slope[count] += growth[count] * (values[count] * by_value + 1.0)
    slope[length_at] = d_p[SCALE] + powers[LN_LENGTH] + powers[LENGTH] * figures[LENGTH]
    if decay:
        slope[length_at + 1] = d_p[SHAPE] * d_shape + powers[LN_ALPHA] + powers[ALPHA] * figures[ALPHA]
    for j in range(len(p)):
        if density.sources[j] >= 0:
            slope[density.sources[j]] += d_p[j]
    inside = density.lowest <= theta[density.wall] < density.highest
    return value if inside and value > OUTSIDE and dot(slope, slope) < math.inf else OUTSIDE
