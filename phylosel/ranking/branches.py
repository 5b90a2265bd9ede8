"""Branch lengths across models: lined up for comparison, and averaged into one tree."""

from collections.abc import Sequence
from itertools import chain
from struct import Struct

import numpy as np

from phylosel.data.arrays import Floats
from phylosel.data.tree import Tree, tree_from_edges
from phylosel.io.newick import read_own_tree, write_newick
from phylosel.models.estimates import Fit


class SharedTopology:
    """All models were fitted on one tree, so their branches correspond by position."""

    def __init__(self, fits: Sequence[Fit], tree: Tree, names: Sequence[str]) -> None:
        self._tree, self._names = tree, names
        pack = Struct(f"{tree.branches}d").pack  # several times as fast as numpy reads a tuple
        self.lengths = np.frombuffer(b"".join([pack(*fit.branch_lengths) for fit in fits])).reshape(-1, tree.branches)

    def newick(self, fit: Fit) -> str:
        return write_newick(self._tree.with_lengths(fit.branch_lengths), self._names)

    def averaged(self, weights: Floats) -> str:
        return write_newick(self._tree.with_lengths(np.einsum("m,mb->b", weights, self.lengths)), self._names)


class OwnTopologies:
    """Each model has its own tree. Branches correspond by bipartition, and one that a tree lacks has length 0."""

    def __init__(self, fits: Sequence[Fit], tree: Tree, names: Sequence[str]) -> None:
        self._shared, self._names = SharedTopology((), tree, names), names
        splits = [(read_own_tree(fit.tree, names) if fit.tree else tree).bipartitions() for fit in fits]
        self._columns = {split: column for column, split in enumerate(dict.fromkeys(chain.from_iterable(splits)))}
        self.lengths = np.zeros((len(fits), len(self._columns)))
        self._present = np.zeros_like(self.lengths)
        for row, (fit, own) in enumerate(zip(fits, splits, strict=True)):
            columns = [self._columns[split] for split in own]
            np.add.at(self.lengths[row], columns, fit.branch_lengths)  # a rooted tree has one bipartition twice
            self._present[row, columns] = 1

    def newick(self, fit: Fit) -> str:
        return fit.tree or self._shared.newick(fit)

    def averaged(self, weights: Floats) -> str:
        """The weighted majority-rule tree. A length is the weighted mean over the trees that have the branch."""
        support = np.einsum("m,mb->b", weights, self._present).tolist()
        total = np.einsum("m,mb->b", weights, self.lengths).tolist()
        # The margin keeps rounding from admitting both of two conflicting branches at one half each.
        kept = {split: total[at] / support[at] for split, at in self._columns.items() if support[at] > 0.5 + 1e-12}
        tree = _tree_of_splits(kept, len(self._names))
        labels = [f"{support[self._columns[split]]:.3f}" for split in tree.bipartitions()]
        return write_newick(tree, self._names, labels)


def _tree_of_splits(lengths: dict[int, float], taxa: int) -> Tree:
    """The tree with these compatible bipartitions, each a set of bits that lacks taxon 0."""
    edges = []
    tops = {taxon: (1 << taxon, taxon) for taxon in range(1, taxa)}  # the subtrees so far, by their highest taxon
    for node, split in enumerate(
        sorted((split for split in lengths if split.bit_count() > 1), key=int.bit_count), taxa
    ):
        unjoined = split
        while unjoined:
            below, child = tops.pop(unjoined.bit_length() - 1)
            edges.append((child, node, lengths[below]))
            unjoined ^= below
        tops[split.bit_length() - 1] = (split, node)
    ((rest, top),) = tops.values()
    return tree_from_edges([*edges, (top, 0, lengths[rest])], range(taxa))
