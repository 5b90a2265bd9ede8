"""The frozen records that the verbs return."""

import os
from collections.abc import Iterable, Iterator, Mapping
from dataclasses import dataclass
from itertools import accumulate
from typing import Any, ClassVar, NamedTuple

from msgspec import Struct

from phylosel.data.alignment import Alignment
from phylosel.data.alphabet import PROTEIN
from phylosel.errors import OptionError
from phylosel.models.criteria import CRITERIA
from phylosel.models.empirical import Empirical
from phylosel.models.estimates import Fit
from phylosel.models.mixture import Definitions, Mixture
from phylosel.models.names import Known, parse_model
from phylosel.options import Options
from phylosel.results.assessment import Assessment
from phylosel.results.bayes import Bayes, BayesFactor
from phylosel.version import __version__
lazy from phylosel.results.notebook import notebook_table

SCHEMA_VERSION = 1
LABELS = {name: criterion.label for name, criterion in CRITERIA.items()} | {"hlrt": "hLRT", "dlrt": "dLRT"}
_IDENTITY = ("name", "scheme", "frequency_mode", "lnl", "k")


class RankedFit(Fit, frozen=True, kw_only=True):
    """A fit with its score by each criterion, as `fit.bic`. Smaller is better, and None is undefined."""

    scores: Mapping[str, float | None]

    def score(self, criterion: str) -> float | None:
        return self.scores[criterion]

    def __getattr__(self, name: str) -> Any:
        return self.scores.get(name) if name in CRITERIA else object.__getattribute__(self, name)

    def __repr__(self) -> str:
        return f"<RankedFit {self.name}: lnl={self.lnl:.3f}, k={self.k}, bic={self.bic:.3f}>"


class AlignmentInfo(Struct, frozen=True):
    """What was read. `patterns` counts the distinct columns, and `sample_size` those that hold any data."""

    taxa: int
    sites: int
    patterns: int
    datatype: str
    names: tuple[str, ...]
    sample_size: int = 0  # the n of the criteria. Where a saved result lacks it, the reader fills in its sites.
    identical: int = 0  # the sequences that repeat an earlier one
    frame: int | None = None  # of DNA that looks coding: the first column of its first codon


def working_directory() -> str:
    """Empty if it has been removed."""
    try:
        return os.getcwd()
    except FileNotFoundError:
        return ""


class Run[Given: Options](Struct, frozen=True):
    """The only part of a result that may differ between two runs on the same data."""

    version: str
    input: str  # the path as the user gave it
    input_hash: str
    options: Given
    timings: dict[str, float]  # seconds per stage
    directory: str = ""  # where its relative paths start; empty if unknown

    @classmethod
    def of(cls, alignment: Alignment, options: Given) -> Run[Given]:
        return cls(__version__, alignment.source, alignment.content_hash(), options, {}, working_directory())


@dataclass(frozen=True)
class Best(Mapping[str, str | None]):
    """The name of the model that each method picks, as `best.bic` or `best["bic"]`; None where it is undefined."""

    winners: Mapping[str, str | None]

    def __getattr__(self, method: str) -> Any:
        return self.get(method) if method in LABELS else object.__getattribute__(self, method)

    def __getitem__(self, method: str) -> str | None:
        return self.winners[method]

    def __iter__(self) -> Iterator[str]:
        return iter(self.winners)

    def __len__(self) -> int:
        return len(self.winners)


class Ranking(Struct, frozen=True):
    """The models for which one criterion is defined, best first."""

    models: tuple[str, ...]
    deltas: tuple[float, ...]  # distance from the best score
    weights: tuple[float, ...]  # BIC's under DT, whose risks are no probabilities
    confidence_set: tuple[str, ...]  # the shortest run of top models whose weights reach the confidence level


class Place(NamedTuple):
    """A row of the table of models under one criterion."""

    fit: RankedFit
    score: float | None
    delta: float
    weight: float
    cumulative: float  # the weights down to this row
    in_set: bool  # whether it is in the confidence set


class RatioTest(Struct, frozen=True):
    """One likelihood-ratio test of a model against one that contains it."""

    hypothesis: str
    null: str
    alternative: str
    statistic: float
    df: int
    boundary: bool  # the null lies on a boundary, so P comes from a mixture of chi-squares
    p_value: float
    rejected: bool


class RatioPath(Struct, frozen=True):
    """A sequence of likelihood-ratio tests and the model at which it ends."""

    model: str | None
    tests: tuple[RatioTest, ...] = ()
    note: str | None = None  # why there are no tests, or which candidates they leave out


class Average(Struct, frozen=True):
    """A parameter across the models in which it is free."""

    parameter: str
    importance: float  # those models' summed weight
    mean: float | None
    sd: float | None  # between models; it leaves out the sampling error within each


class Bound(Struct, frozen=True):
    """A FreeRate model that was shown to lose without a fit."""

    name: str
    lnl_at_most: float  # that of a fitted model that contains it


