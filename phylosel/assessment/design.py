"""What data would settle the choice: how many sites, and from which charsets.

Take one of two models as true, and let d be its Kullback-Leibler divergence per site from the other's best fit. On n
sites, twice its lead in lnL then has a mean of about 2 n d + df and a variance of about 8 n d + 2 |df|, where df is its
excess of parameters. For nested models those are the moments of the noncentral chi-square.
"""

import math
from collections.abc import Mapping
from statistics import NormalDist

import numpy as np

from phylosel.assessment import meanings
from phylosel.assessment.bootstrap import comparable_codes
from phylosel.assessment.study import Study
from phylosel.data.arrays import Floats
from phylosel.engine.fitter import Fitter
from phylosel.models.criteria import CRITERIA
from phylosel.models.estimates import Fit
from phylosel.models.quantities import parameters
from phylosel.results.assessment import Design, Informativeness, Separation
from phylosel.simulation.evolution import Codes, evolve, varies

POWER = 0.8
_CLOSE, _MOST_RIVALS = 10.0, 3  # behind the winner, in the criterion
_NONCENTRALITY, _LEAST_NONCENTRALITY = 150, 10  # 2 n d: what a simulation aims at, and below which it shows nothing
_COPIES, _MOST_CELLS = (3, 100), 2e7  # the size of a simulation, against the alignment's and in all
_SIZES = np.geomspace(10, 1e9, 1000)  # the numbers of sites that are considered
_SAME_LNL, _STEP = 0.01, 1e-4


def design(study: Study, charsets: Mapping[str, Codes]) -> Design | None:
    """None if there is neither a close rival nor a charset."""
    selection = study.selection
    winner, rows = selection.winner, selection.table(selection.weighting)
    others = [row for row in rows if row.fit is not winner]
    rivals = [row.fit for row in others[:_MOST_RIVALS] if row.delta < _CLOSE]
    separations = study.each("Simulating more sites", lambda fitter, rival: _separation(study, fitter, rival), rivals)
    first = next((row.fit for row in others if abs(row.fit.lnl - winner.lnl) > _SAME_LNL), None)
    subsets = _informativeness(study, first, charsets) if charsets else []
    if not separations and not subsets:
        return None
    meaning = meanings.design(study.alignment.sites, POWER, separations, first.name if first else None, subsets)
    return Design(POWER, tuple(separations), tuple(subsets), meaning)


def _separation(study: Study, fitter: Fitter, rival: Fit) -> Separation:
    """A winner that is nested in its rival has no divergence from it, so then the rival's fit is taken as true."""
    winner = study.selection.winner
    true, other = (rival, winner) if winner.model.nested_in(rival.model) else (winner, rival)
    if abs(true.lnl - other.lnl) < _SAME_LNL or not (found := _divergence(study, true, other, fitter)):
        return Separation(rival.name, true.name, None, None)
    return Separation(rival.name, true.name, found, sites_needed(study.selection.weighting, true.k, other.k, found))


def sites_needed(criterion: str, k_true: int, k_other: int, divergence: float) -> int | None:
    """From where on the criterion prefers the true model with the probability POWER. To two digits."""
    score, df, z = CRITERIA[criterion].score, k_true - k_other, NormalDist().inv_cdf(POWER)
    assert score
    needed = None
    for n in map(round, _SIZES[::-1].tolist()):
        prices = score(0.0, k_true, n), score(0.0, k_other, n)
        lead = 2 * n * divergence + df - z * math.sqrt(8 * n * divergence + 2 * abs(df))
        if prices[0] is None or prices[1] is None or lead <= prices[0] - prices[1]:
            break
        needed = round(n, 2 - len(str(n)))
    return needed


def _divergence(study: Study, true: Fit, other: Fit, within: Fitter) -> float | None:
    """From a long simulated alignment, as the mean of exp(delta) - 1 - delta over the sites' log ratios.

    That has the mean of -delta, but little of its noise. The other model's fit to the simulation's own noise adds to
    it, by as much as the true model gains from a fit of the same parameters.
    """
    like = comparable_codes(study)
    copies = np.clip(_NONCENTRALITY / max(2 * abs(true.lnl - other.lnl), 1e-9), *_COPIES)
    missing = np.tile(like == study.alignment.alphabet.missing, max(int(min(copies, _MOST_CELLS / like.size)), 1))
    tree, sites = study.tree.with_lengths(true.branch_lengths), missing.shape[1]
    coordinates = study.coordinates(evolve(true, tree, sites, study.random(f"design {other.name}"), missing=missing))
    fitter, weights = Fitter(coordinates, check=within.check), coordinates.table.patterns.weights
    refitted, rival = (fitter.maximise(fit.model, coordinates.point(fit), None) for fit in (true, other))
    [expected] = fitter.pattern_lnls(true.model, coordinates.point(true)[None], true.values)
    delta = fitter.pattern_lnls(other.model, rival.point[None])[0] - expected
    noise = 2 * max(refitted.lnl - float(expected @ weights), 0) - (true.k - other.k)
    noncentrality = 2 * float((np.expm1(delta) - delta) @ weights) - noise
    return noncentrality / (2 * sites) if noncentrality > _LEAST_NONCENTRALITY else None


def _informativeness(study: Study, rival: Fit | None, charsets: Mapping[str, Codes]) -> list[Informativeness]:
    """A site's delta ** 2 / 2 is its part of the divergence (T-optimality), and its leverage that of ln det M (D)."""
    alphabet, winner = study.alignment.alphabet, study.selection.winner
    corrected = winner.model.rates.ascertainment
    plain = {name: np.minimum(codes, alphabet.missing) for name, codes in charsets.items()}
    used = {
        name: varies(own, alphabet) if corrected else (own < alphabet.missing).any(axis=0)
        for name, own in plain.items()
    }
    columns = {name: charsets[name][:, own] for name, own in used.items() if own.any()}
    if not columns:
        return []
    fitter = Fitter(study.coordinates(np.hstack(list(columns.values()))))
    patterns, sizes = fitter.coordinates.table.patterns, [own.shape[1] for own in columns.values()]

    def relative(of_patterns: Floats) -> list[float | None]:
        of_sites = of_patterns[patterns.of_site]
        parts = np.split(of_sites, np.cumsum(sizes)[:-1])
        return [float(part.mean() / of_sites.mean()) if of_sites.any() else None for part in parts]

    delta = fitter.pattern_lnl(rival or winner) - fitter.pattern_lnl(winner)
    rows = zip(columns, sizes, relative(np.square(delta)), relative(_leverages(fitter, winner)), strict=True)
    return [Informativeness(*row) for row in rows]


def _leverages(fitter: Fitter, fit: Fit) -> Floats:
    """s M^-1 s for each pattern's scores s, with M the sum of their outer products."""
    coordinates, model = fitter.coordinates, fit.model
    points = [centre := coordinates.point(fit)]
    for _, _, block, index, _ in parameters(model):
        if block and index is not None and not block.counted and (place := coordinates.place(model, block.name)):
            points.append(centre.copy())
            points[-1][place] += _STEP * np.equal(block.tie_index, block.tie_index[index])
    lnl = fitter.pattern_lnls(model, np.array(points), fit.values)
    scores = (lnl[1:] - lnl[0]) / _STEP
    information = scores * coordinates.table.patterns.weights @ scores.T
    return (np.linalg.pinv(information, 1e-6, hermitian=True) @ scores * scores).sum(axis=0)
