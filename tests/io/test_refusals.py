"""Alignments that must be refused, with the place and the cause."""

import gzip
import random

import pytest
from layouts import LAYOUTS, nexus
from test_reading import FASTA, MATRIX, ROWS, A, B, C, read, rows_of

from phylosel.errors import InputError, OptionError
from phylosel.io import limits
from phylosel.io.alignment import read_alignment

PACKED = gzip.compress(FASTA.encode())
CLUSTAL, STOCKHOLM = LAYOUTS["clustal"](ROWS, 5), LAYOUTS["stockholm"](ROWS, 5)


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ("", "empty"),
        (" \r\n", "empty"),
        (PACKED[:-9], "gzip"),
        (PACKED[:-8] + bytes(8), "gzip"),
        (bytes(range(256)), "binary format"),
        (FASTA.encode("utf-16-le"), "UTF-16 without"),
        ("[&R] ((a,b),c);", "Newick"),
        ("@read\nACGT\n+\nIIII\n", "FASTQ"),
        ("##fileformat=VCFv4.2\n", "VCF"),
        ("<!DOCTYPE html>", "web page"),
        ("My data\n" + FASTA, "starts with 'My data'"),
        (f">a\n{A}\n>b\n{B}\n", "only 2 sequences; a tree needs at least 3"),
        (FASTA.replace(">two", ">"), "sequence 2 (line 5) has no name"),
        (FASTA.replace("six", "one"), "'one' is used twice (lines 1 and 9)"),
        (FASTA + ">ten\n", "'ten' (line 13) is empty"),
        (FASTA[:-2], "'six' (line 9) has 11 sites, but 'one' has 12. The file may have been cut short"),
        (">a\nACG\n>b\nAC\n>c\nA\n", "not to be aligned"),
        (FASTA.replace("\n>six", ">six"), "'two' (line 5) runs into the next '>'"),
        (FASTA.replace("R", "%"), "'two' (line 5) has '%' at site 5"),
        (FASTA.replace("R", "E"), "'E' at site 5, which is not a DNA symbol"),
        (FASTA.replace("R", "R12"), "'1' at site 6"),
        (FASTA.replace("-", "\u2013"), "word processor"),
        (FASTA.replace("R", "\u017f"), "'two' (line 5) has '\u017f' at site 5"),
        (FASTA.replace("R", "é").encode("latin-1"), "not UTF-8"),
        (FASTA.replace("R", "."), "--dots match or --dots gap"),
        (">a\n-N\n>b\n??\n>c\nNN\n", "missing data"),
        (f">a\n{A * 4}\n>b\n{'MKVLEFPQ' * 6}\n>c\n{'MKVLEFPI' * 6}\n", "'a' (line 1) looks like DNA"),
        (f"4 12\n{MATRIX}", "declares 4 sequences of 12 sites, but 3 sequences were found"),
        (f"3 12\n{MATRIX}ten {A}\n", "more data follow at line 5"),
        (f"3 12\n{MATRIX}ten\n{A}\n", "more data follow at line 5"),
        (f"3 11\n{MATRIX}", "every sequence has 12 sites"),
        (f"3 12\n{MATRIX.replace('R', '')}", "'two' (line 3) has 11 sites"),
        (f"3 12\n{MATRIX}" * 2, "more than one alignment; the second starts at line 5"),
        (f"3 12\n{MATRIX.replace('-', '.')}", "use --dots gap"),
        ("3 20\nAnn ACGTACGTAC\nACGTACGTAC\nACGTACGTAC\nBarracudasACGTACGTAC\nCat\n" + "AC" * 10, "line 4: the name"),
        ("3 2\n" + "".join(f"Barracuda{n}ACGTACGTAC GT\n" for n in "abc"), "line 2: the name"),
        (f"3 12\n{MATRIX.replace('R', 'Ré')}", "'two' (line 3) has 13 sites, with 'é' at site 6"),
        (LAYOUTS["paml names first"](ROWS, 5).replace("two\n", ""), "line 4: the name '1'"),
        (f"3 12 P\n{MATRIX}", "patterns"),
        (f"3 1000000000\n{MATRIX}", "over the limit"),
        (f"3 6\n{MATRIX}", "--format phylip-strict"),
        (f"3 15\nMus_musculusx {A}\nMus_spretusxy {B}\nRattus_rattus {C}\n", "--format phylip-strict"),
        (nexus(ROWS, MATRIX).replace("=12", "=13"), "NCHAR=13, but every sequence has 12 sites"),
        (nexus(ROWS, MATRIX).replace("=12", "=many"), "NCHAR must be a whole number"),
        (nexus(ROWS, MATRIX.replace("R", "")), "'two' (line 7) has 11 sites"),
        (nexus(ROWS, MATRIX.replace("R", "{A%}")), "'two' (line 7) has '{' at site 5"),
        (nexus(ROWS, MATRIX)[:-12], "no closing ';'"),
        (nexus(ROWS, "[" + MATRIX), "line 6: the comment"),
        (nexus(ROWS, MATRIX) * 2, "more than one"),
        (nexus(ROWS, MATRIX, "datatype=mixed(standard:1-2,dna:3-12)"), "mixes types of data"),
        (nexus(ROWS, MATRIX, "datatype=continuous"), "DATATYPE=continuous"),
        ("#NEXUS begin trees; tree t = (a,b,c); end;", "no MATRIX"),
        (CLUSTAL * 2, "more than one"),
        (STOCKHOLM * 2, "more than one"),
        (STOCKHOLM[:-3], "'//'"),
        ("#mega\n!Format DataType=Distance;\n#a\n#b\n#c\n0.1", "distances"),
        (f"#mega\n!Format NSeqs=4;\n#a {A}\n#b {B}\n#c {C}\n", "declares 4 sequences"),
        (LAYOUTS["mega sequential"](ROWS, 5) * 2, "more than one"),
    ],
)
def test_refusal(text, message):
    with pytest.raises(InputError, match=r"^in: ") as refusal:
        read(text)
    assert message in str(refusal.value)


