"""An assessment as sections of a report."""

from collections.abc import Sequence

from phylosel.io.text import first_few
from phylosel.reports import wording
from phylosel.reports.sections import Section, Table, figure, span
from phylosel.results.assessment import (
    TEST_LEVEL,
    AdequacyTest,
    Assessment,
    Comparison,
    CrossValidation,
    Design,
    Intervals,
    Stability,
)
from phylosel.results.selection import LABELS, score_format
lazy from phylosel.results.partitioning import Partitioning

STATISTICS = {"goldman_cox": "Goldman-Cox", "composition": "Composition", "diversity": "Diversity per site"}
_TREES = {"bionj": "BIONJ", "ml": "ML"}
_TOP = 5
_SUBSETS = (
    "These are P-values from simulations under each model, fitted to its subset alone on the scheme's topology. "
    "That of diversity is two-sided, and the others one-sided."
)
_AVERAGES = (
    "An average's SE includes both the error within each model and the spread between models. Its interval weighs "
    "the models by AIC, which leaves more room for the richer ones."
)


def sections(assessment: Assessment, *, whole: bool) -> list[Section]:
    """Unless `whole`, long lists of models end after the first few."""
    limit, model = None if whole else _TOP, assessment.model
    found = [
        assessment.adequacy and _adequacy(assessment.adequacy, model),
        assessment.stability and _stability(assessment.stability, model, assessment.criterion, limit),
        assessment.cross_validation and _cross_validation(assessment.cross_validation, model, limit),
        assessment.design and _design(assessment.design),
        assessment.intervals and _intervals(assessment.intervals, model),
        assessment.comparisons and _comparisons(assessment.comparisons),
    ]
    return [section for section in found if isinstance(section, Section)]


def scheme_verdict(scheme: Partitioning) -> str:
    """Empty unless the subsets' models were tested."""
    tested = {
        number: tests for number, tests in _subset_tests(scheme) if tests[0].replicates >= tests[-1].replicates_needed
    }
    if failing := [str(number) for number, tests in tested.items() if any(test.rejected for test in tests)]:
        share = f"{len(failing)} of {wording.count(len(tested), 'subset')}"
        return f"The model does not fit in {share}: {first_few(failing, 10)}."
    untested = [str(number) for number in range(1, len(scheme.subsets) + 1) if number not in tested]
    if tested and untested:
        return f"No subset fails the tests of fit, but these were not tested: {first_few(untested, 10)}."
    return "The model of every subset passes the tests of fit." if tested else ""


def scheme_sections(scheme: Partitioning, *, whole: bool) -> list[Section]:
    """A table of all subsets' tests, and if `whole` each one's findings."""
    rows = [["", "Model", *STATISTICS.values(), f"At {wording.percent(TEST_LEVEL)}"]]
    for number, tests in _subset_tests(scheme):
        outcome = "rejected" if any(test.rejected for test in tests) else "not rejected"
        rows.append(
            [str(number), scheme.subsets[number - 1].model, *(f"{test.p_value:.3g}" for test in tests), outcome]
        )
    found = (
        [Section("adequacy", "Does each subset's model fit?", [Table("><>>><", rows)], [_SUBSETS])] if rows[1:] else []
    )
    for number, subset in enumerate(scheme.subsets if whole else (), 1):
        for section in sections(subset.assessment, whole=True) if subset.assessment else ():
            found.append(section._replace(name=f"{section.name}{number}", title=f"Subset {number}. {section.title}"))
    return found


def _subset_tests(scheme: Partitioning) -> list[tuple[int, Sequence[AdequacyTest]]]:
    assessed = ((number, subset.assessment) for number, subset in enumerate(scheme.subsets, 1))
    return [(number, found.adequacy) for number, found in assessed if found and found.adequacy]


def _adequacy(tests: Sequence[AdequacyTest], model: str) -> Section:
    rows = [["Statistic", "Observed", "95% of simulations", "P", "Sides", f"At {wording.percent(TEST_LEVEL)}"]]
    for test in tests:
        figures = [figure(test.observed), span(test.lower, test.upper), f"{test.p_value:.3g}"]
        figures.append("two" if test.statistic == "diversity" else "one")
        rows.append([STATISTICS[test.statistic], *figures, "rejected" if test.rejected else "not rejected"])
    title = f"Does {model} fit? {wording.count(tests[0].replicates, 'simulated alignment')}"
    return Section("adequacy", title, [Table("<>>><<", rows)], list(dict.fromkeys(test.meaning for test in tests)))


