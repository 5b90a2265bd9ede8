"""A folder of loci as one matrix, and partition files that name alignments."""

import pytest
from batches import run

import phylosel
from phylosel import InputError, PartitionOptions
from phylosel.io.alignment import read_alignment
from phylosel.io.fasta import letters_of
from phylosel.io.partitioned import read_partitioned


@pytest.fixture
def loci(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    (folder := tmp_path / "loci").mkdir()
    (folder / "a.fasta").write_text(">x\nACGTAC\n>y\nACGTAA\n>z\nACGTTT\n")
    (folder / "b.phy").write_text("3 4\nw GGCC\nz GGCA\nx GGRT\n")
    (folder / "c.fa").write_text(">w\nTT\n>y\nTA\n")
    return folder


def read(source, **options):
    alignment, charsets = read_partitioned(source, PartitionOptions(**options))
    rows = dict(zip(alignment.names, letters_of(alignment), strict=True))
    return rows, {charset.name: charset.spans for charset in charsets}, " ".join(alignment.warnings)


def test_loci_are_joined_by_name(loci):
    (loci / "README").write_text("Three loci")
    (loci / "a.fasta.treefile").write_text("(x,y,z);")
    rows, charsets, warnings = read(loci)
    assert rows == {"x": "ACGTACGGRT--", "y": "ACGTAA----TA", "z": "ACGTTTGGCA--", "w": "------GGCCTT"}
    assert charsets == {"a": ((1, 6, 1),), "b": ((7, 10, 1),), "c": ((11, 12, 1),)}
    assert "README" in warnings and "treefile" in warnings
    assert list(read(loci, charsets="-b", codons="a")[1]) == ["a_pos1", "a_pos2", "a_pos3", "c"]
    assert phylosel.check(loci).sites == 12


@pytest.mark.parametrize("text", ["", ">x\nAC\n>y\nA\n", "junk\n>x\nAC\n"])
def test_a_damaged_locus_is_not_passed_over(loci, text):
    (loci / "d.fasta").write_text(text)
    with pytest.raises(InputError, match=r"d\.fasta"):
        read(loci)


def test_names_that_do_not_meet(loci):
    (loci / "c.fa").write_text(">W\nTT\n>y\nTA\n")
    assert "'w' and 'W'" in read(loci)[2]
    (loci / "c.fa").unlink()
    (loci / "b.phy").write_text("3 1\nx_b G\ny_b G\nz_b G\n")
    with pytest.raises(InputError, match="no two loci share"):
        read(loci)


def test_select_points_to_the_verbs_that_take_a_folder(loci):
    with pytest.raises(InputError, match=r"batch.*partition"):
        phylosel.select(loci)


@pytest.mark.parametrize("format", ["fasta", "phylip", "nexus"])
@pytest.mark.parametrize("mixed", [False, True])
def test_convert_writes_the_matrix_with_its_charsets(loci, format, mixed):
    if mixed:
        (loci / "d.fa").write_text(">x\nMEFLP\n>y\nMEFIQ\n>z\nMDFIQ\n")
    for _ in range(2):  # the second run replaces the first one's files
        assert run("convert", "loci", "--to", format, "--out", "all").exit_code == 0
    sets = {} if format == "nexus" else {"partitions": "all.partitions.nex"}
    assert read("all", **sets)[:2] == read(loci)[:2]


def test_convert_keeps_out_of_the_folder(loci):
    assert run("convert", "loci", "--to", "fasta", "--out", "loci/all.fa").exit_code == 2
    assert not (loci / "all.fa").exists()


def test_convert_drops_sequences(loci):
    assert run("convert", "loci/a.fasta", "--to", "fasta", "--drop-sequence", "y").stdout == ">x\nACGTAC\n>z\nACGTTT\n"
    assert run("convert", "loci/a.fasta", "--to", "fasta", "--drop-sequence", "q").exit_code == 1


def test_charsets_that_name_files(loci):
    sets = loci.parent / "sets.nex"
    sets.write_text("#nexus\nbegin sets;\ncharset one = loci/b.phy: *;\ncharset two = loci/a.fasta:DNA, 2-.\\2;\nend;")
    assert read(sets)[1] == {"one": ((1, 4, 1),), "two": ((6, 10, 2),)}
    assert read(loci, partitions=sets)[1] == {"one": ((7, 10, 1),), "two": ((2, 6, 2),)}
    assert read_alignment(sets, join=True).sites == 10
    with pytest.raises(InputError, match="give the partition file alone"):
        read(loci / "a.fasta", partitions=sets)
    sets.write_text("#nexus\nbegin sets; charset one = loci/b.phy: 1-5; charset two = loci/a.fasta: *; end;")
    with pytest.raises(InputError, match="columns are 1 to 4"):
        read(sets)
