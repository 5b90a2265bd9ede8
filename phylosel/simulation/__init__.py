"""Simulated alignments, under any model that can be fitted."""

import os
from typing import Any

import numpy as np
from msgspec import Struct
lazy from Bio.Phylo import BaseTree

from phylosel.data.alignment import Alignment
from phylosel.data.alphabet import codons
from phylosel.data.clades import is_phylo_tree, phylo_newick
from phylosel.data.recoding import as_letters, recoded
from phylosel.data.tree import Tree
from phylosel.errors import InputError, OptionError
from phylosel.io.alignment import AlignmentSource, read_alignment
from phylosel.io.fasta import write_fasta
from phylosel.io.limits import MAX_CELLS, MAX_TAXA
from phylosel.io.newick import read_named_tree, read_tree, write_newick
from phylosel.io.text import FilePath
from phylosel.models.estimates import Estimates, Fit
from phylosel.models.mixture import read_definitions
from phylosel.models.names import Known
from phylosel.models.values import parse_estimates
from phylosel.options import Options, real_number, whole_number
from phylosel.results.json import read_selection
from phylosel.results.selection import Selection
from phylosel.simulation.evolution import evolve
from phylosel.simulation.trees import random_tree

_TAXA, _SITES, _DEPTH, _MAX_DEPTH = 12, 1000, 0.2, 100


class Simulation(Struct, frozen=True, eq=False):
    """A simulated alignment and the truth behind it."""

    alignment: Alignment
    tree: Tree  # its tips are numbered by the alignment's names
    process: Estimates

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
    model: str | None = None,
    *,
    result: Selection | FilePath | None = None,
    tree: FilePath | BaseTree.Tree | BaseTree.Clade | None = None,
    taxa: int | None = None,
    depth: float | None = None,
    sites: int | None = None,
    gaps: AlignmentSource | None = None,
    definitions: FilePath | None = None,
    code: int = 1,
    seed: int = 1,
) -> Simulation:
    """Evolve sequences under a model such as `HKY{4}+F{.3,.2,.2,.3}+G4{.5}`; values left out are typical ones.

    `tree` is a Newick file or text, or a Bio.Phylo tree. Without it the tree is random, with `taxa` tips (12) that lie
    on average `depth` (0.2) substitutions per site from the root. A `result`, in memory or saved, gives the estimates,
    the tree and the number of sites of its winner, or of the fit that `model` names. `gaps` is an alignment whose
    names, length and missing cells are copied. Otherwise there are 1,000 `sites`. A site of a codon model is a codon.
    `definitions` and `code` are as for `select`.
    """
    if is_phylo_tree(tree):
        tree = phylo_newick(tree)
    elif not isinstance(tree, str | os.PathLike | None):
        raise OptionError(f"--tree must be the path of a tree file, Newick text, or a Bio.Phylo tree, not {tree!r}.")
    random = np.random.default_rng(whole_number("--seed", seed, 0))
    template = None if gaps is None else read_alignment(gaps)
    names, warnings = template.names if template else None, list[str]()
    if result is not None:
        selection = result if isinstance(result, Selection) else read_selection(result)
        fit = selection.named(model) if model else selection.choice
        process: Estimates = fit
        usual_sites = selection.alignment.sites
        tree, names = tree or _fitted_newick(selection, fit), names or (None if tree else selection.alignment.names)
    elif isinstance(model, str):
        known = Known(
            definitions=read_definitions(os.fsdecode(definitions or "")), alphabet=codons(Options(code=code).code)
        )
        (process, untold), usual_sites = parse_estimates(model, known=known), _SITES
        if untold:
            listed = "; ".join(
                f"{name} {' '.join(f'{value:.3g}' for value in process.values[name][:20])}" for name in untold
            )
            warnings.append(f"{process.name} was given without all of its values, so typical ones stand in: {listed}.")
    else:
        raise OptionError("Give a model, as in --model 'HKY{4}+G4{0.5}', or a saved result with --from.")
    shape, names = _random(names, taxa, depth, random) if tree is None else _given(tree, names, taxa, depth)
    alphabet = process.model.alphabet
    if alphabet != codons(code) and alphabet.code and result is None:
        raise OptionError(f"{process.name} is for the standard genetic code. Leave out --code.")
    if template and alphabet.code:
        template = recoded(template, "codon", alphabet.code)
    sites = _sites(sites, usual_sites, template, len(names))
    missing = template.codes == template.alphabet.missing if template else None
    codes = evolve(process, shape, sites, random, missing=missing)
    return Simulation(as_letters(Alignment(names, codes, alphabet, "simulated", tuple(warnings))), shape, process)


Names = tuple[str, ...]


def _fitted_newick(selection: Selection, fit: Fit) -> str:
    shape, names = read_named_tree(fit.tree or selection.tree)
    return write_newick(shape.with_lengths(fit.branch_lengths), names)


def _random(names: Names | None, taxa: Any, depth: Any, random: np.random.Generator) -> tuple[Tree, Names]:
    if names and taxa not in (None, len(names)):
        raise OptionError(f"--taxa {taxa} contradicts --gaps, which has {len(names)} sequences. Leave it out.")
    taxa = whole_number("--taxa", len(names) if names else _TAXA if taxa is None else taxa, 3, MAX_TAXA)
    depth = _DEPTH if depth is None else real_number("--depth", depth, 0, _MAX_DEPTH, "in substitutions per site")
    return random_tree(taxa, depth, random), names or tuple(f"t{taxon + 1}" for taxon in range(taxa))


def _given(source: FilePath, names: Names | None, taxa: Any, depth: Any) -> tuple[Tree, Names]:
    if taxa is not None or depth is not None:
        raise OptionError("--taxa and --depth describe a random tree, so they cannot go with --tree or --from.")
    tree, names = (read_tree(source, names), names) if names else read_named_tree(source)
    label = "tree" if "(" in str(source) and ";" in str(source) else source
    if faulty := np.count_nonzero(~(tree.lengths >= 0)):
        raise InputError(
            f"{label}: the length is missing or negative on {faulty} of the {tree.branches} branches. "
            "Simulation needs each in substitutions per site."
        )
    if unfit := [name for name in names if len(name.strip().splitlines()) != 1 or name != name.strip()]:
        raise InputError(f"{label}: the tip name {unfit[0]!r} cannot stand in a FASTA header. Rename it.")
    return tree, names


def _sites(sites: Any, usual: int, template: Alignment | None, taxa: int) -> int:
    if template and sites not in (None, template.sites):
        raise OptionError(f"--sites {sites} contradicts --gaps, which has {template.sites} sites. Leave it out.")
    sites = template.sites if template else usual if sites is None else sites
    return whole_number("--sites", sites, 1, MAX_CELLS // taxa)
