"""Choose among a file's charsets, check them, and split them by codon position."""

from collections.abc import Callable, Iterable, Sequence
from fnmatch import fnmatchcase

import numpy as np
from msgspec.structs import replace
from numpy.typing import NDArray

from phylosel.data.charset import Charset, spans_of
from phylosel.data.diagnosis import listing
from phylosel.errors import InputError
from phylosel.io.partitions import Definitions
from phylosel.io.sets import Mask, check_ranges
from phylosel.io.text import first_few
from phylosel.options import PartitionOptions

_SLIGHT_COLUMNS, _SLIGHT_SHARE = 100, 0.25  # of an overlap; that of ATP8 with ATP6 is about a fifth of it
_POSITIONS = {1: "pos1", 2: "pos2", 3: "pos3", 0: "noncoding"}


def choose_charsets(
    found: Definitions, options: PartitionOptions, used: Mask, warnings: list[str]
) -> list[Charset] | None:
    """The charsets that the options name, or else the file's active or only partition; None if it defines none."""
    charsets, partitions = list(found.charsets.values()), found.charpartitions
    if options.charsets:
        return _named(options.charsets, charsets)
    if wanted := options.charpartition:
        for name, subsets in partitions.items():
            if name.lower() == wanted.lower():
                return subsets
        raise InputError(f"there is no charpartition {wanted!r}. The file has: {listing(list(partitions))}.")
    if found.active is not None:
        if len(partitions) > 1 or _differ(partitions[found.active], charsets):
            warnings.append(
                f"The charpartition {found.active!r} was used, which the file declares active. "
                "For other subsets, use --charpartition or --charsets."
            )
        return partitions[found.active]
    check_spans(charsets, len(used))
    charsets = [charset for charset in charsets if used[charset.columns()].any()]  # others only name what is excluded
    overlap = _overlap(charsets, len(used), used)
    if overlap or (not charsets and len(partitions) > 1):
        ways = []
        if partitions:
            ways.append(f"name a partition with --charpartition ({listing(list(partitions))})")
        if overlap:
            ways.append(f"pick disjoint ones with --charsets ({listing([c.name for c in charsets], most=40)})")
        raise InputError(f"{overlap or 'it has several charpartitions'}. To choose, {', or '.join(ways)}.")
    if len(partitions) != 1:
        return charsets or None
    [(name, subsets)] = partitions.items()
    if _differ(subsets, charsets):
        warnings.append(f"The charpartition {name!r} was used. For the charsets themselves, name them with --charsets.")
    return subsets


def _differ(subsets: list[Charset], charsets: list[Charset]) -> bool:
    return bool(charsets) and {subset.spans for subset in subsets} != {charset.spans for charset in charsets}


def _named(names: str, charsets: Sequence[Charset]) -> list[Charset]:
    """A name may have the wildcards * and ?. After a minus it leaves charsets out, of all if none was named yet."""
    by_name = {charset.name.lower(): charset for charset in charsets}
    chosen: dict[str, Charset] = {}
    for number, name in enumerate(names.split(",")):
        is_exclusion = name.startswith("-") and name.lower() not in by_name
        pattern = name.lower()[is_exclusion:]
        matches = [pattern] if pattern in by_name else [key for key in by_name if fnmatchcase(key, pattern)]
        if not matches:
            known = listing([charset.name for charset in charsets], most=40)
            raise InputError(f"there is no charset {name[is_exclusion:]!r}. There are: {known}.")
        if is_exclusion:
            chosen = dict(chosen if number else by_name)
            for key in matches:
                chosen.pop(key, None)
        else:
            chosen |= {key: by_name[key] for key in matches}
    if not chosen:
        raise InputError(f"{names!r} leaves no charset. Exclude fewer.")
    return list(chosen.values())


def check_charsets(charsets: Sequence[Charset], sites: int, used: Mask | None = None) -> None:
    """Refuse empty, repeated and overlapping charsets. Given the `used` columns, a slight overlap in them passes."""
    if not charsets:
        raise InputError("the charpartition is empty. List its subsets.")
    check_spans(charsets, sites)
    if overlap := _overlap(charsets, sites, used):
        raise InputError(f"{overlap}. Give each column to one charset.")
    distinct = Definitions()
    for charset in charsets:
        distinct.add(charset)