def _stability(stability: Stability, model: str, criterion: str, limit: int | None) -> Section:
    wins = [[entry.model, f"{entry.share:.1%}"] for entry in stability.wins[:limit]]
    if rest := stability.wins[len(wins) :]:
        wins.append([wording.count(len(rest), "other"), f"{sum(entry.share for entry in rest):.1%}"])
    tables = [Table("<>", [["Model", "Resamples won"], *wins])]
    if stability.trees:
        rows = [["Tree", "Winner", f"Delta of {model}"]]
        for entry in stability.trees:
            delta = "-" if entry.delta is None else format(entry.delta, score_format(criterion))
            rows.append([_TREES.get(entry.tree, entry.tree), entry.model, delta])
        tables.append(Table("<<>", rows))
    return Section("stability", f"How stable is the choice by {LABELS[criterion]}?", tables, [stability.meaning])


def _cross_validation(validation: CrossValidation, model: str, limit: int | None) -> Section:
    rows = [["", "Model", "Held-out lnL", "SE", "Behind", "its SE"]]
    for place, row in enumerate(validation.models, 1):
        if limit is None or place <= limit or row.model in (model, validation.simplest):
            figures = (row.lnl, row.standard_error, row.delta, row.delta_standard_error)
            rows.append([str(place), row.model, *(f"{value:.2f}" for value in figures)])
    simplest = f"The simplest model within one standard error of the best is {validation.simplest}."
    title = f"Cross-validation over {validation.folds} folds"
    return Section("validation", title, [Table("><>>>>", rows)], [f"{validation.meaning} {simplest}"])


def _design(design: Design) -> Section:
    rows = [["Rival", "If this is true", "Divergence per site", "Sites needed"]]
    for one in design.rivals:
        sites = f"{one.sites:,}" if one.sites else "too alike"
        rows.append([one.rival, one.assumed, f"{one.divergence:.2g}" if one.divergence else "-", sites])
    subsets = [["Charset", "Sites", "Tells the models apart", "Pins the parameters"]]
    for own in design.charsets:
        ratios = ("-" if ratio is None else f"{ratio:.2f}x" for ratio in (own.discrimination, own.precision))
        subsets.append([own.charset, f"{own.sites:,}", *ratios])
    tables = [table for table in (Table("<<>>", rows), Table("<>>>", subsets)) if table.rows[1:]]
    return Section("design", "What data would settle it?", tables, [design.meaning])


def _intervals(intervals: Intervals, model: str) -> Section:
    heading = f"{wording.percent(intervals.level)} interval"
    own = [["Parameter", "Estimate", "SE", heading, "Method"]]
    for one in intervals.parameters:
        figures = [figure(one.estimate), figure(one.standard_error), span(one.lower, one.upper)]
        own.append([one.parameter, *figures, one.method])
    averaged = [["Model average", "Importance", "Estimate", "SE", "Between", heading]]
    for mean in intervals.averaged:
        figures = [figure(value) for value in (mean.estimate, mean.standard_error, round(mean.between, 12))]
        averaged.append([mean.parameter, f"{mean.importance:.3f}", *figures, span(mean.lower, mean.upper)])
    if not any(mean.between for mean in intervals.averaged):
        return Section("intervals", f"Estimates of {model}", [Table("<>>><", own)], [intervals.meaning])
    tables = [Table("<>>><", own), Table("<>>>>>", averaged)]
    return Section(
        "intervals", f"Estimates of {model}, and model averages", tables, [f"{intervals.meaning} {_AVERAGES}"]
    )


def _comparisons(tests: Sequence[Comparison]) -> Section:
    rows = [["Null", "Alternative", "2 dlnL", "Critical", "One-sided P", "Null is"]]
    for test in tests:
        figures = [f"{test.statistic:.2f}", f"{test.critical:.2f}", f"{test.p_value:.3g}"]
        rows.append([test.null, test.alternative, *figures, "rejected" if test.rejected else "kept"])
    title = f"Parametric bootstrap tests, {wording.count(tests[0].replicates, 'replicate')} each"
    return Section("comparisons", title, [Table("<<>>><", rows)], [test.meaning for test in tests])
