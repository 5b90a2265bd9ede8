"""An unrooted tree as a relaxed clock sees it: heights that put every tip at 0, and a rate on each branch."""

from collections import Counter

import numpy as np
from msgspec import Struct

from phylosel.data.arrays import Floats
from phylosel.data.tree import Tree

_SHORTEST_SPAN = 0.01  # of the mean branch length
_SHORTEST = 1e-9  # substitutions per site, since a rate must be positive


class TimeTree(Struct, frozen=True, eq=False):
    tree: Tree  # rooted and binary; its lengths are spans of time
    splits: list[int]  # of its branches

    @classmethod
    def of(cls, unrooted: Tree) -> TimeTree:
        """Each node lies as high as its tips are far on average, or else just above its higher child."""
        rooted = _binary(unrooted)
        splits = rooted.bipartitions()
        lengths = _shared_out(splits, dict(zip(unrooted.bipartitions(), unrooted.lengths.tolist(), strict=True)))
        heights, least = np.zeros(len(rooted.parents)), _SHORTEST_SPAN * lengths.mean()
        for node, children in enumerate(rooted.children()):
            if children:
                heights[node] = max((heights[children] + lengths[children]).mean(), heights[children].max() + least)
        return cls(rooted.with_lengths(heights[rooted.parents[:-1]] - heights[:-1]), splits)

    def rates(self, fitted: Tree) -> Floats:
        """Those that give the lengths of a tree on all the taxa or on some: tips by taxon, then inner nodes."""
        present = sum(1 << taxon for taxon in fitted.tips.tolist())

        def side(split: int) -> int:
            return min(split & present, ~split & present)

        known = dict(zip(map(side, fitted.bipartitions()), fitted.lengths.tolist(), strict=True))
        rates, taxa = _shared_out(list(map(side, self.splits)), known) / self.tree.lengths, self.tree.taxa[:-1]
        return np.concatenate([rates[taxa >= 0][np.argsort(taxa[taxa >= 0])], rates[taxa < 0]])


def _shared_out(splits: list[int], lengths: dict[int, float]) -> Floats:
    """Branches that part the taxa alike, as the root's two do, share that split's length."""
    uses = Counter(splits)
    return np.array([max(lengths.get(split, 0) / uses[split], _SHORTEST) for split in splits])


def _binary(tree: Tree) -> Tree:
    """A node's children are joined one at a time. The one with the first taxon leads, as BEAST numbers nodes so."""
    taxa, lowest, pairs = tree.taxa.tolist(), tree.taxa.tolist(), dict[int, list[int]]()
    for node, children in enumerate(tree.children()):
        while children:
            pair = sorted([children.pop(), children.pop()], key=lowest.__getitem__)
            joint = len(taxa) if children else node
            if children:
                children.append(joint)
                taxa.append(-1)
                lowest.append(-1)
            pairs[joint], lowest[joint] = pair, lowest[pair[0]]
    order, stack = [], [tree.branches]
    while stack:
        order.append(stack.pop())
        stack += pairs.get(order[-1], [])
    index = {node: place for place, node in enumerate(reversed(order))}
    parents = {child: index[node] for node, pair in pairs.items() for child in pair}
    return Tree(
        np.array([parents.get(node, -1) for node in index]),
        np.array([taxa[node] for node in index]),
        np.zeros(len(order) - 1),
    )
