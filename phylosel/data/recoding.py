"""From the letters of a file to the states that models see, and back."""

from collections.abc import Sequence

import numpy as np
from msgspec.structs import replace
from numpy.typing import NDArray

from phylosel.data.alignment import Alignment
from phylosel.data.alphabet import DNA, INVALID, MAX_STATES, MORPHOLOGY, grouped
from phylosel.data.charset import Charset
from phylosel.data.coding import to_bases, to_codons
from phylosel.errors import InputError


def recoded(alignment: Alignment, datatype: str, code: int, ordered: bool = False) -> Alignment:
    """One that is so already stays as it is."""
    if datatype == "codon" and alignment.alphabet == DNA:
        return to_codons(alignment, code)
    return _by_state_count(alignment, ordered) if alignment.alphabet == MORPHOLOGY else alignment


def subset_states(alignment: Alignment, charsets: Sequence[Charset], code: int, ordered: bool = False) -> Alignment:
    """Charsets of one type, side by side. Each has its own frame and its own final stop."""
    datatype = charsets[0].datatype
    parts = [
        replace(alignment.take(one.columns(), datatype), source=f"{alignment.source}, charset {one.name!r}")
        for one in charsets
    ]
    parts = [to_codons(part, code) for part in parts] if datatype == "codon" else parts
    return recoded(
        replace(parts[0], codes=np.hstack([part.codes for part in parts]), source=alignment.source),
        datatype,
        code,
        ordered,
    )


def as_letters(alignment: Alignment) -> Alignment:
    """Each character's states are numbered from 0, and polymorphisms become missing data."""
    alphabet = alignment.alphabet
    if not alphabet.groups:
        return to_bases(alignment) if alphabet.code else alignment
    table = np.full(256, MORPHOLOGY.missing, np.uint8)
    table[: alphabet.size] = [state for count in alphabet.groups for state in range(count)]
    return replace(alignment, codes=table[alignment.codes], alphabet=MORPHOLOGY)


def character_states(alignment: Alignment, ordered: bool) -> NDArray[np.bool_]:
    """[character, symbol]: those that it shows. If it is `ordered`, it must also pass through those between."""
    allowed, seen = alignment.alphabet.allowed, np.zeros((alignment.sites, alignment.alphabet.size), bool)
    for code in np.setdiff1d(alignment.codes, alignment.alphabet.missing):
        seen[(alignment.codes == code).any(axis=0)] |= allowed[code]
    return (seen.cumsum(axis=1) > 0) & (seen[:, ::-1].cumsum(axis=1) > 0)[:, ::-1] if ordered else seen


def state_counts(alignment: Alignment, ordered: bool) -> NDArray[np.intp]:
    return np.maximum(character_states(alignment, ordered).sum(axis=1), 2)


def _by_state_count(alignment: Alignment, ordered: bool) -> Alignment:
    """So the symbols themselves, and the other characters, have no say in a character's likelihood."""
    counts, old = state_counts(alignment, ordered), alignment.alphabet
    alphabet = grouped(tuple(np.unique(counts).tolist()))
    if alphabet.size > MAX_STATES:
        raise InputError(
            f"{alignment.source}: its characters have {', '.join(map(str, alphabet.groups))} states, and those numbers "
            f"may add up to {MAX_STATES}. Split them into charsets, and use `phylosel partition`."
        )
    firsts = np.searchsorted(alphabet.group_of, np.searchsorted(alphabet.groups, counts))
    places = firsts[:, None] + character_states(alignment, ordered).cumsum(axis=1) - 1  # [character, symbol]
    codes = np.take_along_axis(places.T, np.minimum(alignment.codes, old.size - 1), axis=0)
    codes[alignment.codes == old.missing] = alphabet.missing
    cells = np.argwhere(alignment.codes > old.missing).tolist()
    sets = [tuple(places[site, old.allowed[alignment.codes[taxon, site]]].tolist()) for taxon, site in cells]
    known = {states: code for code, states in enumerate(sorted(set(sets)), alphabet.missing + 1)}
    if alphabet.missing + len(known) >= INVALID:
        raise InputError(f"{alignment.source}: it has {len(known)} kinds of polymorphism. Write ? for the rarest.")
    for (taxon, site), states in zip(cells, sets, strict=True):
        codes[taxon, site] = known[states]
    ambiguities = {str(code): [alphabet.states[state] for state in states] for states, code in known.items()}
    alphabet, warnings = replace(alphabet, ambiguities=ambiguities), alignment.warnings
    if ordered and (skipping := np.count_nonzero(counts != state_counts(alignment, False))):
        warnings += (
            f"For ORDERED, {skipping} of the characters got states that they skip, also under any MK beside it.",
        )
    return replace(alignment, codes=codes.astype(np.uint8), alphabet=alphabet, warnings=warnings)
