"""Whether the next program can read the user's file, and the command that converts it if not."""

import os
import re

from phylosel.formats.plain import SUFFIXES
from phylosel.options import Options
from phylosel.results import AlignmentInfo

# Programs differ in what else they allow, and in what they silently do with it.
_SAFE_NAME = re.compile(r"[\w.|/-]{1,90}", re.A)
_SYMBOLS = {"dna": b"ACGTURYSWKMBDHVN-?", "protein": b"ARNDCQEGHILKMFPSTWYVBZX-?"}
_NO_FILE = ("alignment", "standard input")


def readable_input(source: AlignmentInfo, options: Options, formats: tuple[str, ...]) -> tuple[str, list[str]]:
    """A path in one of the formats, and the command that must write it first, if any."""
    if not os.path.isfile(source.source):  # a pipe, or a file elsewhere: there is nothing to look at
        return "ALIGNMENT" if source.source in _NO_FILE else _not_a_flag(source.source), []
    path = _not_a_flag(source.source)
    reading = {name: getattr(options, name) for name in ("format", "datatype", "dots")}
    as_it_is = options.dots == "auto" and not options.drop_constant and all(map(_SAFE_NAME.fullmatch, source.names))
    if as_it_is and _plain_format(path, source) in formats:
        return path, []
    # Beside the alignment, as the programs' own outputs are, under a name that is no file of the user's.
    converted = f"{path}.phylosel{SUFFIXES[formats[0]]}"
    flags = [word for name, value in reading.items() if value != "auto" for word in (f"--{name}", value)]
    flags += ["--drop-constant"] * options.drop_constant
    return converted, ["phylosel", "convert", path, *flags, "--to", formats[0], "--out", converted]


def _not_a_flag(path: str) -> str:
    return os.path.join(os.curdir, path) if path.startswith("-") else path


def _plain_format(path: str, source: AlignmentInfo) -> str | None:
    """FASTA or relaxed PHYLIP, if the file holds nothing but its heading, each name once, and ordinary symbols."""
    try:
        with open(path, "rb") as file:
            data = file.read()
    except OSError:
        return None
    first, second = (re.escape(name.encode()) for name in source.names[:2])
    if re.match(rb">%s\s" % first, data):
        format, heading = "fasta", ">" * source.taxa
    elif re.match(rb" *\d+ +\d+\s*\n%s +\S.*\n%s " % (first, second), data):  # unwrapped or interleaved
        format, heading = "phylip", f"{source.taxa}{source.sites}"
    else:
        return None
    labels, text = (heading + "".join(source.names)).encode(), data.translate(None, b" \r\n")
    symbols = _SYMBOLS[source.datatype] + _SYMBOLS[source.datatype].lower()
    only_symbols = len(text.translate(None, symbols)) == len(labels.translate(None, symbols))
    return format if only_symbols and len(text) == len(labels) + source.taxa * source.sites else None
