"""The options that `bayes` has beyond those of `select`."""

from collections.abc import Iterable
from typing import Any, NamedTuple

from phylosel.errors import OptionError
from phylosel.models.candidates import CLASSIC_RATES, DEFAULT_RATES, Candidates
from phylosel.models.priors import Priors, read_priors
from phylosel.options import BAYES_PARTS, Options, real_number, skipped_parts


class Settings(NamedTuple):
    priors: Priors
    error: float  # the most that is wanted in a sampled log evidence
    level: float  # of the credible intervals
    skipped: frozenset[str]

    @classmethod
    def of(cls, priors: Any, error: float, level: float, skip: str | Iterable[str]) -> Settings:
        return cls(
            read_priors(priors),
            real_number("--error", error, 0.005, 10, "a number"),
            real_number("--level", level, 0.5, 0.9999, "a fraction"),
            skipped_parts(skip, BAYES_PARTS),
        )


def without_free_rates(options: Options) -> Options:
    if options.tree == "ml-each":
        raise OptionError("bayes compares the models on one topology, so it cannot take --tree ml-each. Use --tree ml.")
    return options.changed(rates=CLASSIC_RATES) if options.rates == DEFAULT_RATES and not options.models else options


def check_candidates(candidates: Candidates) -> None:
    if (alphabet := candidates.models[0].alphabet).name not in ("dna", "protein"):
        raise OptionError(f"bayes has no priors for {alphabet.label} data. Rank the models with `select`.")
    if candidates.components > 1:
        raise OptionError("bayes has no prior for mixtures. Rank them with `select`.")
    if candidates.free_rates:
        raise OptionError("bayes has no prior for FreeRate. Leave the +R models out, or rank them with `select`.")
