"""The matched-pairs tests of symmetry, on the most divergent pair of sequences (Naser-Khdour et al. 2019).

N[i, j] counts the columns where one sequence has the state i and the other j. Under a stationary, homogeneous process
N is symmetric but for chance.
"""

import math
from collections.abc import Sequence
from functools import cache

import numpy as np

from phylosel.data.arrays import Floats
from phylosel.data.patterns import Patterns
from phylosel.ranking.chisquare import log_p_value
from phylosel.results.assessment import TEST_LEVEL
from phylosel.results.check import Symmetry, SymmetryTest

_MOST_ROWS = 4000  # of taxa times states, since the tables of all pairs are held at once
_CHUNK = 1 << 22  # cells


def symmetry(names: Sequence[str], patterns: Patterns) -> Symmetry | None:
    """None if no two sequences differ."""
    if patterns.alphabet.name == "morphology":
        return None
    taxa = _compared_taxa(patterns)
    first, second = np.triu_indices(len(taxa), 1)
    tables = _tables(patterns, taxa)[first, :, second, :]
    overlap = tables.sum(axis=(1, 2))
    if not overlap.any():
        return None
    # Two fragments that barely meet can differ in any share of their columns.
    is_eligible = overlap >= np.median(overlap[overlap > 0]) / 2
    divergence = np.where(is_eligible, (overlap - np.trace(tables, axis1=1, axis2=2)) / np.maximum(overlap, 1), 0)
    if not divergence.any():
        return None
    statistics, dfs = _bowker(tables)
    tied = np.flatnonzero(divergence == divergence.max()).tolist()
    whole = [(statistics[pair], dfs[pair]) for pair in tied]
    marginal = [(_stuart(tables[pair]), patterns.alphabet.size - 1) for pair in tied]
    internal = [(max(s - own, 0), df - own_df) for (s, df), (own, own_df) in zip(whole, marginal, strict=True)]
    critical = np.array([_critical(df) for df in range(dfs.max() + 1)])
    return Symmetry(
        tuple((names[taxa[first[pair]]], names[taxa[second[pair]]]) for pair in tied),
        overall=_test(whole),
        marginal=_test(marginal),
        internal=_test(internal),
        tested_pairs=int(np.count_nonzero(dfs)),
        rejected_pairs=int(np.count_nonzero(statistics > critical[dfs])),
    )


def _compared_taxa(patterns: Patterns) -> list[int]:
    """All of them, or in a large alignment those that are furthest from the consensus."""
    codes, size = patterns.codes, patterns.alphabet.size
    if len(codes) * size <= _MOST_ROWS:
        return list(range(len(codes)))
    consensus = np.argmax([np.count_nonzero(codes == state, axis=0) for state in range(size)], axis=0)
    distances = [patterns.weights[(row < size) & (row != consensus)].sum() for row in codes]
    return sorted(np.argsort(distances, kind="stable")[-(_MOST_ROWS // size) :].tolist())


def _tables(patterns: Patterns, taxa: list[int]) -> Floats:
    """N for every pair, as [taxon, state, taxon, state]."""
    states = np.arange(patterns.alphabet.size, dtype=np.uint8)
    rows = len(taxa) * len(states)
    tables, step = np.zeros((rows, rows)), _CHUNK // rows
    for start in range(0, patterns.count, step):
        part = slice(start, start + step)
        shown = (patterns.codes[taxa, None, part] == states[:, None]).reshape(rows, -1).astype(float)
        tables += (shown * patterns.weights[part]) @ shown.T
    return tables.reshape(len(taxa), len(states), len(taxa), len(states))


def _bowker(tables: Floats) -> tuple[Floats, np.ndarray]:
    """The sum over i < j of (N_ij - N_ji)^2 / (N_ij + N_ji), and the number of terms that are not empty."""
    i, j = np.triu_indices(tables.shape[1], 1)
    above, below = tables[:, i, j], tables[:, j, i]
    return ((above - below) ** 2 / np.maximum(above + below, 1)).sum(axis=1), np.count_nonzero(above + below, axis=1)


def _stuart(table: Floats) -> float:
    """u' V^-1 u without the last state, where u is the row sums less the column sums. NaN if V is singular."""
    exchanges = table + table.T
    covariance = (np.diag(exchanges.sum(axis=1)) - exchanges)[:-1, :-1]
    shift = (table.sum(axis=1) - table.sum(axis=0))[:-1]
    if np.linalg.matrix_rank(covariance) < len(shift):
        return math.nan
    return float(shift @ np.linalg.solve(covariance, shift))


def _test(tied: list[tuple[float, int]]) -> SymmetryTest | None:
    """Of tied pairs, the smallest P times their number."""
    defined = [(float(statistic), int(df)) for statistic, df in tied if df > 0 and not math.isnan(statistic)]
    if not defined:
        return None
    log_p, statistic, df = min((log_p_value(statistic, df, boundary=False), statistic, df) for statistic, df in defined)
    return SymmetryTest(statistic, df, min(math.exp(log_p) * len(tied), 1.0))


@cache
def _critical(df: int) -> float:
    """The statistic at which P is the test's level, by bisection."""
    low, high = 0.0, 2.0 * df + 10
    while df and high - low > 1e-9:
        middle = (low + high) / 2
        low, high = (middle, high) if log_p_value(middle, df, False) > math.log(TEST_LEVEL) else (low, middle)
    return high
