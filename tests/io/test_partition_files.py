"""Partition files, the choice among charsets, and alignments that mix DNA and protein."""

from contextlib import suppress

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from phylosel.data.alphabet import DNA
from phylosel.data.charset import Charset, spans_text
from phylosel.errors import InputError, OptionError
from phylosel.io.alignment import read_alignment
from phylosel.io.partitioned import read_partitioned
from phylosel.options import PartitionOptions

ROWS = {"a": "ACGTACGTACGT", "b": "ACGTACGAACGT", "c": "ACATACGAACTT"}
MIXED = {"a": "ACGUNRMKLEFP", "b": "ACGUABMKIEFP", "c": "ACAUAA-RLQBP"}
OVERLAPPING = """#NEXUS
begin sets; charset first = 1-9\\3; charset rest = 2-9\\3 3-9\\3; charset gene = 1-9; charset tail = 10-.;
charpartition loci = 1: gene, 2: tail;
charpartition positions = one: first, two: rest tail;
end;
"""


def read(text, rows=ROWS, **options):
    return read_partitioned(rows, PartitionOptions(partitions=text and text + "\n", **options))


def columns(text, rows=ROWS, **options):
    return {charset.name: sorted(charset.columns() + 1) for charset in read(text, rows, **options)[1]}


def nexus_file(folder, rows, datatype, after=""):
    matrix = "".join(f"{name} {row}\n" for name, row in rows.items())
    path = folder / "data.nex"
    path.write_text(
        f"#NEXUS\nbegin data; dimensions ntax=3 nchar=12; format datatype={datatype}; matrix\n{matrix};\nend;\n{after}"
    )
    return path


@pytest.mark.parametrize(
    "text",
    [
        "DNA, x = 1-12\\3, 2-5/3\nDNA, y = 3-12\\3, 8, 11",
        "# made by hand\n\nGTR{1,2,1,1,2}+G+FO,x=1 - 12 \\ 3 2 5\r\n  y = 3-.\\3,8-11\\3",
        "#nexus\nbegin sets; [one] CHARSET x=1-.\\3 2 5; charset 'y' (standard) = DNA, 3-12\\3, 8 11; end;",
        "charset x = 1-10\\3 2 5; charset y = 3-12\\3 8 11; charpartition p = GTR{1,2,3,4,5}+G: x{0.5}, HKY: Y;",
        "#NEXUS\nbegin assumptions; charpartition p = x: 1-12\\3 2 5, y: 3-12\\3 8 11; end;",
        "begin mrbayes; charset x = 1-12\\3 2 5; charset y = 3-12\\3 8 11; charset x = 1-12\\3 2 5;\n"
        "partition p = 2: x, y; set partition = p; end;",
    ],
)
def test_every_dialect_gives_the_same_columns(text):
    assert columns(text) == {"x": [1, 2, 4, 5, 7, 10], "y": [3, 6, 8, 9, 11, 12]}


def test_names_may_start_with_digits_and_stand_for_their_columns():
    text = "charset 12S = 1-4; charset 5.8S = 5-8; charset 'its 2' = 9-12; charset rna = 12S 5.8s;"
    assert columns(text, charsets=["rna", "its 2"]) == {"rna": [*range(1, 9)], "its 2": [9, 10, 11, 12]}


def test_overlapping_charsets_need_a_choice():
    with pytest.raises(
        InputError, match=r"'first' and 'gene' overlap.*--charpartition \('loci', 'positions'\).*'tail'"
    ):
        read(OVERLAPPING)
    assert list(columns(OVERLAPPING, charpartition="LOCI")) == ["gene", "tail"]
    assert list(columns(OVERLAPPING, charpartition="positions")) == ["first", "rest+tail"]
    assert list(columns(OVERLAPPING, charsets="tail,first,rest")) == ["tail", "first", "rest"]


