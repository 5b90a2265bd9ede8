"""Sequences and columns without data. They add nothing to a likelihood, but some programs refuse or misjudge them."""

from itertools import compress

from msgspec.structs import replace

from phylosel.data.alignment import Alignment
from phylosel.data.diagnosis import listing
from phylosel.errors import InputError


def without_empty(alignment: Alignment) -> Alignment:
    rows = (alignment.codes != alignment.alphabet.missing).any(axis=1)
    if not rows.any():
        raise InputError(f"{alignment.source}: it holds only missing data, so nothing is left to write.")
    warnings = alignment.warnings
    if empty := list(compress(alignment.names, ~rows)):
        warnings += (f"Left out, for holding only missing data: {listing(empty)}.",)
    names = tuple(compress(alignment.names, rows))
    return replace(alignment, names=names, codes=alignment.codes[rows], warnings=warnings).without_empty_columns()
