"""The priors of `bayes`. The defaults are those of MrBayes 3.2."""

import numbers
from collections.abc import Iterable, Mapping
from typing import Any, NamedTuple

from msgspec import Struct
from msgspec.structs import asdict, replace

from phylosel.errors import OptionError
from phylosel.models.model import Model
from phylosel.models.parameters import Block, Values

_RANGE = (1e-3, 1e6)


class Priors(Struct, frozen=True):
    """The parameters of each prior."""

    tree_length: tuple[float, float] = (1.0, 0.1)  # gamma: shape and rate
    branch_shares: tuple[float] = (1.0,)  # Dirichlet: the concentration of each
    frequencies: tuple[float] = (1.0,)  # Dirichlet
    exchangeabilities: tuple[float] = (1.0,)  # Dirichlet; a class of tied rates has the sum of its members'
    alpha: tuple[float, float] = (1.0, 1.0)  # gamma
    pinv: tuple[float, float] = (1.0, 1.0)  # beta

    def concentrated(self, name: str, factor: float) -> Priors:
        """With one prior tighter or wider, about the same mean."""
        return replace(self, **{name: tuple(factor * value for value in getattr(self, name))})


def read_priors(given: Priors | Mapping[str, Any] | str | Iterable[str]) -> Priors:
    """From a mapping, or from texts such as "tree-length=1,0.1". What is not named keeps its default."""
    values = asdict(Priors())
    if isinstance(given, Priors | Mapping):
        items: Iterable[tuple[str, Any]] = (asdict(given) if isinstance(given, Priors) else given).items()
    else:
        items = (str(text).partition("=")[::2] for text in ([given] if isinstance(given, str) else given))
    for word, value in items:
        if (name := str(word).strip().lower().replace("-", "_")) not in values:
            raise OptionError(f"--prior: {word!r} is unknown. Choose from {', '.join(values).replace('_', '-')}.")
        values[name] = _numbers(name, value, getattr(Priors(), name))
    return Priors(**values)


def _numbers(name: str, value: Any, default: Values) -> Values:
    words = value.split(",") if isinstance(value, str) else [value] if isinstance(value, numbers.Real) else value
    try:
        found = tuple(map(float, words))
    except TypeError, ValueError:
        found = ()
    if len(found) != len(default) or not all(_RANGE[0] <= number <= _RANGE[1] for number in found):
        example = f"{name.replace('_', '-')}={','.join(f'{number:g}' for number in default)}"
        count = "one number" if len(default) == 1 else "two numbers"
        raise OptionError(
            f"--prior needs {count} from {_RANGE[0]:g} to {_RANGE[1]:,.0f}, as in {example}; not {value!r}."
        )
    return found


class Simplex(NamedTuple):
    """Values of one block that have a Dirichlet prior as shares of their sum, and count only against a unit."""

    block: Block
    prior: str  # its name in `Priors`
    classes: tuple[tuple[int, ...], ...]  # the indices of each set of tied values, but for the unit's
    unit: tuple[int, ...]  # empty if the unit is no value of the block, as for a ratio like omega

    @property
    def sizes(self) -> list[int]:
        """Of the classes, and last of the unit."""
        return [*map(len, self.classes), len(self.unit) or 1]


def simplices(model: Model) -> list[Simplex]:
    """The free substitution parameters."""
    found = []
    for frequencies, exchange in model.component_blocks:
        for block, prior in ((frequencies, "frequencies"), (exchange, "exchangeabilities")):
            if not block or not block.free:
                continue
            if block.relative:
                found.append(Simplex(block, prior, block.free[:-1], block.free[-1]))
            elif block.unit is None:
                found += [Simplex(block, prior, (tied,), ()) for tied in block.free]
            else:
                unit = tuple(i for i, last in enumerate(block.tie_index) if last == block.tie_index[block.unit])
                found.append(Simplex(block, prior, block.free, unit))
    return found