@pytest.mark.parametrize("layout", LAYOUTS)
@pytest.mark.parametrize("width", [5, 12])
def test_a_repeated_name_is_named(layout, width):
    with pytest.raises(InputError, match="'two' is used twice"):
        read(LAYOUTS[layout](ROWS | {"ten": A}, width).replace("ten", "two"))


def random_rows(letters, names):
    generator = random.Random(1)
    return {name: "".join(generator.choices(letters, k=40)) for name in names}


@pytest.mark.parametrize("layout", [name for name in LAYOUTS if name.startswith(("phylip", "strict", "paml", "nexus"))])
@pytest.mark.parametrize("letters", ["ACGT", "ACDEFGHIKLMNPQRSTVWY"])
@pytest.mark.parametrize("names", [["ab", "cd", "ef", "gh"], ["Alligator", "Crocodile", "Chameleon", "Armadillo"]])
def test_no_wrong_dimension_is_accepted(layout, letters, names):
    template = "ntax={} nchar={}" if "nexus" in layout else " {} {}"
    for width in (10, 40):
        text = LAYOUTS[layout](random_rows(letters, names), width)
        for taxa, sites in [(4, sites) for sites in range(1, 90) if sites != 40] + [(3, 40), (5, 40), (8, 40)]:
            with pytest.raises(InputError):
                read(text.replace(template.format(4, 40), template.format(taxa, sites), 1))


def test_format_settles_an_ambiguous_phylip_file():
    text = "3 5\nA AC\nC GT\nG AA\nT CC\nN GG\nR TT\n"
    with pytest.raises(InputError, match="--format phylip-sequential or --format phylip-interleaved"):
        read(text)
    assert rows_of(read(text, format="phylip-sequential")) == {"A": "ACCGT", "G": "AATCC", "N": "GGRTT"}
    assert rows_of(read(text, format="phylip-interleaved")) == {"A": "ACTCC", "C": "GT-GG", "G": "AARTT"}


@pytest.mark.parametrize(("limit", "value"), [("MAX_TAXA", 2), ("MAX_CELLS", 35), ("MAX_BYTES", 40)])
def test_limits(monkeypatch, limit, value):
    monkeypatch.setattr(limits, limit, value)
    for write in LAYOUTS.values():
        with pytest.raises(InputError, match=f"over the limit of {value}"):
            read(gzip.compress(write(ROWS, 5).encode()))


def test_a_file_too_large_for_the_memory(monkeypatch):
    monkeypatch.setattr("phylosel.parallel.resources.available_memory", lambda: 1e7)
    with pytest.raises(InputError, match="not enough memory"):
        read(gzip.compress(b">a\n" + b"A" * 20_000_000, 1))


def test_sources_that_are_no_alignment(tmp_path):
    for source, message in [
        (tmp_path / "absent", "absent: cannot be read"),
        (tmp_path, "is a folder"),
        (FASTA, "is the text of an alignment"),
        (7, "not this int"),
        (ROWS | {"ten": 7}, "'ten' is not text"),
        (ROWS | {"t\nn": A}, "line break"),
    ]:
        with pytest.raises(InputError, match=message):
            read_alignment(source)
    with pytest.raises(OptionError, match="Choose from auto, fasta"):
        read(FASTA, format="fastq")
