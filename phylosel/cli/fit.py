"""`phylosel fit`"""

from typing import Any

import click

from phylosel.cli.options import PATH, fit_options, input_files
from phylosel.cli.outputs import Outputs, output_options
from phylosel.cli.progress import progress_bar


@click.command("fit")
@click.argument("alignment", type=PATH)
@click.option("--model", required=True, metavar="MODEL", help="Such as HKY+G4 or LG+F+R3, in any program's spelling.")
@fit_options
@output_options
def command(alignment: str, model: str, outputs: Outputs, **options: Any) -> None:
    """Fit one model to ALIGNMENT."""
    outputs.check([alignment, *input_files(options)])
    from phylosel import api

    with progress_bar() as progress:
        selection = api.fit(alignment, model, progress=progress, **options)
    outputs.write(selection)
