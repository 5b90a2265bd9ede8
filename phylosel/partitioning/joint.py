"""Fit branch lengths that several subsets share, together with all the subsets' parameters.

Given the lengths, the subsets are independent. So the optimiser varies the lengths alone, and at each trial every
subset is fitted to its own optimum. There a subset's parameters have no slope, so the gradient of that profile
likelihood is just the sum of the subsets' gradients by the lengths.
"""

from collections.abc import Callable, Iterable, Sequence
from functools import partial
from itertools import count

import numpy as np
from msgspec import Struct

from phylosel.data.arrays import Floats
from phylosel.engine import records
from phylosel.engine.coordinates import Optimum, length_bounds
from phylosel.engine.curvature import Curvature
from phylosel.engine.fitter import Fitter, new_lbfgs
from phylosel.engine.rows import RowTable
from phylosel.models.estimates import Fit
from phylosel.partitioning.linked_lengths import FixedLengths
from phylosel.partitioning.subsets import SubsetData

_LONGEST_START = 0.3  # substitutions per site
_PATIENCE, _STALLED = 100, 10  # so many trials that gain so few tolerances crawl along the limit of a subset's rate
_INNER_SHARE = 0.01  # of the tolerance: a subset that stops short of its optimum bends the gradient


class Joint(Struct, frozen=True):
    lengths: tuple[float, ...]  # those of the average site
    fits: tuple[Fit, ...]


class _Profiled(Struct, frozen=True, eq=False):
    """A subset at its optimum on one trial's lengths."""

    coordinates: FixedLengths
    optimum: Optimum
    curvature: Curvature
    gradient: Floats


def fit_jointly(
    subsets: Sequence[SubsetData],
    starts: Sequence[Fit],
    tolerance: float,
    each: Callable[..., Iterable[_Profiled]] = map,
) -> Joint:
    """Start from the lengths of the subsets' tree. `each` is a `map` that keeps order, and may use threads."""
    tables, sites = [data.table() for data in subsets], np.array([data.alignment.sites for data in subsets])
    scaled, offset = subsets[0].branches == "proportional", 0.1 / sites.sum()
    start = subsets[0].tree.lengths
    if scaled:  # the subsets' rates take up the scale, and the guess of curvature suits unsaturated lengths
        start = start * min(1, _LONGEST_START / start.max())
    state = _optimiser(start, offset, sites.sum(), tolerance)
    drive = records.DRIVE.bind(state)
    drive(True)
    best: Sequence[Fit | _Profiled] = starts
    checked = -np.inf
    for evaluation in count(1):
        trial = state.vectors[records.TRIAL]
        lengths = (trial**2 - offset).clip(*length_bounds(sites.sum()))
        profiles = list(each(partial(_profile, lengths, scaled, tolerance * _INNER_SHARE), tables, best))
        lnl = sum(profile.optimum.lnl for profile in profiles)
        if best is starts or lnl > state.status[records.VALUE]:
            best = reached = profiles
        state.vectors[records.TRIAL_GRADIENT] = 2 * trial * sum(profile.gradient for profile in profiles)
        state.status[records.TRIAL_VALUE] = lnl
        if not drive(False):
            break
        if evaluation % _PATIENCE == 0:
            if state.status[records.VALUE] < checked + _STALLED * tolerance:
                break
            checked = state.status[records.VALUE]
    fits = tuple(profile.coordinates.fit(profile.optimum) for profile in reached)
    mean = np.average([fit.branch_lengths for fit in fits], axis=0, weights=sites)
    return Joint(tuple(mean.tolist()), fits)


def _optimiser(lengths: Floats, offset: float, sites: int, tolerance: float) -> records.Lbfgs:
    """In the square roots of the lengths, as for a single model."""
    status, vectors, *_ = state = new_lbfgs(len(lengths))
    status[records.TOLERANCE] = tolerance
    vectors[records.POINT], vectors[records.DIAGONAL] = np.sqrt(lengths + offset), 1 / (4 * sites)
    vectors[records.LOWER], vectors[records.UPPER] = np.sqrt(np.add(length_bounds(sites), offset))
    return state


def _profile(lengths: Floats, scaled: bool, tolerance: float, table: RowTable, last: Fit | _Profiled) -> _Profiled:
    """The Fitter is made anew each time, so that memory grows with the threads and not with the subsets."""
    coordinates = FixedLengths(table, lengths, scaled=scaled)
    if isinstance(last, Fit):
        model, start, curvature = last.model, coordinates.point(last), None
    else:
        model, start, curvature = last.optimum.model, coordinates.hold(last.optimum.point), last.curvature
    fitter = Fitter(coordinates)
    optimum = fitter.maximise(model, start, curvature, tolerance)
    curvature = fitter.learnt_curvature()
    gradient = coordinates.length_gradient(fitter.evaluate(model, optimum.point)[1])
    return _Profiled(coordinates, optimum, curvature, gradient)
