"""`phylosel export`"""

from typing import Any

import click

from phylosel.cli.options import PATH
from phylosel.cli.process import printable
from phylosel.errors import OptionError
from phylosel.models.criteria import CRITERIA
from phylosel.options import PROGRAMS
lazy from phylosel import api, saved
lazy from phylosel.exports.partitioning import subset_sequences
lazy from phylosel.results.json import read_result
lazy from phylosel.results.partitioning import Partitioning


@click.command("export")
@click.argument("result", type=PATH, metavar="RESULT.json|DIR")
@click.option("--to", "program", required=True, metavar="PROGRAM", help=f"One of {', '.join(PROGRAMS)}.")
@click.option("--fixed", is_flag=True, help="Hold the parameters at their fitted values.")
@click.option("--model-only", is_flag=True, help="Print just the model, in the program's words.")
@click.option("--with-data", is_flag=True, help="MrBayes, PAUP*: print a whole NEXUS file that is ready to run.")
@click.option(
    "--sequences",
    "datatype",
    type=click.Choice(["dna", "protein", "all"], case_sensitive=False),
    help="Print these sequences of a partitioning scheme as FASTA instead, numbered as for PROGRAM.",
)
@click.option("--alignment", type=PATH, help="Where the alignment is now, if it has moved.")
@click.option(
    "--criterion",
    type=click.Choice(list(CRITERIA), case_sensitive=False),
    help="Export this criterion's winner instead.",
)
@click.option("--only", type=PATH, help="Of a batch, only the loci that this file lists, as `screen` prints them.")
def command(result: str, program: str, datatype: str | None, **options: Any) -> None:
    """Print the command or block that gives the selected model, or a partitioning scheme, to the next program.

    If the program cannot express the winner, the best model that it can express is exported, with a note.
    For the folder of a batch, it prints a script that builds every locus's tree.
    """
    if datatype:
        scheme = saved.located(read_result(result), result, options["alignment"])
        if not isinstance(scheme, Partitioning):
            raise OptionError("--sequences is for partitioning schemes. Use `phylosel convert`.")
        return click.echo(subset_sequences(scheme, saved.fitted_alignment(scheme), datatype, program), nl=False)
    exported = api.export(result, program, **options)
    for note in exported.notes:
        click.echo(f"Note: {printable(note)}", err=True)
    click.echo(exported.text)
