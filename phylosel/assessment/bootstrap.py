"""The parametric bootstrap: alignments simulated under a fit, with the gaps of the user's."""

from collections.abc import Callable

import numpy as np
from numpy.typing import ArrayLike

from phylosel.assessment.study import Study
from phylosel.engine.fitter import Fitter
from phylosel.models.estimates import Fit
from phylosel.simulation.evolution import Codes, evolve, varies

# Short replicates are simulated side by side, since a pass down the tree has a fixed cost.
_SITES_AT_ONCE = 10_000
_MOST_AT_ONCE = 10


def comparable_codes(study: Study) -> Codes:
    """The user's alignment as a simulation could have made it: an ambiguity code becomes missing data."""
    alphabet = study.alignment.alphabet
    codes = np.minimum(study.alignment.codes, alphabet.missing)
    return codes[:, varies(codes, alphabet)] if study.selection.winner.model.rates.ascertainment else codes


def replicate[Result](
    study: Study, stage: str, fit: Fit, like: Codes, replicates: int, measure: Callable[[Fitter, Codes], Result]
) -> list[Result]:
    """`measure` of each simulated alignment."""
    tree = study.tree.with_lengths(fit.branch_lengths)
    missing = like == study.alignment.alphabet.missing
    at_once = min(max(_SITES_AT_ONCE // like.shape[1], 1), _MOST_AT_ONCE)

    def batch(fitter: Fitter, first: int) -> list[Result]:
        count = min(at_once, replicates - first)
        random, gaps = study.random(f"simulating {fit.name}", first), np.tile(missing, count)
        codes = evolve(fit, tree, gaps.shape[1], random, missing=gaps)
        return [measure(fitter, part) for part in np.split(codes, count, axis=1)]

    return [result for results in study.each(stage, batch, range(0, replicates, at_once)) for result in results]


def tail(reached: ArrayLike) -> float:
    """P from which replicates are as extreme as the data. The data count as one more, so P is never 0."""
    return (1 + int(np.count_nonzero(reached))) / (1 + np.size(reached))
