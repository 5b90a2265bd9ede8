"""lnL and its gradient as a function of the optimiser's coordinates. `models.parameters` defines their transforms."""

import math

from phylosel.engine.kernels import compiled
from phylosel.engine.kernels.gamma import gamma_rates
from phylosel.engine.kernels.lbfgs import advance, begin
from phylosel.engine.kernels.markov import decompose, differentiate_rates
from phylosel.engine.kernels.pruning import prune, prune_class
from phylosel.engine.kernels.team import assist
from phylosel.engine.native import Floats
from phylosel.engine.records import (
    ASSIST,
    EVALUATIONS,
    LNL_ONLY,
    PINV,
    SCALE,
    SHAPE,
    TRIAL,
    TRIAL_GRADIENT,
    TRIAL_VALUE,
    Lbfgs,
    Objective,
    Parameters,
)

_SHAPE_STEP = 1e-5  # in ln alpha, for the rates' derivative


@compiled
def _softmax(logs: Floats, start: int, count: int, shares: Floats) -> None:
    whole = 0.0
    for i in range(count):
        shares[i] = math.exp(logs[start + i])
        whole += shares[i]
    for i in range(count):
        shares[i] /= whole


@compiled
def _softmax_gradient(shares: Floats, d_shares: Floats, start: int, count: int, d_logs: Floats) -> None:
    for i in range(count):
        for j in range(count):
            d_logs[start + i] += shares[i] * shares[j] * (d_shares[i] - d_shares[j])


@compiled
def _set_shares(parameters: Parameters, p: Floats) -> float:
    """Set the components' weights, unless they are fixed. Return the sum that they were divided by, or 0."""
    shares, whole = parameters.shares[0], 0.0
    for m in range(len(shares) if parameters.fused else 0):
        shares[m] = parameters.rates[1, m]
    for m in range(len(shares) if parameters.shares_at else 0):
        shares[m] = math.exp(p[parameters.shares_at + m]) - parameters.log_offset
        whole += shares[m]
    for m in range(len(shares) if parameters.shares_at else 0):
        shares[m] /= whole
    return whole


@compiled
def _set_rates(parameters: Parameters, p: Floats) -> float:
    """Fill the table of rates. Return the mean that FreeRate's were divided by, or 0."""
    table, decay, at = parameters.rates, parameters.decay, parameters.free_rates_at
    rates, weights, slopes, count, mean = table[0], table[1], table[2], table.shape[1], 0.0
    if decay:
        alpha = -decay / math.log1p(-p[SHAPE])
        gamma_rates(alpha, parameters.median, rates)
        gamma_rates(alpha * math.exp(_SHAPE_STEP), parameters.median, slopes)
        for c in range(count):
            slopes[c] = (rates[c] - slopes[c]) / _SHAPE_STEP * alpha / (decay * (1.0 - p[SHAPE]))
    elif count > 1:
        _softmax(p, at + count, count, weights)
        for c in range(count):
            rates[c] = math.exp(p[at + c]) - parameters.log_offset
            mean += weights[c] * rates[c]
        for c in range(count):
            rates[c] /= mean
    return mean


@compiled
def _set_components(objective: Objective, p: Floats) -> None:
    """Each component's frequencies and eigensystem. One without coordinates stays as it is."""
    work, markov, parameters = objective.work, objective.markov, objective.parameters
    base, terms, shares, frequencies = parameters.base, parameters.terms, parameters.shares[0], work.frequencies
    components, states = base.shape[0], base.shape[1]
    for i in range(states):
        frequencies[components, i] = 0.0
    for m in range(components):
        exchange, own = markov.exchange[m], frequencies[m]
        if parameters.stale[m]:
            parameters.stale[m] = varies = parameters.frequencies_at[m] > 0
            if varies:
                _softmax(p, parameters.frequencies_at[m], states, own)
            for i in range(states):
                for j in range(states):
                    exchange[i, j] = base[m, i, j]
            for term in range(len(terms)):
                if terms[term, 0] == m:
                    i, j, factor = terms[term, 1], terms[term, 2], math.exp(parameters.powers[term] * p[terms[term, 3]])
                    exchange[i, j] = exchange[j, i] = exchange[i, j] * factor
                    parameters.stale[m] = True
            decompose(markov, m, own, work.reversal[m], len(objective.rows.group_sites), objective.lanes)
        for i in range(states):
            frequencies[components, i] += shares[m] * own[i]


@compiled
def _differentiate_component(objective: Objective, m: int, d_p: Floats) -> None:
    """Add the gradient by its coordinates, and the invariant class's part of that by its weight."""
    work, markov, parameters, lanes = objective.work, objective.markov, objective.parameters, objective.lanes
    terms, states = parameters.terms, parameters.base.shape[1]
    frequencies, d_frequencies, d_mean = work.frequencies[m], work.d_frequencies[m], work.d_frequencies[-1]
    for i in range(states):
        d_frequencies[i] += parameters.shares[0, m] * d_mean[i]
        parameters.shares[1, m] += frequencies[i] * d_mean[i]
    if parameters.stale[m]:
        differentiate_rates(markov, m, frequencies, d_frequencies, lanes)
        for term in range(len(terms)):
            if terms[term, 0] == m:
                d_p[terms[term, 3]] += parameters.powers[term] * markov.d_log_exchange[terms[term, 1], terms[term, 2]]
        if parameters.frequencies_at[m]:
            _softmax_gradient(frequencies, d_frequencies, parameters.frequencies_at[m], states, d_p)


