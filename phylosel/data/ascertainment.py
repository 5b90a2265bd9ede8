"""Alignments of variable sites only, such as SNPs: how to recognise them, and their columns for Lewis's correction."""

import numpy as np
from msgspec.structs import replace
from numpy.typing import NDArray

from phylosel.data.alignment import Alignment
from phylosel.data.diagnosis import listing
from phylosel.data.patterns import compress
from phylosel.errors import InputError

# Constant columns count as removed where the others imply 3 times as many and 10 more, which chance does not explain.
_SHORTFALL, _MARGIN = 3, 10
_UNSEEN = 2  # added to the columns of three or more alleles, which a short alignment may lack by chance
_LEAST_IMPLIED_SHARE = 0.02  # of all columns; below it the data are saturated, and the correction would do nothing
_FEW_CONSTANT = 0.2  # of scored characters; so many can become constant when taxa are left out
_DISTANT = 1 / 3  # of the sites; two sequences that differ in more may have a saturated branch between them
_SATURATED_EXCESS = 2.5  # three unrelated sequences imply 4.5 times their constant columns; this puts that below 3


def lacks_constant_sites(alignment: Alignment) -> bool:
    """Whether there are far fewer constant columns than the variable ones imply.

    If changes fell on the columns at random, the counts of those with one, two and more alleles would satisfy
    n1 = q n2^2 / (2 n3), where q is the chance that a second change brings a third allele. Rates that vary among sites
    only raise n1 (as in Chao's 1984 bound on unseen species), and the formula needs neither a tree nor a model.
    """
    if alignment.alphabet.name in ("binary", "morphology"):  # constant characters are seldom scored at all
        return bool(could_be_constant(alignment.without_empty_columns()).mean() <= _FEW_CONSTANT)
    if alignment.alphabet.code:
        return False
    alleles = _alleles(alignment)
    counts = np.bitwise_count(alleles)
    one, two, more = (int(np.count_nonzero(kind)) for kind in (counts == 1, counts == 2, counts > 2))
    if one >= two + more:  # whole genomes whose SNPs were filtered to two alleles also have too small an n3
        return False
    pairs, columns = np.unique(alleles[counts == 2], return_counts=True)
    # [pair, state]: the columns with that pair of alleles, of which the state is one
    touching = (pairs[:, None] >> np.arange(alignment.alphabet.size) & 1) * columns[:, None]
    totals = touching.sum(axis=0)
    third_allele = 1 - ((touching**2).sum(axis=0) / np.maximum(totals, 1)).sum() / max(2 * two, 1)
    implied = third_allele * two**2 / (2 * (more + _UNSEEN))
    if _largest_difference(alignment) > _DISTANT:
        # A saturated branch hides its later changes. One leaves n1 = n2 / (states - 1).
        implied = min(two / (alignment.alphabet.size - 1), implied / _SATURATED_EXCESS)
    return bool(implied >= max(_SHORTFALL * one + _MARGIN, _LEAST_IMPLIED_SHARE * (one + two + more)))


def _largest_difference(alignment: Alignment) -> float:
    """The share of sites at which the most complete sequence differs from the one least like it."""
    codes, known = alignment.codes, alignment.codes < alignment.alphabet.size
    fullest = np.lexsort((alignment.content_ranks(), known.sum(axis=1)))[-1]
    shared = known & known[fullest]
    return float((((codes != codes[fullest]) & shared).sum(axis=1) / np.maximum(shared.sum(axis=1), 1)).max())


def _alleles(alignment: Alignment) -> NDArray[np.uint32]:
    """Per column, a bit for each state that is seen. A code for two states is a heterozygote, and shows both."""
    allowed = alignment.alphabet.allowed
    masks = np.where(allowed.sum(axis=1) <= 2, allowed @ (1 << np.arange(allowed.shape[1])), 0).astype(np.uint32)
    alleles = np.zeros(alignment.sites, np.uint32)
    for row in alignment.codes:
        alleles |= masks.take(row)
    return alleles


def could_be_constant(alignment: Alignment) -> NDArray[np.bool_]:
    """Per column, whether every sequence allows one and the same state. Lewis's correction rules such columns out."""
    patterns = compress(alignment)
    return (patterns.shared_states != 0)[patterns.of_site]


def variable_sites(alignment: Alignment, *, drop: bool) -> Alignment:
    """The alignment for +ASC. Columns that are or could be constant are refused, or dropped on request."""
    constant = could_be_constant(alignment)
    if constant.all():
        raise InputError(
            f"{alignment.source}: +ASC needs columns that vary whatever their ambiguity codes stand for, and this "
            "alignment has none. Use --no-asc."
        )
    variable = alignment.keep(~constant)
    if not (found := _describe(alignment, np.flatnonzero(constant & alignment.has_data()))):
        return variable
    if not drop:
        raise InputError(
            f"{alignment.source}: +ASC needs every column to vary, but {found}. "
            "Add --drop-constant to leave them out, or do without +ASC if constant sites were never filtered."
        )
    return replace(variable, warnings=(*alignment.warnings, f"Left out for +ASC: {found}."))


def _describe(alignment: Alignment, sites: np.ndarray) -> str:
    ambiguous = (alignment.codes[:, sites] > alignment.alphabet.missing).any(axis=0)
    kinds = {"constant": sites[~ambiguous], "constant only through ambiguity codes": sites[ambiguous]}
    return ", and ".join(
        f"{len(found)} {'is' if len(found) == 1 else 'are'} {kind} (column {listing((found + 1).tolist())})"
        for kind, found in kinds.items()
        if len(found)
    )
