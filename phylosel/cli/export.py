"""`phylosel export`"""

import os
from typing import TYPE_CHECKING

import click

from phylosel.cli.options import PATH
from phylosel.cli.process import printable
from phylosel.errors import InputError, OptionError
from phylosel.options import CRITERIA, PROGRAMS, program_name

if TYPE_CHECKING:
    from phylosel.data.alignment import Alignment
    from phylosel.report.dispatch import Result


@click.command("export")
@click.argument("result", type=PATH, metavar="RESULT.json")
@click.option("--to", "program", required=True, metavar="PROGRAM", help=f"One of {', '.join(PROGRAMS)}.")
@click.option("--fixed", is_flag=True, help="Hold the parameters at their fitted values.")
@click.option("--model-only", is_flag=True, help="Print just the model, in the program's words.")
@click.option("--with-data", is_flag=True, help="MrBayes, PAUP*: print a whole NEXUS file that is ready to run.")
@click.option(
    "--sequences",
    "datatype",
    type=click.Choice(["dna", "protein", "all"], case_sensitive=False),
    help="Print these sequences of a partitioning scheme as FASTA instead, as mixed data needs.",
)
@click.option("--alignment", type=PATH, help="Where the alignment is now, if it has moved.")
@click.option(
    "--criterion", type=click.Choice(CRITERIA, case_sensitive=False), help="Export this criterion's winner instead."
)
def command(
    result: str,
    program: str,
    fixed: bool,
    model_only: bool,
    with_data: bool,
    datatype: str | None,
    alignment: str | None,
    criterion: str | None,
) -> None:
    """Print the command or block that gives the selected model, or a partitioning scheme, to the next program.

    If the program cannot express the winner, the best model that it can express is exported, with a note.
    """
    program = program_name(program)
    from phylosel.report.export import export
    from phylosel.report.partition.export import export_scheme, scheme_sequences
    from phylosel.results import Selection

    saved = _saved(result, alignment, criterion)
    if datatype:
        if isinstance(saved, Selection):
            raise OptionError("--sequences is for partitioning schemes. Use `phylosel convert`.")
        return click.echo(scheme_sequences(saved, _sequences(saved), datatype), nl=False)
    sequences = _sequences(saved) if with_data or (program == "beast2" and not model_only) else None
    if isinstance(saved, Selection):
        exported = export(saved, program, fixed=fixed, model_only=model_only, alignment=sequences)
    else:
        exported = export_scheme(saved, program, fixed=fixed, model_only=model_only, alignment=sequences)
    for note in exported.notes:
        click.echo(f"Note: {printable(note)}", err=True)
    click.echo(exported.text)


def _saved(result: str, alignment: str | None, criterion: str | None) -> "Result":
    from dataclasses import replace

    from phylosel.ranking.selection import rerank
    from phylosel.report.dispatch import read_result
    from phylosel.results import Selection

    selection = read_result(result)
    if criterion:
        if not isinstance(selection, Selection):
            raise OptionError("--criterion does not apply to a saved scheme. Run `phylosel partition` with it instead.")
        if not selection.best[criterion]:
            raise OptionError(f"--criterion {criterion} is undefined for every model in {result}.")
        selection = rerank(selection, criterion=criterion)
    return replace(selection, alignment=replace(selection.alignment, source=alignment)) if alignment else selection


def _sequences(selection: "Result") -> "Alignment":
    """The alignment that the models were fitted to, read again from its file."""
    from phylosel.formats.alignment import read_alignment
    from phylosel.formats.partitioned import read_partitioned
    from phylosel.partition_results import Partitioning
    from phylosel.search.ascertainment import variable_sites
    from phylosel.search.pipeline import content_hash

    path, options = selection.alignment.source, selection.run.options
    advice = "Name the file that the result was made from with --alignment."
    if path != "-" and not os.path.exists(path):
        raise InputError(f"{path}: the export needs the sequences, but this file is not there. {advice}")
    if isinstance(selection, Partitioning):
        alignment, _ = read_partitioned(path, selection.options, selection.charsets)
    else:
        alignment = read_alignment(path, format=options.format, datatype=options.datatype, dots=options.dots)
    if content_hash(alignment) != selection.run.input_hash:
        raise InputError(f"{path}: this is not the alignment that the models were fitted to. {advice}")
    return variable_sites(alignment, drop=True) if options.drop_constant else alignment
