"""`phylosel convert`"""

import os
import re
from collections.abc import Callable
from functools import partial
from pathlib import Path
from typing import Any

import click
import numpy as np
from msgspec.structs import replace

from phylosel.cli.options import PATH, reading_options
from phylosel.cli.outputs import deliver, force_option
from phylosel.data.alignment import Alignment
from phylosel.data.alphabet import DNA, MORPHOLOGY
from phylosel.data.ascertainment import variable_sites
from phylosel.data.charset import Charset, Span
from phylosel.data.coding import to_bases, to_codons, translated
from phylosel.data.diagnosis import listing
from phylosel.data.emptiness import without_empty
from phylosel.data.recoding import as_letters, recoded, state_counts
from phylosel.errors import InputError, OptionError
from phylosel.exports.partitioning import assigned
from phylosel.io.alignment import read_alignment
from phylosel.io.by_products import OUTPUT_FOLDER
from phylosel.io.limits import check_size
from phylosel.io.partitioned import read_partitioned
from phylosel.io.plain import WRITERS, plain_nexus, plain_sets, renamings
from phylosel.io.replacing import CHARSETS, CONVERSION, OutputFile
from phylosel.options import Options, PartitionOptions

_SPAN = re.compile(r"(\d{1,12})(?:-(\d{1,12})(?:\\(\d{1,12}))?)?")


@click.command("convert")
@click.argument("alignment", type=PATH)
@click.option("--to", "target", required=True, type=click.Choice(["fasta", "phylip", "nexus"], case_sensitive=False))
@click.option("--out", type=PATH, default="-", help="The file to write.  [default: standard output]")
@click.option("--dna-columns", "dna", metavar="LIST", help="Keep only these columns, such as 1-90,91-300\\3, as DNA.")
@click.option(
    "--protein-columns", "protein", metavar="LIST", help="The same for protein. These options may go together."
)
@click.option("--binary-columns", "binary", metavar="LIST", help="The same for 0 and 1.")
@click.option("--morphology-columns", "morphology", metavar="LIST", help="The same for morphology.")
@click.option("--translate", is_flag=True, help="Write the amino acids that the DNA codes for, under --code.")
@click.option("--states", metavar="LIST", help="Keep only the characters with these numbers of states, counted from 0.")
@click.option("--ordered", is_flag=True, help="With --states: also count the states between those that occur.")
@click.option("--keep-numbering", is_flag=True, help="Write the columns that are not listed as gaps.")
@click.option("--partitions", type=PATH, help="With listed columns: follow what this NEXUS file deletes or weights.")
@click.option("--drop-constant", is_flag=True, help="Drop the columns that could be constant, as +ASC needs.")
@click.option("--constant-sites", metavar="A,C,G,T", help="Append so many constant columns of each base.")
@click.option("--drop-empty", is_flag=True, help="Drop the sequences and columns that hold only missing data.")
@click.option("--drop-sequence", "dropped", multiple=True, metavar="NAME", help="Leave it out. May be repeated.")
@click.option(
    "--partitions-out", type=PATH, help="Of a folder: its NEXUS file of charsets.  [default: OUT.partitions.nex]"
)
@force_option
@reading_options
def command(
    alignment: str,
    target: str,
    out: str,
    keep_numbering: bool,
    partitions: str | None,
    partitions_out: str | None,
    force: bool,
    **options: Any,
) -> None:
    """Write ALIGNMENT in a form that other programs read.

    Names are reduced to letters, digits, dots and underscores, and all missing data is written as a gap.
    In PHYLIP the amino-acid code J becomes X. Under --datatype codon, partial codons and final stops become gaps.

    A folder of loci is joined by name into one matrix, with a charset for each locus.
    """
    reading = {name: options.pop(name) for name in ("format", "datatype", "dots")}
    lists = {kind: options.pop(kind) for kind in ("dna", "protein", "binary", "morphology")}
    columns = {kind: _spans(kind, text) for kind, text in lists.items() if text is not None}
    recoding = {name: options.pop(name) for name in ("code", "translate", "states", "ordered")}
    if recoding["translate"] and reading["datatype"] in ("auto", "dna"):
        reading["datatype"] = "codon"
    if len(columns) > 1 and target == "nexus":
        raise OptionError("Columns of several types together need --to fasta or --to phylip.")
    if (keep_numbering or partitions) and not columns:
        raise OptionError("--keep-numbering and --partitions need a list such as --dna-columns.")
    file = OutputFile(out, CONVERSION, force)
    file.check(filter(None, [alignment, partitions]))
    if os.path.isdir(alignment):
        _refuse_inside(alignment, out, partitions_out)
    if os.path.isdir(alignment) and not columns:
        if recoding["translate"] or recoding["states"] or reading["datatype"] == "codon":
            raise OptionError("The loci of a folder cannot be recoded as they are joined. Convert each by itself.")
        return _join(alignment, target, file, partitions_out, reading, options)
    if partitions_out:
        raise OptionError("--partitions-out is for a whole folder of loci.")
    if columns:
        data = _columns(alignment, columns, keep_numbering, partitions=partitions, **reading)
    else:
        data = read_alignment(alignment, **reading, join=True)
    data = _recoded(data, partial(_edited, **options), reading["datatype"], ends=not columns, **recoding)
    lost = (
        ["Polymorphisms were written as ?. Only NEXUS has them."]
        if data.alphabet.polymorphisms and target != "nexus"
        else []
    )
    deliver(file, WRITERS[target](data), [*data.warnings, *lost, *renamings(data.names)])


