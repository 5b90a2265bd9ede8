"""The frozen records that `partition` returns."""

from typing import Any, ClassVar

import numpy as np
from msgspec import Struct
from numpy.typing import NDArray

from phylosel.data.charset import Charset, Span, spans_text, unassigned
from phylosel.models.criteria import CRITERIA
from phylosel.models.empirical import Empirical
from phylosel.models.estimates import Fit
from phylosel.options import SCHEME_CRITERIA, PartitionOptions
from phylosel.results.assessment import Assessment
from phylosel.results.selection import LABELS, SCHEMA_VERSION, AlignmentInfo, Run, estimates_of, matrices_of
lazy from phylosel.results.notebook import notebook_table


class Rival(Struct, frozen=True):
    """A model that a subset could have had. Its fit has no branch lengths."""

    fit: Fit
    delta: float  # what it would add to the scheme's score, with all else as it is


class Subset(Struct, frozen=True, kw_only=True):
    """Charsets that share one model."""

    charsets: tuple[Charset, ...]
    taxa: int  # those with any data here
    k: int  # the model's parameters, and the subset's own rate or branch lengths
    rate: float | None  # the multiplier on the scheme's tree; None with separate lengths
    fit: Fit  # its lengths include the rate; with separate lengths it has a tree of its own
    rivals: tuple[Rival, ...]  # the next best, and the best that each program can express; closest first
    assessment: Assessment | None = None  # from `assess` only

    @property
    def model(self) -> str:
        return self.fit.name

    @property
    def names(self) -> tuple[str, ...]:
        return tuple(charset.name for charset in self.charsets)

    @property
    def datatype(self) -> str:
        return self.charsets[0].datatype

    @property
    def sites(self) -> int:
        return sum(charset.sites for charset in self.charsets)

    @property
    def spans(self) -> tuple[Span, ...]:
        return tuple(span for charset in self.charsets for span in charset.spans)

    def columns(self) -> NDArray[np.intp]:
        """Counted from 0, in the order of its charsets."""
        return Charset("", self.spans).columns()

    def __repr__(self) -> str:
        return f"<Subset {self.model}: {', '.join(self.names)}>"


class Step(Struct, frozen=True):
    """A scheme on the way of the search, scored on the branch lengths that the search held fixed."""

    subsets: int
    score: float


class Partitioning(Struct, frozen=True, kw_only=True):
    """A model for each subset of an alignment, fitted jointly."""

    schema_version: ClassVar[int] = SCHEMA_VERSION
    alignment: AlignmentInfo  # the whole file; its datatype may be "mixed"
    criterion: str  # the one asked for, or BIC where that is undefined
    lnl: float
    k: int
    tree: str  # Newick; with proportional lengths, those of the average site
    subsets: tuple[Subset, ...]  # in the order of their first charsets
    steps: tuple[Step, ...]  # from the charsets as given to the last merge; empty without --merge
    warnings: tuple[str, ...]
    run: Run[PartitionOptions]
    marginal_lnl: float | None = None  # with each site summed over the subsets' models. Old results lack it.

    @property
    def maic(self) -> float | None:
        """The marginal AIC. Unlike the other scores, it can be compared with a mixture's AIC."""
        return None if self.marginal_lnl is None else 2 * self.k - 2 * self.marginal_lnl

    @property
    def options(self) -> PartitionOptions:
        return self.run.options

    @property
    def scores(self) -> dict[str, float | None]:
        """By each criterion that can score a scheme, also as `result.bic`. None is undefined."""
        size = (self.lnl, self.k, self.alignment.sample_size)
        return {name: criterion.score(*size) for name, criterion in CRITERIA.items() if criterion.score}

    @property
    def score(self) -> float | None:
        return self.scores.get(self.criterion)

    def __getattr__(self, name: str) -> Any:
        return self.scores[name] if name in SCHEME_CRITERIA else object.__getattribute__(self, name)

    @property
    def matrices(self) -> dict[str, Empirical]:
        """The protein matrices in use, as published."""
        return matrices_of(fit for own in self.subsets for fit in (own.fit, *(rival.fit for rival in own.rivals)))

    @property
    def charsets(self) -> list[Charset]:
        return [charset for subset in self.subsets for charset in subset.charsets]

    @property
    def sites(self) -> int:
        """The columns in the scheme. Those of them that hold data are the alignment's `sample_size`."""
        return sum(subset.sites for subset in self.subsets)

    @property
    def unassigned(self) -> tuple[Span, ...]:
        return unassigned(self.charsets, self.alignment.sites)

    def records(self) -> list[dict[str, Any]]:
        """A flat row per subset, as `pandas.DataFrame` takes them."""
        return [
            {
                "subset": number,
                "charsets": ", ".join(subset.names),
                "columns": spans_text(subset.spans, ", "),
                **{name: getattr(subset, name) for name in ("datatype", "sites", "taxa", "model", "k", "rate")},
                "lnl": subset.fit.lnl,
                "runner_up": subset.rivals[0].fit.name if subset.rivals else None,
                "runner_up_delta": subset.rivals[0].delta if subset.rivals else None,
                **estimates_of(subset.fit),
            }
            for number, subset in enumerate(self.subsets, 1)
        ]

    def _repr_html_(self) -> str:
        rows = [
            [own.model, ", ".join(own.names), f"{own.sites:,}", "-" if own.rate is None else f"{own.rate:.3f}"]
            for own in self.subsets
        ]
        return notebook_table(repr(self)[1:-1], ["Model", "Charsets", "Sites", "Rate"], rows, self.warnings)

    def __repr__(self) -> str:
        size = f"{len(self.charsets)} charsets into {len(self.subsets)} subsets"
        return f"<Partitioning of {size}: lnl={self.lnl:.3f}, k={self.k}, {LABELS[self.criterion]} {self.score:.3f}>"
