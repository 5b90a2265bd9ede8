"""The plain-text report: one screen that leads with the answer, and longer sections on request."""

import re
import textwrap
from collections.abc import Callable, Collection, Iterable, Sequence

from phylosel.models.criteria import CRITERIA
from phylosel.models.estimates import Fit
from phylosel.reports import wording
from phylosel.reports.handover import handover
from phylosel.results.selection import LABELS, RatioPath, Selection, score_format
lazy from phylosel.reports import assessment, bayes
lazy from phylosel.reports.advice import advice
lazy from phylosel.reports.sections import Section
lazy from phylosel.results.bayes import Bayes
lazy from phylosel.results.partitioning import Partitioning

_WIDTH = 80
_TOP = 5
_MOST_VALUES = 10  # longer lists of frequencies are only named
Lines = list[str]


def to_text(selection: Selection, details: Collection[str] = ()) -> str:
    """`details` names the DETAILS to add. Warnings are left to the caller, since they belong on standard error."""
    whole = "tables" in details
    sections = _posterior(selection, selection.bayes, whole) if selection.bayes else _summary(selection)
    sections[-1] += _wrapped(wording.untried(selection))
    for name, detail in DETAILS.items():
        if name in details:
            sections += detail(selection)
    heading = "Next (for other programs, save with --json and run `phylosel export`):"
    commands = [heading, *command(selection, "iqtree"), *command(selection, "raxml-ng")]
    if selection.assessment:
        verdict = re.split(r"(?<=\.) ", selection.assessment.verdict) if selection.assessment.verdict else []
        steps = [line for purpose, text in advice(selection) for line in (f"  # {purpose}", f"  {text}")]
        findings = blocks(assessment.sections(selection.assessment, whole=whole))
        sections = [verdict, *sections, *findings, ["What to do about it", *steps] if steps else []]
    return joined([*sections, commands])


def joined(sections: Iterable[Lines]) -> str:
    return "\n\n".join("\n".join(lines) for lines in sections if lines) + "\n"


def columns(rows: Sequence[Sequence[str]], alignments: str) -> Lines:
    """An indented table; `alignments` holds < or > for each column."""
    widths = [max(map(len, column)) for column in zip(*rows, strict=True)]
    formats = [f"{side}{width}" for side, width in zip(alignments, widths, strict=True)]
    return [("  " + "  ".join(map(format, row, formats, strict=True))).rstrip() for row in rows]


def _wrapped(sentence: str | None) -> Lines:
    return textwrap.wrap(sentence or "", _WIDTH, initial_indent="  ", subsequent_indent="  ")


def _summary(selection: Selection) -> list[Lines]:
    return [_answer(selection), _winners(selection), _winner(selection.winner), _top(selection)]


def _posterior(selection: Selection, found: Bayes, whole: bool) -> list[Lines]:
    correction = wording.correction(selection.choice, selection.run.options)
    answer = [
        f"Best model by posterior: {found.winner.name}, {bayes.certainty(found)}{correction}",
        bayes.against_bic(selection, found),
        f"{selection.run.input}: {wording.scope(selection)}",
    ]
    return [answer, *blocks(bayes.sections(selection, found, whole=whole))]


def _answer(selection: Selection) -> Lines:
    title = f"Best model by {LABELS[selection.criterion]}" if len(selection.models) > 1 else "Fitted model"
    headline = f"{title}: {selection.winner.name}{wording.correction(selection.winner, selection.run.options)}"
    return [
        headline,
        *wording.best_simpler(selection),
        f"{selection.run.input}: {wording.scope(selection)}",
    ]