def _refuse_inside(folder: str, *paths: str | None) -> None:
    for path in (Path(os.path.realpath(path)) for path in paths if path and path != "-"):
        if path.is_relative_to(os.path.realpath(folder)) and OUTPUT_FOLDER not in path.parts:
            raise OptionError(f"{path} would be taken for another locus of {folder}. Write it outside that folder.")


def _join(
    folder: str, target: str, file: OutputFile, sets_path: str | None, reading: dict[str, Any], edits: dict[str, Any]
) -> None:
    """NEXUS holds its own charsets. Beside the other formats they get a file."""
    if edits["drop_constant"] or edits["constant_sites"] or edits["drop_empty"]:
        raise OptionError("The charsets of a folder count every column. Convert it first, and then edit the matrix.")
    if not sets_path and target != "nexus" and file.path != "-":
        sets_path = f"{file.path}.partitions.nex"
    if sets_file := sets_path and OutputFile(sets_path, CHARSETS, file.force):
        if sets_path == "-" or os.path.realpath(sets_path) == os.path.realpath(file.path):
            raise OptionError("--partitions-out needs a file of its own.")
        sets_file.check([])
    data, charsets = read_partitioned(folder, PartitionOptions(**reading))
    data, sets = _edited(data, **edits), plain_sets(charsets)
    if target == "nexus":
        text = plain_nexus(data, [charset.datatype for charset in charsets for _ in range(charset.sites)]) + sets
    else:
        text = WRITERS[target](data)
    deliver(file, text, [*data.warnings, *renamings(data.names)])
    if sets_file:
        sets_file.write(f"#NEXUS\n{sets}")


def _spans(datatype: str, text: str) -> tuple[Span, ...]:
    spans = []
    for word in text.split(","):
        if not (match := _SPAN.fullmatch(word.strip())):
            raise OptionError(f"--{datatype}-columns takes a list such as 7,10-90,91-300\\3, and {word!r} is no range.")
        spans.append((int(match[1]), int(match[2] or match[1]), int(match[3] or 1)))
    return tuple(spans)


def _columns(path: str, columns: dict[str, tuple[Span, ...]], keep_numbering: bool, **reading: Any) -> Alignment:
    """The file as `partition` reads and numbers it."""
    if (file := reading["partitions"]) and "\n" not in file and not os.path.isfile(file):
        raise InputError(f"{file}: this file of partitions is not there. Check the path.")
    wanted = [Charset(f"--{datatype}-columns", spans, datatype) for datatype, spans in columns.items()]
    data, charsets = read_partitioned(path, PartitionOptions(**reading), wanted)
    return data if keep_numbering else replace(data, codes=data.codes.take(assigned(charsets), axis=1))


def _recoded(
    data: Alignment,
    edit: Callable[[Alignment], Alignment],
    datatype: str,
    *,
    ends: bool,
    code: int,
    translate: bool,
    states: str | None,
    ordered: bool,
) -> Alignment:
    """Codons are edited whole. Listed columns may hold several genes, so there any stop becomes a gap."""
    if translate or datatype == "codon":
        if data.alphabet != DNA:
            raise InputError(f"{data.source}: codons need DNA, and it holds {data.alphabet.label} data.")
        coded = edit(to_codons(data, Options(code=code).code, ends=ends))
        return translated(coded) if translate else to_bases(coded)
    if not states:
        return edit(data)
    if (
        data.alphabet != MORPHOLOGY
        or not (kept := np.isin(state_counts(data, ordered).astype(str), states.split(","))).any()
    ):
        raise InputError(f"{data.source}: it has no morphological character with {states} states.")
    return edit(as_letters(recoded(data.keep(kept), datatype, 1, ordered)))


def _edited(
    data: Alignment, drop_constant: bool, constant_sites: str | None, drop_empty: bool, dropped: tuple[str, ...]
) -> Alignment:
    if unknown := [name for name in dropped if name not in data.names]:
        raise InputError(f"{data.source}: there is no sequence {unknown[0]!r}. There are: {listing(data.names)}.")
    if dropped:
        if not (kept := [taxon for taxon, name in enumerate(data.names) if name not in dropped]):
            raise OptionError("--drop-sequence leaves no sequence.")
        data = replace(data, names=tuple(data.names[taxon] for taxon in kept), codes=data.codes[kept])
    if drop_constant:
        data = variable_sites(data, drop=True)
    if counts := Options(constant_sites=constant_sites).constant_counts:
        if data.alphabet.name != "dna":
            raise OptionError(f"--constant-sites counts A, C, G and T, but the alignment holds {data.alphabet.name}.")
        check_size(data.taxa, data.sites + sum(counts))
        data = data.with_constant_sites(counts).expanded()
    return without_empty(data) if drop_empty else data