@pytest.mark.parametrize(
    ("text", "expected"),
    [
        ("charpartition * a = x: 1-4, y: 5-12; charpartition b = z: 1-12;", ["x", "y"]),
        ("charpartition *a = x: 1-12; charpartition * b (CHARACTERS = 'a vector') = y: 1-3, z: remainder;", ["y", "z"]),
        ("charpartition * a (vector) = p p p p q q q q p p q q; charpartition b = z: 1-12;", ["p", "q"]),
        ("partition a = 2: head, tail; partition b = 1: gene; set autoclose=yes partition=A;", ["head", "tail"]),
        ("partition a = 2: head, tail; partition b = 1: gene; set partition = a; set part = 3;", ["gene"]),
    ],
)
def test_the_active_partition_is_used_and_said(text, expected):
    text = f"begin mrbayes; charset head = 1-4; charset tail = 5-12; charset gene = 1-12; {text} end;"
    alignment, charsets = read(text)
    assert [charset.name for charset in charsets] == expected
    assert "declares active" in alignment.warnings[0]
    assert list(columns(text, charsets="tail")) == ["tail"]


NUMBERED = "charset 2 = 1-4; charset 7 = 5-8; "


@pytest.mark.parametrize(
    ("text", "options", "expected"),
    [
        ("charset 9 = 9-12; charpartition m = JC: 2{0.9}, K2P+G4{0.5}: 7{1.1}, JC: 9;", {}, {"2": 4, "7": 4, "9": 4}),
        ("partition m = 2: 2, 7;", {}, {"2": 4, "7": 4}),
        ("charpartition m = a: 2 7, b: 9-12;", {}, {"2+7": 8, "b": 4}),
        ("charpartition m = a: 2 9-12, b: 7;", {}, {"a": 8, "7": 4}),
        ("charpartition m = a: 2, b: 10-11;", {}, {"2": 4, "b": 2}),
        ("charpartition m = a: 2 7, b: 1 3-6 8-12;", {}, {"a": 2, "b": 10}),
        ("charset both = 2 7;", {"charsets": "both"}, {"both": 8}),
        ("charset odd = 2 7 11;", {"charsets": "odd"}, {"odd": 3}),
        ("charset 40 = 9-10; charset more = 40 12;", {"charsets": "more"}, {"more": 3}),
        ("charset 12 = 9-11; charset last = 12;", {}, {"2": 4, "7": 4, "12": 3, "last": 1}),
        ("charset 9 = 10; charset rest = 9 11-12;", {}, {"2": 4, "7": 4, "9": 1, "rest": 3}),
        ("charset x = '2' 10-12;", {"charsets": "x"}, {"x": 7}),
        ("charset x = 2-2 10-12;", {"charsets": "x"}, {"x": 4}),
    ],
)
def test_a_number_is_a_name_or_a_column_as_the_file_shows(text, options, expected):
    assert {name: len(own) for name, own in columns(NUMBERED + text, **options).items()} == expected


@pytest.mark.parametrize("text", ["charset x = 2 10-12;", "exclude 2;", "charpartition p = a: 2 9-10, b: 11-12;"])
def test_a_number_that_could_be_either_is_refused(text):
    with pytest.raises(InputError, match="Write '2' in quotes for the charset, or 2-2 for the column"):
        read(NUMBERED + text)


@pytest.mark.parametrize("label", ["protein", "WAG", "aa", "dna"])
def test_a_label_is_not_a_data_type(label, tmp_path):
    text = f"charpartition kind = {label}: 1-6, other: 7-12;"
    peptides = {name: row[6:] * 2 for name, row in MIXED.items()}
    for rows, datatype in (ROWS, "dna"), (peptides, "protein"):
        for _, charsets in read(text, rows), read(None, nexus_file(tmp_path, rows, datatype, text)):
            assert [charset.datatype for charset in charsets] == [datatype] * 2


