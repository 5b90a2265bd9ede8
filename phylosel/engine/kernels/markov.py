"""From a reversible rate matrix to each branch's P = exp(Q t), and the chain rule back.

With Q = U diag(values) V, P = I + U diag(expm1(values t)) V, which keeps short branches accurate.
"""

import math

from phylosel.engine.kernels import compiled
from phylosel.engine.kernels.simd import filled, load, load_matrix, maximum, store, total, weigh_rows
from phylosel.engine.native import Floats, Lanes
from phylosel.engine.records import GENERATOR, PLANES, Markov

_Q, _IDENTITY, _U_T, _V_T, _INVERSE_GAP, _NO_GAP, _SCRATCH = range(GENERATOR, PLANES)
_EQUAL_EIGENVALUES = 1e-7


@compiled
def decompose(markov: Markov, component: int, frequencies: Floats, reversal: Floats, groups: int, lanes: Lanes) -> None:
    """Build Q with mean rate 1, and its eigensystem by Jacobi rotations. The frequencies sum to 1 in each group."""
    m, values, exchange = markov.matrices[component], markov.values[component], markov.exchange[component]
    n = len(exchange)
    mean_rate = 0.0
    for i in range(n):
        leaving = 0.0
        for j in range(n):
            m[_Q, i, j] = exchange[i, j] * frequencies[j] if i != j else 0.0
            leaving += m[_Q, i, j]
        m[_Q, i, i] = -leaving
        mean_rate += frequencies[i] * leaving / groups
    for i in range(n):
        store(m[_SCRATCH], i, filled(0.0, lanes))
        for j in range(n):
            reversal[i, j] = frequencies[j] / frequencies[i]
            m[_Q, i, j] /= mean_rate
            m[_SCRATCH, i, j] = m[_Q, i, j] / math.sqrt(reversal[i, j])
            m[_IDENTITY, i, j] = m[_U_T, i, j] = i == j
    _diagonalise(m[_SCRATCH], m[_U_T], n, lanes)
    for k in range(n):
        values[k] = min(m[_SCRATCH, k, k], 0.0)
        for i in range(n):
            m[_V_T, i, k] = m[_U_T, k, i] * math.sqrt(frequencies[i])
            m[_U_T, k, i] = m[_V_T, i, k] / frequencies[i]
            gap = m[_SCRATCH, k, k] - m[_SCRATCH, i, i]
            m[_NO_GAP, k, i] = equal = abs(gap) < _EQUAL_EIGENVALUES
            m[_INVERSE_GAP, k, i] = 0.0 if equal else 1.0 / gap


@compiled
def _diagonalise(a: Floats, vectors: Floats, n: int, lanes: Lanes) -> None:
    """Rotate the symmetric `a` until it is diagonal, and the rows of `vectors` with it."""
    rotated = True
    while rotated:
        rotated = False
        for p in range(n):
            for q in range(p):
                off, app, aqq = a[p, q], a[p, p], a[q, q]
                if not abs(off) > 1e-18 + 1e-17 * (abs(app) + abs(aqq)):
                    continue
                rotated = True
                half = 0.5 * (aqq - app)
                tangent = off / (half + math.copysign(math.sqrt(half * half + off * off), half))
                cosine = 1.0 / math.sqrt(1.0 + tangent * tangent)
                sine = tangent * cosine
                for matrix in (a, vectors):
                    u, v = load(matrix, p, lanes), load(matrix, q, lanes)
                    store(matrix, p, cosine * u - sine * v)
                    store(matrix, q, sine * u + cosine * v)
                for k in range(n):
                    a[k, p], a[k, q] = a[p, k], a[q, k]
                a[p, p], a[q, q], a[p, q], a[q, p] = app - tangent * off, aqq + tangent * off, 0.0, 0.0


