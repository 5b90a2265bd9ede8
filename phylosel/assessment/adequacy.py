"""Whether the winner could have produced the data: three statistics against their parametric bootstrap."""

from typing import NamedTuple

import numpy as np
from msgspec.structs import replace

from phylosel.assessment import meanings
from phylosel.assessment.bootstrap import comparable_codes, replicate, tail
from phylosel.assessment.study import REFIT_TOLERANCE, Study
from phylosel.data.arrays import Floats
from phylosel.data.patterns import Patterns, compress
from phylosel.engine.fitter import Fitter
from phylosel.results.assessment import TEST_LEVEL, AdequacyTest, Statistic
from phylosel.simulation.evolution import Codes

_TIE = 4 * REFIT_TOLERANCE  # Goldman-Cox statistics closer than this differ only in where their fits stopped


class _Statistics(NamedTuple):
    goldman_cox: float
    composition: Floats  # each sequence's part of the chi-square
    diversity: float


def adequacy(study: Study, replicates: int) -> tuple[AdequacyTest, ...]:
    codes, winner = comparable_codes(study), study.selection.winner
    if not codes.size:
        return ()
    fitter = Fitter(study.coordinates(codes), winner.model.rates.categories)
    fit = fitter.coordinates.fit(fitter.maximise(winner.model, fitter.coordinates.point(winner), None))
    curvature = fitter.learnt_curvature()
    # The multinomial model is given the gaps, as the winner is: it has one distribution for each pattern of them.
    gaps = replace(study.alignment, codes=(codes == study.alignment.alphabet.missing).astype(np.uint8))
    gaps_lnl = multinomial_lnl(compress(gaps))

    def measure(fitter: Fitter, codes: Codes) -> _Statistics:
        coordinates = study.coordinates(codes)
        own = Fitter(coordinates, check=fitter.check)
        optimum = own.maximise(fit.model, coordinates.point(fit), curvature, REFIT_TOLERANCE)
        patterns = coordinates.table.patterns
        shortfall = multinomial_lnl(patterns) - gaps_lnl - optimum.lnl
        return _Statistics(shortfall, composition_terms(patterns), diversity(patterns))

    simulated = replicate(study, f"Simulating under {fit.name}", fit, codes, replicates, measure)
    return _tests(study, measure(fitter, codes), simulated)


def multinomial_lnl(patterns: Patterns) -> float:
    """The highest lnL that any model of independent, identically distributed sites can reach (Goldman 1993)."""
    return float((patterns.weights * np.log(patterns.weights / patterns.weights.sum())).sum())


def composition_terms(patterns: Patterns) -> Floats:
    """Pearson's chi-square for the table of sequences by states, row by row (Foster 2004)."""
    states = range(patterns.alphabet.size)
    counts = np.array([np.einsum("tp,p->t", patterns.codes == state, patterns.weights) for state in states]).T
    expected = np.outer(counts.sum(axis=1), counts.sum(axis=0)) / max(counts.sum(), 1)
    return ((counts - expected) ** 2 / np.where(expected > 0, expected, 1)).sum(axis=1)


def diversity(patterns: Patterns) -> float:
    """The mean number of different states in a column (Lartillot et al. 2007)."""
    seen = sum((patterns.codes == state).any(axis=0) for state in range(patterns.alphabet.size))
    return float(np.average(seen, weights=patterns.weights))


def _tests(study: Study, observed: _Statistics, simulated: list[_Statistics]) -> tuple[AdequacyTest, ...]:
    shortfalls, terms, diversities = map(np.array, zip(*simulated, strict=True))
    excess = observed.composition - terms.mean(axis=0)
    deviant = study.alignment.names[max(study.tree.tips, key=excess.__getitem__)]

    def test(statistic: Statistic, value: float, null: Floats, p_value: float) -> AdequacyTest:
        lower, upper = np.quantile(null, [0.025, 0.975]).tolist()
        expected, rejected = float(null.mean()), p_value <= TEST_LEVEL
        named = deviant if statistic == "composition" else None
        found = AdequacyTest(statistic, float(value), expected, lower, upper, len(null), p_value, rejected, "", named)
        return replace(found, meaning=meanings.adequacy(found, study.selection.winner.name))

    # Summed in the tree's order, which the order of the input cannot change
    chi_square, chi_squares = observed.composition[study.tree.tips].sum(), terms[:, study.tree.tips].sum(axis=1)
    two_sided = 2 * min(tail(diversities >= observed.diversity), tail(diversities <= observed.diversity), 0.5)
    return (
        test("goldman_cox", observed.goldman_cox, shortfalls, tail(shortfalls >= observed.goldman_cox - _TIE)),
        test("composition", chi_square, chi_squares, tail(chi_squares >= chi_square)),
        test("diversity", observed.diversity, diversities, two_sided),
    )
