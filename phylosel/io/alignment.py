"""Read an alignment from wherever it is: a file of any format, bytes, or objects in memory."""

import os
from collections.abc import Iterable, Mapping
from functools import partial
from importlib import import_module
from typing import Any

from phylosel.data.alignment import Alignment
from phylosel.errors import InputError, OptionError
from phylosel.io.detect import detect_format
from phylosel.io.fasta import letters_of
from phylosel.io.raw import RawAlignment, Row, squeeze
from phylosel.io.symbols import to_alignment
from phylosel.io.text import FilePath, decode, label_of, read_text, reading
from phylosel.options import Options
lazy from phylosel.io.active import restricted_alignment, restricts
lazy from phylosel.io.concatenation import concatenate, concatenate_folder
lazy from phylosel.io.partitions import charset_files, nexus_commands

_READERS = {  # the module that has parse_FORMAT, which is imported on first use
    "fasta": "fasta",
    **dict.fromkeys(("phylip", "phylip-sequential", "phylip-interleaved", "phylip-strict"), "phylip"),
    "nexus": "nexus_matrix",
    **dict.fromkeys(("clustal", "stockholm"), "blocks"),
    "mega": "mega",
    **dict.fromkeys(("msf", "pir"), "biopython"),
    **dict.fromkeys(("maf", "xmfa"), "genomes"),
}
FORMATS = ("auto", *_READERS)

# The iterable is a Biopython alignment or any other run of SeqRecords.
AlignmentSource = FilePath | Alignment | Mapping[str, Any] | Iterable[Any]


def read_alignment(
    source: AlignmentSource, *, format: str = "auto", datatype: str = "auto", dots: str = "auto", join: bool = False
) -> Alignment:
    """Read a path ("-" is standard input), a Biopython alignment or a mapping from name to sequence.

    With `join`, the path may be a folder of loci, or a NEXUS file whose charsets name their files.
    """
    if isinstance(source, Alignment):
        return source
    options = Options(format=format, datatype=datatype, dots=dots)
    return _mentioning_charsets(*read_raw_alignment(source, options, join), options)


def parse_alignment(
    data: bytes, label: str, *, format: str = "auto", datatype: str = "auto", dots: str = "auto"
) -> Alignment:
    """Read a file's bytes, compressed or not. Messages call it `label`."""
    options = Options(format=format, datatype=datatype, dots=dots)
    check_format(options.format)
    with reading(label):
        raw = _parse(decode(data), options.format)
    return _mentioning_charsets(raw, label, options)


def read_raw_alignment(source: AlignmentSource, options: Options, join: bool) -> tuple[RawAlignment, str]:
    """The rows of text, not yet checked, and what messages call their source."""
    check_format(options.format)
    if isinstance(source, Alignment):
        rows = list(map(Row, source.names, letters_of(source, polymorphic=True), strict=True))
        return RawAlignment(
            rows, datatype=source.alphabet.name, polymorphisms=source.alphabet.polymorphisms
        ), source.source
    if isinstance(source, str) and "\n" in source and not os.path.exists(source):
        raise InputError("This is the text of an alignment. Give a path, or a mapping from name to sequence.")
    if isinstance(source, str | os.PathLike):
        return _read_path(os.fspath(source), options, join), label_of(source)
    with reading("alignment"):
        rows = [Row(str(name), _letters(name, sequence)) for name, sequence in _named_sequences(source)]
        return RawAlignment(rows), "alignment"


def check_format(format: str) -> None:
    if format not in FORMATS:
        raise OptionError(f"Unknown format {format!r}. Choose from {', '.join(FORMATS)}.")


def _read_path(path: str, options: Options, join: bool) -> RawAlignment:
    if os.path.isdir(path):
        if not join:
            raise InputError(
                f"{label_of(path)}: this is a folder. Give it to `phylosel batch` for a model per locus, "
                "or to `phylosel partition` for its loci together."
            )
        return concatenate_folder(path, partial(_read_locus, options))
    text, label = read_text(path)
    with reading(label):
        files = charset_files(text, path) if join else []
        if not files:
            return _parse(text, options.format)
    raw = concatenate({file: _read_locus(options, file) for file in files}, label)
    raw.commands = nexus_commands(text)
    return raw


def _read_locus(options: Options, path: str) -> Alignment:
    raw = _read_path(path, options, join=False)
    raw.fewest_rows = 1
    return active_alignment(raw, label_of(path), options)


def _mentioning_charsets(raw: RawAlignment, label: str, options: Options) -> Alignment:
    if (count := sum(command.name == "charset" for command in raw.commands)) > 1 and not raw.loci:
        raw.warnings.append(
            f"The file defines {count} charsets, which are taken as one here. `phylosel partition` gives each a model."
        )
    return active_alignment(raw, label, options)


def active_alignment(raw: RawAlignment, label: str, options: Options) -> Alignment:
    if raw.commands and restricts(raw.commands):
        return restricted_alignment(raw, label, options.datatype, options.dots)
    with reading(label):
        return to_alignment(raw, label, options.datatype, options.dots)


def _parse(text: str, format: str) -> RawAlignment:
    if not text or text.isspace():
        raise InputError("the file is empty. Check the step that wrote it.")
    name, *variant = (detect_format(text) if format == "auto" else format).split("-")
    return getattr(import_module(f"{__package__}.{_READERS[name]}"), f"parse_{name}")(text, *variant)


def _named_sequences(source: Any) -> Iterable[tuple[Any, Any]]:
    if isinstance(source, Mapping):
        return source.items()
    try:
        if hasattr(source, "coordinates"):  # Bio.Align.Alignment keeps the gaps apart from its records
            return [(record.id, row) for record, row in zip(source.sequences, source, strict=True)]
        return [(record.id, record.seq) for record in source]
    except TypeError, AttributeError:
        raise InputError(
            "expected a path, a mapping from name to sequence, or a Biopython alignment with named sequences, "
            f"not this {type(source).__name__}."
        ) from None


def _letters(name: Any, sequence: Any) -> str:
    sequence = getattr(sequence, "seq", sequence)
    if isinstance(sequence, bytes | bytearray):
        return squeeze(sequence.decode("latin-1"))
    try:
        return squeeze(sequence if isinstance(sequence, str) else "".join(sequence))
    except TypeError, ValueError:
        raise InputError(f"sequence {name!r} is not text. Give a string, bytes or a Biopython Seq.") from None
