"""Fit a set of models on one topology, each from fixed relatives.

Models that share a rate model and a frequency mode form a group. Its richest model, the hub, is explored from several
starts and keeps each mode that it finds, with the curvature there. Every other model then starts, in each mode, from
the closest model above it, and borrows the hub's curvature.
"""

from collections import defaultdict
from collections.abc import Callable, Sequence
from dataclasses import replace
from functools import lru_cache
from typing import Any

import numpy as np
from numpy.typing import NDArray

from phylosel.fitting.fitter import Fitter, Optimum
from phylosel.models.model import Model
from phylosel.models.schemes import GTR, free_rates
from phylosel.search.modes import SAME_LNL, Mode, Modes, descend, explore, first_mode, restart
from phylosel.search.starts import simpler_rates
from phylosel.search.swaps import SHAKES, Swap, distinct_swaps, find_swaps
from phylosel.search.workers import Pending, Workers


class Search:
    def __init__(self, workers: Workers) -> None:
        self._workers = workers
        self._modes: dict[Model, Pending[Modes]] = {}
        self._swaps: list[Pending[list[Swap]]] = []
        self.optima: dict[Model, Optimum] = {}

    def fit(self, models: Sequence[Model], fitted: Callable[[], None]) -> None:
        """Add the models' optima to `optima`, calling `fitted` after each."""
        hubs, spokes = _plan(tuple(models))
        for hub in hubs:
            self._submit_hub(hub, hubs[0])
        for model, parents, relatives in spokes:
            above, simpler = [self._modes[m] for m in parents], [self._modes[m] for m in relatives]
            self._modes[model] = self._workers.submit(_spoke, model, above, simpler, after=above + simpler)
        for model in (*hubs, *(spoke[0] for spoke in spokes)):
            self._modes[model].result()
            if model in models:
                fitted()
        self.optima |= {model: self._modes[model].result()[0].optimum for model in models}
        self._mend_nesting()

    def _submit_hub(self, hub: Model, first: Model) -> Pending[Modes]:
        """Hubs with other frequencies than the `first` start from its counterparts."""
        if hub in self._modes:
            return self._modes[hub]
        simpler = [self._submit_hub(replace(hub, rates=rates), first) for rates in simpler_rates(hub.rates)]
        counterpart = replace(first, rates=hub.rates)
        known = None
        if hub != counterpart and hub.scheme == first.scheme and first.frequency_mode != "equal":
            known = self._submit_hub(counterpart, first)
        elif not simpler:
            known = self._workers.submit(lambda fitter: [first_mode(fitter, hub)])
        if known and not self._swaps:
            self._swaps = [self._workers.submit(_shake, known, seed, after=[known]) for seed in range(SHAKES)]
        after: list[Pending[Any]] = [*simpler, *self._swaps, *filter(None, [known])]
        self._modes[hub] = self._workers.submit(_hub, hub, known, simpler, self._swaps, after=after)
        return self._modes[hub]

    def _mend_nesting(self) -> None:
        """Restart each model that lies below one nested in it from that one's estimates, until none does."""
        models = tuple(self.optima)
        nested = _nesting(models)
        tried: set[tuple[int, Optimum]] = set()
        while True:
            optima = list(self.optima.values())
            lnl = np.array([optimum.lnl for optimum in optima])
            order = np.argsort(-lnl, kind="stable")
            best = order[nested[order].argmax(axis=0)]
            faults = {(int(i), optima[best[i]]) for i in np.flatnonzero(lnl[best] > lnl + SAME_LNL)} - tried
            if not faults:
                return
            tried |= faults
            for pending in [self._workers.submit(restart, models[i], start) for i, start in faults]:
                optimum = pending.result().optimum
                self.optima[optimum.model] = max(self.optima[optimum.model], optimum, key=lambda found: found.lnl)


def _shake(fitter: Fitter, known: Pending[Modes], seed: int) -> list[Swap]:
    mode: Mode = known.result()[0]
    return find_swaps(fitter, mode.optimum, mode.curvature, seed)


def _hub(
    fitter: Fitter,
    model: Model,
    known: Pending[Modes] | None,
    simpler: list[Pending[Modes]],
    shakes: list[Pending[list[Swap]]],
) -> Modes:
    swaps = distinct_swaps(fitter.coordinates, [swap for shake in shakes for swap in shake.result()])
    return explore(fitter, model, known.result() if known else [], _best(simpler), swaps)


def _spoke(fitter: Fitter, model: Model, above: list[Pending[Modes]], simpler: list[Pending[Modes]]) -> Modes:
    closest = min((pending.result() for pending in above), key=lambda modes: modes[0].optimum.lnl)
    return descend(fitter, model, closest, _best(simpler))


def _best(fits: list[Pending[Modes]]) -> list[Optimum]:
    return [pending.result()[0].optimum for pending in fits]


@lru_cache(maxsize=16)
def _plan(models: tuple[Model, ...]) -> tuple[list[Model], list[tuple[Model, list[Model], list[Model]]]]:
    """The hubs; and the other models from rich to simple, with the models just above each and any to explore from."""
    groups = defaultdict(list)
    for model in sorted(models, key=lambda m: (m.frequency_mode != "ml", m.rates.free_parameters, -m.free_parameters)):
        groups[model.rates, model.frequency_mode].append(model)
    hubs, spokes, present = [], [], set(models)
    for members in groups.values():
        if members[0].is_dna and not all(model.nested_in(members[0]) for model in members):
            members.insert(0, replace(members[0], scheme=GTR))
        hubs.append(members[0])
        for i, model in enumerate(members[1:], 1):
            above = [other for other in members[:i] if model.nested_in(other)] or members[:1]
            parents = [other for other in above if other.free_parameters == above[-1].free_parameters]
            # One rate for all changes reads homoplasy so differently that it has modes of its own.
            far = model.is_dna and not free_rates(model.scheme)
            simpler = [replace(model, rates=rates) for rates in simpler_rates(model.rates)] if far else []
            spokes.append((model, parents, [other for other in simpler if other in present]))
    return hubs, spokes


@lru_cache(maxsize=16)
def _nesting(models: tuple[Model, ...]) -> NDArray[np.bool_]:
    """[small, large]: whether the first is nested in the second. Base and rate model nest independently."""

    def among(parts: list[Model]) -> NDArray[np.bool_]:
        distinct = {part: i for i, part in enumerate(dict.fromkeys(parts))}
        index = [distinct[part] for part in parts]
        return np.array([[small.nested_in(large) for large in distinct] for small in distinct])[np.ix_(index, index)]

    bases = [replace(model, rates=models[0].rates) for model in models]
    return among(bases) & among([replace(models[0], rates=model.rates) for model in models])
