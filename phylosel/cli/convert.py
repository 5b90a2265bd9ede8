"""`phylosel convert`"""

import os
import re
from typing import Any

import click
from msgspec.structs import replace

from phylosel.cli.options import PATH, reading_options
from phylosel.cli.outputs import deliver, force_option
from phylosel.data.alignment import Alignment
from phylosel.data.ascertainment import variable_sites
from phylosel.data.charset import Charset, Span
from phylosel.data.emptiness import without_empty
from phylosel.errors import InputError, OptionError
from phylosel.exports.partitioning import assigned
from phylosel.io.alignment import read_alignment
from phylosel.io.limits import check_size
from phylosel.io.partitioned import read_partitioned
from phylosel.io.plain import WRITERS, renamings
from phylosel.io.replacing import CONVERSION, OutputFile
from phylosel.options import Options, PartitionOptions

_SPAN = re.compile(r"(\d{1,12})(?:-(\d{1,12})(?:\\(\d{1,12}))?)?")


@click.command("convert")
@click.argument("alignment", type=PATH)
@click.option("--to", "target", required=True, type=click.Choice(["fasta", "phylip", "nexus"], case_sensitive=False))
@click.option("--out", type=PATH, default="-", help="The file to write.  [default: standard output]")
@click.option("--dna-columns", "dna", metavar="LIST", help="Keep only these columns, such as 1-90,91-300\\3, as DNA.")
@click.option("--protein-columns", "protein", metavar="LIST", help="The same for protein. The two may go together.")
@click.option("--keep-numbering", is_flag=True, help="Write the columns that are not listed as gaps.")
@click.option("--partitions", type=PATH, help="With listed columns: follow what this NEXUS file deletes or weights.")
@click.option("--drop-constant", is_flag=True, help="Drop the columns that could be constant, as +ASC needs.")
@click.option("--constant-sites", metavar="A,C,G,T", help="Append so many constant columns of each base.")
@click.option("--drop-empty", is_flag=True, help="Drop the sequences and columns that hold only missing data.")
@force_option
@reading_options
def command(
    alignment: str,
    target: str,
    out: str,
    dna: str | None,
    protein: str | None,
    keep_numbering: bool,
    partitions: str | None,
    force: bool,
    **options: Any,
) -> None:
    """Write ALIGNMENT in a form that other programs read.

    Names are reduced to letters, digits, dots and underscores, and all missing data is written as a gap.
    In PHYLIP the amino-acid code J becomes X.
    """
    reading = {name: options.pop(name) for name in ("format", "datatype", "dots")}
    columns = {kind: _spans(kind, text) for kind, text in (("dna", dna), ("protein", protein)) if text is not None}
    if len(columns) > 1 and target == "nexus":
        raise OptionError("DNA and protein columns together need --to fasta or --to phylip.")
    if (keep_numbering or partitions) and not columns:
        raise OptionError("--keep-numbering and --partitions need --dna-columns or --protein-columns.")
    file = OutputFile(out, CONVERSION, force)
    file.check(filter(None, [alignment, partitions]))
    if columns:
        data = _columns(alignment, columns, keep_numbering, partitions=partitions, **reading)
    else:
        data = read_alignment(alignment, **reading)
    data = _edited(data, **options)
    deliver(file, WRITERS[target](data), [*data.warnings, *renamings(data.names)])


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


def _edited(data: Alignment, drop_constant: bool, constant_sites: str | None, drop_empty: bool) -> Alignment:
    if drop_constant:
        data = variable_sites(data, drop=True)
    if counts := Options(constant_sites=constant_sites).constant_counts:
        if data.alphabet.name != "dna":
            raise OptionError("--constant-sites counts A, C, G and T, but the alignment holds protein.")
        check_size(data.taxa, data.sites + sum(counts))
        data = data.with_constant_sites(counts).expanded()
    return without_empty(data) if drop_empty else data