@compiled
def _differentiate_mixing(parameters: Parameters, d_p: Floats, mean: float, whole: float) -> None:
    """From dlnL by each component's weight, and by each category's weight and ln rate, to their coordinates."""
    shares, d_shares, table, offset = (
        parameters.shares[0],
        parameters.shares[1],
        parameters.rates,
        parameters.log_offset,
    )
    rates, weights, slopes, d_log_rates, d_weights = table[0], table[1], table[2], table[3], table[4]
    count, at, d_whole, d_mean = len(rates), parameters.free_rates_at, 0.0, 0.0
    for m in range(len(shares)):
        d_whole += shares[m] * d_shares[m]
    for m in range(len(shares) if whole else 0):
        d_p[parameters.shares_at + m] = (d_shares[m] - d_whole) * (shares[m] + offset / whole)
    for c in range(count):
        d_weights[c] = d_shares[c] if parameters.fused else d_weights[c]
        d_p[SHAPE] += d_log_rates[c] / rates[c] * slopes[c]
        d_mean += d_log_rates[c]
    for c in range(count if mean else 0):  # the terms in d_mean come from keeping the mean rate at 1
        d_p[at + c] = (d_log_rates[c] / rates[c] - weights[c] * d_mean) * (rates[c] + offset / mean)
        d_weights[c] -= rates[c] * d_mean
    _softmax_gradient(weights, d_weights, at + count, count if mean else 0, d_p)


@compiled
def evaluate(objective: Objective, x: Floats, gradient: Floats, differentiate: bool) -> float:
    """Return lnL at `x`, and fill in its gradient if asked."""
    rows, work = objective.rows, objective.work
    markov, parameters, lanes = objective.markov, objective.parameters, objective.lanes
    branches, components, classes = len(rows.children), len(parameters.base), len(markov.times)
    p, d_p, table, speeds, fused = (
        x[branches:],
        gradient[branches:],
        parameters.rates,
        parameters.speeds,
        parameters.fused,
    )
    rates, weights, d_log_rates, d_weights = table[0], table[1], table[3], table[4]
    shares, d_shares, d_mixture = parameters.shares[0], parameters.shares[1], work.d_mixture
    count, each = len(rates), classes // components  # class k is component k // each in category k % count

    mean, whole = _set_rates(parameters, p), _set_shares(parameters, p)
    _set_components(objective, p)
    speed = 0.0
    for m in range(components):
        speed, d_shares[m] = speed + shares[m] * speeds[m], 0.0
    # PINV is -ln(1 - pinv), so `scale` also divides the lengths by the share of variable sites.
    variable, scale = math.exp(-p[PINV]), math.exp(p[SCALE] + p[PINV]) / speed
    work.mixture[classes], d_mixture[classes] = -math.expm1(-p[PINV]), 0.0
    for k in range(classes):
        m, c = k // each, k % count
        work.mixture[k], d_mixture[k] = shares[m] * (1.0 if fused else weights[c]) * variable, 0.0
        d_log_rates[c] = d_weights[c] = 0.0
        for b in range(branches):
            length = max(x[b] * x[b] - parameters.length_offset, 0.0) * (x[b] > 0.0)
            markov.times[k, b], markov.d_times[k, b] = length * (speeds[m] * rates[c] * scale), 0.0
    for m in range(components + 1):
        for i in range(len(lanes)):
            work.d_frequencies[m, i] = 0.0
    for i in range(len(gradient)):
        gradient[i] = 0.0

    lnl = prune(objective, differentiate)
    if not differentiate:
        return lnl

    d_variable = 0.0
    for k in range(classes):
        m, c, d_log_rate = k // each, k % count, 0.0
        for b in range(branches):
            gradient[b] += x[b] * (2.0 * speeds[m] * rates[c] * scale) * markov.d_times[k, b]
            d_log_rate += markov.times[k, b] * markov.d_times[k, b]
        for i in range(len(lanes)):
            work.d_frequencies[m, i] += work.d_root[k, i]
            work.d_root[k, i] = 0.0
        d_p[SCALE] += d_log_rate
        d_log_rates[c] += d_log_rate
        d_variable += work.mixture[k] * d_mixture[k]
        d_shares[m] += (1.0 if fused else weights[c]) * variable * d_mixture[k]
        d_weights[c] += shares[m] * variable * d_mixture[k]
    for m in range(components):
        d_shares[m] -= d_p[SCALE] * speeds[m] / speed
        _differentiate_component(objective, m, d_p)
    d_p[PINV] = d_p[SCALE] + variable * d_mixture[classes] - d_variable
    _differentiate_mixing(parameters, d_p, mean, whole)
    return lnl


@compiled
def ascend(objective: Objective, state: Lbfgs, evaluations: int) -> bool:
    """Optimise for at most so many evaluations, and return whether it has converged. Or only evaluate, or assist.

    One kernel serves all three, since a second would compile and load the whole likelihood again.
    """
    if evaluations <= ASSIST:
        assist(objective.board, prune_class, objective, evaluations)
        return False
    trial, gradient, tie_index = state.vectors[TRIAL], state.vectors[TRIAL_GRADIENT], state.tie_index
    if evaluations > 0 and not state.status[EVALUATIONS]:
        begin(state)
    for _ in range(max(evaluations, 1)):
        state.status[TRIAL_VALUE] = lnl = evaluate(objective, trial, gradient, evaluations != LNL_ONLY)
        if evaluations <= 0:
            break
        for i in range(len(tie_index)):
            if tie_index[i] != i:
                gradient[tie_index[i]] += gradient[i]
                gradient[i] = 0.0
        if not advance(state, lnl):
            return True
    return False
