"""One self-contained HTML page. Python works out the numbers; only the templates write markup, with escaping on."""

from functools import cache
from typing import Any

import jinja2

from phylosel.models.criteria import CRITERIA
from phylosel.models.gtr import PAIRS
from phylosel.options import PROGRAMS, SCHEME_PROGRAMS
from phylosel.reports import bayes, partitioning, wording
from phylosel.reports.advice import advice
from phylosel.reports.assessment import scheme_sections, scheme_verdict, sections
from phylosel.reports.handover import handover
from phylosel.reports.html import figures
from phylosel.reports.html.methods import methods
from phylosel.reports.html.phylogram import phylogram
from phylosel.results.partitioning import Partitioning
from phylosel.results.selection import LABELS, Selection


def to_html(result: Selection | Partitioning) -> bytes:
    values: dict[str, Any] = {"selection": result, "options": result.run.options, "version": result.run.version}
    values |= {"methods": methods(result), "tree": phylogram(result.tree)}
    if isinstance(result, Partitioning):
        exports = [handover(result, program) for program in SCHEME_PROGRAMS]
        maps = [figures.subset_map(subset, result.alignment.sites) for subset in result.subsets]
        values |= {"assessed": scheme_sections(result, whole=True), "verdict": scheme_verdict(result), "advice": []}
        return render("partition.html", exports=exports, maps=maps, text=partitioning, **values)
    exports = [handover(result, program) for program in PROGRAMS]
    assessed = sections(result.assessment, whole=True) if result.assessment else []
    values |= {"verdict": result.assessment.verdict if result.assessment else "", "advice": list(advice(result))}
    weighed = bayes.sections(result, result.bayes, whole=True) if result.bayes else []
    values |= {"tree": phylogram(result.bayes.averaged_tree)} if result.bayes else {}
    return render(
        "selection.html",
        exports=exports,
        winner=result.choice,
        assessed=assessed,
        weighed=weighed,
        bayes=bayes,
        **values,
    )


def render(template: str, **values: Any) -> bytes:
    """A page from templates/. Each extends page.html, which holds the style and the script."""
    return _environment().get_template(template).render(values).encode(errors="backslashreplace")


@cache
def _environment() -> jinja2.Environment:
    environment = jinja2.Environment(
        loader=jinja2.PackageLoader(__name__),
        autoescape=True,
        undefined=jinja2.StrictUndefined,
        trim_blocks=True,
        lstrip_blocks=True,
    )
    environment.globals.update(CRITERIA=CRITERIA, LABELS=LABELS, PAIRS=PAIRS, figures=figures, wording=wording, zip=zip)
    environment.filters["show"] = lambda number, style=".4g": "-" if number is None else format(number, style)
    return environment
