"""Starting points for a rate model, made from the optima of simpler ones."""

from collections.abc import Sequence

import numpy as np
from msgspec.structs import replace

from phylosel.data.arrays import Floats
from phylosel.engine.coordinates import Coordinates, Optimum
from phylosel.engine.rate_curves import Category, categories_of
from phylosel.models.model import Model
from phylosel.models.rates import Rates

_LEAST_FREQUENCY = 1e-3  # lnL is too flat in the logarithm of a smaller one
_PINV_ALONE, _PINV_WITH_RATES = 0.7, 0.2  # of the share of constant sites, since slow sites explain most of them
_ALPHA, _ALPHA_GAIN = 0.7, 1.3  # a typical shape, and how it grows once invariant sites take the slowest
_SPLIT_RATIO = 1.6  # each half of a FreeRate category starts so much slower or faster


def plain_start(coordinates: Coordinates, model: Model) -> Floats:
    """Equal rates, and the same length for every branch: about what would explain the variable sites."""
    variable = coordinates.variable_sites / coordinates.sites
    length = min(-2 * np.log(1.01 - variable) / coordinates.branches + 0.05, 0.1) * (variable + 1e-3)
    point = np.zeros(coordinates.size(model))
    point = coordinates.with_lengths(point, np.full(coordinates.table.tree.branches, length))
    counted = [max(frequency, _LEAST_FREQUENCY) for frequency in coordinates.counted_frequencies]
    frequencies = {block.name: block.fixed or counted for block, _ in model.component_blocks}
    return coordinates.with_values(model, point, frequencies)


def simpler_rates(rates: Rates) -> list[Rates]:
    """The rate models that this one takes its starts and swaps from."""
    simpler = [replace(rates, invariant=False)] if rates.invariant else []
    if rates.kind == "G":
        equal = replace(rates, kind="", categories=1, median=False)
        # +I is no special case of +G, but it is cheap and already knows how uneven rates place the changes.
        simpler += [equal] if rates.invariant or rates.ascertainment else [equal, replace(equal, invariant=True)]
    return simpler


def embed(coordinates: Coordinates, optimum: Optimum, model: Model) -> Optimum:
    """The same process as a point of a richer model. If gamma rates are all that it adds, they only come close."""
    pinv, alpha = coordinates.pinv_and_alpha(optimum)
    if optimum.model.rates == model.rates:
        return replace(optimum, model=model)
    if model.rates.kind != "R":
        return replace(optimum, model=model, point=coordinates.with_rates(model, optimum.point, pinv, alpha))
    categories = categories_of(optimum, None if model.rates.invariant else pinv)
    while len(categories) < model.rates.categories:
        categories = split(categories, max(range(len(categories)), key=lambda c: categories[c][1]), 1.0)
    point = coordinates.with_rates(model, optimum.point, pinv, None, *zip(*categories, strict=True))
    return Optimum(model, optimum.lnl, point, np.zeros_like(point), np.array(categories).T)


def exploring_start(coordinates: Coordinates, optimum: Optimum, model: Model) -> Floats:
    """A point of `model` near the optimum of one of its `simpler_rates`."""
    pinv, alpha = coordinates.pinv_and_alpha(optimum)
    if model.rates.invariant > optimum.model.rates.invariant:
        pinv = coordinates.constant_share * (_PINV_WITH_RATES if model.rates.kind else _PINV_ALONE)
        return coordinates.with_rates(model, optimum.point, pinv, alpha and _ALPHA_GAIN * alpha)
    return coordinates.with_rates(model, optimum.point, pinv, _ALPHA)


def split(categories: Sequence[Category], c: int, ratio: float = _SPLIT_RATIO) -> list[Category]:
    """Two categories in place of category c, with the same weight and mean."""
    (rate, weight), share = categories[c], 1 / (1 + ratio)
    return [*categories[:c], (rate / ratio, weight * (1 - share)), (rate * ratio, weight * share), *categories[c + 1 :]]
