"""Read an alignment together with its charsets: choose among them, check them, and settle each one's data type."""

import os
from collections.abc import Iterable, Sequence
from dataclasses import replace

import numpy as np
from numpy.typing import NDArray

from phylosel.data.alignment import Alignment
from phylosel.data.alphabet import DNA, PROTEIN
from phylosel.data.charset import Charset, spans_text, unassigned
from phylosel.data.diagnosis import listing
from phylosel.errors import InputError
from phylosel.formats.alignment import AlignmentSource, read_matrix
from phylosel.formats.matrix import Matrix
from phylosel.formats.partitions import Definitions, nexus_sets, parse_partitions
from phylosel.formats.symbols import guess_datatypes, letter_grid, to_alignment
from phylosel.formats.text import decode, label_of, read_bytes, reading
from phylosel.options import PartitionOptions

_SPANS_SHOWN = 5


def read_partitioned(
    source: AlignmentSource, options: PartitionOptions, charsets: Sequence[Charset] = ()
) -> tuple[Alignment, list[Charset]]:
    """The alignment, and disjoint charsets of known type: those given, or else those that the options lead to.

    Unassigned columns become missing data, whatever they held. Mixed data is kept in the protein alphabet, which has
    every letter of DNA; `Alignment.take` gives columns their own alphabet back.
    """
    matrix, label = read_matrix(source, options.format)
    with reading(label):
        grid = letter_grid(matrix, options.dots)
    warnings: list[str] = []
    charsets = charsets or _typed_charsets(matrix, grid, label, options, warnings)
    with reading(label):
        _check_spans(charsets, grid.shape[1])
        alignment = _encode(matrix, grid, label, charsets)
        for charset in charsets:
            if (alignment.codes[:, charset.columns()] == alignment.alphabet.missing).all():
                raise InputError(f"charset {charset.name!r} holds only gaps and missing data. Leave it out.")
    if left := unassigned(charsets, alignment.sites):
        shown = spans_text(left[:_SPANS_SHOWN], ", ") + ", ..." * (len(left) > _SPANS_SHOWN)
        warnings.append(
            f"{Charset('', left).sites} of {alignment.sites} columns belong to no charset and were left out: {shown}."
        )
    return replace(alignment, warnings=(*alignment.warnings, *warnings)), list(charsets)


def _typed_charsets(
    matrix: Matrix, grid: NDArray[np.uint8], label: str, options: PartitionOptions, warnings: list[str]
) -> list[Charset]:
    sites, path = grid.shape[1], options.partitions
    with reading(label):
        # With a file of partitions, a fault in the alignment's own sets does not matter.
        own = nexus_sets([command for command in matrix.sets if not path or command.name == "format"], sites)
    text, label = _partition_text(path) if path else ("", label)
    with reading(label):
        charsets = _choose(parse_partitions(text, sites) if path else own, options, sites, warnings)
        check_charsets(charsets, sites)
        declared = [_declared_type(charset, matrix, own, options.datatype) for charset in charsets]
        datatypes = guess_datatypes((grid[:, charset.columns()] for charset in charsets), declared)
        charsets = [replace(charset, datatype=kind) for charset, kind in zip(charsets, datatypes, strict=True)]
        if "auto" in declared and len(set(datatypes)) > 1:
            proteins = listing([charset.name for charset in charsets if charset.datatype == "protein"])
            warnings.append(
                f"By their letters, {proteins} were read as protein and the rest as DNA. "
                "If that is wrong, start each line of a RAxML-style file with DNA or PROT."
            )
        return _split_codons(charsets, options.codons, warnings) if options.codons else charsets


def _partition_text(source: str) -> tuple[str, str]:
    if "\n" in source and not os.path.exists(source):
        return source, "partitions"
    data, label = read_bytes(source), label_of(source)
    with reading(label):
        return decode(data), label


def _choose(found: Definitions, options: PartitionOptions, sites: int, warnings: list[str]) -> list[Charset]:
    charsets, partitions = list(found.charsets.values()), found.charpartitions
    if options.charsets:
        return _named(options.charsets, charsets)
    if wanted := options.charpartition:
        for name, subsets in partitions.items():
            if name.lower() == wanted.lower():
                return subsets
        raise InputError(f"there is no charpartition {wanted!r}. The file has: {listing(list(partitions))}.")
    if not charsets and not partitions:
        if not options.partitions and (found.datatypes or options.codons):
            return found.datatypes or [Charset("gene", ((1, sites, 1),))]
        raise InputError(
            "it defines no charsets. Name a file that does with --partitions, or, if the alignment is one gene, "
            "split it with --codons all."
        )
    _check_spans(charsets, sites)
    overlap = _overlap(charsets, sites)
    if overlap or (not charsets and len(partitions) > 1):
        ways = [f"name a partition with --charpartition ({listing(list(partitions))})"] * bool(partitions)
        ways += [f"pick disjoint ones with --charsets ({listing([c.name for c in charsets], most=40)})"] * bool(overlap)
        raise InputError(f"{overlap or 'it has several charpartitions'}. To choose, {', or '.join(ways)}.")
    if len(partitions) != 1:
        return charsets
    [(name, subsets)] = partitions.items()
    if charsets and {subset.spans for subset in subsets} != {charset.spans for charset in charsets}:
        warnings.append(f"The charpartition {name!r} was used. For the charsets themselves, name them with --charsets.")
    return subsets


