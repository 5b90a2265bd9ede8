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
            rates[c] = math.exp(p[at + c]) - parameters.rate_offset
            mean += weights[c] * rates[c]
        for c in range(count):
            rates[c] /= mean
    return mean


@compiled
def _set_components(objective: Objective, p: Floats) -> None:
    """Each component's weight, frequencies and eigensystem. One without coordinates stays as it is."""
    work, markov, parameters = objective.work, objective.markov, objective.parameters
    base, terms, shares, frequencies = parameters.base, parameters.terms, parameters.shares[0], work.frequencies
    components, states = base.shape[0], base.shape[1]
    if components > 1:
        _softmax(p, parameters.shares_at, components, shares)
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
            decompose(markov, m, own, work.reversal[m])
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
def evaluate(objective: Objective, x: Floats, gradient: Floats, differentiate: bool) -> float:
    """Return lnL at `x`, and fill in its gradient if asked."""
    rows, work = objective.rows, objective.work
    markov, parameters, lanes = objective.markov, objective.parameters, objective.lanes
    branches, components, count = len(rows.children), len(parameters.base), parameters.rates.shape[1]
    p, d_p, rates, weights = x[branches:], gradient[branches:], parameters.rates[0], parameters.rates[1]
    shares, d_shares, d_mixture = parameters.shares[0], parameters.shares[1], work.d_mixture
    classes, free_rates = components * count, parameters.free_rates_at

    _set_components(objective, p)
    mean = _set_rates(parameters, p)
    # PINV is -ln(1 - pinv), so `scale` also divides the lengths by the share of variable sites.
    variable, scale = math.exp(-p[PINV]), math.exp(p[SCALE] + p[PINV])
    work.mixture[classes], d_mixture[classes] = -math.expm1(-p[PINV]), 0.0
    for m in range(components):
        for c in range(count):
            work.mixture[m * count + c], d_mixture[m * count + c] = shares[m] * weights[c] * variable, 0.0
            for b in range(branches):
                length = max(x[b] * x[b] - parameters.length_offset, 0.0) * (x[b] > 0.0)
                markov.times[m * count + c, b], markov.d_times[m * count + c, b] = length * rates[c] * scale, 0.0
    for m in range(components + 1):
        for i in range(len(lanes)):
            work.d_frequencies[m, i] = 0.0
    for i in range(len(gradient)):
        gradient[i] = 0.0

    lnl = prune(objective, differentiate)
    if not differentiate:
        return lnl

    d_variable = 0.0
    for m in range(components):
        d_shares[m] = 0.0
        for c in range(count):
            own, d_log_rate = m * count + c, 0.0
            for b in range(branches):
                gradient[b] += 2.0 * x[b] * rates[c] * scale * markov.d_times[own, b]
                d_log_rate += markov.times[own, b] * markov.d_times[own, b]
            d_p[SCALE] += d_log_rate
            for i in range(len(lanes)):
                work.d_frequencies[m, i] += work.d_root[own, i]
                work.d_root[own, i] = 0.0
            d_variable += shares[m] * weights[c] * d_mixture[own]
            d_shares[m] += weights[c] * variable * d_mixture[own]
            if parameters.decay:
                d_p[SHAPE] += d_log_rate / rates[c] * parameters.rates[2, c]
            elif mean:
                d_p[free_rates + c] += d_log_rate / rates[c]
                d_p[free_rates + count + c] += shares[m] * d_mixture[own]
        _differentiate_component(objective, m, d_p)
    d_p[PINV] = d_p[SCALE] + variable * (d_mixture[classes] - d_variable)
    for c in range(count if mean else 0):  # the terms in d_p[SCALE] come from keeping the mean rate at 1
        rate, weight = free_rates + c, free_rates + count + c
        d_p[rate] = (d_p[rate] - weights[c] * d_p[SCALE]) * (rates[c] + parameters.rate_offset / mean)
        d_p[weight] = weights[c] * (variable * (d_p[weight] - d_variable) - (rates[c] - 1.0) * d_p[SCALE])
    if components > 1:
        _softmax_gradient(shares, d_shares, parameters.shares_at, components, d_p)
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
