"""Find the distinct subtree patterns of one block of site patterns."""

import math

import numpy as np

from phylosel.engine.kernels import compiled
from phylosel.engine.records import RowScratch


@compiled
def number_rows(scratch: RowScratch, first: int, count: int) -> int:
    """Give each branch a row for each distinct pair of child rows among patterns first .. first + count.

    A tip's pair is its code and the missing code. `row_of[slot, pattern]` ends with the rows of the root's children.
    """
    codes, taxa, children, slots = scratch.codes, scratch.taxa, scratch.children, scratch.slots
    row_of, buckets, starts, pairs, missing = (
        scratch.row_of,
        scratch.buckets,
        scratch.starts,
        scratch.pairs,
        scratch.missing,
    )
    # Sorted patterns would give neighbouring rows the same child, and each update of its adjoint would await the last.
    used, mask, stride = 0, len(buckets) - 1, int(0.618 * count)
    while math.gcd(stride, count) > 1:
        stride += 1
    for branch in range(len(taxa)):
        starts[branch] = start = used
        taxon, own = taxa[branch], slots[branch]
        left, right = slots[children[branch, 0]], slots[children[branch, 1]]
        pattern = 0
        for _ in range(count):
            pattern += stride - count * (pattern + stride >= count)
            a = row_of[left, pattern] if taxon < 0 else np.uint16(codes[taxon, first + pattern])
            b = row_of[right, pattern] if taxon < 0 else np.uint16(missing)
            bucket = ((a * 40503 + b) * 2654435761 >> 16) & mask
            # Buckets that hold rows of earlier branches count as empty.
            row = buckets[bucket]
            while row >= start and (pairs[row, 0] != a or pairs[row, 1] != b):
                bucket = (bucket + 1) & mask
                row = buckets[bucket]
            if row < start:
                buckets[bucket] = row = used
                pairs[row, 0], pairs[row, 1] = a, b
                used += 1
            row_of[own, pattern] = row - start
    starts[len(taxa)] = used
    return used
