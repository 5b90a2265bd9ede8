"""Lewis's correction describes data in which no constant column could have been recorded."""

from dataclasses import replace

import numpy as np

from phylosel.data.alignment import Alignment
from phylosel.data.diagnosis import listing
from phylosel.data.patterns import compress
from phylosel.errors import InputError


def variable_sites(alignment: Alignment, *, drop: bool) -> Alignment:
    """The alignment for +ASC. Columns that are or could be constant are refused, or dropped on request."""
    patterns = compress(alignment)
    constant = (patterns.shared_states != 0)[patterns.of_site]
    if not constant.any():
        return alignment
    if constant.all():
        raise InputError(f"{alignment.source}: +ASC needs variable columns, and this alignment has none.")
    found = _describe(alignment, np.flatnonzero(constant))
    if not drop:
        raise InputError(
            f"{alignment.source}: +ASC needs every column to vary, but {found}. "
            "Add --drop-constant to leave them out, or do without +ASC if constant sites were never filtered."
        )
    warning = f"Left out for +ASC: {found}."
    return replace(
        alignment, codes=alignment.codes.compress(~constant, axis=1), warnings=(*alignment.warnings, warning)
    )


def _describe(alignment: Alignment, sites: np.ndarray) -> str:
    ambiguous = (alignment.codes[:, sites] > alignment.alphabet.missing).any(axis=0)
    kinds = {"constant": sites[~ambiguous], "constant only through ambiguity codes": sites[ambiguous]}
    return ", and ".join(
        f"{len(found)} {'is' if len(found) == 1 else 'are'} {kind} (column {listing((found + 1).tolist())})"
        for kind, found in kinds.items()
        if len(found)
    )
