"""The layout of the result JSON. Writing, checking on reading and docs/*.schema.json all come from these types.

Each field is written from the attribute of the same name. Records that hold no `Model` are written as they are.
"""

from collections.abc import Iterable
from typing import Annotated, Any, Literal

from msgspec import UNSET, Meta, Struct, UnsetType, defstruct

from phylosel.data.charset import Charset, Span
from phylosel.models.criteria import CRITERIA
from phylosel.models.empirical import Empirical
from phylosel.models.family import FrequencyMode
from phylosel.models.mixture import Mixture
from phylosel.models.rates import Rates
from phylosel.options import SCHEME_CRITERIA, Options, PartitionOptions
from phylosel.results.assessment import Assessment
from phylosel.results.bayes import Bayes, BayesFactor
from phylosel.results.partitioning import Step
from phylosel.results.selection import AlignmentInfo, Average, Bound, Ranking, RatioPath, Run

Count = Annotated[int, Meta(ge=1, le=2**53)]
Share = Annotated[float, Meta(ge=0, le=1 + 1e-9)]
Amount = Annotated[float, Meta(ge=0, le=1e100)]
Parameters = Annotated[Count, Meta(description="Free parameters, branches included")]
Matrices = Annotated[dict[str, Empirical], Meta(description="The protein matrices in use, as published")]


class FitEntry(Struct, omit_defaults=True, kw_only=True):
    """One model at its maximum likelihood."""

    name: str
    scheme: Annotated[str, Meta(description="Six digits for AC AG AT CG CT GT, or a key of `matrices` or `mixtures`")]
    frequency_mode: FrequencyMode
    rate_model: Rates
    lnl: Annotated[float, Meta(ge=-1e100, le=1e100)]
    exchangeabilities: Annotated[tuple[Amount, ...], Meta(description="The upper triangle, row by row")]
    frequencies: Annotated[
        tuple[Share, ...], Meta(description="In the order ACGT, ARNDCQEGHILKMFPSTWYV, or AAA to TTT")
    ]
    pinv: Annotated[float, Meta(ge=0, lt=1)] | None
    alpha: Annotated[float, Meta(gt=0)] | None
    category_rates: Annotated[tuple[Amount, ...], Meta(description="Weighted mean 1, before division by 1 - pinv")]
    category_weights: tuple[Share, ...]
    branch_lengths: Annotated[tuple[Amount, ...], Meta(description="In the order of the lengths in `tree`")]
    on_bound: Annotated[tuple[str, ...], Meta(description="Estimates that stopped at a limit")]
    tree: Annotated[str | None, Meta(description="Only where each model has its own topology")] = None
    code: Annotated[int, Meta(description="Of a codon model: the genetic code")] = 0
    state_counts: Annotated[
        tuple[Annotated[int, Meta(ge=2, le=24)], ...], Meta(description="Of morphology: its groups")
    ] = ()
    classes: Annotated[tuple[str, ...], Meta(description="Those of a mixture")] = ()
    values: Annotated[dict[str, tuple[Amount, ...]], Meta(description="Parameters with no field above")] = {}


def _scored(layout: type[Struct], name: str, criteria: Iterable[str], summary: str) -> Any:
    """The layout with a field for each criterion. A result that was saved before a criterion existed lacks it."""
    scores = [(criterion, float | UnsetType | None, UNSET) for criterion in criteria]
    return defstruct(name, scores, bases=(layout,), kw_only=True, namespace={"__doc__": summary})


class _Candidate(FitEntry, kw_only=True):
    k: Parameters


ModelEntry: Any = _scored(_Candidate, "ModelEntry", CRITERIA, "A candidate and its scores: null where undefined.")


class Result(Struct, omit_defaults=True):
    """The result of `phylosel select`, `fit`, `assess` or `bayes`."""

    schema_version: Literal[1]
    alignment: AlignmentInfo
    criterion: str
    best: Annotated[dict[str, str | None], Meta(description="The model that each criterion, hlrt and dlrt picks")]
    warnings: tuple[str, ...]
    tree: Annotated[str, Meta(description="Unrooted Newick with the lengths of the first model")]
    models: Annotated[list[ModelEntry], Meta(min_length=1, description="Best first, by `criterion`")]
    rankings: dict[str, Ranking]
    bayes_factor: BayesFactor | None
    hlrt: RatioPath
    dlrt: RatioPath
    averages: tuple[Average, ...]
    averaged_tree: str
    matrices: Matrices
    run: Run[Options]
    bounded: Annotated[tuple[Bound, ...] | UnsetType, Meta(description="Unfitted, since they cannot win")] = UNSET
    screened: Annotated[tuple[str, ...] | UnsetType, Meta(description="Unfitted, since their matrix is far behind")] = (
        UNSET
    )
    mixtures: Annotated[dict[str, Mixture], Meta(description="The named mixtures in use, as defined")] = {}
    assessment: Annotated[Assessment | None, Meta(description="Only from `phylosel assess`")] = None
    bayes: Annotated[Bayes | None, Meta(description="Only from `phylosel bayes`")] = None


class RivalEntry(Struct):
    """A model that the subset could have had."""

    delta: Annotated[Amount, Meta(description="What it would add to the scheme's score")]
    fit: FitEntry


class SubsetEntry(Struct, omit_defaults=True):
    """Charsets that share one model."""

    charsets: Annotated[tuple[str, ...], Meta(min_length=1)]
    model: str
    sites: Count
    taxa: Annotated[Count, Meta(description="Those with any data in the subset")]
    k: Annotated[int, Meta(description="The model's parameters, and the subset's own rate or branch lengths")]
    rate: Annotated[Amount | None, Meta(description="The multiplier on `tree`; null with separate lengths")]
    fit: FitEntry
    rivals: tuple[RivalEntry, ...]
    assessment: Annotated[Assessment | None, Meta(description="Only from `phylosel assess`")] = None


class _Scheme(Struct):
    schema_version: Literal[1]
    alignment: AlignmentInfo
    criterion: str
    lnl: Annotated[float, Meta(ge=-1e100, le=0)]
    k: Parameters
    sites: Annotated[Count, Meta(description="The columns in the scheme")]
    warnings: tuple[str, ...]
    tree: Annotated[str, Meta(description="Unrooted Newick with the lengths of the average site")]
    subsets: Annotated[tuple[SubsetEntry, ...], Meta(min_length=1)]
    charsets: Annotated[tuple[Charset, ...], Meta(description="A span is first, last and stride, counted from 1")]
    unassigned: tuple[Span, ...]
    steps: Annotated[tuple[Step, ...], Meta(description="The course of --merge, on fixed branch lengths")]
    matrices: Matrices
    run: Run[PartitionOptions]
    marginal_lnl: Annotated[float | None, Meta(description="With each site summed over the subsets' models")] = None
    maic: Annotated[float | None, Meta(description="The marginal AIC, which compares with a mixture's AIC")] = None


PartitionResult = _scored(_Scheme, "PartitionResult", SCHEME_CRITERIA, "The result of `phylosel partition`.")
