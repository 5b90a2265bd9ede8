"""`phylosel convert`"""

import click

from phylosel.cli.options import PATH, reading_options
from phylosel.cli.process import warn


@click.command("convert")
@click.argument("alignment", type=PATH)
@click.option("--to", "target", required=True, type=click.Choice(["fasta", "phylip", "nexus"], case_sensitive=False))
@click.option("--out", type=PATH, default="-", help="The file to write.  [default: standard output]")
@click.option("--drop-constant", is_flag=True, help="Drop the columns that could be constant, as +ASC needs.")
@reading_options
def command(alignment: str, target: str, out: str, drop_constant: bool, **reading: str) -> None:
    """Write ALIGNMENT in a form that other programs read.

    Names are reduced to letters, digits, dots and underscores, and all missing data is written as a gap.
    In PHYLIP the amino-acid code J becomes X.
    """
    from phylosel.data.ascertainment import variable_sites
    from phylosel.formats.alignment import read_alignment
    from phylosel.formats.output import check_writable, write_atomically
    from phylosel.formats.plain import WRITERS, renamings

    check_writable(out, [alignment])
    data = read_alignment(alignment, **reading)
    text = WRITERS[target](variable_sites(data, drop=True) if drop_constant else data)
    for warning in (*data.warnings, *renamings(data.names)):
        warn(warning)
    if out == "-":
        click.echo(text, nl=False)
    else:
        write_atomically(out, text)
