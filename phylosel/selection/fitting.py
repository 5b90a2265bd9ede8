"""Fit the candidates on one topology: the listed models, the growing FreeRate ones, the contenders again, mixtures."""

from collections.abc import Callable, Sequence
from functools import cache, partial
from typing import Any, NamedTuple

from phylosel.data.patterns import Patterns
from phylosel.data.tree import Tree
from phylosel.engine.coordinates import Coordinates, Optimum
from phylosel.engine.fitter import Fitter
from phylosel.engine.rows import build_rows
from phylosel.models.candidates import Candidates
from phylosel.models.estimates import Fit
from phylosel.parallel.threads import Threads
from phylosel.selection.growth import Growth, Penalty, Unfitted
from phylosel.selection.search import Search
lazy from phylosel.selection.mixtures import Mixtures


class Fitted(NamedTuple):
    fits: list[Fit]
    unfitted: Unfitted


def fit_candidates(patterns: Patterns, tree: Tree, candidates: Candidates, **settings: Any) -> Fitted:
    """With every branch length free. The settings are those of `fit_in`."""
    return fit_in(Coordinates(build_rows(patterns, tree)), candidates, **settings)


def fit_in(
    coordinates: Coordinates,
    candidates: Candidates,
    *,
    penalties: Sequence[Penalty] = (),
    bounds: bool = True,
    threads: int = 1,
    restarts: bool = True,
    progress: Callable[[int, int], None] = lambda done, total: None,
) -> Fitted:
    """Growing models need the criteria's `penalties` on a model's own parameters. Without `bounds`, all are fitted.

    Random `restarts` cost more than all the rest on few taxa, so a caller that fits many replicates does without.
    """
    singles = candidates._replace(models=tuple(model for model in candidates.models if not model.is_mixture))
    record = cache(coordinates.fit)

    def fitted(optimum: Optimum, done: int, total: int) -> None:
        if threads > 1:  # most optima are final, and this way the other threads fit meanwhile
            record(optimum)
        progress(done, total)

    with Threads(partial(Fitter, coordinates, candidates.categories), threads) as workers:
        search = Search(coordinates, workers, fitted)
        unfitted = _fit_singles(search, singles, penalties, bounds, restarts) if singles.models else Unfitted({}, [])
        optima = list(search.optima.values())
        if candidates.components > 1:
            penalty = penalties[0] if penalties else lambda k: k * coordinates.parameter_price
            optima += Mixtures(search, workers, penalty, progress).run(candidates)
    return Fitted(list(map(record, optima)), unfitted)


def _fit_singles(
    search: Search, candidates: Candidates, penalties: Sequence[Penalty], bounds: bool, restarts: bool
) -> Unfitted:
    search.fit([model for model in candidates.models if model.rates not in candidates.growing])
    search.mend_nesting()
    growth = Growth(search, candidates, penalties, bounds) if candidates.growing else None
    if growth:
        growth.run()
    search.challenge(restarts)
    while growth and search.contend(growth.run()):  # a better optimum loosens the bounds that it gives
        search.challenge(restarts)
    search.refine()
    return growth.unfitted() if growth else Unfitted({}, [])
