"""The maximum-likelihood topology: rearrangements and fits of the parameters, in turn."""

from collections.abc import Callable
from functools import partial

import numpy as np
from msgspec import Struct

from phylosel.data.alignment import Alignment
from phylosel.data.arrays import Floats
from phylosel.data.patterns import Patterns, compress
from phylosel.data.tree import Tree
from phylosel.engine.coordinates import Coordinates, Optimum
from phylosel.engine.fitter import Fitter
from phylosel.engine.rearranger import Rearranger
from phylosel.engine.rows import build_rows
from phylosel.errors import InputError
from phylosel.models.candidates import default_families
from phylosel.models.estimates import Fit
from phylosel.models.model import Model
from phylosel.models.rates import RICHEST_GAMMA
from phylosel.parallel.resources import memory_needed, most_viewed, require_memory, view_bytes
from phylosel.parallel.threads import Threads
from phylosel.selection.starts import embed, plain_start

ROUGH = 0.02  # the gain in lnL that a fit may leave when only its tree is wanted
SETTLED = 1.0  # a smaller gain from new parameters leaves the moves as they were judged


class Placed(Struct, frozen=True, eq=False):
    """A fit and its topology, whose own lengths do not count."""

    tree: Tree
    fit: Fit


def shape_of(tree: Tree) -> bytes:
    """Equal for canonical trees of one topology. In postorder, the tips alone place the nodes of a binary tree."""
    return tree.taxa.tobytes()


class TreeSearch:
    """One thread's searches on one alignment. Trees are binary and canonical."""

    def __init__(self, alignment: Alignment, patterns: Patterns, check: Callable[[], None] = lambda: None) -> None:
        """`check` is called now and then, and may raise to abandon a search."""
        self._patterns, self._check = patterns, check
        self._rearranger = Rearranger(alignment, patterns, check)
        self._last: Fitter | None = None

    def improve(self, placed: Placed, tolerance: float) -> Placed:
        """Rearrange and refit until the parameters settle. The result is never worse."""
        while True:
            fit = placed.fit
            tree, gain = self._rearranger.improve(placed.tree, fit)
            if not tree:
                return placed
            coordinates = self._fitter(tree).coordinates
            start = coordinates.point(fit)
            start[: coordinates.branches] = coordinates.branch_coordinates(tree.lengths)
            moved = self._maximise(tree, fit.model, start, tolerance)
            if not moved.fit.lnl > fit.lnl:
                return placed
            placed = moved
            if moved.fit.lnl < fit.lnl + gain + SETTLED:
                return placed

    def enlarge(self, nested: Placed, model: Model, tolerance: float) -> Placed:
        """Fit `model` from the tree and the estimates of a model that it contains."""
        fit, coordinates = nested.fit, self._fitter(nested.tree).coordinates
        point, categories = coordinates.point(fit), np.array([fit.category_rates, fit.category_weights])
        optimum = Optimum(fit.model, fit.lnl, point, np.zeros_like(point), categories)
        return self._maximise(nested.tree, model, embed(coordinates, optimum, model).point, tolerance)

    def rich_fit(self, tree: Tree, ascertainment: bool) -> Placed:
        """GTR+I+G4, or for proteins the best matrix with +F+I+G4. +ASC takes the place of +I."""
        fitter, families = self._fitter(tree), default_families(self._patterns.alphabet)
        coordinates, rates = fitter.coordinates, RICHEST_GAMMA[ascertainment]
        richest = dict.fromkeys(family.richest() for family in families if type(family) is type(families[0]))
        models = [Model.of(family, family.usual_modes[-1], rates) for family in richest]
        model, start = models[0], plain_start(coordinates, models[0])
        start = coordinates.with_rates(model, start, pinv=0.4 * coordinates.constant_share, alpha=0.8)
        if len(models) > 1:  # they are compared at the lengths and rates of the first
            start = fitter.maximise(model, start, None, SETTLED).point
            model = max(models, key=lambda model: fitter.evaluate(model, start)[0])
        return self._maximise(tree, model, start, ROUGH)

    def _maximise(self, tree: Tree, model: Model, start: Floats, tolerance: float) -> Placed:
        fitter = self._fitter(tree)
        return Placed(tree, fitter.coordinates.fit(fitter.maximise(model, start, None, tolerance)))

    def _fitter(self, tree: Tree) -> Fitter:
        if not self._last or shape_of(self._last.coordinates.table.tree) != shape_of(tree):
            self._last = Fitter(Coordinates(build_rows(self._patterns, tree)), 4, self._check)
        return self._last


def ml_tree(alignment: Alignment, start: Tree, ascertainment: bool, threads: int = 1) -> Tree:
    """Improve a binary tree under a rich model."""
    if alignment.taxa < 4:
        return start
    patterns = compress(alignment, start.tips)
    try:
        usable_searches(alignment, patterns, categories=4, models=1, threads=1)
    except InputError as error:
        raise InputError(f"{error} Or use --tree parsimony, since it is the tree search that needs so much.") from None
    with Threads(partial(TreeSearch, alignment, patterns), threads) as team:  # one task, with which the others help
        task = team.submit(lambda search: search.improve(search.rich_fit(start, ascertainment), ROUGH))
        return task.result().tree


def usable_searches(alignment: Alignment, patterns: Patterns, *, categories: int, models: int, threads: int) -> int:
    """How many of `threads` searches fit in memory at once. A run in which none does is refused."""
    shape = (alignment.taxa, alignment.sites, patterns.count, alignment.alphabet.size, categories, models)
    views = (alignment.taxa, alignment.alphabet.size, categories)
    each = min(patterns.count, most_viewed(*views)) * view_bytes(*views)
    return require_memory(lambda count: memory_needed(*shape, 2 * count) + count * each, threads, alignment.source)
