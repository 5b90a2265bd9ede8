"""Hand the selected model or partitioning to the next program: its command line, or a part of its input."""

from functools import cache
from importlib import import_module

from msgspec import Struct

from phylosel.data.alignment import Alignment
from phylosel.errors import InputError, OptionError
from phylosel.exports.program import Job, Program
from phylosel.exports.source import Source
from phylosel.models.criteria import CRITERIA
from phylosel.models.model import Model
from phylosel.options import SCHEME_PROGRAMS, program_name
from phylosel.results.selection import RankedFit, Selection
lazy from phylosel.exports.partitioning import PartitionedJob, expressible_fits
lazy from phylosel.results.partitioning import Partitioning

_WRITERS = {  # the module, which is imported on first use, and its class
    "iqtree": ("iqtree", "IqTree"),
    "raxml-ng": ("raxml", "RaxmlNg"),
    "raxml": ("raxml", "Raxml"),
    "phyml": ("phyml", "PhyMl"),
    "mrbayes": ("mrbayes", "MrBayes"),
    "paup": ("paup", "Paup"),
    "beast2": ("beast", "Beast"),
}


class Export(Struct, frozen=True):
    text: str  # without a final line break
    notes: tuple[str, ...]  # sentences: where the export departs from the selection, and what is left to do
    model: str  # the name of the model that was exported; for a partitioning, each subset's


@cache
def writer_for(program: str) -> Program:
    module, name = _WRITERS[program_name(program)]
    return getattr(import_module(f"{__name__}.{module}"), name)()


def can_express(program: str, model: Model, branches: str | None = None) -> bool:
    """Whether the program can estimate this model; for a subset, with the `branches` linked so."""
    writer = writer_for(program)
    return writer.can_express(model, fixed=False) and (not branches or writer.can_link(model, branches))


def export(
    result: Selection | Partitioning,
    program: str,
    *,
    fixed: bool = False,
    model_only: bool = False,
    alignment: Alignment | None = None,
) -> Export:
    """The best model that the program can express, for each subset if there are any; with the fitted values if `fixed`.

    Given the `alignment`, the text for MrBayes, PAUP* or BEAST 2 is a whole input file and not just a block.
    """
    writer, source = writer_for(program := program_name(program)), Source(result.alignment, result.run)
    if not isinstance(result, Selection) and program not in SCHEME_PROGRAMS:
        *others, last = SCHEME_PROGRAMS
        raise OptionError(f"A partitioning scheme can be exported to {', '.join(others)} or {last}.")
    if alignment and (model_only or not writer.embeds_data):
        raise OptionError("Only a whole input file for MrBayes, PAUP* or BEAST 2 can hold the sequences.")
    if isinstance(result, Selection):
        fit, notes = expressible_fit(result, writer, fixed)
        jobs = [job := Job(fit, fixed, source, alignment)]
        text, use = (writer.model(job), []) if model_only else writer.whole(job)
        if model_only and job.options.constant_sites:
            use.append(f"The fit had --constant-sites. The export without --model-only gives them to {writer.label}.")
    else:
        fits, notes = expressible_fits(result, writer, fixed)
        jobs = [Job(fit, fixed, source, alignment) for fit in fits]
        subsets = PartitionedJob(result, jobs, [writer.model(job) for job in jobs], source, alignment)
        text, use = (subsets.table(), []) if model_only else writer.partitioned(subsets)
    caveats = dict.fromkeys(note for job in jobs for note in writer.caveats(job))
    return Export(text, (*notes, *caveats, *use), ",".join(job.fit.name for job in jobs))


def expressible_fit(selection: Selection, writer: Program, fixed: bool) -> tuple[RankedFit, list[str]]:
    """With a note, if it is not the result's choice."""
    if fixed and not writer.fixes_values:
        raise OptionError(f"{writer.label} cannot be given fixed parameter values. Leave out --fixed.")
    fits = {fit.name: fit for fit in selection.models}
    order = (fits[entry.name] for entry in (selection.bayes or selection).models)
    fit = next((fit for fit in order if writer.can_express(fit.model, fixed=fixed)), None)
    if not fit:
        raise InputError(
            f"{writer.label} can express none of the fitted models: {writer.why_not(selection.choice.model)}."
        )
    if fit is selection.choice:
        return fit, []
    criterion, ranking = CRITERIA[selection.criterion], selection.rankings[selection.criterion]
    delta = dict(zip(ranking.models, ranking.deltas, strict=True)).get(fit.name)
    cost = f"{criterion.label} is " + ("undefined" if delta is None else f"worse by {delta:{criterion.style}}")
    if selection.bayes:
        cost = f"probability is {selection.bayes.model(fit.name).probability:.2g}"
    refusal = f"{writer.label} cannot express {selection.choice.name}."
    return fit, [f"{refusal} Exported {fit.name}, the best model that it can; its {cost}."]
