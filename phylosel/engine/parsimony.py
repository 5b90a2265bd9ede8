"""A maximum-parsimony tree."""

import random

import numpy as np

from phylosel.data.alignment import Alignment
from phylosel.data.tree import Tree, tree_from_edges
from phylosel.engine.native import Bits, lanes_for
from phylosel.engine.records import CHUNK, IMPROVE, FitchTree

SPR_RADIUS = 8
_WORDS_PER_CALL = 3e7  # between two chances for Python to hear of an interrupt


def parsimony_tree(alignment: Alignment, seed: int) -> Tree:
    """Add the sequences in a seeded order that depends on their content alone, then rearrange until nothing helps."""
    ranks, taxa = alignment.content_ranks(), alignment.taxa
    order = np.argsort(ranks, kind="stable").tolist()
    random.Random(seed).shuffle(order)
    fitch = fitch_tree(state_bits(alignment)[order])
    improve = IMPROVE.bind(fitch, states=alignment.alphabet.size)
    tips_per_call = int(_WORDS_PER_CALL / (fitch.views[0].size * min(4 * taxa, 1000))) + 1

    def go_round(radius: int) -> int:
        return sum(improve(t, min(t + tips_per_call, taxa), radius) for t in range(2, taxa, tips_per_call))

    go_round(0)
    while go_round(SPR_RADIUS):
        pass
    label = [*order, *range(taxa, 2 * taxa - 2)]
    links = enumerate(fitch.links.tolist())
    return tree_from_edges([(label[a // 3], label[b // 3], np.nan) for a, b in links if a < b], ranks)


def state_bits(alignment: Alignment) -> Bits:
    """[taxon, chunk, state and word]: a bit for each site that allows the state. Padding allows every state."""
    alphabet, codes = alignment.alphabet, alignment.codes
    # Only a site with two states that each occur twice can prefer one tree to another. An ambiguity can make a pair.
    counter = np.min_scalar_type(alignment.taxa)
    repeated = (codes > alphabet.missing).sum(axis=0, dtype=counter)
    for state in range(alphabet.size):
        repeated += (codes == state).sum(axis=0, dtype=counter) > 1
    informative = np.flatnonzero(repeated > 1)
    chunks = len(informative) // (64 * CHUNK) + 1
    padded = np.full((alignment.taxa, chunks * 64 * CHUNK), alphabet.missing, np.uint8)
    padded[:, : len(informative)] = codes.take(informative, axis=1)
    bits = np.zeros((alignment.taxa, chunks, lanes_for(alphabet.size), CHUNK), np.uint64)
    letters = padded.tobytes()
    for state, allows in enumerate(alphabet.allowed.T):
        flags = np.frombuffer(letters.translate(allows.tobytes().ljust(256)), np.uint8)
        bits[:, :, state] = np.packbits(flags).view(np.uint64).reshape(alignment.taxa, chunks, CHUNK)
    return bits.reshape(alignment.taxa, chunks, -1)


def fitch_tree(tips: Bits) -> FitchTree:
    """Room for the whole tree, with the first two tips linked."""
    taxa = len(tips)
    views = np.zeros((taxa + 3 * (taxa - 2) + SPR_RADIUS + 1, *tips.shape[1:]), np.uint64)
    views[:taxa] = tips
    links = np.full(3 * (2 * taxa - 2), -1)
    links[0], links[3] = 3, 0
    return FitchTree(views, links, np.empty((2 * taxa, 3), np.intp), taxa)
