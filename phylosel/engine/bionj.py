"""Gascuel's (1997) BIONJ tree on Jukes-Cantor distances."""

import numpy as np
from msgspec.structs import replace

from phylosel.data.alignment import Alignment
from phylosel.data.arrays import Floats
from phylosel.data.tree import Tree, tree_from_edges
from phylosel.engine.records import JOIN_CLOSEST, Bionj

_CELLS_AT_ONCE = 1 << 24
_NEARLY_SATURATED = 0.99  # of the share of differences that unrelated sequences show


def bionj_tree(alignment: Alignment) -> Tree:
    ranks = alignment.content_ranks()
    nodes = np.argsort(ranks, kind="stable")
    ordered = replace(alignment, codes=alignment.codes[nodes])  # so that sums do not depend on the file's order
    distances = jukes_cantor_distances(ordered)
    return tree_from_edges(bionj_edges(distances, nodes.tolist()), ranks)


def bionj_edges(distances: Floats, tips: list[int]) -> list[tuple[int, int, float]]:
    distances = np.array(distances, order="C")
    state, nodes, edges = Bionj(distances, distances.copy(), distances.sum(axis=1), np.zeros((2, 2))), list(tips), []
    join_closest = JOIN_CLOSEST.bind(state)
    for parent in range(len(tips), 2 * len(tips) - 2):
        join_closest(len(nodes))
        (kept, gone), (to_kept, to_gone) = map(int, state.joined[:, 0]), state.joined[:, 1].tolist()
        edges += [(nodes[kept], parent, to_kept), (nodes[gone], parent, to_gone)]
        nodes[kept], nodes[gone] = parent, nodes[-1]
        nodes.pop()
    return [*edges, (nodes[0], nodes[1], distances[0, 1])]


def jukes_cantor_distances(alignment: Alignment) -> Floats:
    """Over the sites where both sequences have a plain state. A pair that shares none gets the mean distance."""
    states, taxa = alignment.alphabet.size, alignment.taxa
    same, compared = np.full((2, taxa, taxa), float(sum(alignment.constant_sites)))

    def together(flags: np.ndarray) -> np.ndarray:
        ones = flags.astype(np.float32)  # exact: no count reaches 2 ** 24
        return ones @ ones.T

    for codes in np.array_split(alignment.codes, alignment.codes.size // _CELLS_AT_ONCE + 1, axis=1):
        compared += together(codes < states)
        for state in range(states):
            same += together(codes == state)
    ceiling = 1 - 1 / states
    saturation = np.minimum((compared - same) / np.maximum(compared, 1) / ceiling, _NEARLY_SATURATED)
    distances = -ceiling * np.log1p(-saturation)
    distances[compared == 0] = distances.sum() / max(np.count_nonzero(compared) - taxa, 1)
    np.fill_diagonal(distances, 0)
    return distances
