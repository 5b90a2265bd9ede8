"""Trees as arrays. Nothing here recurses, so a ladder of any depth is safe."""

from collections.abc import Iterable, Sequence

import numpy as np
from msgspec import Struct
from msgspec.structs import replace
from numpy.typing import ArrayLike, NDArray


class Tree(Struct, frozen=True, eq=False):
    """Nodes in postorder, the root last: the order in which Newick writes their lengths.

    Branch b joins node b to its parent. A node may have any number of children.
    """

    parents: NDArray[np.intp]  # -1 for the root
    taxa: NDArray[np.intp]  # a tip's index into the list of names; -1 for an inner node
    lengths: NDArray[np.float64]  # one per branch; NaN where unknown

    @property
    def branches(self) -> int:
        return len(self.lengths)

    @property
    def tips(self) -> NDArray[np.intp]:
        """The taxa from left to right."""
        return self.taxa[self.taxa >= 0]

    def with_lengths(self, lengths: ArrayLike) -> Tree:
        return replace(self, lengths=np.array(lengths, float))

    def children(self) -> list[list[int]]:
        children: list[list[int]] = [[] for _ in self.parents]
        for node, parent in enumerate(self.parents[:-1].tolist()):
            children[parent].append(node)
        return children

    def bipartitions(self) -> list[int]:
        """Per branch, a bit for each taxon on the side that lacks the lowest-numbered one."""
        below = [1 << taxon if taxon >= 0 else 0 for taxon in self.taxa.tolist()]
        for node, parent in enumerate(self.parents[:-1].tolist()):
            below[parent] |= below[node]
        everyone = below.pop()
        lowest = everyone & -everyone
        return [side ^ everyone if side & lowest else side for side in below]

    def undetermined(self, has_data: NDArray[np.bool_]) -> list[int]:
        """The branches that part no taxa with data, or part them as an earlier branch does."""
        if has_data.all():
            return []
        present = sum(1 << taxon for taxon in np.flatnonzero(has_data).tolist())
        splits = [min(side & present, ~side & present) for side in self.bipartitions()]
        first = {split: branch for branch, split in reversed(list(enumerate(splits))) if split}
        return [branch for branch, split in enumerate(splits) if first.get(split) != branch]

    def edges(self) -> list[tuple[int, int, float]]:
        """The branches as `tree_from_edges` takes them."""
        first_inner = int(self.taxa.max()) + 1
        label = np.where(self.taxa >= 0, self.taxa, first_inner + np.arange(len(self.taxa)))
        return list(zip(label[:-1].tolist(), label[self.parents[:-1]].tolist(), self.lengths.tolist(), strict=True))

    def canonical(self, ranks: Sequence[int] | NDArray[np.intp]) -> Tree:
        """The same unrooted tree in the form that `tree_from_edges` gives."""
        return tree_from_edges(self.edges(), ranks)


Neighbours = dict[int, dict[int, float]]


def tree_from_edges(edges: Iterable[tuple[int, int, float]], ranks: Sequence[int] | NDArray[np.intp]) -> Tree:
    """Build the canonical form of an unrooted tree of three or more tips.

    Edges are (node, node, length), and the nodes with one edge are tips, numbered by taxon. Nodes with two edges
    are dissolved. The root is the most central node and children are ordered by the `ranks` of the taxa below them,
    so the layout depends on the topology and the ranks alone.
    """
    neighbours: Neighbours = {}
    for a, b, length in edges:
        neighbours.setdefault(a, {})[b] = neighbours.setdefault(b, {})[a] = length
    # A rooted file's root can hang by one edge, and is no tip.
    stubs = [node for node, around in neighbours.items() if len(around) == 1 and node >= len(ranks)]
    while stubs:
        (above,) = neighbours.pop(stub := stubs.pop())
        del neighbours[above][stub]
        if len(neighbours[above]) == 1:
            stubs.append(above)
    for node in [node for node, around in neighbours.items() if len(around) == 2]:
        (a, first), (b, second) = neighbours.pop(node).items()
        del neighbours[a][node], neighbours[b][node]
        neighbours[a][b] = neighbours[b][a] = first + second
    layouts = [_lay_out(neighbours, root, ranks) for root in _centres(neighbours)]
    return min(layouts, key=lambda layout: layout[0])[1]


def _descend(neighbours: Neighbours, root: int) -> tuple[list[int], dict[int, int]]:
    """The nodes, each after its parent, and the parent of each."""
    order, parent = [root], {root: -1}
    for node in order:
        for child in neighbours[node]:
            if child != parent[node]:
                parent[child] = node
                order.append(child)
    return order, parent


def _centres(neighbours: Neighbours) -> list[int]:
    """The one or two inner nodes whose largest subtree has the fewest tips."""
    order, parent = _descend(neighbours, next(node for node, around in neighbours.items() if len(around) > 1))
    size = dict.fromkeys(order, 0)
    for node in order[:0:-1]:
        size[node] = size[node] or 1
        size[parent[node]] += size[node]
    tips = size[order[0]]
    heavy = [node for node in order if 2 * size[node] >= tips]  # a path down from the first node
    return [parent[heavy[-1]], heavy[-1]] if 2 * size[heavy[-1]] == tips else heavy[-1:]


def _lay_out(neighbours: Neighbours, root: int, ranks: Sequence[int] | NDArray[np.intp]) -> tuple[int, Tree]:
    """The tree hung from `root`, larger subtrees first, and a hash of its shape and ranks."""
    order, parent = _descend(neighbours, root)
    children: dict[int, list[int]] = {node: [] for node in (*order, -1)}
    key: dict[int, tuple[int, int]] = {}
    for node in reversed(order):
        if children[node]:
            children[node].sort(key=key.__getitem__)
            keys = tuple(map(key.__getitem__, children[node]))
            key[node] = sum([size for size, _ in keys]), hash(keys)
        else:
            key[node] = -1, hash((int(ranks[node]),))
        children[parent[node]].append(node)
    postorder, stack = [], [root]
    while stack:
        postorder.append(stack.pop())
        stack += children[postorder[-1]]
    postorder.reverse()
    index = {node: i for i, node in enumerate(postorder)} | {-1: -1}
    return key[root][1], Tree(
        parents=np.array([index[parent[node]] for node in postorder]),
        taxa=np.array([-1 if children[node] else node for node in postorder]),
        lengths=np.array([neighbours[node][parent[node]] for node in postorder[:-1]], float),
    )
