"""Read an alignment together with its charsets, and settle each one's data type."""

import os
from collections.abc import Iterable, Sequence
from functools import partial

import numpy as np
from msgspec.structs import replace
from numpy.typing import NDArray

from phylosel.data.alignment import Alignment
from phylosel.data.alphabet import ALPHABETS, DNA, letters
from phylosel.data.charset import Charset, spans_excerpt, spans_of
from phylosel.data.coding import POSSIBLY, reading_frame
from phylosel.data.diagnosis import listing
from phylosel.errors import InputError
from phylosel.io.active import WEIGHTED_CODONS, Active, restricts
from phylosel.io.alignment import AlignmentSource, active_alignment, read_raw_alignment
from phylosel.io.charsets import check_charsets, check_spans, choose_charsets, disjoint, split_codons
from phylosel.io.datatypes import dna_columns, guess_datatypes
from phylosel.io.partitions import mixed_ranges, nexus_commands, nexus_sets, parse_partitions
from phylosel.io.raw import RawAlignment
from phylosel.io.sets import Mask
from phylosel.io.symbols import letter_grid, masked, to_alignment
from phylosel.io.text import read_text, reading
from phylosel.options import PartitionOptions


def read_partitioned(
    source: AlignmentSource, options: PartitionOptions, charsets: Sequence[Charset] = ()
) -> tuple[Alignment, list[Charset]]:
    """The alignment, and disjoint charsets of known type: those given, or else those that the options lead to.

    Unassigned columns become missing data, whatever they held. Mixed data is kept in an alphabet that has
    every symbol; `Alignment.take` gives columns their own alphabet back.

    Deleted sequences are dropped, but columns keep the file's numbers: excluded ones are unassigned, and the extra
    copies of weighted ones follow the last.
    """
    return _partitioned(*read_raw_alignment(source, options, join=True), options, charsets)[:2]


def read_for_comparison(source: AlignmentSource, options: PartitionOptions) -> tuple[Alignment, list[Charset], Mask]:
    """As `read_partitioned`, of one type and with no charset if none is defined. Also which columns are excluded."""
    raw, label = read_raw_alignment(source, options, join=True)
    options = options.changed(datatype="dna") if options.datatype == "codon" else options
    named = options.partitions or options.charsets or options.charpartition
    if not (named or raw.loci or sum(command.name == "charset" for command in raw.commands) > 1):
        if not restricts(raw.commands):
            return (whole := active_alignment(raw, label, options)), [], np.zeros(whole.sites, bool)
        options = options.changed(partitions="all = 1-.\n")
    alignment, charsets, excluded = _partitioned(raw, label, options, ())
    if len({ALPHABETS[charset.datatype] for charset in charsets}) > 1:
        raise InputError(f"{label}: it mixes types of data. Compare those of one type, which --charsets can name.")
    return alignment, charsets, excluded


def _partitioned(
    raw: RawAlignment, label: str, options: PartitionOptions, charsets: Sequence[Charset]
) -> tuple[Alignment, list[Charset], Mask]:
    with reading(label):
        grid = letter_grid(raw, options.dots)
    active = Active(raw, grid)
    active.follow(raw.commands, label)
    file = None
    # Saved charsets outlive their file. If it deleted sequences or gave weights, the result's hash will not match.
    if (path := options.partitions) and (not charsets or "\n" in path or os.path.isfile(path)):
        file = (path, "partitions") if "\n" in path and not os.path.exists(path) else read_text(path)
        with reading(file[1]):
            commands = nexus_commands(file[0])
        active.follow(commands, file[1])
    (raw, grid), copies, warnings = active.sequences(), active.copies(), active.warnings()
    if not charsets:
        charsets = _find_charsets(raw, grid, label, file, active, options, warnings)
        if len(left := np.flatnonzero(active.used & ~_covered(charsets, grid.shape[1]))):
            warnings.append(
                f"{len(left)} of {grid.shape[1]} columns belong to no charset and were left out: "
                f"{spans_excerpt(spans_of(left))}."
            )
        if any(own.datatype == "codon" and np.isin(copies, own.columns()).any() for own in charsets):
            raise InputError(f"{label}: {WEIGHTED_CODONS}")
        charsets = [_with_copies(charset, copies, grid.shape[1]) for charset in charsets]
    if len(copies):
        grid = np.hstack([grid, grid[:, copies]])
    with reading(label):
        check_spans(charsets, grid.shape[1])
        alignment = _encode(raw, grid, label, charsets)
        for charset in charsets:
            if (alignment.codes[:, charset.columns()] == alignment.alphabet.missing).all():
                raise InputError(f"charset {charset.name!r} holds only gaps and missing data. Leave it out.")
    return replace(alignment, warnings=(*alignment.warnings, *warnings)), list(charsets), ~active.used


