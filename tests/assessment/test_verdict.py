"""What the reports of `assess` lead with and advise, for one alignment and for a scheme."""

import pytest
from batches import run
from peers import follow
from schemes import FAST, SKEWED, loci

import phylosel
from phylosel.reports.advice import advice
from phylosel.reports.html.methods import methods


@pytest.fixture
def shifted(tmp_path, monkeypatch):
    """Two loci. In the second, one sequence has another composition."""
    monkeypatch.chdir(tmp_path)
    data = loci([SKEWED, FAST], taxa=6)
    row = data.rows.pop(name := min(data.rows))
    data.rows["-it's"] = row[:300] + row[300:].replace("A", "G")
    data.save(tmp_path / "gene.fasta")
    return data._replace(tree=data.tree.replace(f"{name}:", "'-it''s':"))


def test_the_verdict_leads_and_every_command_runs(shifted, tmp_path):
    result = phylosel.assess("gene.fasta", schemes=3, rates="E,G", replicates=40, skip="design,trees", threads=1)
    assert phylosel.to_text(result).startswith(f"{result.winner.name} does not fit: ")
    page = phylosel.to_html(result).decode()
    assert "does not fit" in page.partition("</header>")[0] and "Bayes factor" not in page
    assert any("Foster PG" in reference for reference in methods(result).references)
    steps = list(advice(result))
    assert len(steps) >= 3
    for step in steps:
        assert " taxa" in follow(step.command, tmp_path)


def test_a_scheme(shifted, tmp_path):
    scheme = shifted.partition("gene.fasta", partitions={"good": "1-290", "bad": "301-600"}, rates="E,G")
    (tmp_path / "scheme.json").write_bytes(phylosel.to_json(scheme))
    done = run("assess", "scheme.json", "--replicates", 40, "--json", "again.json", "--html", "page.html")
    assert done.stdout.startswith("The model does not fit in 1 of 2 subsets: 2.")
    saved = phylosel.report("again.json")
    assert [subset.assessment.model for subset in saved.subsets] == [subset.model for subset in scheme.subsets]
    paragraph = methods(saved).paragraph
    for words in ("3 nucleotide substitution schemes", f"{saved.subsets[0].model} for good", "10 columns: 291-300"):
        assert words in paragraph
    assert run("assess", "scheme.json", "--rates", "G").exit_code == 2


def test_every_matrix_has_its_reference():
    rows = phylosel.simulate("LG", taxa=4, sites=60).sequences
    for fit in phylosel.select(rows, rates="E", frequencies="model", tree="parsimony").models:
        found = methods(alone := phylosel.fit(rows, fit.name, tree="parsimony"))
        author = alone.matrices[fit.scheme].citation.split()[0].strip(",")
        assert any(reference.startswith(author) for reference in found.references), fit.name


def test_notebook_tables_escape_their_text(shifted, tmp_path):
    batch = phylosel.batch("gene.fasta", out="<b>", models="JC", threads=1)
    scheme = shifted.partition(partitions={"<b>": "1-600"}, models="JC")
    for result in (batch, scheme, phylosel.check({"<b>": "ACGT", "x": "ACGA", "y": "ACCA"}), phylosel.screen(batch)):
        assert "<table>" in result._repr_html_() and "<b>" not in result._repr_html_()
