"""Model names with values in braces, as IQ-TREE and RAxML-NG write them."""

import math
import re
from collections.abc import Iterable
from dataclasses import dataclass

from phylosel.errors import OptionError
from phylosel.models.model import Matrix, Model
from phylosel.models.spelling import Part, assemble, split_model

Values = tuple[float, ...]


@dataclass(frozen=True)
class ModelValues:
    """A model and what its name says of its parameters, in the form that `Fit` has. None where it says nothing."""

    model: Model
    exchangeabilities: Values | None
    frequencies: Values | None
    pinv: float | None
    alpha: float | None
    category_rates: Values | None  # +R only, scaled to a weighted mean of 1
    category_weights: Values | None

    @property
    def missing(self) -> tuple[str, ...]:
        """The parameters that the model has and the name leaves open."""
        rates = self.model.rates
        lacking = {
            "exchangeabilities": self.exchangeabilities is None,
            "frequencies": self.frequencies is None,
            "pinv": rates.invariant and self.pinv is None,
            "alpha": rates.kind == "G" and self.alpha is None,
            "category weights and rates": rates.kind == "R" and self.category_rates is None,
        }
        return tuple(name for name in lacking if lacking[name])


def parse_model_values(text: str, *, gamma_median: bool = False, matrices: Iterable[Matrix] = ()) -> ModelValues:
    """Read a name such as `GTR{1,2,1,1,3}+F{.3,.2,.2,.3}+I{.2}+G4{.5}` or `JC+R2{weight,rate,weight,rate}`."""
    parts = split_model(text)
    model = assemble(text, parts, gamma_median=gamma_median, matrices=matrices)
    try:
        given = {kind: _numbers(part) for kind, part in parts.items() if part.braces}
        if "ascertainment" in given:
            raise ValueError("+ASC takes no values")
        (pinv,) = _counted(given["invariant"], 1, "+I") if "invariant" in given else (None,)
        if pinv is not None and pinv >= 1:
            raise ValueError("the proportion of invariable sites must be below 1")
        return ModelValues(
            model,
            _exchangeabilities(model, given.get("base")),
            _frequencies(model, given.get("frequencies")),
            pinv,
            *_variation(model, given.get("variation"), parts),
        )
    except ValueError as error:
        raise OptionError(f"Model {text!r}: {error}.") from error


def free_classes(code: str) -> list[int]:
    """The first pair in each class of a scheme except GT's, whose rate is 1: the order of IQ-TREE's values."""
    return [code.index(label) for label in dict.fromkeys(code) if label != code[-1]]


def _numbers(part: Part) -> Values:
    if len(part.braces) > 1 and not re.fullmatch("R[0-9]*", part.word):
        raise ValueError(f"{part.word} takes one pair of braces")
    try:
        values = tuple(float(word) for braces in part.braces for word in re.split("[,/]", braces))
    except ValueError:
        values = (math.nan,)
    if not all(0 <= value < math.inf for value in values):
        raise ValueError(f"the values of {part.word} must be numbers, and not negative")
    return values


def _counted(values: Values, count: int, what: str) -> Values:
    if len(values) != count:
        raise ValueError(f"{what} takes {count} value{'s' * (count != 1)}, not {len(values)}")
    return values


def _proportions(values: Values, what: str) -> Values:
    total = math.fsum(values)
    if abs(total - 1) > 0.01 or not all(values):
        raise ValueError(f"the {what} must be positive and sum to 1 (their sum is {total:.6g})")
    return tuple(value / total for value in values)


def _exchangeabilities(model: Model, values: Values | None) -> Values | None:
    if model.matrix:
        _counted(values or (), 0, model.scheme)
        return model.matrix.exchangeabilities
    code, free = model.scheme, free_classes(model.scheme)
    if values is None:
        return None if free else (1.0,) * 6
    if not all(values):
        raise ValueError("exchangeabilities must be positive")
    if len(values) == len(free) + 1 and free:  # RAxML-NG gives GT's class too
        rates = dict(zip(dict.fromkeys(code), values, strict=True))
    else:
        labels = [code[pair] for pair in free]
        rates = dict(zip(labels, _counted(values, len(free), model.base_name), strict=True)) | {code[-1]: 1.0}
    return tuple(rates[label] / rates[code[-1]] for label in code)


def _frequencies(model: Model, values: Values | None) -> Values | None:
    if model.frequency_mode == "equal":
        _counted(values or (), 0, "+FQ")
        return (0.25,) * 4
    if model.matrix and model.frequency_mode == "model":
        return model.matrix.frequencies
    return values and _proportions(_counted(values, 4 if model.is_dna else 20, "+F"), "frequencies")


def _variation(
    model: Model, values: Values | None, parts: dict[str, Part]
) -> tuple[float | None, Values | None, Values | None]:
    """Alpha, or FreeRate's rates and weights."""
    if values is None:
        return None, None, None
    if model.rates.kind == "G":
        if not _counted(values, 1, "+G")[0]:
            raise ValueError("the gamma shape must be positive")
        return values[0], None, None
    count = model.rates.categories
    _counted(values, 2 * count, f"+R{count}")
    # IQ-TREE alternates weights and rates; RAxML-NG has the rates in one pair of braces and the weights in another.
    alternating = len(parts["variation"].braces) == 1
    rates, weights = (values[1::2], values[::2]) if alternating else (values[:count], values[count:])
    weights = _proportions(weights, "category weights")
    if not (mean := math.fsum(rate * weight for rate, weight in zip(rates, weights, strict=True))):
        raise ValueError("a category rate must be positive")
    return None, tuple(rate / mean for rate in rates), weights