def _find_charsets(
    raw: RawAlignment,
    grid: NDArray[np.uint8],
    label: str,
    file: tuple[str, str] | None,
    active: Active,
    options: PartitionOptions,
    warnings: list[str],
) -> list[Charset]:
    """`file` is the text and label of --partitions. With one, a fault in the alignment's own sets does not matter."""
    sites, used = grid.shape[1], active.used
    with reading(label):
        ranges = list(raw.loci.values()) or mixed_ranges(raw.commands, sites)
    files = {path: locus.spans[0] for path, locus in raw.loci.items()} or {label: (1, sites, 1)}
    label = file[1] if file else label
    with reading(label):
        found = parse_partitions(file[0], sites, files) if file else nexus_sets(raw.commands, sites, files)
        if raw.loci and not (file or found.charsets):
            found.charsets = {locus.name.lower(): locus for locus in ranges}
        charsets = choose_charsets(found, options, used, warnings)
    positions = active.codon_positions() if options.codons or charsets is None else None
    with reading(label):
        codons = options.codons
        if charsets is None:
            if positions is None and (file or not (ranges or codons)):
                raise InputError(
                    "it defines no charsets. Name a file that does with --partitions, or, if the alignment is one "
                    "gene, split it with --codons all."
                )
            charsets = ranges or [Charset("gene", ((1, sites, 1),))]
            codons = codons or (None if positions is None else "all")
        charsets = _typed(_in_use(charsets, used, warnings), raw, grid, used, ranges, options.datatype, warnings)
        if codons:  # before the excluded columns go, since they count in the reading frame
            charsets = split_codons(charsets, codons, positions, partial(_frame, grid, options.code), warnings)
        whole = {charset.name: charset for charset in _in_use(charsets, used, warnings)}
        kept = disjoint([charset.within(used) for charset in whole.values()], sites, warnings)
        return [_whole_codons(whole[own.name], own) if own.datatype == "codon" else own for own in kept]


