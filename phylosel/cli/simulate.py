"""`phylosel simulate`"""

import os
from typing import Any

import click

from phylosel.cli.options import PATH
from phylosel.cli.process import warn
from phylosel.errors import OptionError


@click.command("simulate")
@click.option("--model", metavar="MODEL", help="Such as 'HKY{4}+F{.3,.2,.2,.3}+G4{.5}'. With --from, the fit to use.")
@click.option("--from", "result", type=PATH, metavar="RESULT.json", help="Take the winner, its tree and the length.")
@click.option("--tree", type=PATH, help="A tree with branch lengths.  [default: a random one]")
@click.option("--taxa", type=int, help="The tips of a random tree.  [default: 12]")
@click.option("--depth", type=float, help="Its mean substitutions per site from root to tip.  [default: 0.2]")
@click.option("--sites", type=int, help="[default: 1000, or as in --from or --gaps]")
@click.option("--gaps", type=PATH, metavar="ALIGNMENT", help="Copy this alignment's names, length and missing cells.")
@click.option("--seed", default=1, show_default=True, help="Another seed gives another alignment.")
@click.option("--out", type=PATH, default="-", help="The FASTA file to write.  [default: standard output]")
@click.option("--tree-out", type=PATH, help="Write the true tree as Newick.")
def command(out: str, tree_out: str | None, **options: Any) -> None:
    """Simulate an alignment under a model, or under the winner of a saved result."""
    from phylosel.formats.output import check_writable, write_atomically
    from phylosel.simulation import simulate

    matrix = (options["model"] or "").partition("+")[0].strip()  # it may be a file
    inputs = [path for path in (options["result"], options["tree"], options["gaps"], matrix) if path]
    if tree_out is not None and os.path.realpath(tree_out) == os.path.realpath(out):
        raise OptionError(f"--out and --tree-out cannot both write to {'standard output' if out == '-' else out}")
    for path in (out, tree_out):
        if path is not None:
            check_writable(path, inputs)
    simulation = simulate(**options)
    for warning in simulation.alignment.warnings:
        warn(warning)
    for path, text in ((tree_out, simulation.newick + "\n"), (out, simulation.fasta)):
        if path == "-":
            click.echo(text.encode(), nl=False)
        elif path is not None:
            write_atomically(path, text)
