"""`phylosel simulate`"""

import os
from typing import Any

import click

from phylosel.cli.options import PATH, code_option, definitions_option
from phylosel.cli.outputs import deliver, force_option
from phylosel.cli.process import warn
from phylosel.errors import OptionError
from phylosel.options import named_paths
lazy from phylosel.io.replacing import SIMULATION, TREE, OutputFile
lazy from phylosel.results.json import read_selection
lazy from phylosel.saved import input_paths
lazy from phylosel.simulation import simulate


@click.command("simulate")
@click.option("--model", metavar="MODEL", help="Such as 'HKY{4}+F{.3,.2,.2,.3}+G4{.5}'. With --from, the fit to use.")
@click.option("--from", "result", type=PATH, metavar="RESULT.json", help="Take the winner, its tree and the length.")
@click.option("--tree", type=PATH, help="A tree with branch lengths.  [default: a random one]")
@click.option("--taxa", type=int, help="The tips of a random tree.  [default: 12]")
@click.option("--depth", type=float, help="Its mean substitutions per site from root to tip.  [default: 0.2]")
@click.option("--sites", type=int, help="[default: 1000, or as in --from or --gaps]")
@click.option("--gaps", type=PATH, metavar="ALIGNMENT", help="Copy this alignment's names, length and missing cells.")
@code_option
@definitions_option
@click.option("--seed", default=1, show_default=True, help="Another seed gives another alignment.")
@click.option("--out", type=PATH, default="-", help="The FASTA file to write.  [default: standard output]")
@click.option("--tree-out", type=PATH, help="Write the true tree as Newick.")
@force_option
def command(out: str, tree_out: str | None, force: bool, **options: Any) -> None:
    """Simulate an alignment under a model, or under the winner of a saved result."""
    inputs = [*filter(None, [options["result"], options["tree"], options["gaps"]]), *named_paths(options)]
    if tree_out is not None and os.path.realpath(tree_out) == os.path.realpath(out):
        raise OptionError(f"--out and --tree-out cannot both write to {'standard output' if out == '-' else out}")
    if (saved := options["result"]) is not None:
        options["result"] = read_selection(saved)
        inputs += input_paths(options["result"], saved)
    files = [OutputFile(path, kind, force) for path, kind in ((tree_out, TREE), (out, SIMULATION)) if path is not None]
    for file in files:
        file.check(inputs)
    simulation = simulate(**options)
    for warning in simulation.alignment.warnings:
        warn(warning)
    contents = {TREE: f"{simulation.newick}\n".encode(), SIMULATION: simulation.fasta.encode()}
    for file in files:  # a tree must not be replaced without its sequences
        file.check_replaceable(contents[file.kind])
    for file in files:
        deliver(file, contents[file.kind])
