"""One plain sentence for each finding."""

from collections.abc import Sequence

from phylosel.reports import wording
from phylosel.results.assessment import (
    TEST_LEVEL,
    AdequacyTest,
    Comparison,
    HeldOut,
    Informativeness,
    Interval,
    Separation,
    Stability,
    TreeWinner,
    Wins,
)

_TOO_FEW = "So few replicates cannot reject any model; that takes --replicates {} or more."


def intervals(model: str, level: float, parameters: Sequence[Interval]) -> str:
    sentence = (
        f"If {model} and the topology are right, intervals like these hold the true value "
        f"{wording.percent(level)} of the time"
    )
    unknown = [interval.parameter for interval in parameters if interval.method == "none"]
    return sentence + (f"; the data say too little to give one for {wording.listing(unknown)}." if unknown else ".")


def stability(model: str, replicates: int, wins: Sequence[Wins], trees: Sequence[TreeWinner]) -> str:
    share = sum(entry.share for entry in wins if entry.model == model)
    others = list(dict.fromkeys(entry.model for entry in trees if entry.model != model))
    found = f"{model} wins {share:.1%} of {wording.count(replicates, 'resampled alignment')}"
    if trees:
        found += f" and loses to {wording.listing(others)} on another tree" if others else " and on every tree"
    if not Stability(replicates, tuple(wins), tuple(trees), "").rival(model):
        return f"{found}, so the choice is firm."
    verdict = "is likely but not certain" if share >= 0.5 and not others else "could easily have been another"
    return f"{found}, so the choice {verdict}."


def cross_validation(model: str, ranked: Sequence[HeldOut]) -> str:
    best, own = ranked[0], next(row for row in ranked if row.model == model)
    if own is best:
        return f"{model} is also the best candidate at predicting sites that it was not fitted to."
    lead = f"{best.model} predicts unseen sites best, and {model} is {own.delta:.1f} lnL units behind"
    if own.delta <= 2 * own.delta_standard_error:
        return f"{lead}, which is within two standard errors and may be chance."
    return f"{lead}, which is over two standard errors."


def adequacy(test: AdequacyTest, model: str) -> str:
    if test.replicates < test.replicates_needed:
        return _TOO_FEW.format(test.replicates_needed)
    if not test.rejected:
        return {
            "goldman_cox": (
                f"{model} explains the site patterns no worse than it explains data of its own, though this test "
                "notices little where most columns are unique."
            ),
            "composition": f"The sequences differ in composition no more than {model} expects.",
            "diversity": f"Columns hold about as many different states as {model} expects.",
        }[test.statistic]
    if test.statistic == "goldman_cox":
        return (
            f"{model} explains the site patterns worse than data of its own, which suggests sites that evolve in "
            "different ways or on different trees."
        )
    if test.statistic == "composition":
        return (
            f"Composition differs between sequences more than {model} allows, most of all in {test.deviant!r}, which "
            "suggests a composition shift that can group unrelated lineages, or else parts that differ in composition."
        )
    if test.observed < test.expected:
        return (
            f"Columns hold fewer different states than {model} expects, which suggests that sites prefer different "
            "states and that long branches are underestimated."
        )
    return (
        f"Columns hold more different states than {model} expects, which suggests scattered errors or rates that "
        "change over time."
    )


def comparison(test: Comparison) -> str:
    needed = round(1 / TEST_LEVEL) - 1
    if test.replicates < needed:
        return _TOO_FEW.format(needed)
    if test.rejected:
        found = f"{test.alternative} does better against {test.null} than it would if {test.null} were true"
        found += f", so {test.null} is rejected"
    else:
        found = f"{test.alternative} does no better against {test.null} than chance allows, so {test.null} stands"
    return found + ("." if test.nested else "; it is not nested in the other, so the reverse test may differ.")


def design(
    sites: int, power: float, rivals: Sequence[Separation], rival: str | None, charsets: Sequence[Informativeness]
) -> str:
    sentences = []
    if rivals:
        sentences.append(
            f"With so many sites like these {sites:,}, the criterion would pick the true one of the two models "
            f"{wording.percent(power)} of the time. Its estimates are taken as exact, so this is a guide to the scale."
        )
    if telling := [(own.discrimination, own.charset) for own in charsets if own.discrimination is not None]:
        sentences.append(f"Site for site, {max(telling)[1]} tells the winner from {rival} best.")
    if precise := [(own.precision, own.charset) for own in charsets if own.precision is not None]:
        sentences.append(f"A site of {max(precise)[1]} says the most about the winner's parameters.")
    return " ".join(sentences)
