"""Fit one model at a time on one alignment and topology. Each thread has its own Fitter."""

import math
from collections.abc import Callable, Mapping
from typing import NamedTuple

import numpy as np

from phylosel.data.arrays import Floats
from phylosel.engine import records
from phylosel.engine.coordinates import Coordinates, Optimum
from phylosel.engine.curvature import Curvature, guess_curvature, measure_curvature
from phylosel.engine.layout import Layout, layout_of, symmetric
from phylosel.engine.plateau import plateau_moves
from phylosel.engine.records import Lbfgs, Objective
from phylosel.engine.sharing import bind_shared, new_board
from phylosel.engine.weights import MOST_WEIGHT_PAIRS, many_weights, weight_curvature
from phylosel.engine.workspace import Workspace, with_own_scratch
from phylosel.models.estimates import Fit
from phylosel.models.model import Model
from phylosel.models.parameters import Values

TOLERANCE = 3e-4  # the gain in lnL that a fit may leave
_NEAR_ENOUGH_TO_MEASURE = 3.0  # in lnL: far from the optimum, its curvature cannot be seen
_PATIENCE, _MAX_PATIENCE = 20, 2000  # evaluations before the curvature is measured anew; it doubles each time
_MAX_PAIRS = 64
_MANY_BRANCHES, _MOST_SLACK = 2000, 10  # beyond so many, the tolerance grows with the tree, up to this factor
_WORTH_HELP = 2e5  # rows times states squared: with so many, one class takes a tenth of a millisecond
_WORK_PER_CALL = 2e8  # multiplications between two chances for Python to hear of an interrupt


class Target(NamedTuple):
    """A fit that stays below this lnL may leave a share of its shortfall, since only reaching it would matter."""

    lnl: float
    share: float


_NO_TARGET = Target(0.0, 0.0)


class _Problem(NamedTuple):
    """The kernel, bound to arrays that suit all models of one `Layout.key`."""

    objective: Objective
    state: Lbfgs
    ascend: Callable[[int], int]


def new_lbfgs(size: int, pairs: int = _MAX_PAIRS) -> Lbfgs:
    status, vectors = np.zeros(records.STATUS_SIZE), np.zeros((records.VECTORS, size))
    return Lbfgs(status, vectors, np.arange(size), np.empty((pairs, 2, size)), np.empty((pairs, 3)))