@compiled
def exponentiate(
    markov: Markov, component: int, times: Floats, growths: Floats, transitions: Floats, lanes: Lanes
) -> None:
    """Fill one class's `growths`, and its `transitions` with P transposed for every branch."""
    n, m = len(lanes), markov.matrices[component]
    values, zero = load(markov.values, component, lanes), filled(0.0, lanes)
    for branch in range(len(times)):
        # expm1 in every lane: a Taylor series at x / 256, then expm1(2x) = y (y + 2) eight times.
        x = maximum(values * times[branch], filled(-40.0, lanes)) * (1 / 256)
        y = x * (1 / 39916800)
        for factorial in (3628800, 362880, 40320, 5040, 720, 120, 24, 6, 2, 1):
            y = x * y + x * (1 / factorial)
        for _ in range(8):
            y = y * (y + 2.0)
        store(growths, branch, y)
    u_t = load_matrix(m, _U_T, lanes)
    for branch in range(len(times)):
        growth = load(growths, branch, lanes)
        for j in range(n):
            column = (load(m, _V_T * n + j, lanes) * growth) @ u_t + load(m, _IDENTITY * n + j, lanes)
            store(transitions, branch * n + j, maximum(column, zero))


@compiled
def differentiate_times(
    markov: Markov, site_class: int, component: int, growths: Floats, d_transitions: Floats, first: bool, lanes: Lanes
) -> None:
    """Add one class's dlnL / dP to `d_times` and `d_eigen`, and clear it.

    With H = U' (dlnL / dP) V', `d_eigen` sums H_kl (exp(values_k t) - exp(values_l t)) / (values_k - values_l),
    whose limit for equal values is H_kl t exp(values_k t).
    """
    n, m, times = len(lanes), markov.matrices[component], markov.times[site_class]
    values, v_t, zero = load(markov.values, component, lanes), load_matrix(m, _V_T, lanes), filled(0.0, lanes)
    d_eigen = markov.d_eigen[site_class]
    for k in range(n if first else 0):
        store(d_eigen, k, zero)
    for branch in range(len(times)):
        growth, d_matrix, diagonal = load(growths, branch, lanes), load_matrix(d_transitions, branch, lanes), zero
        for k in range(n):
            h = weigh_rows(load(m, _U_T * n + k, lanes), d_matrix) @ v_t
            diagonal = diagonal + h * load(m, _IDENTITY * n + k, lanes)
            slope = (growths[branch, k] - growth) * load(m, _INVERSE_GAP * n + k, lanes)
            slope = slope + times[branch] * (growths[branch, k] + 1.0) * load(m, _NO_GAP * n + k, lanes)
            store(d_eigen, k, load(d_eigen, k, lanes) + h * slope)
        markov.d_times[site_class, branch] += total(diagonal * values * (growth + 1.0))
        for k in range(n):
            store(d_transitions, branch * n + k, zero)


@compiled
def differentiate_rates(
    markov: Markov, component: int, frequencies: Floats, d_frequencies: Floats, lanes: Lanes
) -> None:
    """Fill `d_log_exchange`, and add the part of dlnL / dfrequencies that acts through Q."""
    n, m, states = len(lanes), markov.matrices[component], len(markov.d_log_exchange)
    count = len(markov.times) // len(markov.values)
    own = markov.d_eigen[component * count :]
    for k in range(n, count * n):  # into the first class's
        store(own, k % n, load(own, k % n, lanes) + load(own, k, lanes))
    d_eigen, u_t = load_matrix(own, 0, lanes), load_matrix(m, _U_T, lanes)
    d_scale = 0.0
    for i in range(n):
        store(m, _SCRATCH * n + i, load(m, _V_T * n + i, lanes) @ d_eigen @ u_t)
        # A rate enters Q twice: in its own cell, and negated on the diagonal.
        d_log_rates = (load(m, _SCRATCH * n + i, lanes) - m[_SCRATCH, i, i]) * load(m, _Q * n + i, lanes)
        store(m, _SCRATCH * n + i, d_log_rates)
        d_scale += total(d_log_rates)
    for i in range(states):
        for j in range(states):
            # The last terms undo what a parameter adds to the mean rate.
            flux = 2.0 * d_scale * frequencies[i] * m[_Q, i, j] * (i != j)
            markov.d_log_exchange[i, j] = m[_SCRATCH, i, j] + m[_SCRATCH, j, i] - flux
            d_frequencies[j] += (m[_SCRATCH, i, j] - flux) / frequencies[j]
