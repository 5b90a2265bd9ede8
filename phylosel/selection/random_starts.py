"""Starts far from a model's optimum, each kind aimed at one kind of local optimum."""

import math
import random
from functools import cache

import numpy as np

from phylosel.data.arrays import Floats
from phylosel.engine.coordinates import Coordinates, Optimum

_LONGEST_FACTOR = 20.0
_SAME_RATE = 0.2  # a range of FreeRate rates
_MODERATE = (-1, 2)  # the range of log exchangeabilities around their median, in an unsaturated alignment


class _Stream(random.Random):
    def log_uniform(self, low: float, high: float) -> float:
        return low * (high / low) ** self.random()

    def shaken(self, values: Floats, sigma: float) -> Floats:
        return values * [self.lognormvariate(0, sigma) for _ in values]


class RandomStarts:
    """Each model draws from a stream of its own, so it gets the same starts in any list of candidates."""

    def __init__(self, coordinates: Coordinates) -> None:
        self._coordinates = coordinates
        self._stream = cache(_Stream)  # by its seed

    def around(self, optimum: Optimum) -> list[Floats]:
        coordinates, model = self._coordinates, optimum.model
        stream, own = self._stream(model.name), coordinates.lengths(optimum.point)
        short, moderate = _short_lengths(coordinates, optimum), _moderate_rates(coordinates, optimum)
        uniform, log_uniform, shaken = stream.uniform, stream.log_uniform, stream.shaken

        def start(lengths: Floats, rates: Floats | None, invariant: float, alpha: float) -> Floats:
            return _start(coordinates, optimum, lengths, rates, invariant * coordinates.constant_share, alpha)

        scale, saturated = log_uniform(3, 300), moderate.copy()
        saturated[list(stream.choice(model.family.fast_sets))] *= scale
        starts = [
            # A long tree, on which transitions are saturated
            start(shaken(short * scale, 1), shaken(saturated, 1), uniform(0.5, 1), log_uniform(0.03, 0.5)),
            # A few long branches, and nearly every constant site invariable
            start(shaken(short * log_uniform(1, 30), 2), None, uniform(0.9, 1), log_uniform(0.03, 30)),
            # Any rates
            start(shaken(short * log_uniform(0.5, 10), 1), shaken(moderate, 2), uniform(0, 1), log_uniform(0.05, 5)),
            # A short tree
            start(shaken(short, 1), moderate, uniform(0, 1), log_uniform(0.1, 5)),
            # The same parameters, with the changes on other branches
            coordinates.with_lengths(optimum.point, shaken(own + 0.3 * own.mean(), 1.5)),
        ]
        if not model.family.block:  # it has no rates to vary
            del starts[2]
        if model.rates.kind == "R" and np.ptp(optimum.categories[0]) < _SAME_RATE:  # no gradient would part them
            return [self._rare(optimum, point) for point in starts]
        return starts

    def with_rare_category(self, optimum: Optimum) -> list[Floats]:
        """Under FreeRate: near the optimum's lengths and far from them."""
        coordinates, stream = self._coordinates, self._stream(optimum.model.name + " rare")
        own = coordinates.lengths(optimum.point)
        shaken = (stream.shaken(own + 0.3 * own.mean(), sigma) for sigma in (0.3, 1.5))
        return [self._rare(optimum, coordinates.with_lengths(optimum.point, lengths)) for lengths in shaken]

    def _rare(self, optimum: Optimum, point: Floats) -> Floats:
        """The lightest category becomes a few saturated sites, on a tree as much longer as they need."""
        coordinates, stream = self._coordinates, self._stream(optimum.model.name + " rare")
        rates, weights = np.delete(optimum.categories, optimum.categories[1].argmin(), axis=1)
        rates, weights = rates * (weights.sum() / (rates * weights).sum()), weights / weights.sum()
        rate, weight = stream.log_uniform(4, 100), stream.log_uniform(0.003, 0.2)
        mean, pinv = 1 - weight + weight * rate, -math.expm1(-point[coordinates.pinv_at])
        categories = [*rates / mean, rate / mean], [*weights * (1 - weight), weight]
        longer = coordinates.with_lengths(point, coordinates.lengths(point) * mean)
        return coordinates.with_rates(optimum.model, longer, pinv, None, *categories)

    def further(self, optimum: Optimum) -> list[Floats]:
        """On a saturated tree: with each set of fast rates faster still, and with the tree longer to match."""
        coordinates, model, starts = self._coordinates, optimum.model, []
        lengths, (pinv, alpha) = coordinates.lengths(optimum.point), coordinates.pinv_and_alpha(optimum)
        for fast in model.family.fast_sets:
            factor, rates = _LONGEST_FACTOR ** self._stream(model.name).random(), _moderate_rates(coordinates, optimum)
            rates[list(fast)] = rates.max(initial=1) * _LONGEST_FACTOR * factor
            start = _start(coordinates, optimum, lengths * factor, rates, pinv or 0.0, (alpha or 1.0) / factor**0.25)
            starts.append(start)
        return starts


def short_start(coordinates: Coordinates, optimum: Optimum) -> Floats:
    """For a model that may have inherited a saturated tree from a richer relative."""
    lengths, rates = _short_lengths(coordinates, optimum), _moderate_rates(coordinates, optimum)
    return _start(coordinates, optimum, lengths, rates, pinv=0.6 * coordinates.constant_share, alpha=0.5)


def borrowed_start(coordinates: Coordinates, optimum: Optimum, other: Optimum) -> Floats:
    """For the model of `optimum`, at the optimum of another of its kind. +I and +G stand in for each other.

    So a missing pinv becomes most of the constant sites, and a missing alpha is small if it replaces +I, else large.
    """
    rates, theirs = optimum.model.rates, other.model.rates
    if rates == theirs:
        return other.point
    pinv, alpha = coordinates.pinv_and_alpha(other)
    if theirs.kind and pinv is None and not rates.kind:
        pinv = 0.9 * coordinates.constant_share
    alpha = alpha or (0.2 if pinv and not rates.invariant else 20.0)
    return coordinates.with_rates(optimum.model, other.point, pinv, alpha, *optimum.categories.tolist())


def _start(
    coordinates: Coordinates, optimum: Optimum, lengths: Floats, rates: Floats | None, pinv: float, alpha: float
) -> Floats:
    """The frequencies and any FreeRate categories stay those of `optimum`, as do exchangeabilities that are None."""
    model, point = optimum.model, coordinates.with_lengths(optimum.point, lengths)
    if (block := model.family.block) and rates is not None:
        point = coordinates.with_values(model, point, {block.name: block.constrained(rates.tolist())})
    return coordinates.with_rates(model, point, pinv, alpha, *optimum.categories.tolist())


def _short_lengths(coordinates: Coordinates, optimum: Optimum) -> Floats:
    """The optimum's proportions, at no more than twice the length that equal rates need for the variable sites."""
    lengths = np.minimum(coordinates.lengths(optimum.point), 1) + 1 / coordinates.sites
    needed = -math.log(min(max(coordinates.constant_share, 0.02), 1 - 0.1 / coordinates.sites))
    return lengths * min(1, 2 * needed / lengths.sum())


def _moderate_rates(coordinates: Coordinates, optimum: Optimum) -> Floats:
    """The family's parameters, pulled in towards their median."""
    if not (block := optimum.model.family.block):
        return np.ones(0)
    logs = optimum.point[coordinates.place(optimum.model, block.name)]
    return np.exp((logs - np.sort(logs)[(len(logs) - 1) // 2]).clip(*_MODERATE))