def test_a_sole_charpartition_is_used_and_said():
    alignment, charsets = read("charset x=1-4; charset y=5-8; charset z=9-12; charpartition p = 1: x z, 2: y;")
    assert [charset.name for charset in charsets] == ["x+z", "y"]
    assert "charpartition 'p' was used" in alignment.warnings[0]


@pytest.mark.parametrize(
    ("text", "options", "message"),
    [
        ("x = 1-6\ny = 4-12", {}, "'x' and 'y' overlap, first at column 4"),
        ("x = 1-6, 4-8", {}, "'x' lists column 4 twice"),
        ("x = 1-6\ny =", {}, "'y' is empty"),
        ("x = 6-1", {}, "6-1 of charset 'x' runs backwards"),
        ("x = 1-13", {}, "1-13 of charset 'x' lies outside the alignment, whose columns are 1 to 12"),
        ("x = 0-11", {}, "0-11 of charset 'x' lies outside"),
        ("x = 1-999999999999999999", {}, "lies outside"),
        ("x = 1-12\\0", {}, "cannot have the stride 0"),
        ("x = 1-6\nX = 7-12", {}, "line 2: the name 'X' is used twice"),
        ("x = 1-6\nDNA, y 7-12", {}, "line 2: 'DNA, y 7-12' is not a partition line"),
        ("x = 1..6", {}, "'1..6' in 'x' is neither a range"),
        ("CODON7, x = 1-6", {}, "'x' is of the type CODON7"),
        ("#nexus\ncharset x = 1-6\ncharset y = 7-12;", {}, "line 2: .* ends with ';'"),
        ("charset x = gene.phy: 1-6;", {}, "is in the file 'gene.phy'"),
        ("charset x (vector) = 11111100;", {}, "one value for each of the 12 columns"),
        ("charpartition p = a: 1-6, b: 5-12;", {}, "'a' and 'b' overlap"),
        ("charset x = 1-12; set partition = p;", {}, "partition 'p', which is not defined"),
        ("charpartition p = ;", {}, "charpartition is empty"),
        ("charpartition p = a: 1-12; charpartition q = a: 1-6;", {}, "several charpartitions"),
        ("#nexus\nbegin sets; end;", {}, "defines no charsets"),
        (None, {}, "alignment: it defines no charsets"),
        (OVERLAPPING, {"charsets": "gene,first"}, "'gene' and 'first' overlap"),
        (OVERLAPPING, {"charsets": "gen"}, "no charset 'gen'. There are: 'first'"),
        (OVERLAPPING, {"charpartition": "x"}, "no charpartition 'x'. The file has: 'loci'"),
        ("x = 1-12\\3", {"codons": "all"}, "'x' already has a stride"),
        ("x = 1-6\nx_pos1 = 7-12", {"codons": "x"}, "'x_pos1' is used twice"),
    ],
)
def test_faults_are_named(text, options, message):
    with pytest.raises(InputError, match=message):
        read(text, **options)


def test_a_charset_without_data_is_refused():
    with pytest.raises(InputError, match="'y' holds only gaps"):
        read("x = 1-12\ny = 13-14", {name: row + "-?" for name, row in ROWS.items()})


@pytest.mark.parametrize(
    "options",
    [
        *({"charsets": "x", "charpartition": "p"}, {"search": "greedy"}, {"criterion": "dt"}, {"tree": "ml-each"}),
        *({"program": "phyml"}, {"branches": "linked"}, {"partitions": 3}),
    ],
)
def test_options_that_cannot_work_are_refused(options):
    with pytest.raises(OptionError):
        PartitionOptions(**options)


def test_unassigned_columns_are_reported_and_may_hold_anything():
    alignment, _ = read("x = 2-5\ny = 7-12", {name: row + "01" for name, row in ROWS.items()})
    assert alignment.warnings == ("4 of 14 columns belong to no charset and were left out: 1, 6, 13-14.",)
    assert (alignment.codes[:, [0, 5, 12, 13]] == DNA.missing).all()


