"""MSF, PIR, MAF and XMFA, in the layouts of the programs that write them."""

import gzip
import io
import random
import re
import subprocess
import sys
from contextlib import suppress

import pytest
from Bio import AlignIO, SeqIO
from layouts import LAYOUTS, blocks, pieces
from test_reading import FASTA, ROWS, A, B, C, biopython, read, rows_of

from phylosel.batching.loci import survey
from phylosel.errors import InputError
from phylosel.io import limits
from phylosel.io.by_products import by_products

LONG = {name: row * 5 for name, row in ROWS.items()}
JOINED = {"one": A + "AC", "two": B + "--", "six": C + "GT"}


def msf(rows=LONG, heading="PileUp\n\n   MSF:   60  Type: N    Check:  1   .. \n\n", mark="", rulers=("", "")):
    names = "".join(f" Name: {name}{mark}  Len: {len(row)}  Check: 1  Weight: 1.0\n" for name, row in rows.items())
    body = "".join(
        ruler + "".join(f"{name}  {' '.join(pieces(row[at : at + 50], 10))}\n" for name, row in rows.items()) + "\n"
        for at, ruler in zip((0, 50), rulers, strict=True)
    )
    return f"{heading}{names}\n//\n\n{body.replace('-', '.')}"


def maf_block(rows):
    lines = (f"s {name} 0 {len(row.replace('-', ''))} + 99 {row}\n" for name, row in rows.items())
    return "a score=1.5\n" + "".join(lines) + "\n"


def xmfa(header, names=(1, 2, 3)):
    one, two, six = map(header.format, names)
    return f"{one}\n{A}\n{two}\n{B}\n{six}\n{C}\n=\n{six}\nGT\n{one}\nAC\n= score=3\n"


MSF = msf()
PIR = "".join(f">DL;{name}\n\n{row}\n*\n" for name, row in ROWS.items())
MAF = "##maf version=1\n" + maf_block({f"{name}.chr1": row for name, row in ROWS.items()})
MAF += maf_block({"six.scaffold.2": "GT", "one": "ac"})
MAUVE = "#FormatVersion Mauve1\n" + "".join(f"#Sequence{n}File\t/my data/{name}\n" for n, name in enumerate(ROWS, 1))
XMFA = MAUVE + xmfa("> {}:1-12 + x.fa")
PARSNP = "".join(f"##SequenceIndex {n}\n##SequenceFile {name}\n" for n, name in enumerate(ROWS, 1))
FILES = {"msf": (MSF, LONG), "pir": (PIR, ROWS), "maf": (MAF, JOINED), "xmfa": (XMFA, JOINED)}
DIALECTS = {
    "clustalw msf": (msf(mark=" oo"), LONG),
    "emboss msf": (
        msf(
            heading="!!NA_MULTIPLE_ALIGNMENT 1.0\n\n  x.msf MSF: 60 Type: N 01/02/20 CompCheck: 1 ..\n\n",
            rulers=("   1    50\n", "   51  60\n"),
        ).replace("C.T", "C~T"),
        LONG,
    ),
    "msf without a first line": (msf(heading="\nMSF: 60 Type: A Check: 0 ..\n"), LONG),
    "msf below a text": (msf(heading="My notes\n\n MSF: 60 Type: P Check: 0 ..\n\n"), LONG),
    "msf with numbers as names": (msf(numbered := dict(zip("123", LONG.values(), strict=True))), numbered),
    "modeller pir": ("C; about\n" + PIR.replace("DL", "P1").replace("\n\n", "\nsequence:::\n") + "C; end\n", ROWS),
    "pir in tens": (PIR.replace("DL", "N1").replace("ACG", " ACG").replace("\n*", "*"), ROWS),
    "fasta with a name like pir": (FASTA.replace("one", "P1;size=3"), {"P1;size=3": A, "two": B, "six": C}),
    "maf with a track": ("track name=x\n" + MAF.replace("\n\n", "\ni six.chr1 N 0 C 0\ne ten 0 1 + 9 I\n\n"), JOINED),
    "maf without a header": (MAF.partition("\n")[2].rstrip(), JOINED),
    "maf with dots for gaps": (MAF.replace("-", "."), JOINED),
    "maf with dots for matches": (MAF.replace(B, "....R.....G."), JOINED),
    "maf of assemblies": (MAF.replace("two", "GCF_01.2"), {"one": A + "AC", "GCF_01.2": B + "--", "six": C + "GT"}),
    "parsnp": ("#FormatVersion Parsnp v1.1\n" + PARSNP + xmfa(">{}:1-12 + cluster1 s1:p1"), JOINED),
    "xmfa of one file": (
        "#FormatVersion Mauve1\n" + "".join(f"#Sequence{n}File\tx\n" for n in "123") + xmfa("> {}:1-12 - x"),
        dict(zip("123", JOINED.values(), strict=True)),
    ),
    "xmfa with an empty range": (XMFA.replace("GT\n> 1", "GT\n> 2:0-0 + x.fa\n> 1"), JOINED),
    "xmfa with names": (xmfa(">{}:1-12 + locus", ROWS), JOINED),
    "xmfa of plain blocks": (xmfa(">{}", ROWS), JOINED),
    "xmfa without the last mark": (f"{FASTA}=\n{FASTA}", {name: row + row for name, row in ROWS.items()}),
}


@pytest.mark.parametrize("format", FILES)
def test_by_content_or_by_name_and_compressed(format):
    text, rows = FILES[format]
    assert rows_of(read(text)) == rows_of(read(text, format=format)) == rows
    assert rows_of(read(gzip.compress(text.replace("\n", "\r\n").encode()))) == rows


@pytest.mark.parametrize("dialect", DIALECTS)
def test_dialects(dialect):
    text, rows = DIALECTS[dialect]
    assert rows_of(read(text)) == rows


