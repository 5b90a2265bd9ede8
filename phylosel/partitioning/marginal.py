"""A partitioning's likelihood if no site's subset were known, which is what a mixture's assumes (Susko et al. 2026).

Each site's likelihood is the mean of those under all subsets of its data type, weighted by their sizes.
"""

import math
from collections import defaultdict
from collections.abc import Mapping, Sequence
from functools import partial, reduce
from itertools import batched

import numpy as np
from msgspec.structs import replace

from phylosel.data.arrays import Floats
from phylosel.data.patterns import Patterns, compress
from phylosel.engine.coordinates import Coordinates
from phylosel.engine.fitter import Fitter
from phylosel.engine.rows import build_rows
from phylosel.models.estimates import Fit
from phylosel.partitioning.subset_fitter import Group, SubsetFitter

_BUNDLE = 16  # subsets in one task


def marginal_lnl(fitter: SubsetFitter, fits: Mapping[Group, Fit]) -> float:
    supermatrix, total, by_type = fitter.supermatrix, 0.0, defaultdict(list)
    for group, fit in fits.items():
        by_type[supermatrix.kind(group).removesuffix("+ASC")].append((group, fit))
    for own in by_type.values():
        patterns = compress(supermatrix.columns(sum((group for group, _ in own), ())), fitter.tree.tips)
        sums = fitter.runner.map(partial(_summed, fitter, patterns), batched(own, _BUNDLE, strict=False))
        total += float(((reduce(np.logaddexp, sums) - math.log(patterns.weights.sum())) * patterns.weights).sum())
    return total


def _summed(fitter: SubsetFitter, patterns: Patterns, fits: Sequence[tuple[Group, Fit]]) -> Floats:
    """Per pattern, ln of the sum of sites times likelihood."""
    total, engine, shown = np.full(patterns.count, -np.inf), None, np.ones(0, bool)
    for group, fit in fits:
        subset, alphabet = fitter.subset(group), patterns.alphabet
        if not engine or not np.array_equal(shown, subset.present):
            shown, tree = subset.present, subset.own_tree if subset.branches == "separate" else subset.tree
            blanked = replace(patterns, codes=np.where(shown[:, None], patterns.codes, np.uint8(alphabet.missing)))
            engine = Fitter(Coordinates(build_rows(blanked, tree)))
        # A taxon that the subset lacks contributes the frequency of its state.
        lnl = engine.pattern_lnl(fit) + np.log(alphabet.allowed @ fit.frequencies)[patterns.codes[~shown]].sum(axis=0)
        if fit.model.rates.ascertainment:
            lnl[patterns.shared_states != 0] = -np.inf
        total = np.logaddexp(total, lnl + math.log(subset.alignment.sites))
    return total
