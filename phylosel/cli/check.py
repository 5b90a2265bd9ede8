"""`phylosel check`"""

from typing import Any

import click
lazy import msgspec

from phylosel.cli.options import PATH, select_options
from phylosel.cli.outputs import deliver, force_option
from phylosel.cli.process import printable, warn
from phylosel.options import named_paths
lazy from phylosel.api import check
lazy from phylosel.io.replacing import CHECK, OutputFile
lazy from phylosel.reports.check import check_text


@click.command("check")
@click.argument("alignment", type=PATH)
@click.option("--sequences", is_flag=True, help="Also print every sequence's gaps and composition.")
@click.option("--json", "json_path", type=PATH, help="Write everything as JSON; - is standard output.")
@force_option
@select_options
def command(alignment: str, sequences: bool, json_path: str | None, force: bool, **options: Any) -> None:
    """Say what ALIGNMENT holds, what looks wrong in it and how much memory a run will need. Fits nothing.

    A folder of loci is checked as one matrix.

    The options of `select` are accepted, so that a planned run can be checked as it is, with its --tree.
    """
    if file := None if json_path is None else OutputFile(json_path, CHECK, force):
        file.check([alignment, *named_paths(options)])
    result = check(alignment, **options)
    for warning in result.warnings:
        warn(warning)
    if file:
        deliver(file, msgspec.json.format(msgspec.json.encode(result)) + b"\n")
    if json_path != "-":
        click.echo(printable(check_text(result, sequences)), nl=False)
