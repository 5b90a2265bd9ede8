"""MSF and PIR, read by Biopython behind checks for what it lets through. It is imported only when needed."""

import io
import re
import warnings
from collections import Counter
from collections.abc import Iterator
from contextlib import contextmanager

lazy from Bio import AlignIO, SeqIO

from phylosel.errors import InputError
from phylosel.io.detect import MSF_HEADER
from phylosel.io.limits import check_size
from phylosel.io.raw import RawAlignment, Row, repeated_name, several_alignments, squeeze


@contextmanager
def biopython_stream(text: str, format: str, first_line: int = 1) -> Iterator[io.StringIO]:
    """The text for one of Biopython's readers. If that fails, the refusal gives the line that it had reached."""
    stream = io.StringIO(text)
    try:
        with warnings.catch_warnings(action="ignore"):
            yield stream
    except (ValueError, AssertionError, IndexError, NotImplementedError) as error:
        cause = " ".join(str(error).split())[:200].rstrip(".!")
        if isinstance(error, UnicodeEncodeError):
            cause = f"{error.object[error.start]!r} is not a sequence symbol"
        elif isinstance(error, AssertionError | IndexError):
            cause = "a sequence is missing"
        line = first_line + text.count("\n", 0, max(stream.tell() - 1, 0))
        raise InputError(f"this is not valid {format}, at or before line {line}: {cause}. Correct it.") from None


def parse_msf(text: str) -> RawAlignment:
    """Biopython reads "." and "~" as gaps, and pads a sequence whose Len is less than the longest."""
    headers = list(re.finditer(MSF_HEADER, text))
    if len(headers) > 1:
        raise several_alignments(text.count("\n", 0, headers[1].start()) + 1)
    lines = text.split("\n")
    end = next((index for index, line in enumerate(lines) if line.strip() == "//"), 0)
    declared = _msf_names(lines[:end])
    if not headers or not declared:
        raise InputError("MSF needs a line with 'MSF:' and 'Type:', a 'Name:' line for each sequence, and then '//'.")
    lengths = [length for length, _ in declared.values()]
    if int(headers[0][1]) not in lengths:  # the IPD databases give the last sequence's length, not the longest
        raise InputError(
            f"the header declares {headers[0][1]} sites, but the longest Len is {max(lengths)}. Correct it."
        )
    check_size(len(declared), sites := max(lengths))
    # Biopython knows only some programs' headers and lines of positions, so it gets one header and no positions.
    header = ["PileUp", f" MSF: {sites} Type: P Check: 0 ..", ""]
    header += [f"Name: {name} Len: {length} Check: 0 Weight: 1" for name, (length, _) in declared.items()] + ["//", ""]
    body = ["" if squeeze(line).isdigit() or line.strip() in declared else line for line in lines[end + 1 :]]
    _check_msf_lengths(body, declared)
    with biopython_stream("\n".join(header + body), "MSF in blocks of 50 sites", end + 2 - len(header)) as stream:
        rows = [Row(record.id, str(record.seq), declared[record.id][1]) for record in AlignIO.read(stream, "msf")]
    raw = RawAlignment(rows)
    if short := [name for name, (length, _) in declared.items() if length < sites]:
        raw.warnings.append(
            f"Gaps were added at the end of {len(short)} of {len(rows)} sequences, such as {short[0]!r}, whose Len is "
            f"less than {sites}. Check that the sequences are aligned."
        )
    return raw


def _msf_names(lines: list[str]) -> dict[str, tuple[int, int]]:
    """The declared length of each sequence, and the line that declares it."""
    declared: dict[str, tuple[int, int]] = {}
    for number, line in enumerate(lines, 1):
        if line.lstrip().startswith("Name:"):
            if not (found := re.match(r"\s*Name:\s*(\S+)\s+(?:oo\s+)?Len:\s*([0-9]{1,18})", line)):
                raise InputError(f"line {number}: 'Name:' needs a name without spaces, and then 'Len:'. Correct it.")
            if found[1] in declared:
                raise repeated_name(found[1], declared[found[1]][1], number)
            declared[found[1]] = int(found[2]), number
    return declared


def _check_msf_lengths(body: list[str], declared: dict[str, tuple[int, int]]) -> None:
    """Biopython would not say which sequence is at fault."""
    found: Counter[str] = Counter()
    for name, *pieces in filter(None, map(str.split, body)):
        found[name] += sum(map(len, pieces))
    for name, (length, line) in declared.items():
        if found[name] != length:
            raise InputError(
                f"{Row(name, '', line)} has {found[name]} sites, but its Len is {length}. "
                "Correct it, or copy the file again if it was cut short."
            )


def parse_pir(text: str) -> RawAlignment:
    """The letters decide the data type, whatever code the header has. The final "*" is no site."""
    text = re.sub(r"(?m)^[CR];.*", "", text).replace(">N1;", ">XX;")  # Biopython knows no comments, nor this code
    if not text.lstrip().startswith(">"):
        raise InputError("PIR starts with a line such as '>P1;name'. Remove the text above it.")
    lines = [number for number, line in enumerate(text.split("\n"), 1) if line.startswith(">")]
    check_size(len(lines))
    with biopython_stream(text, "PIR (for FASTA, use --format fasta)") as stream:
        records = list(SeqIO.parse(stream, "pir"))
    if len(records) < len(lines):
        raise InputError("a '>' line is not followed by a title line and a sequence. Was the file cut short?")
    titles = [record.description for record in records]
    if len(set(map(len, titles))) == 1 and all(re.fullmatch(r"([-.A-Za-z]{10} ?){2}[-. A-Za-z]*", t) for t in titles):
        raise InputError(
            f"line {lines[0] + 1} looks like sequence, but in PIR the line after each '>' is a title. "
            "Put an empty line there."
        )
    return RawAlignment([Row(r.id, squeeze(str(r.seq)), line) for r, line in zip(records, lines, strict=True)])