def disjoint(charsets: Sequence[Charset], sites: int, warnings: list[str]) -> list[Charset]:
    """A column that is listed again stays with the first charset that has it."""
    free, kept, repeats = np.ones(sites, bool), [], {}
    for charset in charsets:
        columns = charset.columns()
        own = np.unique(columns[free[columns]])
        free[own] = False
        if len(own) < len(columns):
            repeats[charset.name] = len(columns) - len(own)
            charset = replace(charset, spans=spans_of(own))
        if charset.spans:
            kept.append(charset)
    if repeats:
        counts = first_few([f"{count} in {name!r}" for name, count in repeats.items()], 5)
        warnings.append(f"Columns that are listed again count once, in the first charset that has them: {counts}.")
    return kept


def check_spans(charsets: Iterable[Charset], sites: int) -> None:
    for charset in charsets:
        if not charset.spans:
            raise InputError(f"charset {charset.name!r} is empty. Give it columns, or remove it.")
        check_ranges(charset.spans, f"charset {charset.name!r}", sites)


def _overlap(charsets: Sequence[Charset], sites: int, used: Mask | None) -> str | None:
    """Neighbouring genes may share a few columns. More than that is a second way to divide the same data."""
    owners = np.full(sites, -1)
    for index, charset in enumerate(charsets):
        shared: dict[int, list[int]] = {}  # columns, by the charset that had them first
        for first, last, stride in charset.spans:
            columns = slice(first - 1, last, stride)
            claimed = owners[columns]
            for place in np.flatnonzero(claimed >= 0).tolist():
                shared.setdefault(int(claimed[place]), []).append(first + stride * place)
            claimed[(claimed < 0) & (True if used is None else used[columns])] = index
            for owner, both in shared.items():
                other = charsets[owner]
                slight = min(_SLIGHT_COLUMNS, _SLIGHT_SHARE * min(other.sites, charset.sites))
                if used is None or len(both) > slight:
                    if other is charset:
                        return f"charset {charset.name!r} lists column {both[0]} twice"
                    return f"charsets {other.name!r} and {charset.name!r} overlap, first at column {both[0]}"
    return None


def split_codons(
    charsets: list[Charset],
    names: str,
    positions: NDArray[np.int8] | None,
    frame: Callable[[Charset], int | None],
    warnings: list[str],
) -> list[Charset]:
    """By the `positions` of a CODONPOSSET. Without one, or in a named gene that it calls non-coding, by its `frame`."""
    every = names.lower() == "all"
    genes = [charset for charset in charsets if charset.datatype == "dna"] if every else _named(names, charsets)
    parts, broken = {}, []
    for gene in genes:
        if gene.datatype != "dna" or any(stride > 1 for *_, stride in gene.spans):
            fault = f"is {gene.datatype}" if gene.datatype != "dna" else "already has a stride"
            raise InputError(f"charset {gene.name!r} {fault}. Give --codons the names of whole protein-coding genes.")
        if positions is not None and positions[gene.columns()].any():
            parts[gene] = _declared_positions(gene, positions)
        elif positions is None or not every:
            parts[gene] = gene.codon_positions((start := frame(gene)) or 1)
            if not start:
                broken.append(gene.name)
    if positions is not None and any(positions[gene.columns()].any() for gene in genes):
        warnings.append("The codon positions and the non-coding columns are those of the file's CODONPOSSET.")
    if broken:
        warnings.append(
            f"No one reading frame of {listing(broken)} is clearly free of stop codons. Position 1 was taken to be the "
            "first column: check that the sequence codes for a protein, and is aligned by codons."
        )
    return [part for charset in charsets for part in parts.get(charset, [charset])]


def _declared_positions(gene: Charset, positions: NDArray[np.int8]) -> list[Charset]:
    columns = np.unique(gene.columns())
    parts = ((suffix, spans_of(columns[positions[columns] == position])) for position, suffix in _POSITIONS.items())
    return [Charset(f"{gene.name}_{suffix}", spans, gene.datatype) for suffix, spans in parts if spans]