def test_the_reading_frame_runs_on_through_exons():
    found = columns("gene = 1-4, 8-12\nintron = 5-7", codons="gene")
    assert found == {"gene_pos1": [1, 4, 10], "gene_pos2": [2, 8, 11], "gene_pos3": [3, 9, 12], "intron": [5, 6, 7]}
    assert columns(None, codons="all")["gene_pos3"] == [3, 6, 9, 12]
    assert "No one reading frame of 'x'" in read("x = 1-4\ny = 5-10\nz = 11-12", codons="x,y")[0].warnings[0]


def test_an_alignment_brings_its_own_charsets(tmp_path):
    path = nexus_file(tmp_path, ROWS, "dna", "begin sets; charset x = 1-6; charset y = 7-.; end;")
    assert columns(None, path) == {"x": [*range(1, 7)], "y": [*range(7, 13)]}
    path = nexus_file(tmp_path, ROWS, "dna", "begin sets; charset x = nonsense; end;")
    assert list(columns("z = 1-12", path)) == ["z"]


@pytest.mark.parametrize("text", ["x = 1-6\ny = 7-12", "DNA, x = 1-6\nWAGF, y = 7-12", None])
def test_mixed_columns_keep_their_own_meanings(text, tmp_path):
    rows = {name: row.replace("NR", "NA").replace("AB", "AA") for name, row in MIXED.items()}
    rows = rows if text and text[0] == "x" else MIXED  # a guess needs nearly all bases
    source = rows if text else nexus_file(tmp_path, rows, "mixed(dna:1-6, protein:7-12)")
    alignment, (dna, protein) = read(text, source)
    assert (dna.datatype, protein.datatype) == ("dna", "protein")
    for charset, part in (dna, slice(6)), (protein, slice(6, 12)):
        alone = read_alignment({name: row[part] for name, row in rows.items()}, datatype=charset.datatype)
        assert np.array_equal(alignment.take(charset.columns(), charset.datatype).codes, alone.codes)
    assert any("By their letters" in warning for warning in alignment.warnings) == (rows is not MIXED)


def test_mixed_data_elsewhere_is_sent_here(tmp_path):
    with pytest.raises(InputError, match="phylosel partition"):
        read_alignment(nexus_file(tmp_path, MIXED, "mixed(dna:1-6,protein:7-12)"))


def test_a_bad_symbol_is_placed_in_the_whole_alignment():
    with pytest.raises(InputError, match="'a' has 'L' at site 9, which is not a DNA symbol"):
        read("PROT, x = 1-6\nDNA, y = 7-12", MIXED)


@settings(derandomize=True, max_examples=100)
@given(st.lists(st.tuples(st.integers(1, 12), st.integers(0, 11), st.integers(1, 5)), min_size=1, max_size=3))
def test_written_spans_read_back(ranges):
    spans = tuple(dict.fromkeys((first, min(first + more, 12), stride) for first, more, stride in ranges))
    expected = sorted(column for first, last, stride in spans for column in range(first, last + 1, stride))
    assert Charset("x", spans).sites == len(expected)
    if len(set(expected)) == len(expected):
        assert (
            columns(f"charset x = {spans_text(spans)};") == columns(f"x = {spans_text(spans, ', ')}") == {"x": expected}
        )


@settings(derandomize=True, max_examples=400, deadline=None)
@given(st.sampled_from([" ", "#nexus\n", "charset x = 1-3;"]), st.data())
def test_any_text_is_read_or_refused(opening, data):
    words = [
        "charset ",
        "charpartition ",
        "partition ",
        "x ",
        "y",
        "DNA",
        "all",
        "1",
        "12",
        "1-6",
        *"=;,:()'{}[]*.-\\\n ",
    ]
    with suppress(InputError):
        _, charsets = read(opening + "".join(data.draw(st.lists(st.sampled_from(words), max_size=14))))
        used = np.concatenate([charset.columns() for charset in charsets]).tolist()
        assert len(set(used)) == len(used) and set(used) <= set(range(12))
