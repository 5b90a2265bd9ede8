"""Confidence intervals for the winner's estimates, and for the model averages."""

import math
from functools import lru_cache
from statistics import NormalDist
from typing import Literal

import numpy as np

from phylosel.assessment import meanings
from phylosel.assessment.information import Information
from phylosel.assessment.profile import Profile
from phylosel.assessment.study import Study
from phylosel.data.patterns import Patterns
from phylosel.engine.fitter import Fitter
from phylosel.models.estimates import Fit
from phylosel.models.quantities import Quantity, comparable, parameters
from phylosel.ranking.averaging import average
from phylosel.results.assessment import AveragedInterval, Interval, Intervals
from phylosel.results.selection import Average, Place

_TREE_LENGTH = Quantity("tree length", lambda fit: sum(fit.branch_lengths))
_CLEARANCE = 3.0  # standard errors between an estimate and its bound, below which it counts as near
_TAIL_SHARE, _MOST_TAILS = 0.9, 8  # of the AIC weight, and the models, on which the interval of an average rests
_QUANTILES = [NormalDist().inv_cdf(share) for share in np.linspace(0, 1, 2001)[1:-1].tolist()]
_EMPTY = 1e-7  # a class's weight
_NEGLIGIBLE = 0.01  # an importance, or a share of one


def intervals(study: Study, level: float) -> Intervals:
    selection, z = study.selection, NormalDist().inv_cdf((1 + level) / 2)
    ranking = selection.rankings[selection.weighting]
    weights = dict(zip(ranking.models, ranking.weights, strict=True))
    fits = {fit.name: fit for fit in selection.models if fit.name in weights}
    quantities = {quantity.name: quantity for fit in fits.values() for quantity in _averaged(fit)}
    values = {name: {quantity.name: quantity.value(fit) for quantity in _averaged(fit)} for name, fit in fits.items()}
    shares = {p: {name: weights[name] for name in weights if p in values[name]} for p in quantities}
    shares = {parameter: own for parameter, own in shares.items() if sum(own.values()) >= _NEGLIGIBLE}
    leading = {parameter: _leading(own) for parameter, own in shares.items()}
    tails = {
        p: _aic_weights([row for row in selection.table("aic") if p in values.get(row.fit.name, ())]) for p in shares
    }
    wanted = {parameter: [*leading[parameter], *tails[parameter]] for parameter in shares}

    def measure(fitter: Fitter, name: str) -> tuple[dict[str, float | None], list[Interval], list[float | None]]:
        uncertainty = _Uncertainty(fitter, fits[name], z)
        errors = {p: uncertainty.error_for_averaging(p) for p in wanted if name in wanted[p]}
        return (errors, uncertainty.intervals(), uncertainty.branch_errors()) if name == winner else (errors, [], [])

    winner = selection.winner.name
    needed = dict.fromkeys([winner, *(name for names in wanted.values() for name in names)])
    measured = dict(zip(needed, study.each("Measuring curvature", measure, needed), strict=True))
    averaged = [
        _with_errors(
            average(p, [(weight, values[name][p]) for name, weight in own.items()]),
            [(own[name], measured[name][0][p]) for name in leading[p]],
            _tail_ends(
                [(weight, values[name][p], measured[name][0][p]) for name, weight in tails[p].items()],
                level,
                _ceiling(quantities[p]),
            ),
        )
        for p, own in shares.items()
    ]
    _, own_intervals, branch_errors = measured[winner]
    meaning = meanings.intervals(winner, level, own_intervals)
    return Intervals(level, tuple(own_intervals), tuple(branch_errors), tuple(averaged), meaning)


class _Uncertainty:
    """Of one fit's estimates."""

    def __init__(self, fitter: Fitter, fit: Fit, z: float) -> None:
        self._fit, self._z, self._information = fit, z, Information(fitter, fit)
        self._own = [*parameters(fit.model), _TREE_LENGTH]
        quantities = self._quantities = {quantity.name: quantity for quantity in (*_averaged(fit), *self._own)}
        self._errors = self._information.errors(lambda fit: {name: q.value(fit) for name, q in quantities.items()})
        self._errors[_TREE_LENGTH.name] = self._information.tree_length_error()
        for name, (_, _, block, index, _) in quantities.items():
            if block and block.counted and index is not None:
                self._errors[name] = _counting_errors(fitter.coordinates.table.patterns)[index]
            elif block and block.relative and index is not None and fit.values[block.name][index] < _EMPTY:
                self._errors[name] = None  # it is on its bound, and moves only with the others' sum

    def intervals(self) -> list[Interval]:
        return list(map(self._interval, self._own))

    def branch_errors(self) -> list[float | None]:
        return self._information.branch_errors()

    def error_for_averaging(self, name: str) -> float | None:
        """An estimate on a bound has no standard error, so the one that its profile interval implies stands in."""
        quantity = self._quantities[name]
        if self._errors[name] is not None or not (ends := self._profile(quantity)):
            return self._errors[name]
        return max(abs(end - quantity.value(self._fit)) for end in ends) / self._z

    def _interval(self, quantity: Quantity) -> Interval:
        name, estimate, ceiling = quantity.name, quantity.value(self._fit), _ceiling(quantity)
        error, rates = self._errors[name], self._fit.model.rates
        clear = error is not None and _CLEARANCE * error < min(estimate, ceiling - estimate)
        # pinv and alpha trade off along a curved ridge, which no standard error describes.
        on_ridge = quantity.block in rates.blocks and rates.invariant and bool(rates.kind)
        if (on_ridge or not clear) and (ends := self._profile(quantity)):
            return Interval(name, estimate, error, min(*ends, estimate), max(*ends, estimate), "profile")
        if error is None or error > min(estimate, ceiling - estimate):
            return Interval(name, estimate, error, None, None, "none")
        method: Literal["counted", "wald"] = "counted" if quantity.block and quantity.block.counted else "wald"
        return Interval(name, estimate, error, *_wald(estimate, self._z * error, ceiling), method)

    def _profile(self, quantity: Quantity) -> list[float]:
        """Only a quantity that one coordinate sets alone can be profiled."""
        block, coordinates = quantity.block, self._information.fitter.coordinates
        place = block and not block.relative and coordinates.place(self._fit.model, block.name)
        if not place or quantity.place is None:
            return []
        return list(map(quantity.value, Profile(self._information, place.start + quantity.place).ends(self._z)))


