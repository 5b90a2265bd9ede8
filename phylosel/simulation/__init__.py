"""Simulated alignments, under any model that can be fitted."""

from dataclasses import dataclass

import numpy as np

from phylosel.data.alignment import Alignment
from phylosel.data.tree import Tree
from phylosel.formats.fasta import write_fasta
from phylosel.formats.newick import read_named_tree, write_newick
from phylosel.formats.text import FilePath
from phylosel.models.values import parse_model_values
from phylosel.simulation.evolution import evolve
from phylosel.simulation.process import Process
from phylosel.simulation.trees import random_tree


@dataclass(frozen=True, eq=False)
class Simulation:
    """A simulated alignment and the truth behind it."""

    alignment: Alignment
    tree: Tree  # its tips are numbered by the alignment's names
    process: Process

    @property
    def fasta(self) -> str:
        return write_fasta(self.alignment)

    @property
    def newick(self) -> str:
        return write_newick(self.tree, self.alignment.names)

    @property
    def sequences(self) -> dict[str, str]:
        return dict(zip(self.alignment.names, self.fasta.split("\n")[1::2], strict=True))


def simulate(
    model: str, *, tree: FilePath | None = None, taxa: int = 12, sites: int = 1000, depth: float = 0.2, seed: int = 1
) -> Simulation:
    """Evolve sequences under a model such as `HKY{4}+F{.3,.2,.2,.3}+G4{.5}`; values left out are typical ones.

    `tree` is a Newick file or text. Without it the tree is random, with `taxa` tips that lie on average `depth`
    substitutions per site from the root.
    """
    random = np.random.default_rng(seed)
    process = Process.of_values(parse_model_values(model))
    if tree is None:
        shape, names = random_tree(taxa, depth, random), tuple(f"t{taxon + 1}" for taxon in range(taxa))
    else:
        shape, names = read_named_tree(tree)
    codes = evolve(process, shape, sites, random)
    return Simulation(Alignment(names, codes, process.alphabet, "simulated"), shape, process)
