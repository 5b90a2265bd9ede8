"""Fit a set of models on one topology, each from a fixed relative.

Models that share a rate model and a frequency mode form a group. Its richest model, the hub, is explored from several
starts and keeps each mode that it finds, with the curvature there. Every other model then starts, in each mode, from
the closest model above it, and borrows the hub's curvature.
"""

from collections import defaultdict
from collections.abc import Callable, Iterable, Sequence
from dataclasses import dataclass, replace
from functools import lru_cache

import numpy as np

from phylosel.fitting.fitter import TOLERANCE, Curvature, Fitter, Optimum
from phylosel.likelihood.pruning_kernel import Floats
from phylosel.models.model import Model
from phylosel.models.schemes import GTR
from phylosel.search.starts import embed, exploring_starts, plain_start, simpler_rates
from phylosel.search.workers import Pending, Workers

HUB_TOLERANCE = TOLERANCE / 10
MODE_MARGIN = 5.0  # a mode is dropped once it is this far below the best, in lnL
NESTING_SLACK = 2e-3


@dataclass(frozen=True, eq=False)
class Mode:
    optimum: Optimum
    curvature: Curvature


Modes = list[Mode]  # the best first


class Search:
    def __init__(self, workers: Workers) -> None:
        self._workers = workers
        self._modes: dict[Model, Pending[Modes]] = {}
        self.optima: dict[Model, Optimum] = {}

    def fit(self, models: Sequence[Model], fitted: Callable[[], None]) -> None:
        """Add the models' optima to `optima`, calling `fitted` after each."""
        hubs, spokes = _plan(tuple(models))
        for hub in hubs:
            self._submit_hub(hub)
        for model, above in spokes:
            self._modes[model] = self._workers.submit(_descend, model, [self._modes[parent] for parent in above])
        for model in models:
            self.optima[model] = self._modes[model].result()[0].optimum
            fitted()
        self._mend_nesting()

    def _submit_hub(self, hub: Model) -> Pending[Modes]:
        if hub not in self._modes:
            below = [self._submit_hub(replace(hub, rates=rates)) for rates in simpler_rates(hub.rates)]
            self._modes[hub] = self._workers.submit(_explore, hub, below)
        return self._modes[hub]

    def _mend_nesting(self) -> None:
        """Restart each model that lies below one nested in it from that one's estimates, until none does."""
        models = tuple(self.optima)
        nested, tried = _nesting(models), set()
        while True:
            optima = [self.optima[model] for model in models]
            lnl = np.array([optimum.lnl for optimum in optima])
            inner = np.where(nested, lnl[:, None], -np.inf)
            best = inner.argmax(axis=0)
            faults = {(i, optima[best[i]]) for i in np.flatnonzero(inner.max(axis=0) > lnl + NESTING_SLACK)} - tried
            if not faults:
                return
            tried |= faults
            for pending in [self._workers.submit(_restart, models[i], start) for i, start in faults]:
                optimum = pending.result()
                self.optima[optimum.model] = max(self.optima[optimum.model], optimum, key=lambda o: o.lnl)


@lru_cache(maxsize=16)
def _plan(models: tuple[Model, ...]) -> tuple[list[Model], list[tuple[Model, list[Model]]]]:
    """The hubs, and the other models from rich to simple, each with the models just above it."""
    groups = defaultdict(list)
    for model in sorted(models, key=lambda model: -model.free_parameters):
        groups[model.rates, model.frequency_mode].append(model)
    hubs, spokes = [], []
    for members in groups.values():
        if members[0].is_dna and not all(model.nested_in(members[0]) for model in members):
            members.insert(0, replace(members[0], scheme=GTR))
        hubs.append(members[0])
        for i, model in enumerate(members[1:], 1):
            above = [other for other in members[:i] if model.nested_in(other)] or members[:1]
            spokes.append((model, [other for other in above if other.free_parameters == above[-1].free_parameters]))
    spokes.sort(key=lambda spoke: spoke[0].rates.free_parameters - spoke[0].free_parameters)
    return hubs[::-1], spokes


@lru_cache(maxsize=16)
def _nesting(models: tuple[Model, ...]) -> Floats:
    """[small, large]: whether the first is nested in the second."""
    return np.array([[small.nested_in(large) for large in models] for small in models])


def _explore(fitter: Fitter, hub: Model, below: list[Pending[Modes]]) -> Modes:
    coordinates = fitter.coordinates
    simpler = [pending.result()[0].optimum for pending in below]
    starts = [start for optimum in simpler for start in exploring_starts(coordinates, optimum, hub.rates)]
    modes = []
    for start in starts or [plain_start(coordinates, hub)]:
        modes.append(Mode(fitter.maximise(hub, start, None, HUB_TOLERANCE), fitter.learnt_curvature()))
    for optimum in simpler:
        if optimum.lnl > max(mode.optimum.lnl for mode in modes) + NESTING_SLACK:
            modes.append(Mode(_restart(fitter, hub, optimum), fitter.learnt_curvature()))
    return _distinct(modes, coordinates.branches)


def _descend(fitter: Fitter, model: Model, above: list[Pending[Modes]]) -> Modes:
    closest = min((pending.result() for pending in above), key=lambda modes: modes[0].optimum.lnl)
    modes = [Mode(fitter.maximise(model, mode.optimum.point, mode.curvature), mode.curvature) for mode in closest]
    return _distinct(modes, fitter.coordinates.branches)


def _restart(fitter: Fitter, model: Model, nested: Optimum) -> Optimum:
    return fitter.maximise(model, embed(fitter.coordinates, nested, model.rates), None, HUB_TOLERANCE)


def _distinct(modes: Iterable[Mode], branches: int) -> Modes:
    """The modes that are worth following, each once."""
    kept: Modes = []
    for mode in sorted(modes, key=lambda mode: -mode.optimum.lnl):
        if not kept or kept[0].optimum.lnl - MODE_MARGIN < mode.optimum.lnl < kept[-1].optimum.lnl - NESTING_SLACK:
            kept.append(mode)
    return kept
