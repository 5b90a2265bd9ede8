"""Loci from several files as one matrix: sequences are joined by name, and a missing one is filled with gaps."""

import os
import re
from collections import defaultdict
from collections.abc import Callable, Iterator, Sequence

import numpy as np

from phylosel.data.alignment import Alignment
from phylosel.data.charset import Charset
from phylosel.data.diagnosis import listing
from phylosel.errors import InputError
from phylosel.io.by_products import may_be_alignment
from phylosel.io.folders import find_files, folded, locus_names
from phylosel.io.limits import check_size
from phylosel.io.nexus import taxon_key
from phylosel.io.raw import SET_SYMBOLS, RawAlignment, Row
from phylosel.io.text import label_of, reading

Reader = Callable[[str], Alignment]

_MEANT_AS_LOCUS = re.compile(r"\.(fa|fas|fasta|fna|faa|fsa|afa|mfa|phy|phylip|aln)(\.\w+)?$", re.I)
_WARNINGS_SHOWN = 3


def concatenate_folder(folder: str, read: Reader) -> RawAlignment:
    """What is no alignment at all is passed over, but a damaged locus is refused: it must not be lost unseen."""
    files, passed_over = find_files([folder])
    loci = {}
    for path in files.values():
        try:
            loci[path] = read(path)
        except InputError:
            if _MEANT_AS_LOCUS.search(path) or may_be_alignment(path):
                raise
            passed_over.append(path)
    raw = concatenate(loci, label_of(folder))
    if passed_over:
        names = listing([label_of(os.path.relpath(path, folder)) for path in passed_over], most=5)
        raw.warnings.append(f"Passed over what is no locus, or was left by a tree program: {names}.")
    return raw


def concatenate(loci: dict[str, Alignment], label: str) -> RawAlignment:
    """`loci` are by path, in the order wanted. Taxa keep the order in which they first appear."""
    taxa = list(dict.fromkeys(name for locus in loci.values() for name in locus.names))
    with reading(label):
        if not loci:
            raise InputError("no alignment was found in it. Check the path.")
        if len(loci) > 1 and len(taxa) == sum(locus.taxa for locus in loci.values()):
            first, second, *_ = loci.values()
            raise InputError(
                f"no two loci share a sequence name, as with {first.names[0]!r} and {second.names[0]!r}, so they "
                "cannot be joined. Give each taxon the same name in every file."
            )
        check_size(len(taxa), sites := sum(locus.sites for locus in loci.values()))
    grid, row_of = np.full((len(taxa), sites), ord("-"), np.uint8), {name: row for row, name in enumerate(taxa)}
    names, charsets, end = _names(list(loci)), {}, 0
    shared: dict[Sequence[str], str] = {}  # each file had symbols of its own for its polymorphisms
    for path, locus in loci.items():
        start, end = end, end + locus.sites
        own = {
            ord(symbol): shared.setdefault(states, SET_SYMBOLS[len(shared) : len(shared) + 1] or "?")
            for symbol, states in locus.alphabet.polymorphisms.items()
        }
        letters = np.frombuffer(locus.alphabet.symbols.translate(own).encode(), np.uint8)
        grid[[row_of[name] for name in locus.names], start:end] = letters[locus.codes]
        charsets[path] = Charset(names[path], ((start + 1, end, 1),), locus.alphabet.name)
    kinds = {charset.datatype for charset in charsets.values()}
    return RawAlignment(
        [Row(name, letters.tobytes().decode()) for name, letters in zip(taxa, grid, strict=True)],
        datatype=kinds.pop() if len(kinds) == 1 else "mixed",
        warnings=[*_locus_warnings(list(loci.values())), *_name_warnings(taxa)],
        loci=charsets,
        polymorphisms={symbol: states for states, symbol in shared.items() if symbol != "?"},
    )


def _names(paths: Sequence[str]) -> dict[str, str]:
    wishes, uses = locus_names(map(os.path.abspath, paths)), defaultdict[str, int](int)
    names = {}
    for path in paths:
        name = wishes[os.path.abspath(path)]
        uses[folded(name)] += 1
        names[path] = name if uses[folded(name)] == 1 else f"{name}-{uses[folded(name)]}"
    return names


def _locus_warnings(loci: Sequence[Alignment]) -> Iterator[str]:
    warned = [locus for locus in loci if locus.warnings]
    for locus in warned[:_WARNINGS_SHOWN]:
        yield from (f"{locus.source}: {warning}" for warning in locus.warnings)
    if rest := warned[_WARNINGS_SHOWN:]:
        yield f"`phylosel check FILE` gives the warnings on {listing([locus.source for locus in rest], most=5)} too."


def _name_warnings(taxa: Sequence[str]) -> Iterator[str]:
    spellings = defaultdict(list)
    for name in taxa:
        spellings[taxon_key(name)].append(name)
    if alike := [listing(names, " and ") for names in spellings.values() if len(names) > 1]:
        yield f"These were kept as different taxa: {'; '.join(alike[:3])}. If they are one, spell them alike."