def _whole_codons(gene: Charset, kept: Charset) -> Charset:
    """Those of the gene's codons that have all three columns `kept`, so that the frame stays."""
    columns = gene.columns()
    if any(stride > 1 for *_, stride in gene.spans) or (np.diff(columns) < 0).any():
        raise InputError(
            f"charset {gene.name!r} has a stride or runs backwards, so it holds no codons. Give it the type DNA."
        )
    codons = columns[: len(columns) // 3 * 3].reshape(-1, 3)
    return replace(gene, spans=spans_of(codons[np.isin(codons, kept.columns()).all(axis=1)].ravel()))


def _frame(grid: NDArray[np.uint8], code: int, gene: Charset) -> int | None:
    bases = np.frombuffer(DNA.byte_codes, np.uint8)[grid[:, gene.columns()]]
    return reading_frame(Alignment((), bases, DNA), code, POSSIBLY)


def _in_use(charsets: list[Charset], used: Mask, warnings: list[str]) -> list[Charset]:
    """The charsets that have a column which is not excluded."""
    check_charsets(charsets, len(used), used)
    kept = [charset for charset in charsets if used[charset.columns()].any()]
    if len(kept) < len(charsets):
        names = listing([charset.name for charset in charsets if charset not in kept])
        if not kept:
            raise InputError(f"every column of {names} is excluded. Choose other charsets, or remove the exclusion.")
        warnings.append(f"No model was chosen for {names}, whose columns are all excluded.")
    return kept


def _typed(
    charsets: list[Charset],
    raw: RawAlignment,
    grid: NDArray[np.uint8],
    used: Mask,
    ranges: list[Charset],
    option: str,
    warnings: list[str],
) -> list[Charset]:
    if option not in ("auto", "codon"):
        return [replace(charset, datatype=option) for charset in charsets]
    columns = [np.sort(charset.within(used).columns()) for charset in charsets]
    by_column = np.full(len(used), "auto" if raw.datatype == "mixed" else raw.datatype, "U10")
    for part in ranges:
        by_column[part.columns()] = part.datatype
    declared = [_declared_type(charset, by_column[own]) for charset, own in zip(charsets, columns, strict=True)]
    datatypes = guess_datatypes((grid[:, own] for own in columns), declared)
    kinds = ("codon" if option == "codon" and kind == "dna" else kind for kind in datatypes)
    charsets = [replace(charset, datatype=kind) for charset, kind in zip(charsets, kinds, strict=True)]
    for charset, own in zip(charsets, columns, strict=True):
        if charset.datatype == "protein" and (is_dna := dna_columns(grid[:, own])).any():
            raise InputError(
                f"charset {charset.name!r} would be read as protein, but its columns "
                f"{spans_excerpt(spans_of(own[is_dna]))} look like DNA. Give them a charset of the type DNA, as in "
                "'DNA, gene1 = 1-300'. If all the data are amino acids, use --datatype protein."
            )
    if "auto" in declared and {"dna", "protein"} <= set(datatypes):
        proteins = listing([charset.name for charset in charsets if charset.datatype == "protein"])
        warnings.append(
            f"By their letters, {proteins} were read as protein and the rest as DNA. "
            "If that is wrong, start each line of a RAxML-style file with DNA or PROT."
        )
    return charsets


def _declared_type(charset: Charset, of_columns: NDArray[np.str_]) -> str:
    if charset.datatype != "auto":
        return charset.datatype
    kinds = [kind for kind in ALPHABETS if (of_columns == kind).any()]
    if len(kinds) > 1:
        raise InputError(
            f"charset {charset.name!r} holds both {ALPHABETS[kinds[0]].label} and {ALPHABETS[kinds[1]].label} "
            "columns. Give each type its own."
        )
    return kinds[0] if kinds else "auto"


def _with_copies(charset: Charset, copies: NDArray[np.intp], sites: int) -> Charset:
    """With the extra copies of its weighted columns, which follow the file's last."""
    own = np.flatnonzero(np.isin(copies, charset.columns()))
    return replace(charset, spans=charset.spans + spans_of(sites + own))


def _covered(charsets: Iterable[Charset], sites: int) -> Mask:
    covered = np.zeros(sites, bool)
    for charset in charsets:
        covered[charset.columns()] = True
    return covered


def _encode(raw: RawAlignment, grid: NDArray[np.uint8], label: str, charsets: Sequence[Charset]) -> Alignment:
    """Each type is checked with all other columns blanked, so that a message gives a bad symbol's true place."""
    parts = []
    for alphabet in sorted({ALPHABETS[charset.datatype].name for charset in charsets}):
        own = _covered((charset for charset in charsets if ALPHABETS[charset.datatype].name == alphabet), grid.shape[1])
        parts.append((own, to_alignment(masked(raw, grid, own), label, alphabet, "gap")))
    if len(parts) == 1:
        return parts[0][1]
    mixed = letters("mixed", raw.polymorphisms)
    codes = np.full(grid.shape, mixed.missing, np.uint8)
    for own, part in parts:
        codes[:, own] = np.frombuffer(part.alphabet.symbols.encode().translate(mixed.byte_codes), np.uint8)[
            part.codes[:, own]
        ]
    warnings = dict.fromkeys(warning for _, part in parts for warning in part.warnings)
    return replace(parts[0][1], codes=codes, alphabet=mixed, warnings=tuple(warnings))