class Fitter:
    def __init__(self, coordinates: Coordinates, classes: int = 1, check: Callable[[], None] = lambda: None) -> None:
        """Room is made for at least so many site classes. `check` is called now and then, and may raise to stop."""
        self.coordinates, self.check, self._least_classes = coordinates, check, classes
        self._workspace: Workspace | None = None
        self._problems: dict[object, _Problem] = {}
        self._loaded: Layout | None = None  # the model whose fixed values are in the workspace
        table = coordinates.table
        self._evaluations_per_call = _WORK_PER_CALL / (3 * table.size * table.patterns.alphabet.size**2)
        # What is left to gain is a sum over the branches, so on a huge tree each is as exact with more left in all.
        self.slack = min(max(1, table.branches / _MANY_BRANCHES), _MOST_SLACK)

    def maximise(
        self,
        model: Model,
        start: Floats,
        curvature: Curvature | None,
        tolerance: float = TOLERANCE,
        held: Mapping[int, float] | None = None,
        target: Target = _NO_TARGET,
        patience: int = _PATIENCE,
    ) -> Optimum:
        """Optimise from `start`, which `curvature` first moves into the model if it lies outside.

        `held` fixes coordinates at given values. After `patience` evaluations the curvature is measured anew.
        """
        optimum = self._maximise(model, start, curvature, tolerance, held, target, patience)
        while tolerance <= TOLERANCE and not held:
            moves = plateau_moves(self.coordinates, optimum)
            better = next((point for point in moves if self.evaluate(model, point)[0] > optimum.lnl + TOLERANCE), None)
            if better is None:
                break
            optimum = self._maximise(model, better, None, tolerance, held, target, patience)
        return optimum

    def _maximise(
        self,
        model: Model,
        start: Floats,
        curvature: Curvature | None,
        tolerance: float,
        held: Mapping[int, float] | None,
        target: Target,
        patience: int,
    ) -> Optimum:
        self._load(model)
        objective, (status, vectors, tie_index, _, _), _ = self._problem
        point, bounds = vectors[records.POINT], vectors[records.LOWER : records.UPPER + 1]
        self.coordinates.limit(model, bounds, tie_index)
        for coordinate, value in (held or {}).items():
            bounds[:, tie_index == tie_index[coordinate]] = value
        status[records.TARGET], status[records.TARGET_SHARE] = target
        if curvature is None:
            self._ascend(start, self.guess_curvature(model, start), _NEAR_ENOUGH_TO_MEASURE, 2 * patience)
        done = curvature is not None and self._ascend(start, curvature, tolerance, patience)
        while not done and patience < _MAX_PATIENCE:
            start, patience = point.copy(), 2 * patience
            guess = self.guess_curvature(model, start).diagonal
            probed, weights = bounds.copy(), many_weights(self.coordinates, model)
            probed[:, weights or slice(0)] = 0.0
            measured = measure_curvature(self._gradients, start, guess, probed, tie_index, self.coordinates.colours)
            if weights:
                measured = weight_curvature(self.coordinates, model, start, measured, self.posteriors(model, start))
            done = self._ascend(start, measured, tolerance, patience)
        if model.rates.kind and status.item(records.FAILURES):  # the categories in hand are those of a rejected trial
            self._gradients(point[None])
        lnl, gradient = status.item(records.VALUE), vectors[records.GRADIENT].copy()
        return Optimum(model, lnl, point.copy(), gradient, objective.parameters.rates[:2].copy())

    def learnt_curvature(self) -> Curvature:
        """The curvature as the last `maximise` left it."""
        status, vectors, _, pairs, weights = self._problem.state
        diagonal, measured_at = vectors[records.DIAGONAL : records.MEASURED_AT + 1].copy()
        count = int(status[records.PAIRS])
        return Curvature(diagonal, pairs[:count].copy(), weights[:count].copy(), measured_at)

    def guess_curvature(self, model: Model, point: Floats) -> Curvature:
        return guess_curvature(self.coordinates, model, point)

    def evaluate(self, model: Model, point: Floats) -> tuple[float, Floats]:
        """lnL and its gradient by every coordinate, ties aside."""
        self._load(model)
        (gradient,) = self._gradients(np.asarray(point)[None])
        return self._problem.state.status.item(records.TRIAL_VALUE), gradient

    def objective(self, model: Model) -> Objective:
        """For another kernel. It stays this model's until the fitter is next used."""
        self._load(model)
        return self._problem.objective

    def evaluations_per_call(self) -> int:
        """Of the model in hand: as many as a kernel may make before Python has to look for an interrupt."""
        return math.ceil(self._evaluations_per_call / len(self._problem.objective.work.sites))

    def pattern_lnl(self, fit: Fit) -> Floats:
        """The lnL of each pattern under estimates that may come from other data, counted frequencies included."""
        return self.pattern_lnls(fit.model, self.coordinates.point(fit)[None], fit.values)[0]

    def pattern_lnls(self, model: Model, points: Floats, values: Mapping[str, Values] | None = None) -> Floats:
        """[point, pattern]"""
        terms = self.lnl_terms(model, points, values)
        return terms[:, : self.coordinates.table.patterns.count] - terms[:, -1:]

    def posteriors(self, model: Model, point: Floats, values: Mapping[str, Values] | None = None) -> Floats:
        """[class, pattern], as in `SiteClasses`. What a pattern's lack of 1 belongs to the invariant class."""
        self._load(model, values)
        objective, state, _ = self._problem
        found = np.empty((model.classes, self.coordinates.table.patterns.count))
        state.vectors[records.TRIAL] = point
        self._bind(objective._replace(work=objective.work._replace(posteriors=found)), state)(records.LNL_ONLY)
        self.check()
        return found

    def lnl_terms(self, model: Model, points: Floats, values: Mapping[str, Values] | None = None) -> Floats:
        """At each point: the patterns' ln L, zeros to fill a vector, and ln of the chance that a site is observed."""
        self._load(model, values)
        (objective, state, ascend), patterns = self._problem, self.coordinates.table.patterns
        terms = np.zeros((len(points), patterns.count // 4 * 4 + 4))
        own = objective.work.pattern_lnl[: patterns.count]
        trial = state.vectors[records.TRIAL]
        observed = terms[:, : patterns.count]
        for i, point in enumerate(points):
            trial[...] = point
            ascend(records.LNL_ONLY)
            observed[i] = own
            if model.rates.ascertainment:
                terms[i, -1] = (
                    (own * patterns.weights).sum() - state.status[records.TRIAL_VALUE]
                ) / self.coordinates.sites
            self.check()
        return terms

    def _ascend(self, start: Floats, curvature: Curvature, tolerance: float, limit: int) -> bool:
        """Return whether the optimiser converged within the limit on evaluations."""
        _, (status, vectors, _, pairs, weights), ascend = self._problem
        vectors[records.POINT], vectors[records.DIAGONAL], count = start, curvature.diagonal, len(curvature.pairs)
        pairs[:count], weights[:count] = curvature.pairs, curvature.pair_weights
        status[records.PAIRS], status[records.TOLERANCE], status[records.EVALUATIONS] = count, tolerance * self.slack, 0
        vectors[records.MEASURED_AT], status[records.RESCALE] = curvature.measured_at, curvature.rescale
        done, spent, per_call = 0, 0, self.evaluations_per_call()
        while not done and spent < limit:
            done = ascend(min(per_call, limit - spent))
            spent = int(status.item(records.EVALUATIONS))
            self.check()
        return bool(done)

    def _gradients(self, points: Floats) -> Floats:
        vectors, gradients = self._problem.state.vectors, np.empty_like(points)
        for i, point in enumerate(points):
            vectors[records.TRIAL] = point
            self._problem.ascend(records.WITH_GRADIENT)
            gradients[i] = vectors[records.TRIAL_GRADIENT]
            self.check()
        return gradients

    def _load(self, model: Model, values: Mapping[str, Values] | None = None) -> None:
        """Make it the current problem, with those of its values that have no coordinates."""
        layout = layout_of(model)
        if layout is self._loaded and not values:
            return
        self._problem = self._problems.get(layout.key) or self._prepare(layout)
        work, parameters = self._problem.objective.work, self._problem.objective.parameters
        parameters.base[:], parameters.stale[:], groups = layout.base, True, len(model.alphabet.groups) or 1
        for number, ((family, *_), (block, _)) in enumerate(zip(model.components, model.component_blocks, strict=True)):
            if block.name not in layout.places:
                own = (
                    values[block.name]
                    if values
                    else block.fixed or family.counted(self.coordinates.counted_frequencies)
                )
                work.frequencies[number, : len(own)] = np.multiply(own, groups)  # a site's group is known
                if (base := family.base(own)) is not family.design.base:
                    parameters.base[number] = symmetric(base, len(own))
        self._loaded = None if values else layout

    def _prepare(self, layout: Layout) -> _Problem:
        coordinates, model, space = self.coordinates, layout.model, self._workspace
        components, classes = len(model.components), model.classes
        if not space or space.components != components or space.classes < classes:
            self._problems.clear()
            space = self._workspace = Workspace(coordinates.table, components, max(classes, self._least_classes))
        parameters, board = layout.parameters(coordinates.offset), new_board(classes)
        objective = Objective(coordinates.table.rows, *space.arrays(classes), parameters, board)
        state = new_lbfgs(coordinates.size(model), _MAX_PAIRS + (MOST_WEIGHT_PAIRS if model.is_mixture else 0))
        state.vectors[records.STEP_LIMIT, coordinates.branches :] = layout.step_limits
        state.status[records.LEAST_DIAGONAL] = 1 / (4 * coordinates.sites)
        self._problems[layout.key] = _Problem(objective, state, self._bind(objective, state))
        return self._problems[layout.key]

    def _bind(self, objective: Objective, state: Lbfgs) -> Callable[[int], int]:
        table = self.coordinates.table
        states = table.patterns.alphabet.size
        return bind_shared(
            records.ASCEND,
            lambda helping: (with_own_scratch(objective, table) if helping else objective, state),
            helpers=len(objective.work.sites) - 1 if table.size * states**2 > _WORTH_HELP else 0,
            states=states,
        )
