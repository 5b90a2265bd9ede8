"""PHYLIP and PAML. A file does not say which layout it has, so each is tried and must agree with the header."""

import re
from collections.abc import Callable, Iterator
from itertools import product
from typing import NamedTuple

from phylosel.errors import InputError
from phylosel.io.detect import PHYLIP_HEADER
from phylosel.io.limits import check_size
from phylosel.io.raw import RawAlignment, Row, disagreement, fitness, mostly_digits, several_alignments, squeeze
from phylosel.io.text import excerpt

_HEADER = re.compile(PHYLIP_HEADER)
_STRICT_WIDTH = 10
_WIDE_SPACE = re.compile(r"\s\s|\t")
_NAME_AND_SEQUENCE = re.compile(r"\S{10}[-?.ACGTUN]{10,}")
_NUCLEOTIDES = re.compile(r"[-?.ACGTUNRYSWKMBDHVX]*+", re.I)


class _Body(NamedTuple):
    """The lines after the header that are not blank, with their numbers in the file."""

    lines: list[str]
    numbers: list[int]
    taxa: int
    sites: int
    numbered: bool = True  # whether a word of digits is a position, and not states


Splitter = Callable[[str], tuple[str, str]]  # a line into its name and the rest
Reading = Iterator[tuple[Row, int]]  # each row, with the index of the line after its last
Layout = Callable[[_Body, Splitter], Reading]


def parse_phylip(text: str, variant: str = "") -> RawAlignment:
    """The `variant` is a layout, or "strict" for names of ten columns."""
    body, warnings = _read_header(text)
    layouts = [_LAYOUTS[variant]] if variant in _LAYOUTS else [*_LAYOUTS.values()]
    splitters: list[Splitter] = [_ten_columns] if variant == "strict" else _SPLITTERS
    body = body._replace(numbered=not mostly_digits("".join(_first_word(line)[1] or line for line in body.lines[:20])))
    found = [reading for arrange in layouts if (reading := _agreeing(body, arrange, splitters))]
    if not found:
        raise _refusal(body, layouts, splitters)
    rows, end = _choose(found)
    if not variant:
        _check_names(rows)
    return RawAlignment(rows, dots="match", warnings=warnings + _check_rest(body, rows, end))


def _read_header(text: str) -> tuple[_Body, list[str]]:
    every = [line.rstrip() for line in text.split("\n")]
    numbers = [number for number, line in enumerate(every, 1) if line]
    lines = [line for line in every if line]
    if not (header := _HEADER.match(lines[0].lstrip())):
        raise InputError(f"PHYLIP starts with the numbers of sequences and sites, not with {excerpt(lines[0])}.")
    taxa, sites, options = int(header[1]), int(header[2]), squeeze(header[3]).upper()
    if options.strip("CGIPS"):  # a remark, not PAML's option letters
        options = ""
    check_size(taxa, sites)
    if not taxa or not sites:
        raise InputError(f"the header declares {taxa} sequences of {sites} sites, so the alignment is empty.")
    if "P" in options:
        raise InputError("the header's option P means that columns are patterns with counts. Give the full alignment.")
    if sum(line.startswith(">") for line in lines) == taxa:  # PAML allows FASTA's mark before each name
        lines = [line[1:].lstrip() if line.startswith(">") else line for line in lines]
    start = _after_genes(lines, sites) if "G" in options else 1
    warnings = [
        "The genes of PAML's option G were read as one alignment. To fit them apart, list their columns in a file "
        "for `phylosel partition --partitions`."
    ]
    return _Body(lines[start:], numbers[start:], taxa, sites), warnings if start > 1 else []


def _after_genes(lines: list[str], sites: int) -> int:
    """Skip PAML's line "G n", which goes on with the n genes' lengths or is followed by a gene for each site."""
    if len(lines) < 2 or not re.fullmatch(r"\s*G[\s\d]+", lines[1], re.I):
        return 1
    index, marks = 2, sites if len(lines[1].split()) > 2 else 0
    wide = len(squeeze(lines[1])) > 2  # with ten genes or more, spaces separate the sites' gene numbers
    while marks < sites and index < len(lines) and squeeze(lines[index]).isdigit():
        marks += len(lines[index].split() if wide else squeeze(lines[index]))
        index += 1
    return index


def _first_word(line: str) -> tuple[str, str]:
    name, *rest = line.split(None, 1)
    return name, "".join(rest)


