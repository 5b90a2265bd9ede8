"""`phylosel select`"""

from typing import Any

import click

from phylosel.cli.options import PATH, input_files, select_options
from phylosel.cli.outputs import Outputs, output_options
from phylosel.cli.progress import progress_bar


@click.command("select")
@click.argument("alignment", type=PATH)
@select_options
@output_options
def command(alignment: str, outputs: Outputs, **options: Any) -> None:
    """Fit the candidate models to ALIGNMENT, rank them and name the winners."""
    outputs.check([alignment, *input_files(options)])
    from phylosel import api

    with progress_bar() as progress:
        selection = api.select(alignment, progress=progress, **options)
    outputs.write(selection)
