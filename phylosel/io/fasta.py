"""FASTA. The whole header line is the name."""

import re

from phylosel.data.alignment import Alignment
from phylosel.errors import InputError
from phylosel.io.limits import check_size
from phylosel.io.raw import RawAlignment, Row, squeeze
from phylosel.io.text import excerpt

_TREE = re.compile(r"\n[ \t]*\(")  # HyPhy puts one after the last sequence
_COMMENT = re.compile(r"^[ \t]*[;#].*", re.M)
# Indentation, or the byte order mark that `cat` leaves when it joins files
_BEFORE_HEADER = re.compile(r"^[^\S\n]*+\ufeff?>", re.M)


def parse_fasta(text: str, first_line: int = 1) -> RawAlignment:
    check_size(headers := text.count("\n>") + text.startswith(">"))
    if text.count(">") > headers:
        text = _BEFORE_HEADER.sub(">", text)
    if ";" in text or "#" in text:
        text = _COMMENT.sub("", text)
    before, *records = ("\n" + text).split("\n>")
    if before.strip():
        raise InputError(f"FASTA starts with a '>' line, not with {excerpt(before.strip())}. Remove that text.")
    warnings = []
    if records and (tree := _TREE.search(records[-1])) and "," in records[-1][tree.end() :]:
        records[-1] = records[-1][: tree.start()]
        warnings.append("The tree after the sequences was ignored. To use it, save it alone and give it with --tree.")
    rows, line = [], before.count("\n") + first_line
    for record in records:
        name, _, body = record.partition("\n")
        rows.append(row := Row(name.strip(), squeeze(body), line))
        if ">" in body:
            raise InputError(f"{row} runs into the next '>', as when files are joined. Put a line break before it.")
        line += record.count("\n") + 1
    return RawAlignment(rows, warnings=warnings)


def letters_of(alignment: Alignment, *, polymorphic: bool = False) -> list[str]:
    """Each sequence as text. The symbols of polymorphisms are our own, so other programs get a ? instead."""
    hidden = {} if polymorphic else dict.fromkeys(map(ord, alignment.alphabet.polymorphisms), "?")
    symbols = alignment.alphabet.symbols.translate(hidden).encode().ljust(256)
    return [row.tobytes().translate(symbols).decode() for row in alignment.codes]


def write_fasta(alignment: Alignment) -> str:
    """One line per sequence."""
    return "".join(f">{name}\n{row}\n" for name, row in zip(alignment.names, letters_of(alignment), strict=True))
