"""MAF and XMFA: alignments of genomes in blocks, each of which may lack some genomes."""

import re

lazy from Bio import AlignIO

from phylosel.errors import InputError
from phylosel.io.biopython import biopython_stream
from phylosel.io.fasta import parse_fasta
from phylosel.io.limits import check_size
from phylosel.io.raw import RawAlignment, Row, usual_length

Block = list[Row]

_SPECIES = r"GC[AF]_\d+\.\d+|[^.]*"  # of hg38.chr1; an assembly's accession holds a dot itself
_DOTTED_LINE = r"(?m)^(s[ \t]++\S++[ \t]++\d++[ \t]++(\d++)[ \t]++[-+][ \t]++\d++[ \t]++)([^\s.]*+\.\S*+)"
_XMFA_HEADER = r"(.+?):\d+-\d+(?:\s+[-+](?:\s.*)?)?"  # 1:501-900 + comment
_XMFA_FILE = r"(?m)^#(?:Sequence|#SequenceIndex )(\d+)(?:File|\s+##SequenceFile)[ \t]+(.*\S)"  # of Mauve and Parsnp


def parse_maf(text: str) -> RawAlignment:
    text = re.sub(_DOTTED_LINE, _dots_as_gaps, text)
    with biopython_stream(text, "MAF") as stream:
        found = [[(r.id, str(r.seq), r.annotations["size"]) for r in block] for block in AlignIO.parse(stream, "maf")]
    lines = [number for number, line in enumerate(text.split("\n"), 1) if line.lstrip().startswith(("s ", "s\t"))]
    if len(lines) != sum(map(len, found)):  # Biopython skips such lines
        raise InputError("an 's' line stands outside any block. A block runs from an 'a' line to the next empty line.")
    numbers, blocks = iter(lines), []
    for records in found:
        block = []
        for source, symbols, size in records:
            block.append(row := Row(re.findall(_SPECIES, source)[0], symbols, next(numbers)))
            if (residues := len(symbols) - symbols.count("-")) != size:
                raise InputError(f"{row} has {residues} residues, but declares {size}. Correct one of them.")
        blocks.append(block)
    return _concatenate(blocks, "species (the part of a name before its first dot)")


def _dots_as_gaps(line: re.Match[str]) -> str:
    """Biopython takes every dot for a match with the block's first sequence. A dot that the size omits is a gap."""
    start, size, symbols = line.groups()
    gapped = symbols.replace(".", "-")
    return start + gapped if str(len(gapped) - gapped.count("-")) == size else line[0]


def parse_xmfa(text: str) -> RawAlignment:
    """Blocks of FASTA, each closed by a line with "=". Biopython's readers know only Mauve's own headers."""
    blocks, line = [], 1
    for part in re.split(r"(?m)^=.*", text):
        blocks.append(parse_fasta(part, line).rows)
        line += part.count("\n")
    names = _genome_names(text, {row.name for block in blocks for row in block})
    # Mauve marks a genome that a block lacks with the range 0-0.
    blocks = [
        [row._replace(name=names[row.name]) for row in b if row.symbols or ":0-0" not in row.name] for b in blocks
    ]
    raw = _concatenate(blocks, "sequence")
    if 0 < len(blocks[-1]) < len(raw.rows):
        raise InputError(
            "the last block lacks some sequences and its closing '=' line. Copy the file again if it was cut short, "
            "or else add that line."
        )
    return raw


def _genome_names(text: str, headers: set[str]) -> dict[str, str]:
    """By header: the name that Biopython writes after " # ", or else the genome's file, or else its number or name."""
    if all(re.fullmatch(r"\d+:\d+-\d+ [-+] .* # .+", header) for header in headers):
        return {header: re.sub(r"/\d+-\d+$", "", header.partition(" # ")[2]) for header in headers}
    keys = {header: found[1] if (found := re.fullmatch(_XMFA_HEADER, header)) else header for header in headers}
    paths = dict(re.findall(_XMFA_FILE, text.partition("\n>")[0]))
    for names in ({key: re.split(r"[/\\]", path)[-1] for key, path in paths.items()}, paths):
        if len(set(names.values())) == len(names) and names.keys() >= set(keys.values()):
            return {header: names[key] for header, key in keys.items()}
    return keys


def _concatenate(blocks: list[Block], unit: str) -> RawAlignment:
    """Join the blocks end to end by name, with gaps where a block lacks one. Messages call a name `unit`."""
    by_name = [_checked_block(block, unit) for block in blocks if block]
    widths = [len(block[0].symbols) for block in blocks if block]
    first_lines: dict[str, int] = {}
    for block in blocks:
        for row in block:
            first_lines.setdefault(row.name, row.line)
    present = sum(map(len, by_name))
    if len(by_name) > 1 and present == len(first_lines):
        raise InputError(
            "no name occurs in two blocks, so they cannot be joined. Give each genome one name throughout."
        )
    check_size(len(first_lines), sum(widths))
    gaps = ["-" * width for width in widths]
    raw = RawAlignment([])
    for name, line in first_lines.items():
        raw.rows.append(Row(name, "".join(own.get(name, gap) for own, gap in zip(by_name, gaps, strict=True)), line))
    if len(by_name) > 1:
        sentence = f"{len(by_name)} blocks were joined end to end by {unit}, and read as one alignment."
        if incomplete := sum(len(block) < len(first_lines) for block in by_name):
            sentence += f" Absent sequences were filled with gaps in {incomplete} of them."
        raw.warnings.append(sentence)
    return raw


def _checked_block(block: Block, unit: str) -> dict[str, str]:
    """The symbols by name."""
    lines: dict[str, int] = {}
    usual, _ = usual_length(block)
    for row in block:
        if row.name in lines:
            raise InputError(
                f"one block has the {unit} {row.name!r} twice (lines {lines[row.name]} and {row.line}), so the blocks "
                "cannot be joined. Keep one copy, or give each a name of its own."
            )
        if len(row.symbols) != usual:
            raise InputError(f"{row} has {len(row.symbols)} sites, but others in its block have {usual}. Correct it.")
        lines[row.name] = row.line
    return {row.name: row.symbols for row in block}
