"""A maximum-likelihood topology for each model.

Models mostly agree on a few topologies, and fitting them all on one costs less than a few searches. So a tree that one
model finds is offered to others, and each searches on from the best that it has seen. That also keeps one model's luck
in the search from deciding the ranking.
"""

from collections.abc import Callable, Iterable, Sequence
from functools import partial

import numpy as np
from msgspec.structs import replace

from phylosel.data.alignment import Alignment
from phylosel.data.patterns import Patterns
from phylosel.data.tree import Tree
from phylosel.io.newick import write_newick
from phylosel.models.candidates import Candidates
from phylosel.models.estimates import Fit
from phylosel.models.model import Model, nesting
from phylosel.parallel.threads import Threads
from phylosel.selection.fitting import fit_candidates
from phylosel.selection.local_optima import RICH_TOLERANCE, SAME_LNL
from phylosel.selection.ml_tree import Placed, TreeSearch, shape_of, usable_searches

SHARED_TREES = 3  # the trees of so many of the best models are offered to all
_WORTH_A_MOVE = 0.01  # in lnL; for less, a model stays on the tree that it has

Score = Callable[[float, int], float]


def own_trees(
    alignment: Alignment,
    patterns: Patterns,
    tree: Tree,
    fits: Sequence[Fit],
    *,
    score: Score,
    threads: int,
    progress: Callable[[int, int], None],
) -> list[Fit]:
    """Improve fits on the binary `tree`, each on its own topology. `score` maps lnL and K to the criterion."""
    categories = max(fit.model.rates.categories for fit in fits)
    threads = usable_searches(alignment, patterns, categories=categories, models=len(fits), threads=threads)
    with Threads(partial(TreeSearch, alignment, patterns), threads) as workers:
        pool = _Pool(workers, progress)
        pool.take(Placed(tree, fit) for fit in fits)
        pool.settle(lambda tree, models: fit_candidates(patterns, tree, models, threads=threads).fits, score)
    return [
        replace(placed.fit, tree=write_newick(placed.tree.with_lengths(placed.fit.branch_lengths), alignment.names))
        for placed in pool.best.values()
    ]


class _Pool:
    """Each step is a batch of independent tasks whose results are taken in a fixed order."""

    def __init__(self, workers: Threads[TreeSearch], progress: Callable[[int, int], None]) -> None:
        self._workers, self._progress = workers, progress
        self._seen: set[tuple[Model, bytes]] = set()
        self._searched: dict[Model, Placed] = {}
        self.best: dict[Model, Placed] = {}

    def take(self, found: Iterable[Placed], margin: float = _WORTH_A_MOVE) -> None:
        for placed in found:
            model = placed.fit.model
            self._seen.add((model, shape_of(placed.tree)))
            if model not in self.best or placed.fit.lnl > self.best[model].fit.lnl + margin:
                self.best[model] = placed

    def settle(self, fit_all: Callable[[Tree, Candidates], list[Fit]], score: Score) -> None:
        def offer(tree: Tree, models: Iterable[Model]) -> None:
            if new := tuple(model for model in models if (model, shape_of(tree)) not in self._seen):
                self.take(Placed(tree, fit) for fit in fit_all(tree, Candidates(new)))

        # Trees differ most between rate models. In each, the best and the worst model go ahead.
        ranked = sorted(self.best, key=lambda model: -self.best[model].fit.lnl)
        groups = [[m for m in ranked if m.rates == rates] for rates in dict.fromkeys(m.rates for m in ranked)]
        self._search([group[end] for group in groups for end in (0, -1)])
        for tree, group in [(self.best[group[end]].tree, group) for group in groups for end in (0, -1)]:
            offer(tree, group)
        while True:
            for ahead in sorted(self.best.values(), key=lambda p: score(p.fit.lnl, p.fit.k))[:SHARED_TREES]:
                offer(ahead.tree, self.best)
            self._mend_nesting()
            if not (moved := [model for model, placed in self.best.items() if self._searched.get(model) is not placed]):
                return
            self._search(moved)

    def _search(self, models: Iterable[Model]) -> None:
        starts = {model: self.best[model] for model in models}
        pending = [self._submit(TreeSearch.improve, start) for start in starts.values()]
        for model, result in zip(starts, pending, strict=True):
            self.take([result()], margin=0)
            self._searched[model] = self.best[model]
            self._progress(len(self._searched), len(self.best))

    def _mend_nesting(self) -> None:
        """Refit each model that lies below one nested in it, from that one's tree and estimates."""
        models, placed = tuple(self.best), list(self.best.values())
        lnl = np.array([each.fit.lnl for each in placed])
        inner = np.where(nesting(models), lnl[:, None], -np.inf)
        faults = np.flatnonzero(inner.max(axis=0) > lnl + SAME_LNL)
        pending = [self._submit(TreeSearch.enlarge, placed[inner[:, i].argmax()], models[i]) for i in faults]
        self.take([result() for result in pending], margin=SAME_LNL / 2)

    def _submit(self, method: Callable[..., Placed], *args: object) -> Callable[[], Placed]:
        return self._workers.submit(method, *args, RICH_TOLERANCE).result
