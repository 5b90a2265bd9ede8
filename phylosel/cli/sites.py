"""`phylosel sites`"""

import click

from phylosel.cli.options import PATH
from phylosel.cli.outputs import deliver, force_option
from phylosel.cli.process import printable
lazy from phylosel import api, saved
lazy from phylosel.exports.iqtree import pmsf_command
lazy from phylosel.exports.source import Source
lazy from phylosel.io.replacing import PROFILES, SITES, OutputFile
lazy from phylosel.reports.tsv import to_tsv
lazy from phylosel.results.json import read_selection


@click.command("sites")
@click.argument("result", type=PATH, metavar="RESULT.json")
@click.option("--model", metavar="MODEL", help="One of the fitted models.  [default: the winner]")
@click.option("--pmsf", is_flag=True, help="Write each site's frequencies under a profile mixture, for IQ-TREE's -fs.")
@click.option("--alignment", type=PATH, help="Where the alignment is now, if it has moved.")
@click.option("--out", type=PATH, default="-", help="The file to write.  [default: standard output]")
@force_option
def command(result: str, model: str | None, pmsf: bool, alignment: str | None, out: str, force: bool) -> None:
    """List each site's posterior rate, and its most probable class under a mixture."""
    selection = saved.located(read_selection(result), result, alignment)
    file = OutputFile(out, PROFILES if pmsf else SITES, force)
    source = Source(selection.alignment, selection.run)
    file.check([result, source.path])
    sites = api.sites(selection, model, pmsf=pmsf)
    deliver(file, sites.to_pmsf() if pmsf else to_tsv(sites))
    if pmsf:
        use = pmsf_command(sites.fit, source, "FILE" if out == "-" else out)
        click.echo(printable(f"Note: these profiles are from {sites.fit.name}. Build the tree with: {use}"), err=True)