def _averaged(fit: Fit) -> list[Quantity]:
    """The quantities of the model averages that are estimated, unlike the number of categories."""
    return [*(quantity for quantity in comparable(fit.model) if quantity.block), _TREE_LENGTH]


def _ceiling(quantity: Quantity) -> float:
    return quantity.block.ceiling if quantity.block else math.inf


def _wald(estimate: float, half_width: float, ceiling: float) -> tuple[float, float]:
    """Symmetric in the log odds of a proportion and in the log of anything else, where lnL is nearer a parabola."""
    rest = 1 - estimate / ceiling
    factor = math.exp(half_width / (estimate * rest))
    return estimate / (rest * factor + 1 - rest), estimate / (rest / factor + 1 - rest)


@lru_cache(maxsize=1)
def _counting_errors(patterns: Patterns) -> list[float]:
    """Of counted frequencies. Sites are independent and sequences are not, so each site counts as one cluster."""
    counts = np.array([(patterns.codes == state).sum(axis=0) for state in range(patterns.alphabet.size)])
    residuals = counts - np.outer(patterns.frequencies, counts.sum(axis=0))
    errors = np.sqrt((residuals**2 * patterns.weights).sum(axis=1)) / max((counts * patterns.weights).sum(), 1)
    return errors.tolist()


def _leading(weights: dict[str, float]) -> list[str]:
    """The first models, which hold all but a negligible share of the weight."""
    running = np.cumsum(list(weights.values()))
    return list(weights)[: np.searchsorted(running, (1 - _NEGLIGIBLE) * running[-1]) + 1]


def _aic_weights(rows: list[Place]) -> dict[str, float]:
    """Of the first few, against the first."""
    weights = np.exp([(rows[0].delta - row.delta) / 2 for row in rows])
    count = min(int(np.searchsorted(weights.cumsum(), _TAIL_SHARE * weights.sum())) + 1, _MOST_TAILS)
    return {row.fit.name: weight for row, weight in zip(rows[:count], weights.tolist(), strict=False)}


def _tail_ends(models: list[tuple[float, float, float | None]], level: float, ceiling: float) -> list[float]:
    """Where the weighted mean of the models' tail areas is (1 - level) / 2 (Turek and Fletcher 2012).

    Each of the `models` is a weight, an estimate and its error. BIC's weights would make the interval too narrow, since
    they favour the models that tie a parameter to others.
    """
    points, weights = list[float](), list[float]()
    for weight, estimate, error in models:
        if error is None:
            continue
        if error < min(estimate, ceiling - estimate):
            points += [_wald(estimate, z * error, ceiling)[1] for z in _QUANTILES]
        else:
            points += [min(max(estimate + z * error, 0.0), ceiling) for z in _QUANTILES]
        weights += [weight] * len(_QUANTILES)
    if not points:
        return []
    return np.quantile(points, [(1 - level) / 2, (1 + level) / 2], weights=weights, method="inverted_cdf").tolist()


def _with_errors(found: Average, errors: list[tuple[float, float | None]], ends: list[float]) -> AveragedInterval:
    """`errors` are the models' own, with their weights. Their mean square adds to the variance between the models."""
    parameter, importance, mean, between = found.parameter, found.importance, found.mean or 0.0, found.sd or 0.0
    known = [(weight, error) for weight, error in errors if error is not None]
    covered = sum(weight for weight, _ in known)
    if not ends or covered < (1 - 5 * _NEGLIGIBLE) * importance:
        return AveragedInterval(parameter, importance, mean, None, between, None, None, None)
    within = math.sqrt(sum(weight * error**2 for weight, error in known) / covered)
    error = math.hypot(within, between)
    lower, upper = min(*ends, mean), max(*ends, mean)
    return AveragedInterval(parameter, importance, mean, within, between, error, lower, upper)