@pytest.mark.parametrize("format", ["pir", "maf", "mauve"])
def test_files_that_biopython_writes(format):
    text = io.StringIO()
    if format == "pir":
        SeqIO.write(biopython(JOINED), text, format)
    else:
        AlignIO.write([biopython(ROWS), biopython({"six": "GT", "one": "AC"})], text, format)
    assert rows_of(read(text.getvalue())) == JOINED


def test_what_was_done_is_said():
    assert read(MSF).warnings == read(PIR).warnings == read(maf_block(ROWS)).warnings == ()
    for text in (MAF, XMFA):
        [warning] = read(text).warnings
        assert "2 blocks were joined" in warning and "gaps in 1 of them" in warning
    short = read(msf(LONG | {"two": B}))
    assert rows_of(short)["two"] == B.ljust(60, "-")
    assert "end of 1 of 3 sequences, such as 'two'" in short.warnings[0]


@pytest.mark.parametrize(
    ("text", "message"),
    [
        (MSF * 2, "more than one alignment"),
        (MSF[:-8], "'six' (line 7) has 54 sites, but its Len is 60"),
        (MSF.replace("  60 ", "  61 "), "declares 61 sites"),
        (MSF.replace("six", "one"), "'one' is used twice (lines 5 and 7)"),
        (MSF.replace("six", "s x"), "line 7: 'Name:' needs a name without spaces"),
        (MSF.replace("//", ""), "and then '//'"),
        (MSF + "ten ACGT\n", "at or before line 19"),
        (MSF.partition("//")[0] + "//\n\n" + blocks(LONG, 60, "{} ".format), "blocks of 50 sites"),
        (PIR[:-2], "* terminator"),
        (PIR + ">DL;ten\n", "cut short"),
        (PIR + ">DL;ten\ntitle\n", "line 14: a sequence is missing"),
        (PIR.replace("six", "one"), "'one' is used twice (lines 1 and 9)"),
        (PIR.replace("R", "é"), "'é' is not a sequence symbol"),
        (LAYOUTS["fasta"](LONG, 30).replace(">", "*\n>DL;")[2:] + "*", "line 2 looks like sequence"),
        (MAF.replace("two.chr1", "one.chr2"), "'one' twice (lines 3 and 4)"),
        (MAF.replace("0 12", "0 13"), "'two' (line 4) has 12 residues, but declares 13"),
        (MAF.replace("\ns two", "\n\ns two"), "outside any block"),
        (MAF.replace(B, B[1:]), "not valid MAF, at or before line 6"),
        (MAF[:-8], "7 fields"),
        ("##maf version=1\n", "no sequence"),
        (XMFA.replace("> 2", "> 1"), "'one' twice (lines 5 and 7)"),
        (XMFA.replace(B, B[1:]), "'two' (line 7) has 11 sites, but others in its block have 12"),
        (XMFA.partition("= score")[0], "cut short"),
        (FASTA + "=\n" + FASTA.replace(">", ">gene2_"), "no name occurs in two blocks"),
    ],
)
def test_refusal(text, message):
    with pytest.raises(InputError, match=r"^in: ") as refusal:
        read(text)
    assert message in str(refusal.value)


@pytest.mark.parametrize("format", FILES)
def test_damage_gives_a_refusal_or_an_alignment(format):
    generator, text = random.Random(1), FILES[format][0]
    for _ in range(500):
        at = generator.randrange(len(text))
        damaged = text[:at] + generator.choice(["", *"\n .>=*1aé"]) + text[at + generator.choice([0, 1, 9, 999]) :]
        with suppress(InputError):
            assert read(damaged, format=format).taxa >= 3
    with pytest.raises(InputError):
        read("3 2\na AC\nb AC\nc AC\n", format=format)


def test_the_gaps_to_fill_count_towards_the_limit(monkeypatch):
    monkeypatch.setattr(limits, "MAX_CELLS", 41)
    with pytest.raises(InputError, match="3 sequences of 14 sites are over the limit"):
        read(MAF)


@pytest.mark.parametrize("format", FILES)
def test_a_batch_keeps_such_a_file_under_a_name_like_a_report(format, tmp_path):
    texts = {"gene.fa": FASTA, "gene.out": FILES[format][0], "gene.log": "PileUp of reads, MSF: 3 files\n"}
    for name, text in texts.items():
        (tmp_path / name).write_text(text)
    assert by_products({str(tmp_path / name): name for name in texts}, ()) == [str(tmp_path / "gene.log")]
    assert survey("gene", str(tmp_path / "gene.out"), "auto").digest


def test_a_plain_selection_imports_only_its_own_reader_and_exports(simulated):
    command = [sys.executable, "-v", "-m", "phylosel", "select", simulated().path, "--models", "JC"]
    log = subprocess.run(command, capture_output=True, text=True, check=True).stderr
    loaded = set(re.findall(r"import 'phylosel\.(?:io|exports)\.(\w+)'", log))
    assert {"fasta", "iqtree", "raxml"} <= loaded
    assert not loaded & {"phylip", "nexus_matrix", "blocks", "mega", "biopython", "genomes", "active", "partitions"}
    assert not loaded & {"beast", "mrbayes", "paup", "phyml", "partitioning"}


def test_the_common_formats_do_not_import_biopython():
    texts = [LAYOUTS[layout](ROWS, 5).encode() for layout in ("fasta", "phylip interleaved", "nexus sequential")]
    script = f"import sys, phylosel.io.alignment as a; [a.parse_alignment(t, '') for t in {texts}]; print(*sys.modules)"
    modules = subprocess.run([sys.executable, "-c", script], capture_output=True, text=True, check=True).stdout.split()
    assert "numpy" in modules and "Bio" not in modules
