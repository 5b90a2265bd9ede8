"""Fit one model at a time on one alignment and topology. Each thread has its own Fitter."""

import math
from collections.abc import Callable
from dataclasses import dataclass

import numpy as np

from phylosel.fitting import climb_kernel as ck
from phylosel.fitting.coordinates import Coordinates, shape_decay
from phylosel.fitting.objective_kernel import EXCHANGE, FREE, FREQUENCIES, PINV, SCALE, SHAPE, Objective, ascend
from phylosel.likelihood.markov_kernel import eigensystem
from phylosel.likelihood.pruning_kernel import Floats
from phylosel.likelihood.workspace import Workspace
from phylosel.models.model import Model, Rates

TOLERANCE = 1e-4  # the gain in lnL that a fit may leave
_MAX_PAIRS = 80
_WORK_PER_CALL = 2e8  # multiplications between two chances for Python to hear of an interrupt


@dataclass(frozen=True, eq=False)
class Curvature:
    """What a climb has learnt of the inverse Hessian; see `climb_kernel`."""

    spread: Floats
    pairs: Floats
    pair_weights: Floats


@dataclass(frozen=True, eq=False)
class Optimum:
    model: Model
    lnl: float
    point: Floats
    categories: Floats  # the rates and the weights
    evaluations: int


class Fitter:
    def __init__(self, coordinates: Coordinates, categories: int, check: Callable[[], None] = lambda: None) -> None:
        """`check` is called now and then during a climb, and may raise to abandon it."""
        self.coordinates, self.check = coordinates, check
        self._workspace = Workspace(coordinates.table, categories)
        self._prepared: dict[Rates, tuple[Objective, ck.Climb]] = {}

    def on(self, coordinates: Coordinates) -> "Fitter":
        """A fitter for other data that answers to the same `check`."""
        return Fitter(coordinates, 1, self.check)

    def maximise(
        self, model: Model, start: Floats, curvature: Curvature | None, tolerance: float = TOLERANCE
    ) -> Optimum:
        """Climb from `start`, which `curvature` first moves into the model if it lies outside."""
        objective, climb = self._load(model)
        status, vectors = climb.status, climb.vectors
        self.coordinates.limit(model, vectors[ck.LOWER : ck.UPPER + 1], climb.leaders)
        vectors[ck.POINT] = start
        curvature = curvature or self.guess_curvature(model, start)
        count = len(curvature.pairs)
        vectors[ck.SPREAD] = curvature.spread
        climb.pairs[:count], climb.pair_weights[:count] = curvature.pairs, curvature.pair_weights
        status[:] = 0
        status[ck.PAIRS], status[ck.TOLERANCE] = count, tolerance
        ck.begin(climb)
        work = self.coordinates.table.size * model.rates.categories * 3 * len(objective.lanes) ** 2
        while not ascend(objective, climb, math.ceil(_WORK_PER_CALL / work)):
            self.check()
        self._climb = climb
        point, evaluations = vectors[ck.POINT].copy(), int(status[ck.EVALUATIONS])
        lnl = float(status[ck.VALUE])
        if status[ck.FAILURES] and model.rates.kind:  # the categories in hand are those of a rejected trial
            self.evaluate(model, point)
        return Optimum(model, lnl, point, objective.rates[:2].copy(), evaluations)

    def learnt_curvature(self) -> Curvature:
        """The curvature as the last `maximise` left it."""
        climb, count = self._climb, int(self._climb.status[ck.PAIRS])
        return Curvature(climb.vectors[ck.SPREAD].copy(), climb.pairs[:count].copy(), climb.pair_weights[:count].copy())

    def evaluate(self, model: Model, point: Floats, site_lnl: Floats | None = None) -> tuple[float, Floats]:
        """lnL and its gradient by every coordinate, ties aside. `site_lnl` receives each pattern's lnL."""
        objective, climb = self._load(model)
        if site_lnl is not None:
            objective = objective._replace(work=objective.work._replace(site_lnl=site_lnl))
        status = np.zeros(ck.STATUS_SIZE)
        status[ck.TOLERANCE] = np.inf
        climb.vectors[ck.TRIAL] = point
        ascend(objective, climb._replace(status=status, leaders=np.arange(len(point))), 1)
        return float(status[ck.VALUE]), climb.vectors[ck.GRADIENT].copy()

    def eigensystem(self, model: Model, point: Floats) -> tuple[Floats, Floats]:
        """Of the rate matrix at `point`: the eigenvalues, and U and V transposed."""
        self.evaluate(model, point)
        return eigensystem(self._prepared[model.rates][0].markov)

    def guess_curvature(self, model: Model, point: Floats) -> Curvature:
        """A diagonal from the sampling variance of counts: of sites, and of the substitutions that `point` implies."""
        b, sites, rates = self.coordinates.branches, self.coordinates.sites, model.rates
        changes = sites * np.minimum(self.coordinates.lengths(point), 0.3).sum() + 1
        spread = np.zeros(len(point))
        spread[:b] = (point[:b] > 0) / (4 * sites)
        p, own = point[b:], spread[b:]
        if model.is_dna:
            exchange = np.exp(p[EXCHANGE:FREQUENCIES])
            own[EXCHANGE : FREQUENCIES - 1] = 1 / (changes * exchange[:-1] / exchange.sum() + 0.5)
            own[FREQUENCIES:SCALE] = 4 / (sites + changes)
        own[PINV] = rates.invariant * 2 / min(sites, changes)
        own[SHAPE] = (rates.kind == "G") * 0.3 / min(sites, changes)
        own[FREE:] = 4 * rates.categories / min(sites, changes)
        return Curvature(spread, np.empty((0, 2, len(point))), np.empty((0, 3)))

    def _load(self, model: Model) -> tuple[Objective, ck.Climb]:
        if model.rates not in self._prepared:
            self._prepared[model.rates] = self._prepare(model.rates)
        objective, climb = self._prepared[model.rates]
        if model.matrix:
            exchange = objective.markov.exchange
            upper = np.triu_indices_from(exchange, 1)
            exchange[upper] = exchange.T[upper] = model.matrix.exchangeabilities
            objective.work.frequencies[:] = self.coordinates.protein_frequencies(model)
            objective.markov.values[0] = 1  # no rate matrix has this eigenvalue, so the kernel decomposes anew
        return objective, climb

    def _prepare(self, rates: Rates) -> tuple[Objective, ck.Climb]:
        coordinates, table, k = self.coordinates, self.coordinates.table, rates.categories
        if k > self._workspace.categories:
            self._prepared.clear()
            self._workspace = Workspace(table, k)
        objective = Objective(
            table.rows,
            *self._workspace.arrays(k),
            lanes=(0,) * table.patterns.alphabet.size,
            rates=np.array([[1.0] * k, [1 / k] * k, [0.0] * k]),
            offset=coordinates.offset,
            decay=shape_decay(rates),
            median=rates.median,
            ascertainment=rates.ascertainment,
        )
        size = coordinates.size(rates)
        vectors = np.zeros((ck.VECTORS, size))
        vectors[ck.REACH, coordinates.branches :] = 1.5
        vectors[ck.REACH, coordinates.branches + PINV : coordinates.branches + FREE] = 0.5, 0.25
        pairs, weights = np.empty((_MAX_PAIRS, 2, size)), np.empty((_MAX_PAIRS, 3))
        return objective, ck.Climb(np.zeros(ck.STATUS_SIZE), vectors, np.arange(size), pairs, weights)
