"""The codon positions and the codons of an alignment of several genes, each in its own frame."""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np
from msgspec.structs import replace
from numpy.typing import NDArray

from phylosel.data.alignment import Alignment
from phylosel.data.alphabet import DNA
from phylosel.data.charset import Charset
from phylosel.data.coding import POSSIBLY, reading_frame, to_codons
from phylosel.errors import InputError


class Genes(NamedTuple):
    positions: NDArray[np.int8]  # per column: 1 to 3 in its codon, or else 0
    codons: NDArray[np.intp]  # [codon, position]: the columns of `coded`
    coded: Alignment | None  # if all the genes have an open frame
    are_implied: bool  # they are one, which the file need not define
    are_part: bool  # of the file's active columns
    warnings: list[str]


def find_genes(
    alignment: Alignment, charsets: Sequence[Charset], excluded: NDArray[np.bool_], code: int, is_declared: bool
) -> Genes:
    """Each charset has its own frame, which runs on through excluded columns. Those with a stride make one gene.

    If the data are declared to be codons, every frame starts at its first column, and a stop is refused.
    """
    positions, held, sites = np.zeros(alignment.sites, np.int8), np.zeros(alignment.sites, bool), len(excluded)
    genes = [np.sort(charset.columns()) for charset in charsets] or [np.arange(sites)]
    held[np.concatenate(genes)] = True
    plain = Genes(positions, np.empty((0, 3), np.intp), None, not charsets, not (held[:sites] | excluded).all(), [])
    if alignment.alphabet != DNA or alignment.sites > sites:  # the copies of weighted columns are in no frame
        return plain
    if any(stride > 1 for charset in charsets for *_, stride in charset.spans):
        genes = [np.flatnonzero(held)]
    holes = np.flatnonzero(excluded)
    genes = [np.union1d(own, holes[(own[0] < holes) & (holes < own[-1])]) for own in genes]
    starts = [1 if is_declared else reading_frame(alignment.take(own, "dna"), code, POSSIBLY) for own in genes]
    for own, start in zip(genes, starts, strict=True):
        if start or not any(starts):
            positions[own] = (np.arange(len(own)) - (start or 1) + 1) % 3 + 1
    unused = "so no codon or protein model was tried"
    if not all(starts):
        where = " in every charset" if genes[1:] else ""
        return plain._replace(warnings=[f"No one reading frame is clearly free of stop codons{where}, {unused}."])
    framed = [own[(start or 1) - 1 :] for own, start in zip(genes, starts, strict=True)]
    codons = [own[: len(own) // 3 * 3] for own in framed]
    try:
        parts = [to_codons(alignment.take(own, "dna"), code) for own in codons]
    except InputError as stop:
        if is_declared:
            raise
        return plain._replace(warnings=[f"There is a stop, {unused}. Counted from its gene's first codon: {stop}"])
    coded = replace(parts[0], codes=np.hstack([part.codes for part in parts]))
    return plain._replace(codons=np.concatenate(codons).reshape(-1, 3), coded=coded)
