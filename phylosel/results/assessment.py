"""The frozen records that `assess` adds to a selection. Each `meaning` says in plain words what was found."""

from typing import Literal

from msgspec import Struct

TEST_LEVEL = 0.05  # at which a parametric bootstrap rejects

Statistic = Literal["goldman_cox", "composition", "diversity"]


class Interval(Struct, frozen=True):
    """An estimate and its uncertainty. What the data cannot determine is null."""

    parameter: str
    estimate: float
    standard_error: float | None
    lower: float | None
    upper: float | None
    method: Literal["wald", "profile", "counted", "none"]


class AveragedInterval(Struct, frozen=True):
    """A model-averaged estimate. The squares of `within` and `between` add up to that of `standard_error`."""

    parameter: str
    importance: float
    estimate: float
    within: float | None
    between: float
    standard_error: float | None
    lower: float | None
    upper: float | None


class Intervals(Struct, frozen=True):
    """The winner's estimates and the model averages. `branch_errors` are in the order of its `branch_lengths`."""

    level: float
    parameters: tuple[Interval, ...]
    branch_errors: tuple[float | None, ...]
    averaged: tuple[AveragedInterval, ...]
    meaning: str


class Wins(Struct, frozen=True):
    """The share of the resampled alignments that a model wins."""

    model: str
    share: float


class TreeWinner(Struct, frozen=True):
    """The winner on one tree, and how far the assessed model is behind it there (null if it has no score)."""

    tree: str
    model: str
    delta: float | None


class Stability(Struct, frozen=True):
    """Whether the choice survives other sites and other trees."""

    replicates: int
    wins: tuple[Wins, ...]
    trees: tuple[TreeWinner, ...]
    meaning: str

    def rival(self, model: str) -> str | None:
        """The model to check conclusions under as well. None if the choice is firm."""
        others = [entry.model for entry in self.trees if entry.model != model]
        if sum(entry.share for entry in self.wins if entry.model == model) < 0.9:
            others += [entry.model for entry in self.wins if entry.model != model]
        return next(iter(others), None)


class HeldOut(Struct, frozen=True):
    """A model's lnL of sites that it was not fitted to, and how far that is below the best."""

    model: str
    lnl: float
    standard_error: float
    delta: float
    delta_standard_error: float


class CrossValidation(Struct, frozen=True):
    """All candidates, best first. `simplest` has the fewest parameters within one standard error of the best."""

    folds: int
    models: tuple[HeldOut, ...]
    simplest: str
    meaning: str

    def rival(self, model: str) -> str | None:
        """The best predictor, if it leads this model by over two standard errors."""
        is_behind = any(row.model == model and row.delta > 2 * row.delta_standard_error for row in self.models)
        return self.models[0].model if is_behind else None


class AdequacyTest(Struct, frozen=True):
    """A statistic of the data against its mean and central 95% in alignments simulated under the winner."""

    statistic: Statistic
    observed: float
    expected: float
    lower: float
    upper: float
    replicates: int
    p_value: float
    rejected: bool
    meaning: str
    deviant: str | None = None  # for composition, the sequence that is furthest from what the model expects

    @property
    def replicates_needed(self) -> int:
        """For any rejection to be possible. The test of diversity is two-sided."""
        return round((2 if self.statistic == "diversity" else 1) / TEST_LEVEL) - 1


class Comparison(Struct, frozen=True):
    """A parametric bootstrap likelihood-ratio test. `statistic` is twice the alternative's gain in lnL."""

    null: str
    alternative: str
    nested: bool
    statistic: float
    critical: float
    replicates: int
    p_value: float
    rejected: bool
    meaning: str


class Separation(Struct, frozen=True):
    """The sites in all with which the criterion would pick the `assumed` one of the winner and a rival, were it true.

    `divergence` is Kullback and Leibler's per site, from that model to the other's best fit. Both are null if the two
    are too alike to tell.
    """

    rival: str
    assumed: str
    divergence: float | None
    sites: int | None


class Informativeness(Struct, frozen=True):
    """What a site tells, against the average site: of the winner against its first rival, and of its parameters."""

    charset: str
    sites: int
    discrimination: float | None
    precision: float | None


class Design(Struct, frozen=True):
    """What further data would settle the choice, with the probability `power`."""

    power: float
    rivals: tuple[Separation, ...]
    charsets: tuple[Informativeness, ...]
    meaning: str


class Assessment(Struct, frozen=True):
    """How sure the choice of `model` by `criterion` is, and whether it fits. A part that was skipped is null."""

    model: str
    criterion: str
    intervals: Intervals | None
    stability: Stability | None
    cross_validation: CrossValidation | None
    adequacy: tuple[AdequacyTest, ...] | None
    comparisons: tuple[Comparison, ...]
    design: Design | None = None

    @property
    def verdict(self) -> str:
        """Whether the model fits, and then whether its choice is firm."""
        sentences = []
        if tests := [test for test in self.adequacy or () if test.replicates >= test.replicates_needed]:
            rejected = sum(test.rejected for test in tests)
            if rejected:
                verb = "rejects" if rejected == 1 else "reject"
                sentences.append(f"{self.model} does not fit: {rejected} of {len(tests)} tests {verb} it.")
            else:
                sentences.append(f"{self.model} passes the tests of fit.")
        if self.stability:
            share = sum(entry.share for entry in self.stability.wins if entry.model == self.model)
            firmness = "uncertain" if self.stability.rival(self.model) else "firm"
            sentences.append(f"The choice among the candidates is {firmness}: it wins {share:.0%} of resamples.")
        return " ".join(sentences)