class Selection(Struct, frozen=True, kw_only=True):
    """The candidates of one alignment, ranked."""

    schema_version: ClassVar[int] = SCHEMA_VERSION
    alignment: AlignmentInfo
    criterion: str  # the one asked for, or BIC if that is undefined for every model
    tree: str  # Newick, with the winner's lengths
    models: tuple[RankedFit, ...]  # best first
    best: Best
    rankings: dict[str, Ranking]  # by criterion
    bayes_factor: BayesFactor | None
    hlrt: RatioPath
    dlrt: RatioPath
    averages: tuple[Average, ...]
    averaged_tree: str  # Newick; inner labels are supports where each model has its own topology
    warnings: tuple[str, ...]
    run: Run[Options]
    bounded: tuple[Bound, ...] = ()
    screened: tuple[str, ...] = ()  # FreeRate models that were left out because their matrix is far behind
    assessment: Assessment | None = None  # from `assess` only
    bayes: Bayes | None = None  # from `bayes` only

    @property
    def winner(self) -> RankedFit:
        return self.models[0]

    @property
    def choice(self) -> RankedFit:
        """The model that reports lead with and that is exported: the winner, or after `bayes` the most probable."""
        return self.model(self.bayes.winner.name) if self.bayes else self.winner

    @property
    def matrices(self) -> dict[str, Empirical]:
        """The protein matrices in use, as published."""
        return matrices_of(self.models)

    @property
    def mixtures(self) -> dict[str, Mixture]:
        """The named mixtures in use, as defined."""
        return {fit.model.mixture.name: fit.model.mixture for fit in self.models if fit.model.mixture}

    @property
    def weighting(self) -> str:
        """The criterion whose weights lie behind the confidence set and the averages."""
        return CRITERIA[self.criterion].weighting.name

    def model(self, name: str) -> RankedFit:
        """The fit with this name, as `best` and the rankings spell it."""
        return {fit.name: fit for fit in self.models}[name]

    def named(self, text: str) -> RankedFit:
        """The fit with this name, in any spelling."""
        fits = {fit.name: fit for fit in self.models}
        known = Known(self.matrices.values(), Definitions.of(self.mixtures.values()), self.winner.model.alphabet)
        if (name := text if text in fits else parse_model(text, known=known).name) not in fits:
            raise OptionError(f"The result has no fit of {name}. `phylosel report --tables` lists those that it has.")
        return fits[name]

    def table(self, criterion: str) -> list[Place]:
        """The models for which the criterion is defined, best first. Every report draws its ranking from this."""
        ranking, fits = self.rankings[criterion], {fit.name: fit for fit in self.models}
        rows = zip(ranking.models, ranking.deltas, ranking.weights, accumulate(ranking.weights), strict=True)
        return [
            Place(fits[name], fits[name].score(criterion), delta, weight, total, rank < len(ranking.confidence_set))
            for rank, (name, delta, weight, total) in enumerate(rows)
        ]

    def records(self) -> list[dict[str, Any]]:
        """A flat row per model, best first, as `pandas.DataFrame` takes them. None marks what is undefined."""
        rows = {fit.name: {name: getattr(fit, name) for name in _IDENTITY} for fit in self.models}
        for criterion in self.rankings:
            columns = (criterion, f"{criterion}_delta", f"{criterion}_weight", f"{criterion}_in_set")
            cells = {row.fit.name: (row.score, row.delta, row.weight, row.in_set) for row in self.table(criterion)}
            for name, row in rows.items():
                row.update(zip(columns, cells.get(name, (None, None, None, False)), strict=True))
        for entry in self.bayes.models if self.bayes else ():
            rows[entry.name] |= entry.record()
        return [rows[fit.name] | estimates_of(fit) for fit in self.models]

    def __repr__(self) -> str:
        picks = ", ".join(f"{LABELS[method]} {name}" for method, name in self.best.items() if name)
        posterior = f"posterior {self.bayes.winner.name}, " if self.bayes else ""
        return f"<Selection of {self._scope()}: {posterior}{picks}>"

    def _scope(self) -> str:
        models = "1 model" if len(self.models) == 1 else f"{len(self.models)} models"
        return f"{models} on {self.alignment.taxa} taxa x {self.alignment.sites} sites"

    def _repr_html_(self) -> str:
        label, style = LABELS[self.criterion], score_format(self.criterion)
        rows = [
            [fit.name, f"{fit.lnl:.2f}", str(fit.k), f"{score:{style}}", f"{delta:{style}}", f"{weight:.3f}"]
            for fit, score, delta, weight, *_ in self.table(self.criterion)
        ]
        caption = f"{label} selects {self.winner.name} from {self._scope()}"
        if self.bayes:
            caption += f". The most probable is {self.choice.name} ({self.bayes.winner.probability:.2f})"
        if self.assessment and self.assessment.verdict:
            caption += f". {self.assessment.verdict}"
        return notebook_table(caption, ["Model", "lnL", "K", label, "Delta", "Weight"], rows, self.warnings)


def score_format(criterion: str) -> str:
    return CRITERIA[criterion].style


def matrices_of(fits: Iterable[Fit]) -> dict[str, Empirical]:
    """But for those that a named mixture holds."""
    models = (fit.model for fit in fits if not fit.model.mixture or fit.model.has_profiles)
    return {
        one.family.name: one.family for model in models for one in model.components if isinstance(one.family, Empirical)
    }


def estimates_of(fit: Fit) -> dict[str, Any]:
    """The columns of a table: "freq A" is `freq_A`. Categories and classes, whose number varies, are left out."""
    blocks = (block for block in fit.model.blocks if block not in fit.model.rates.blocks and not fit.model.is_mixture)
    values = (
        entry
        for block in blocks
        if len(block.items) <= PROTEIN.size
        for entry in block.labelled(fit.values[block.name])
    )
    return {
        "pinv": fit.pinv,
        "alpha": fit.alpha,
        **{label.replace(" ", "_"): value for label, value in values},
        "tree_length": sum(fit.branch_lengths),
        "on_bound": ", ".join(fit.on_bound),
    }