def _up_to_wide_space(line: str) -> tuple[str, str]:
    name, *rest = _WIDE_SPACE.split(line.lstrip(), 1)
    return name, "".join(rest)


def _ten_columns(line: str) -> tuple[str, str]:
    return line[:_STRICT_WIDTH].strip(), line[_STRICT_WIDTH:]


def _symbols(text: str, before: int | None = None, numbered: bool = True) -> str:
    """A piece that follows `before` sites, without spaces or position numbers.

    A leading number counts as a position only if it is the right one; otherwise it is more likely part of a name.
    """
    if not numbered:
        return squeeze(text)
    words = text.split()
    if words and words[0].isdigit() and before is not None and words[0] in (str(before), str(before + 1)):
        del words[0]
    if len(words) > 1 and words[-1].isdigit():
        words.pop()
    return "".join(words)


def _sequential(body: _Body, split: Splitter) -> Reading:
    lines, index = body.lines, 0
    for _ in range(body.taxa):
        if index == len(lines):
            return
        name, rest = split(lines[index])
        parts, length, number = [first := _symbols(rest, None, body.numbered)], len(first), body.numbers[index]
        index += 1
        while length < body.sites and index < len(lines):
            parts.append(piece := _symbols(lines[index], length, body.numbered))
            length += len(piece)
            index += 1
        yield Row(name, "".join(parts), number), index


def _interleaved(body: _Body, split: Splitter) -> Reading:
    """Later blocks may repeat the names, or start with a line that holds a position. The first may be names alone."""
    lines, taxa = body.lines, body.taxa
    firsts = [(name, _symbols(rest, None, body.numbered)) for name, rest in map(split, lines[:taxa])]
    later = [index for index in range(taxa, len(lines)) if not (body.numbered and lines[index].lstrip().isdigit())]
    repeats = len(later) >= taxa and all(
        split(lines[index])[0] == name for index, (name, _) in zip(later, firsts, strict=False)
    )
    for taxon, (name, first) in enumerate(firsts):
        parts, length, end = [first], len(first), taxon + 1
        for index in later[taxon::taxa]:
            if length >= body.sites:
                break
            line = lines[index]
            if repeats and (named := split(line))[0] == name:
                line = named[1]
            parts.append(piece := _symbols(line, length, body.numbered))
            length += len(piece)
            end = index + 1
        yield Row(name, "".join(parts), body.numbers[taxon]), end


_LAYOUTS: dict[str, Layout] = {"sequential": _sequential, "interleaved": _interleaved}
_SPLITTERS: list[Splitter] = [_first_word, _up_to_wide_space, _ten_columns]


def _agreeing(body: _Body, arrange: Layout, splitters: list[Splitter]) -> tuple[list[Row], int] | None:
    """The rows under the first style of names that gives the header's dimensions, and where they end."""
    for split in splitters:
        rows, end = [], 0
        for row, after in arrange(body, split):
            if len(row.symbols) != body.sites:
                break
            rows.append(row)
            end = max(end, after)
        if len(rows) == body.taxa and (len(splitters) == 1 or not _is_miscut(body, rows, split)):
            return rows, end
    return None


def _is_miscut(body: _Body, rows: list[Row], split: Splitter) -> bool:
    """Whether the rows have the header's length only because a wrong header moved the border of name and sequence."""
    if split is _first_word:
        return False
    if split is _up_to_wide_space:  # a whole line of sequence taken into the name
        return all(re.search(r"\s([-?.A-Z]{10,}|[-?.acgtun]{10,})", row.name) for row in rows)
    starts = {row.line for row in rows}
    lines = [line for line, number in zip(body.lines, body.numbers, strict=True) if number in starts]
    sequence_in_name = r"\S+\s+([-?.A-Z]+|[-?.acgtun]+)"
    if all(re.fullmatch(sequence_in_name, line[: _STRICT_WIDTH + 1]) for line in lines):
        return True
    # The end of a long name, in lower case and followed by a space, before a sequence in upper case
    return all(re.match(r"\S{10}[a-z]+\s+[-?.A-Z]", line) for line in lines)


