"""Random trees with the shape of gene trees."""

import numpy as np

from phylosel.data.tree import Tree, tree_from_edges

_RATE_SPREAD = 0.5  # the standard deviation of a branch's log rate


def random_tree(taxa: int, depth: float, random: np.random.Generator) -> Tree:
    """A pure-birth tree under a relaxed clock, unrooted. The tips lie on average `depth` from where the root was."""
    # Backwards in time, k lineages wait an exponential time of rate k, and then a random two of them join.
    counts = np.arange(taxa, 1, -1)
    ages = np.concatenate([np.zeros(taxa), np.cumsum(random.exponential(1 / counts))])
    parents, tips_below, lineages = [0] * (2 * taxa - 2), [1] * taxa + [0] * (taxa - 1), list(range(taxa))
    for node, picks in enumerate(random.integers(np.stack([counts, counts - 1], axis=1)).tolist(), taxa):
        for pick in picks:
            lineages[pick], lineages[-1] = lineages[-1], lineages[pick]
            parents[child := lineages.pop()] = node
            tips_below[node] += tips_below[child]
        lineages.append(node)
    lengths = (ages[parents] - ages[:-1]) * random.lognormal(0.0, _RATE_SPREAD, len(parents))
    lengths *= depth * taxa / (lengths * tips_below[:-1]).sum()
    return tree_from_edges(zip(range(len(parents)), parents, lengths.tolist(), strict=True), range(taxa))
