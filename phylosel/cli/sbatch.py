"""`phylosel sbatch`"""

import os
from typing import Any

import click
from click.core import ParameterSource

from phylosel.cli.batch import batch_options
from phylosel.cli.batch import command as batch_command
from phylosel.cli.options import select_options
from phylosel.errors import OptionError
from phylosel.options import Options
lazy from phylosel.batching.plan import make_plan
lazy from phylosel.batching.sbatch import array_script


@click.command("sbatch")
@batch_options
@click.option("--shards", default=10, show_default=True, type=click.IntRange(1), help="Jobs in the array.")
@click.option("--time", default="4:00:00", show_default=True, help="The time limit of each job.")
@click.option("--mem", help="The memory of each job, such as 8G.  [default: estimated from the loci]")
@click.option("--directive", multiple=True, help="Any other option of sbatch, such as --partition=short.")
@select_options
def command(
    inputs: tuple[str, ...],
    out: str,
    lists: tuple[str, ...],
    shards: int,
    time: str,
    mem: str | None,
    directive: tuple[str, ...],
    threads: int | None,
    adequacy: bool,
    **options: Any,
) -> None:
    """Print a SLURM script that runs `phylosel batch` as a job array. Nothing is submitted.

    --threads is the CPUs of each job, here 1 by default.
    """
    if "-" in lists:
        raise OptionError("--list must name a file, because the jobs read it later.")
    checked = Options(threads=threads, **options)
    plan = make_plan(inputs, lists, out, checked, adequacy)
    arguments = [*_given_options(), "--", *inputs]
    script = array_script(plan, arguments, shards=shards, cpus=threads or 1, time=time, mem=mem, directives=directive)
    click.echo(os.fsencode(script), nl=False)


def _given_options() -> list[str]:
    """Those that `batch` takes too. Its CPUs come from the allocation, so that the script can be edited."""
    context, words = click.get_current_context(), []
    shared = {parameter.name for parameter in batch_command.params} - {"inputs", "threads"}
    for parameter in context.command.params:
        name = parameter.name or ""
        if name in shared and context.get_parameter_source(name) is not ParameterSource.DEFAULT:
            values = context.params[name] if parameter.multiple else [context.params[name]]
            words += [_spelled(parameter, value) for value in values]
    return words


def _spelled(option: click.Parameter, value: object) -> str:
    if isinstance(value, bool):
        return option.opts[0] if value else option.secondary_opts[0]
    return f"{option.opts[0]}={value}"
