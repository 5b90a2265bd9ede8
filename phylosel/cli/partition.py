"""`phylosel partition`"""

from typing import Any

import click

from phylosel.cli.options import PATH, input_files, partition_options
from phylosel.cli.outputs import Outputs, scheme_output_options
from phylosel.cli.progress import progress_bar


@click.command("partition")
@click.argument("alignment", type=PATH)
@partition_options
@scheme_output_options
def command(alignment: str, outputs: Outputs, **options: Any) -> None:
    """Choose a model for each gene or codon position of ALIGNMENT, and with --merge the best way to group them."""
    outputs.check([alignment, *input_files(options)])
    from phylosel import api

    with progress_bar() as progress:
        result = api.partition(alignment, progress=progress, **options)
    outputs.write(result)
