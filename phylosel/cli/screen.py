"""`phylosel screen`"""

import os
from typing import Any

import click

from phylosel.cli.options import PATH
from phylosel.options import SCREENS
lazy from phylosel.api import screen
lazy from phylosel.reports.terminal import columns


@click.command("screen", context_settings={"show_default": True})
@click.argument("batch", type=PATH, metavar="DIR")
@click.option("--level", default=0.05, help="Of the tests of symmetry and adequacy.")
@click.option("--min-taxa", default=4, help="The fewest sequences.")
@click.option("--min-informative", default=1, help="The fewest parsimony-informative sites.")
@click.option("--max-missing", default=1.0, help="The largest share of gaps and unknown states.")
@click.option("--skip", multiple=True, metavar="LIST", help=f"Do not judge by some of {', '.join(SCREENS)}.")
@click.option("--copy-to", type=PATH, metavar="DIR", help="Copy the loci that pass into this new folder.")
def command(batch: str, **options: Any) -> None:
    """List the files of the loci in the batch folder DIR that are fit for tree building. Nothing is fitted."""
    result = screen(batch, **options)
    click.echo(b"".join(os.fsencode(result.files[locus]) + b"\n" for locus in result.passed), nl=False)
    table = [(f"{count:,}", reason) for reason, count in result.reasons()]
    heading = f"{len(result.passed):,} of {len(result.files):,} loci pass." + (" The others:" if table else "")
    click.echo("\n".join([heading, *(columns(table, "><") if table else ())]), err=True)
