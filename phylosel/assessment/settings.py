"""The options that `assess` has beyond those of `select`."""

from collections.abc import Sequence

from msgspec import Struct

from phylosel.data.alignment import Alignment
from phylosel.errors import OptionError
from phylosel.models.model import Model
from phylosel.options import (
    DEFAULT_FOLDS,
    DEFAULT_LEVEL,
    DEFAULT_REPLICATES,
    PARTS,
    Options,
    real_number,
    skipped_parts,
    whole_number,
)
from phylosel.selection.sample import candidates_for, sample_of

_MOST_REPLICATES = 1_000_000


class Settings(Struct, frozen=True):
    replicates: int = DEFAULT_REPLICATES
    folds: int = DEFAULT_FOLDS
    level: float = DEFAULT_LEVEL
    skip: str | Sequence[str] = ()
    compare: str | Sequence[str] = ()

    def __post_init__(self) -> None:
        whole_number("--replicates", self.replicates, 1, _MOST_REPLICATES)
        whole_number("--folds", self.folds, 2, _MOST_REPLICATES)
        real_number("--level", self.level, 0.5, 0.9999, "a fraction")
        skipped_parts(self.skip, PARTS)

    def wants(self, part: str) -> bool:
        return part not in skipped_parts(self.skip, PARTS)

    def pairs(self, alignment: Alignment, options: Options) -> list[tuple[Model, Model]]:
        """The null and the alternative of each comparison."""
        pairs = []
        for text in _texts(self.compare):
            corrected = (sample := sample_of(alignment, options)).candidates.ascertainment
            pair = candidates_for(sample.alignment, options.changed(models=text, program=None, asc=corrected))
            if len(pair.models) != 2:
                raise OptionError(f"--compare takes two different models, the null first, as in HKY,GTR; not {text!r}.")
            if pair.ascertainment != corrected:
                raise OptionError(f"--compare {text}: give +ASC to these models and to the candidates, or to neither.")
            pairs.append(pair.models)
        return pairs


def _texts(value: str | Sequence[str]) -> list[str]:
    return [value] if isinstance(value, str) else [str(item) for item in value or ()]
