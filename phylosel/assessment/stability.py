"""Whether the choice survives other sites and other trees."""

from collections import Counter
from collections.abc import Iterator
from functools import partial

from phylosel.assessment import meanings
from phylosel.assessment.resampling import resampled_winners
from phylosel.assessment.study import Study
from phylosel.results.assessment import Stability, TreeWinner, Wins
from phylosel.selection.pipeline import run_selection

_TREES = ("parsimony", "bionj", "ml")


def stability(study: Study, replicates: int, *, other_trees: bool) -> Stability:
    counts = Counter(resampled_winners(study, replicates))
    winners = sorted((fit.name for fit in study.selection.models if fit.name in counts), key=lambda name: -counts[name])
    wins = tuple(Wins(name, counts[name] / replicates) for name in winners)
    trees = tuple(_tree_winners(study)) if other_trees else ()
    return Stability(replicates, wins, trees, meanings.stability(study.selection.winner.name, replicates, wins, trees))


def _tree_winners(study: Study) -> Iterator[TreeWinner]:
    def progress(tree: str, stage: str, done: int, total: int) -> None:
        study.progress(f"With --tree {tree}: {stage.lower()}", done, total)

    selection, winner, options = study.selection, study.selection.winner, study.selection.run.options
    own = options.tree if options.tree in _TREES else "given"
    options = options.changed(asc=winner.model.rates.ascertainment, constant_sites=None)
    for tree in dict.fromkeys((own, *_TREES)):
        if tree != own:
            selection = run_selection(study.alignment, options.changed(tree=tree), partial(progress, tree))
        ranking = selection.rankings[selection.criterion]
        deltas = dict(zip(ranking.models, ranking.deltas, strict=True))
        yield TreeWinner(tree, selection.winner.name, deltas.get(winner.name))