def _winners(selection: Selection) -> Lines:
    if len(selection.models) == 1:
        return []
    methods = wording.paired(selection.best)  # in columns of two that belong together
    cells = [(LABELS[method], f"{selection.best[method] or 'n/a'}  ") for method in methods] + [("", "")]
    rows = [[text for cell in cells[row::2][: len(cells) // 2] for text in cell] for row in range(2)]
    return columns(rows, "<" * len(rows[0]))


def _winner(fit: Fit) -> Lines:
    size = f"K {wording.parameter_count(fit)}, tree length {sum(fit.branch_lengths):.4g}"
    return [f"{fit.name}: lnL {fit.lnl:.3f}, {size}", *parameters(fit)]


def parameters(fit: Fit) -> Lines:
    lines = _classes(fit) if fit.model.is_mixture else _process(fit, 0)
    across_sites = [(name, value) for name, value in (("pinv", fit.pinv), ("alpha", fit.alpha)) if value is not None]
    if fit.model.rates.kind == "R":
        categories = zip(fit.category_weights, fit.category_rates, strict=True)
        across_sites += [(f"{weight:.1%} at", rate) for weight, rate in categories]
    return lines + _values("Across sites", across_sites, ".4g")


def _process(fit: Fit, component: int) -> Lines:
    lines = []
    for block in filter(None, fit.model.component_blocks[component]):
        values, family = fit.values[block.name], fit.model.components[component].family
        if groups := family.alphabet.groups:
            lines.append(f"  States        {wording.listing(list(map(str, groups)), 'or')} per character")
        elif len(values) > _MOST_VALUES and (block.counted or block.fixed):
            origin = "equal" if len(set(values)) == 1 else f"those of {family.name}"
            lines.append(f"  Frequencies   {'counted in the alignment' if block.counted else origin}")
        else:
            title, style = ("Frequencies", ".4f") if block.relative else ("Rates", ".4g")
            named = zip((item or block.label_of(i) for i, item in enumerate(block.items)), values, strict=True)
            lines += _values(title, [(name, value) for name, value in named if name], style)
    return lines


def _classes(fit: Fit) -> Lines:
    classes = wording.heaviest_classes(fit)
    if not fit.model.mixture:
        return [
            line
            for place, name, weight in classes
            for line in (f"  {weight:.1%} of sites: {name}", *_process(fit, place))
        ]
    shown = [(name, weight) for _, name, weight in classes[:_MOST_VALUES]]
    if rest := classes[_MOST_VALUES:]:
        shown.append((wording.count(len(rest), "other"), sum(weight for _, _, weight in rest)))
    return _values("Classes", shown, ".1%")


def _values(title: str, values: Iterable[tuple[str, float]], style: str) -> Lines:
    # textwrap does not break at a no-break space, which keeps each name beside its value.
    text = "  ".join(f"{name} {value:{style}}".replace(" ", "\xa0") for name, value in values)
    lines = textwrap.wrap(text, _WIDTH, initial_indent=f"  {title:<14}", subsequent_indent=" " * 16)
    return [line.replace("\xa0", " ") for line in lines]


def _top(selection: Selection) -> Lines:
    if len(selection.models) == 1:
        scores = ((LABELS[name], score) for name, score in selection.winner.scores.items() if CRITERIA[name].score)
        return _values("Scores", [(name, score) for name, score in scores if score is not None], ".2f")
    factor = selection.bayes_factor
    notes = [*_wrapped(wording.bayes_factor(factor) if factor else None), *_wrapped(wording.unfitted(selection))]
    return _ranking(selection, selection.criterion, _TOP) + notes


def _ranking(selection: Selection, criterion: str, limit: int | None = None) -> Lines:
    table, style, borrowed = selection.table(criterion), score_format(criterion), CRITERIA[criterion].weighted_by
    weights = f"{LABELS[borrowed]} wt" if borrowed else "Weight"
    rows = [["", "Model", "lnL", "K", LABELS[criterion], "Delta", weights, "Cum.", ""]]
    for rank, (fit, score, delta, weight, total, in_set) in enumerate(table[:limit], 1):
        scores = [f"{fit.lnl:.2f}", str(fit.k), f"{score:{style}}", f"{delta:{style}}"]
        rows.append([str(rank), fit.name, *scores, f"{weight:.3f}", f"{total:.3f}", "*" if in_set else ""])
    level, members = wording.percent(selection.run.options.confidence), sum(row.in_set for row in table)
    rest = " (--tables lists every model)" if limit and len(table) > limit else ""
    return [*columns(rows, "><>>>>>><"), f"  * the {level} confidence set: {wording.count(members, 'model')}{rest}"]


def _tables(selection: Selection) -> list[Lines]:
    return [
        [f"All models by {LABELS[criterion]}", *_ranking(selection, criterion)]
        for criterion, ranking in selection.rankings.items()
        if ranking.models
    ]


def _tests(selection: Selection) -> list[Lines]:
    options = selection.run.options
    setting = f"{options.lrt_direction}, level {options.lrt_level:g}"
    return [
        _path(f"Hierarchical likelihood-ratio tests ({setting})", selection.hlrt),
        _path(f"Dynamic likelihood-ratio tests ({setting})", selection.dlrt),
    ]


def _path(title: str, path: RatioPath) -> Lines:
    rows = [["Test", "Null", "Alternative", "2 dlnL", "df", "P", "Null is"]]
    for test in path.tests:
        numbers = [f"{test.statistic:.2f}", f"{test.df}{'b' if test.boundary else ' '}", wording.p_value(test.p_value)]
        rows.append([test.hypothesis, test.null, test.alternative, *numbers, "rejected" if test.rejected else "kept"])
    lines = [f"{title}: {path.model or 'n/a'}", *(columns(rows, "<<<>>><") if path.tests else [])]
    if any(test.boundary for test in path.tests):
        lines.append("  b: the null lies on a boundary, so P is one-sided, from a mixture of chi-squares")
    return lines + _wrapped(path.note)


def _averages(selection: Selection) -> list[Lines]:
    rows = [["Parameter", "Importance", "Mean", "SD between models"]]
    for average in selection.averages:
        rows.append([average.parameter, *map(wording.estimate, (average.importance, average.mean, average.sd))])
    title = f"Model averages by {LABELS[selection.weighting]} weight"
    remarks = wording.averaged_mixtures(selection) + wording.averaged_tree(selection)
    return [[title, *columns(rows, "<>>>"), *_wrapped(remarks)]]


def blocks(sections: Iterable[Section]) -> list[Lines]:
    found = []
    for section in sections:
        first, *others = [columns(table.rows, table.alignments) for table in section.tables] or [[]]
        found += [[section.title, *first], *others]
        found[-1] += [line for meaning in section.meanings for line in ("", *_wrapped(meaning))]
    return found


def command(result: Selection | Partitioning, program: str) -> Lines:
    _, text, notes = handover(result, program)
    if isinstance(result, Selection):  # a scheme's notes hold a command, which must stay on one line
        notes = tuple(line for note in notes for line in textwrap.wrap(note, _WIDTH - 4))
    return [*(f"  # {note}" for note in notes), *(f"  {line}" for line in text.splitlines())]


DETAILS: dict[str, Callable[[Selection], list[Lines]]] = {"tables": _tables, "tests": _tests, "averages": _averages}
