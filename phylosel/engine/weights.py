"""The weights of a mixture's classes. With all else held, lnL is concave in them, and they need no pass over the tree.

Both functions start from `Fitter.posteriors`. Divided by its weight, a class's posterior is its likelihood relative to
the mixture's.
"""

import numpy as np

from phylosel.data.arrays import Floats
from phylosel.engine.coordinates import Coordinates
from phylosel.engine.curvature import MOST_PAIRS, Curvature, extend_curvature
from phylosel.models.model import WEIGHTS, Model
from phylosel.models.parameters import LOG_OFFSET

MOST_WEIGHT_PAIRS = 64  # beside those of the other parameters
_MANY = 10  # weights; fewer are probed, which also shows their coupling to all else
_EM_STEPS = 200
_EMPTY = 0.05  # sites in a class


def many_weights(coordinates: Coordinates, model: Model) -> slice | None:
    return coordinates.place(model, WEIGHTS) if len(model.components) >= _MANY else None


def reweighted(coordinates: Coordinates, model: Model, point: Floats, posteriors: Floats) -> tuple[Floats, Floats]:
    """The point with nearly the best weights, by expectation maximisation, and the components' posteriors there."""
    weights, ratios = _ratios(coordinates, model, point, posteriors)
    counts = coordinates.table.patterns.weights / coordinates.sites
    for _ in range(_EM_STEPS):
        gains = np.einsum("mp,p->m", ratios, counts / np.einsum("m,mp->p", weights, ratios))
        weights = weights * gains
    weights[(weights * coordinates.sites < _EMPTY) & (gains < 1)] = 1e-10
    joint = weights[:, None] * ratios
    return coordinates.with_values(model, point, {WEIGHTS: weights.tolist()}), joint / joint.sum(axis=0)


def weight_curvature(
    coordinates: Coordinates, model: Model, point: Floats, known: Curvature, posteriors: Floats
) -> Curvature:
    """`known`, with the weights' information. An empty class has only its diagonal, since its bound holds it."""
    weights, ratios = _ratios(coordinates, model, point, posteriors)
    place = coordinates.place(model, WEIGHTS)
    scores = (ratios - 1) * (weights + LOG_OFFSET)[:, None]
    weighted, diagonal = scores * coordinates.table.patterns.weights, known.diagonal.copy()
    diagonal[place] = 1 / (np.einsum("mp,mp->m", weighted, scores) + 1)
    used = weights * coordinates.sites > _EMPTY / 2
    directions = np.equal.outer(np.r_[place][used], range(len(point))) * 1.0
    information = np.einsum("mp,np->mn", weighted[used], scores[used])
    return extend_curvature(known, diagonal, directions, information, directions, MOST_PAIRS + MOST_WEIGHT_PAIRS)


def _ratios(coordinates: Coordinates, model: Model, point: Floats, posteriors: Floats) -> tuple[Floats, Floats]:
    """The weights, and [component, pattern] the relative likelihoods. Invariable sites count for all alike."""
    weights = np.exp(point[coordinates.place(model, WEIGHTS)]) - LOG_OFFSET
    weights /= weights.sum()
    by_component = posteriors.reshape(len(weights), -1, posteriors.shape[1]).sum(axis=1)
    return weights, by_component / weights[:, None] + np.maximum(1 - by_component.sum(axis=0), 0)
