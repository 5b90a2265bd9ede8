"""Model names with values in braces, as IQ-TREE and RAxML-NG write them."""

import math
import re

from msgspec.structs import replace

from phylosel.errors import OptionError
from phylosel.models.estimates import Estimates
from phylosel.models.model import WEIGHTS, ComponentBlocks, Model
from phylosel.models.names import Known, Part, assemble, split_classes, split_model
from phylosel.models.parameters import Block, Values


def parse_estimates(
    text: str, *, gamma_median: bool = False, known: Known | None = None
) -> tuple[Estimates, list[str]]:
    """Read a name such as `GTR{1,2,1,1,3}+F{.3,.2,.2,.3}+I{.2}+G4{.5}` or `JC+R2{weight,rate,weight,rate}`.

    Typical values stand in for those that it leaves out. The list names their blocks.
    """
    parts = split_model(text, known := known or Known())
    model = _with_own_frequencies(assemble(text, parts, gamma_median=gamma_median, known=known), parts)
    try:
        given = _given_process(model, parts) | _given_rates(model, parts)
    except ValueError as error:
        raise OptionError(f"Model {text!r}: {error}.") from error
    values = {block.name: block.fixed or block.typical for block in model.blocks} | given
    count = model.rates.categories
    values["category_rates"] = given.get("category_rates") or model.rates.gamma_rates(*values.get("alpha", ()))
    values.setdefault("category_weights", (1 / count,) * count)
    return Estimates(model, values), [block.name for block in model.blocks if block.free and block.name not in given]


def _with_own_frequencies(model: Model, parts: dict[str, Part]) -> Model:
    """Classes share counted frequencies, but +F{} gives each its own."""
    components = list(model.components)
    for number, one in enumerate(split_classes(model.name, parts)):
        if components[number].frequency_mode == "counted" and "frequencies" in _written(one.parts):
            components[number] = components[number]._replace(frequency_mode="ml")
    return replace(model, components=tuple(components))


def _written(parts: dict[str, Part]) -> dict[str, Values]:
    return {kind: _numbers(part) for kind, part in parts.items() if part.braces}


def _given_process(model: Model, parts: dict[str, Part]) -> dict[str, Values]:
    classes, given = split_classes(model.name, parts), dict[str, Values]()
    if "mixture" in _written(parts):
        raise ValueError(f"{parts['mixture'].word} takes no values")
    for number, (one, blocks) in enumerate(zip(classes, model.component_blocks, strict=False)):
        shared = {} if blocks.frequencies.fixed else parts
        given |= _given_component(model.components[number].label, blocks, _written(shared | one.parts))
    if any(weights := [one.weight or 0.0 for one in classes]):
        if not all(weights):
            raise ValueError("every class needs a weight, or none")
        given[WEIGHTS] = tuple(weight / sum(weights) for weight in weights)
    return given if classes else _given_component(model.base_name, model.component_blocks[0], _written(parts))


def _given_component(name: str, blocks: ComponentBlocks, written: dict[str, Values]) -> dict[str, Values]:
    given, (frequencies, exchange) = {}, blocks
    if "base" in written:
        if not exchange:
            raise ValueError(f"{name} takes 0 values, not {len(written['base'])}")
        given[exchange.name] = _exchangeabilities(exchange, written["base"], name)
    if "frequencies" in written:
        size, word = (0, "+FQ") if frequencies.fixed else (len(frequencies.items), "+F")
        given[frequencies.name] = _proportions(_counted(written["frequencies"], size, word), "frequencies")
    return given


def _given_rates(model: Model, parts: dict[str, Part]) -> dict[str, Values]:
    written, given = _written(parts), {}
    if "ascertainment" in written:
        raise ValueError("+ASC takes no values")
    if "invariant" in written:
        given["pinv"] = _counted(written["invariant"], 1, "+I")
        if given["pinv"][0] >= 1:
            raise ValueError("the proportion of invariable sites must be below 1")
    if "variation" in written and model.rates.kind == "G":
        given["alpha"] = _counted(written["variation"], 1, "+G")
        if not 1e-3 <= given["alpha"][0] <= 1e6:
            raise ValueError("the gamma shape must be positive, from 0.001 to 1e6")
    elif "variation" in written:
        given |= _free_rates(written["variation"], model.rates.categories, len(parts["variation"].braces))
    return given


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
        raise ValueError(f"{what} takes {count} {'value' if count == 1 else 'values'}, not {len(values)}")
    return values


def _proportions(values: Values, what: str) -> Values:
    total = math.fsum(values)
    if abs(total - 1) > 0.01 or not all(values):
        raise ValueError(f"the {what} must be positive and sum to 1 (their sum is {total:.6g})")
    return tuple(value / total for value in values)


def _exchangeabilities(block: Block, values: Values, name: str) -> Values:
    """A value for each set of tied rates, in order. IQ-TREE leaves out the set that is 1, and RAxML-NG does not."""
    if not all(values):
        raise ValueError("exchangeabilities must be positive")
    sets = list(dict.fromkeys(block.tie_index))
    if len(values) != len(sets) or not block.free or not all(block.items):
        sets = [tied[-1] for tied in block.free]
    by_set = dict(zip(sets, _counted(values, len(sets), name), strict=True))
    rates = block.constrained([by_set.get(last, 1.0) for last in block.tie_index])
    if not all(1e-9 <= rate <= 1e9 for rate in rates):
        raise ValueError("each exchangeability must be from 1e-9 to 1e9 times the last")
    return rates


def _free_rates(values: Values, count: int, braces: int) -> dict[str, Values]:
    """IQ-TREE alternates weights and rates; RAxML-NG has the rates in one pair of braces and the weights in another."""
    _counted(values, 2 * count, f"+R{count}")
    rates, weights = (values[1::2], values[::2]) if braces == 1 else (values[:count], values[count:])
    weights = _proportions(weights, "category weights")
    if not (mean := math.fsum(rate * weight for rate, weight in zip(rates, weights, strict=True))):
        raise ValueError("a category rate must be positive")
    return {"category_rates": tuple(rate / mean for rate in rates), "category_weights": weights}
