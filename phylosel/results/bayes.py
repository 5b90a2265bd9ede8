"""The frozen records that `bayes` adds to a selection."""

from msgspec import Struct

from phylosel.models.priors import Priors

CHAINS = 4
MOST_R_HAT, LEAST_EFFECTIVE_SIZE = 1.05, 100  # of chains that count as converged
TIGHTER, WIDER = 4.0, 0.5  # the factors on a prior's parameters that test it
METHODS = {"posterior": "Posterior", "dt": "DT", "dic": "DIC", "waic": "WAIC", "mdl": "MDL"}


class BayesFactor(Struct, frozen=True):
    """For a winner over a rival. A selection's own is BIC's approximation."""

    winner: str
    runner_up: str
    log10: float  # the factor itself can exceed the largest float
    evidence: str  # weak, moderate or strong


class Convergence(Struct, frozen=True):
    """Of a model's chains. `r_hat` and `effective_size` are the worst over lnL, the parameters and the modes."""

    converged: bool
    r_hat: float
    effective_size: float
    draws: int
    acceptance: float
    rungs: int
    modes: int = 1


class Evidence(Struct, frozen=True, kw_only=True, omit_defaults=True):
    """One model. Where `se` is null it was not sampled, and `log_evidence` rests on Laplace's approximation."""

    name: str
    log_evidence: float
    se: float | None
    probability: float
    probability_se: float | None
    laplace: float
    risk: float
    convergence: Convergence | None = None
    dic: float | None = None
    dic_se: float | None = None
    waic: float | None = None
    waic_se: float | None = None
    mdl: float | None = None
    mdl_se: float | None = None

    def record(self) -> dict[str, float | bool | None]:
        """Its columns in the table of models."""
        names = ("probability", "probability_se", "laplace", "dic", "waic", "mdl")
        own = {"log_evidence": self.log_evidence, "log_evidence_se": self.se, "posterior_risk": self.risk}
        return (
            own
            | {name: getattr(self, name) for name in names}
            | {"converged": getattr(self.convergence, "converged", None)}
        )


class Sensitivity(Struct, frozen=True):
    """The winner when one prior changes, and the probability that is then left to the original winner."""

    prior: str
    change: str
    winner: str
    probability: float


class Credible(Struct, frozen=True):
    """A posterior's mean, standard deviation and median, and its equal-tailed credible interval."""

    mean: float
    sd: float
    median: float
    lower: float
    upper: float


class PosteriorAverage(Credible, frozen=True):
    """A parameter across the models in which it is free. `importance` is their probability."""

    parameter: str
    importance: float


class Bayes(Struct, frozen=True):
    """The models by posterior probability, best first. `branches` are in the order of a fit's `branch_lengths`."""

    priors: Priors
    error: float
    level: float  # of the credible intervals
    confidence: float  # of the credible set
    best: dict[str, str]
    models: tuple[Evidence, ...]
    credible_set: tuple[str, ...]
    bayes_factors: tuple[BayesFactor, ...]
    sensitivity: tuple[Sensitivity, ...]
    averages: tuple[PosteriorAverage, ...]
    branches: tuple[Credible, ...]
    averaged_tree: str

    @property
    def winner(self) -> Evidence:
        return self.models[0]

    @property
    def unconverged(self) -> list[str]:
        return [entry.name for entry in self.models if entry.convergence and not entry.convergence.converged]

    def model(self, name: str) -> Evidence:
        return {entry.name: entry for entry in self.models}[name]