def _named(names: str, charsets: Sequence[Charset]) -> list[Charset]:
    by_name = {charset.name.lower(): charset for charset in charsets}
    for name in names.split(","):
        if name.lower() not in by_name:
            raise InputError(
                f"there is no charset {name!r}. There are: {listing([c.name for c in charsets], most=40)}."
            )
    return [by_name[name] for name in dict.fromkeys(names.lower().split(","))]


def check_charsets(charsets: Sequence[Charset], sites: int) -> None:
    if not charsets:
        raise InputError("the charpartition is empty. List its subsets.")
    _check_spans(charsets, sites)
    if overlap := _overlap(charsets, sites):
        raise InputError(f"{overlap}. Give each column to one charset.")
    _check_names(charsets)


def _check_names(charsets: Iterable[Charset]) -> None:
    distinct = Definitions()
    for charset in charsets:
        distinct.add(charset)


def _check_spans(charsets: Iterable[Charset], sites: int) -> None:
    for charset in charsets:
        if not charset.spans:
            raise InputError(f"charset {charset.name!r} is empty. Give it columns, or remove it.")
        for first, last, stride in charset.spans:
            place = f"the range {first}-{last} of charset {charset.name!r}"
            if first < 1 or max(first, last) > sites:
                raise InputError(f"{place} lies outside the alignment, whose columns are 1 to {sites}. Correct it.")
            if first > last or not 0 < stride <= max(sites, 3):
                fault = "runs backwards, so it is empty" if first > last else f"cannot have the stride {stride}"
                raise InputError(f"{place} {fault}. Correct it.")


def _overlap(charsets: Sequence[Charset], sites: int) -> str | None:
    owners = np.full(sites, -1)
    for index, charset in enumerate(charsets):
        for first, last, stride in charset.spans:
            claimed = owners[first - 1 : last : stride]
            if len(taken := np.flatnonzero(claimed >= 0)):
                other, column = charsets[claimed[taken[0]]], first + stride * taken[0]
                if other is charset:
                    return f"charset {charset.name!r} lists column {column} twice"
                return f"charsets {other.name!r} and {charset.name!r} overlap, first at column {column}"
            claimed[:] = index
    return None


def _declared_type(charset: Charset, matrix: Matrix, own: Definitions, option: str) -> str:
    ranges = ((part.datatype, span) for part in own.datatypes for span in part.spans)
    column = charset.spans[0][0]
    by_range = [kind for kind, (first, last, stride) in ranges if column in range(first, last + 1, stride or 1)]
    claims = (option, charset.datatype, *by_range, matrix.datatype)
    return next((kind for kind in claims if kind in ("dna", "protein")), "auto")


def _split_codons(charsets: list[Charset], names: str, warnings: list[str]) -> list[Charset]:
    genes = [c for c in charsets if c.datatype == "dna"] if names.lower() == "all" else _named(names, charsets)
    for gene in genes:
        if gene.datatype != "dna" or any(stride > 1 for *_, stride in gene.spans):
            fault = "is protein" if gene.datatype != "dna" else "already has a stride"
            raise InputError(f"charset {gene.name!r} {fault}. Give --codons the names of whole protein-coding genes.")
    if broken := [gene.name for gene in genes if gene.sites % 3]:
        warnings.append(
            f"The length of {listing(broken)} is no multiple of 3. Position 1 was taken to be the first column: "
            "check the reading frame, and that the sequence codes for a protein."
        )
    coding = set(genes)
    split = [part for charset in charsets for part in (charset.codon_positions() if charset in coding else [charset])]
    _check_names(split)
    return split


def _encode(matrix: Matrix, grid: NDArray[np.uint8], label: str, charsets: Sequence[Charset]) -> Alignment:
    """Each type is checked with all other columns blanked, so that a message gives a bad symbol's true place."""
    parts = {}
    for datatype in sorted({charset.datatype for charset in charsets}):
        own = np.zeros(grid.shape[1], bool)
        own[np.concatenate([charset.columns() for charset in charsets if charset.datatype == datatype])] = True
        letters = np.where(own, grid, np.uint8(ord("?")))
        rows = [row._replace(symbols=line.tobytes().decode()) for row, line in zip(matrix.rows, letters, strict=True)]
        parts[datatype] = own, to_alignment(replace(matrix, rows=rows), label, datatype, "gap")
    if len(parts) == 1:
        return parts[datatype][1]
    (is_dna, dna), (_, protein) = parts[DNA.name], parts[PROTEIN.name]
    codes = np.where(is_dna, dna.take(np.arange(dna.sites), PROTEIN).codes, protein.codes)
    return replace(protein, codes=codes, warnings=tuple(dict.fromkeys(dna.warnings + protein.warnings)))
