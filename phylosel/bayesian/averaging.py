"""Estimates averaged over the posterior of the models and, within each, of its parameters."""

from collections import defaultdict
from collections.abc import Sequence

import numpy as np
from msgspec.structs import asdict

from phylosel.bayesian.evidence import Weighed
from phylosel.data.arrays import Floats
from phylosel.models.quantities import comparable
from phylosel.results.bayes import Credible, PosteriorAverage

_NEGLIGIBLE = 0.01  # an importance below which the sampled models may not stand for those that have the parameter
_Key = tuple[tuple[object, ...], str]  # a quantity's place in the table, and its name
_DRAWS = 4000  # of all models together, shared out by probability


def averages(
    models: Sequence[Weighed], probabilities: Floats, level: float
) -> tuple[tuple[PosteriorAverage, ...], tuple[Credible, ...]]:
    """Each parameter, over the models in which it is free, and each branch."""
    importance, found = defaultdict[_Key, float](float), defaultdict[_Key, list[tuple[Floats, float]]](list)
    lengths, tree_length = [], ((9,), "tree length")
    for model, probability in zip(models, probabilities.tolist(), strict=True):
        quantities = {(quantity.order, quantity.name): quantity for quantity in comparable(model.fit.model)}
        for key in (*quantities, tree_length):
            importance[key] += probability
        if model.sampled and probability:
            draws = model.sampled.draws
            stride = max(int(draws.control.size / (_DRAWS * probability + 100)), 1)
            estimates, own = model.posterior.estimates(*(np.concatenate(x[:, ::stride]) for x in draws[:2]))
            lengths.append((own, probability))
            found[tree_length].append((own.sum(axis=1), probability))
            for key, quantity in quantities.items():
                found[key].append((np.asarray(quantity.value(estimates)), probability))  # type: ignore[arg-type]
    parameters = []
    for key in sorted(key for key in found if importance[key] >= _NEGLIGIBLE):
        [summary] = _summaries([(own[:, None], probability) for own, probability in found[key]], level)
        parameters.append(PosteriorAverage(**asdict(summary), parameter=key[1], importance=min(importance[key], 1.0)))
    return tuple(parameters), tuple(_summaries(lengths, level))


def _summaries(parts: Sequence[tuple[Floats, float]], level: float) -> list[Credible]:
    """Of each column, from each model's draws and probability."""
    values = np.concatenate([own for own, _ in parts])
    weights = np.concatenate([np.full(len(own), probability / len(own)) for own, probability in parts])
    mean = np.average(values, axis=0, weights=weights)
    deviation = np.sqrt(np.average(np.square(values - mean), axis=0, weights=weights))
    shares = [0.5, (1 - level) / 2, (1 + level) / 2]
    ends = np.quantile(values, shares, axis=0, weights=weights, method="inverted_cdf")
    return [Credible(*row) for row in np.array([mean, deviation, *ends]).T.tolist()]
