"""The screen of a batch's loci, and the script for their trees."""

import os
from pathlib import Path

import pytest
from batches import run, summary, write_loci
from peers import follow, needs

import phylosel


@pytest.fixture
def batch(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    paths = write_loci("loci", 3, sites=300)
    paths[0].rename("loci/it's $(one).fasta")
    rows = phylosel.simulate("JC", taxa=6, sites=600, seed=5).sequences
    shifted = {name: row.replace("A", "G", 90 * (number == 0)) for number, (name, row) in enumerate(rows.items())}
    Path("loci/shifted.fa").write_text("".join(f">{name}\n{row}\n" for name, row in shifted.items()))
    Path("loci/flat.fa").write_text("".join(f">{name}\nACGTACGT\n" for name in rows))
    Path("loci/bad.fa").write_text(">a\nAC\n")
    return phylosel.batch("loci", out="out", schemes=3, rates="E,G", threads=1)


def test_the_summary_describes_each_locus(batch):
    row, check = summary("out")["g01"], phylosel.check("loci/g01.fasta")
    assert (int(row["informative_sites"]), float(row["symmetry_p"])) == (
        check.informative_sites,
        check.symmetry.overall.p_value,
    )
    assert (row["model"], row["iqtree_model"], row["raxml_ng_model"]) == ("K80+G4", "K80+FQ+G4", "K80+FE+G4")
    assert (summary("out")["flat"]["symmetry_p"], summary("out")["flat"]["identical_sequences"]) == ("", "5")
    again = phylosel.read_batch("out", criterion="aic")
    assert [row.symmetry_p for row in again.rows] == [row.symmetry_p for row in batch.rows]


def test_the_screen(batch):
    found = phylosel.screen(batch, level=0.001, copy_to="good")
    assert found.passed == ("g01", "g02", "it's $(one)")
    assert found.failed["shifted"] == ("a composition outlier", "symmetry rejected")
    assert found.failed["flat"] == ("informative sites below 1", "symmetry undefined")
    assert sorted(os.listdir("good")) == ["g01.fasta", "g02.fasta", "it's $(one).fasta"]
    assert "loci/shifted.fa" in run("screen", "out", "--skip", "composition,symmetry").stdout
    assert run("screen", "out", "--level", 0.001, "--copy-to", "good").exit_code == 0
    assert "no locus that passes" in run("screen", "out", "--min-taxa", 9, "--copy-to", "good").stderr
    assert len(os.listdir("good")) == 3


def test_adequacy_in_a_batch(batch):
    phylosel.batch("loci/shifted.fa", out="out", schemes=3, rates="E,G", threads=1, adequacy=True)
    assert float(summary("out")["shifted"]["composition_p"]) < 0.01
    assert phylosel.screen("out", skip="composition,symmetry").failed == {"shifted": ("the model rejected",)}


@pytest.mark.parametrize(
    "program",
    [
        pytest.param("iqtree", marks=needs("iqtree")),
        pytest.param("raxml-ng", marks=needs("raxml-ng")),
        pytest.param("phyml", marks=needs("phyml")),
    ],
)
def test_the_script_builds_each_tree_once(batch, program):
    Path("only.txt").write_text("g01\nloci/it's $(one).fasta\n")
    Path("trees.sh").write_text(phylosel.export("out", program, only="only.txt").text)
    before = sorted(os.listdir("loci"))
    follow('sh trees.sh && cp phylosel-trees/gene-trees.nwk first && test -z "$(sh trees.sh)"', Path.cwd())
    assert Path("first").read_text() == Path("phylosel-trees/gene-trees.nwk").read_text()
    assert Path("first").read_text().count(";") == 2 and sorted(os.listdir("loci")) == before


def test_a_script_for_programs_that_take_whole_files(batch):
    exported = phylosel.export(batch, "mrbayes")
    assert exported.text.count("--with-data > phylosel-trees/") == 5
    assert "leaves out 1 input" in " ".join(exported.notes)
    Path("loci/g01.fasta").write_text(Path("loci/g02.fasta").read_text())
    assert "it has changed" in run("export", "out", "--to", "iqtree").stderr