def _choose(found: list[tuple[list[Row], int]]) -> tuple[list[Row], int]:
    """Where both layouts have the right size, the wrong one has names among its sequences."""
    if len(found) == 1 or found[0][0] == found[1][0]:
        return found[0]
    scores = [_plausibility(rows) for rows, _ in found]
    if scores[0] == scores[1]:
        raise InputError(
            "it agrees with its header both as sequential and as interleaved PHYLIP, with different sequences. "
            "Say which it is with --format phylip-sequential or --format phylip-interleaved."
        )
    return found[scores[1] > scores[0]]


def _plausibility(rows: list[Row]) -> tuple[bool, ...]:
    cells = "".join(row.symbols for row in rows)
    return bool(_NUCLEOTIDES.fullmatch(cells)), not re.search(r"[\d_]", cells), cells.isupper() or cells.islower()


def _check_names(rows: list[Row]) -> None:
    """A line too many or too few can shift a file into another layout of the right size, with sequence for names."""
    mixed_case = any(row.symbols not in (row.symbols.upper(), row.symbols.lower()) for row in rows)
    sequence = r"[-?.ACGTUN]{8,}|[-?.acgtun]{8,}"
    if mixed_case:  # names may have slipped into the sequences, and amino acids into the names
        sequence += r"|[-?.A-Z]{10,}"
    odd = [row for row in rows if re.fullmatch(sequence, row.name)]
    if len(odd) == len(rows):  # samples may all be named by their barcodes
        odd = []
    if rows[-1].name == "1" and not rows[0].name.isdigit():  # a name is lost, and the first position took its place
        odd = rows[-1:]
    if odd := odd or [row for row in rows if _NAME_AND_SEQUENCE.fullmatch(row.name)]:
        raise InputError(
            f"line {odd[0].line}: the name {excerpt(odd[0].name)} looks like data, so the header or a line before "
            "may be wrong. If it is a name, use --format phylip-sequential or --format phylip-interleaved."
        )


def _refusal(body: _Body, layouts: list[Layout], splitters: list[Splitter]) -> InputError:
    readings = [[row for row, _ in arrange(body, split)] for split, arrange in product(splitters, layouts)]
    faults = [(rows, fault) for rows in readings if (fault := disagreement(rows, body.taxa, body.sites))]
    best, fault = max(
        faults, key=lambda entry: fitness(entry[0], body.sites), default=([], "names and sequences run together")
    )
    if len(faults) < len(readings):
        remedy = "Correct the header, or use --format phylip-strict if each name fills exactly ten columns"
    elif any(len(row.symbols) > body.sites for row in best):
        remedy = "Correct the header or the sequences; a name that holds a space needs two spaces after it"
    else:
        remedy = "Correct the header or the sequences; the file may have been cut short"
    return InputError(f"the header declares {body.taxa} sequences of {body.sites} sites, but {fault}. {remedy}.")


def _check_rest(body: _Body, rows: list[Row], end: int) -> list[str]:
    """Trees and notes may follow the data, and anything at all may follow "//". More data may not."""
    rest = body.lines[end:]
    stop = next((index for index, line in enumerate(rest) if line.lstrip().startswith("//")), len(rest))
    for index, line in enumerate(rest[:stop]):
        if header := _HEADER.match(line.lstrip()):  # PAML's examples keep spare headers, with no sequences, here
            sequence = re.compile(f"[-?.A-Za-z]{{{min(int(header[2]), _STRICT_WIDTH)}}}")
            if any(sequence.search(squeeze(later)) for later in rest[index + 1 : stop] if later.lstrip()[0] != "("):
                raise several_alignments(body.numbers[end + index])
            break
    if any(_looks_like_data(line, rows) for line in rest[: min(stop, 2)]):
        raise InputError(
            f"the header declares {body.taxa} sequences of {body.sites} sites, but more data follow at line "
            f"{body.numbers[end]}. Correct the header, or put a line with // before text that should be ignored."
        )
    if stop == 0 and len(rest) < 2:
        return []
    return [f"The text after the alignment, from line {body.numbers[end]}, was ignored. Check that it holds no data."]


def _looks_like_data(line: str, rows: list[Row]) -> bool:
    """Whether the line, whole or after a name, is written in the symbols and the case of the rows."""
    known = set("-?.ACGTUN").union(*(row.symbols[:1000] for row in rows[:100]))
    line = line[:1000]
    for text in (line, *(split(line)[1] for split in _SPLITTERS)):
        symbols = _symbols(text)
        if symbols and sum(symbol in known for symbol in symbols) >= 0.9 * len(symbols):
            return True
    return False
