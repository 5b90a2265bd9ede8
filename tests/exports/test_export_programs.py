"""Other programs, given our exports, compute our likelihoods. The data are simulated."""

import math
import os
import re
from pathlib import Path

import pytest
from msgspec.structs import replace
from peers import beast_lnl, follow, iqtree_lnl, mrbayes_lnl, needs, phyml_lnl, raxml_lnl, raxml_ng_lnl

import phylosel
from phylosel import api
from phylosel.data.ascertainment import variable_sites
from phylosel.exports import can_express
from phylosel.io.alignment import read_alignment
from phylosel.io.fasta import write_fasta
from phylosel.io.newick import parse_newick, write_newick
from phylosel.models import empirical


@pytest.fixture(scope="module")
def dna(simulated):
    return simulated("GTR{1.5,4,.7,1.2,6}+F{.32,.18,.21,.29}+I{.2}+G4{1.5}", taxa=6, sites=500).path


@pytest.fixture(scope="module")
def protein(simulated):
    return simulated("LG+I{.2}+G4{1.5}", taxa=5, sites=200).path


def disagreements(selection, peer_lnl, directory, tolerance=0.01, **settings):
    """By how much the program misses our lnL, for each model where that exceeds the tolerance."""
    tree, names = parse_newick(selection.tree)
    gaps = {}
    for fit in selection.models:
        alone = replace(selection, models=(fit,), tree=write_newick(tree.with_lengths(fit.branch_lengths), names))
        gaps[fit.name] = peer_lnl(alone, directory, **settings) - fit.lnl
    return {name: gap for name, gap in gaps.items() if not abs(gap) <= tolerance}


@needs("iqtree")
@pytest.mark.parametrize(
    "options",
    [
        {},
        {"schemes": 3, "rates": "R2,R3,I+R2,G8", "frequencies": "ml,counted"},
        {"models": "010231+G4,012130+F+I,001122+FC,000001,011111+F,HKY+I+G4a"},
        {"schemes": 3, "rates": "E,G,R2", "asc": True, "drop_constant": True},
    ],
    ids=["88 models", "FreeRate", "other schemes", "ASC"],
)
def test_iqtree_on_dna(dna, tmp_path, options):
    assert not disagreements(api.select(dna, **options), iqtree_lnl, tmp_path)


@needs("iqtree")
@pytest.mark.parametrize(
    "options",
    [{"rates": "G"}, {"models": "LG,WAG+F+I,JTT+R3,LG+F+I+R2"}, {"models": "LG+G4+ASC", "drop_constant": True}],
    ids=["28 matrices", "FreeRate", "ASC"],
)
def test_iqtree_on_proteins(protein, tmp_path, options):
    assert not disagreements(api.select(protein, **options), iqtree_lnl, tmp_path)


@needs("iqtree")
def test_iqtree_with_a_users_matrix(protein, tmp_path):
    text = (Path(empirical.__file__).with_name("matrices") / "LG.dat").read_text()
    (own := tmp_path / "my matrix").write_text(text.replace("0.425093", "9"))
    assert not disagreements(api.select(protein, matrices=[own], rates="G"), iqtree_lnl, tmp_path)


@needs("iqtree")
def test_iqtree_estimates_the_same_models(dna, tmp_path):
    selection = api.select(dna, rates="E", frequencies="equal,ml,counted")
    assert not disagreements(selection, iqtree_lnl, tmp_path, 0.05, fixed=False)


@needs("raxml-ng")
@pytest.mark.parametrize(
    "options",
    [
        {},
        {"schemes": 3, "rates": "R2,I+R2,G8", "frequencies": "ml,counted"},
        {"models": "010231+G4,012130+F+I,001122+FC,000001,011111+F,HKY+I+G4a"},
        {"models": "JC+ASC,GTR+G4+ASC", "drop_constant": True},
    ],
    ids=["88 models", "FreeRate", "other schemes", "ASC"],
)
def test_raxml_ng_on_dna(dna, tmp_path, options):
    assert not disagreements(api.select(dna, **options), raxml_ng_lnl, tmp_path)


@needs("raxml-ng")
def test_raxml_ng_on_proteins(protein, tmp_path):
    assert not disagreements(api.select(protein, rates="G"), raxml_ng_lnl, tmp_path)


@needs("raxml-ng")
def test_raxml_ng_estimates_the_same_models(dna, tmp_path):
    selection = api.select(dna, rates="E", frequencies="equal,ml,counted")
    assert not disagreements(selection, raxml_ng_lnl, tmp_path, 0.05, fixed=False)


@needs("phyml")
@pytest.mark.parametrize("fixed", [True, False])
def test_phyml(dna, tmp_path, fixed):
    """Each way in which a scheme and its frequencies are written."""
    models = "JC,F81,K80+G4,HKY+I,TrN+FC,TrN,TIM2ef,TIM2+G4,010231+FC,SYM,GTR+G8a,TVM+I+G4"
    assert not disagreements(api.select(dna, models=models), phyml_lnl, tmp_path, 0.02, fixed=fixed)


@needs("phyml")
def test_phyml_holds_the_values_that_it_is_given(dna, tmp_path):
    selection = api.fit(dna, "GTR")
    values = selection.winner.values | {"exchangeabilities": (1.0,) * 6}
    as_f81 = replace(selection, models=(replace(selection.winner, values=values),))
    assert phyml_lnl(as_f81, tmp_path) < api.fit(dna, "F81").winner.lnl + 0.02 < selection.winner.lnl - 10


@needs("phyml")
def test_phyml_on_proteins(protein, tmp_path):
    assert not disagreements(api.select(protein, models="LG+G4,WAG+F+I,HIVb"), phyml_lnl, tmp_path, 0.02)


@needs("mb")
def test_mrbayes_computes_our_likelihood(dna, protein, tmp_path):
    assert not disagreements(api.select(dna, schemes=5, rates="E,I,G,I+G"), mrbayes_lnl, tmp_path, 0.02)
    assert not disagreements(api.select(protein, models="LG+I+G4,JTT,VT,LG+F,Q.bird+G4"), mrbayes_lnl, tmp_path, 0.02)


@needs("mb")
def test_mrbayes_runs_what_it_is_to_estimate(dna, protein, tmp_path):
    for selection in (
        api.select(dna, program="mrbayes", frequencies="equal,ml,counted", rates="E,I+G,R2"),
        api.select(protein, models="LG+F+G4,MtMam"),
    ):
        assert all(can_express("mrbayes", fit.model) for fit in selection.models)
        assert not disagreements(selection, mrbayes_lnl, tmp_path, math.inf, fixed=False)


@needs("raxmlHPC")
def test_raxml(dna, tmp_path):
    assert not disagreements(api.select(dna, models="K80,HKY+G4,GTR+G4,K80+I+G4"), raxml_lnl, tmp_path, 0.05)


@needs("raxmlHPC")
def test_raxml_counts_frequencies_beside_invariable_sites(dna, tmp_path):
    counted = api.fit(dna, "GTR+FC+I+G4").winner.lnl
    assert raxml_lnl(api.fit(dna, "GTR+I+G4"), tmp_path) == pytest.approx(counted, abs=0.05)


@needs("beast2-mcmc")
def test_beast(dna, protein, tmp_path):
    assert not disagreements(api.select(dna, models="TrN,TIM2+I+G4a"), beast_lnl, tmp_path)
    assert not disagreements(api.fit(protein, "LG+F"), beast_lnl, tmp_path)
    assert not disagreements(api.fit(dna, "TIM2+I+G4"), beast_lnl, tmp_path, math.inf, fixed=False)


def peers(*programs):
    lnl = {
        "iqtree": iqtree_lnl,
        "raxml-ng": raxml_ng_lnl,
        "raxmlHPC": raxml_lnl,
        "phyml": phyml_lnl,
        "mb": mrbayes_lnl,
        "beast2-mcmc": beast_lnl,
    }
    return [pytest.param(lnl[program], marks=needs(program), id=program) for program in programs or lnl]


@pytest.mark.parametrize("peer_lnl", peers())
@pytest.mark.parametrize("has_constant_columns", [False, True])
def test_constant_sites(dna, tmp_path, peer_lnl, has_constant_columns):
    """RAxML's own correction serves only for the first model, and only on the file of variable sites."""
    alignment = read_alignment(dna)
    (path := tmp_path / "snps.fasta").write_text(
        write_fasta(alignment if has_constant_columns else variable_sites(alignment, drop=True))
    )
    models = "GTR,HKY+FC" if peer_lnl is not beast_lnl else "GTR"
    selection = api.select(path, models=models, constant_sites="100,200,300,400")
    assert not disagreements(selection, peer_lnl, tmp_path, 0.05)


@pytest.mark.parametrize("peer_lnl", peers("iqtree", "raxml-ng"))
def test_constant_sites_count_in_frequencies_and_invariable_sites(dna, tmp_path, peer_lnl):
    (path := tmp_path / "snps.fasta").write_text(write_fasta(variable_sites(read_alignment(dna), drop=True)))
    selection = api.select(path, models="HKY+FC,K80+I,GTR+G4", constant_sites="100,200,300,400")
    assert not disagreements(selection, peer_lnl, tmp_path, 0.05, fixed=False)


@needs("phyml")
def test_empty_columns_do_not_reach_phyml(dna, tmp_path):
    (path := tmp_path / "padded.fasta").write_text(re.sub("(?m)^(?=[ACGT])", "-" * 50, dna.read_text()))
    assert not disagreements(api.fit(path, "HKY+I"), phyml_lnl, tmp_path, 0.02, fixed=False)


@pytest.mark.parametrize(
    ("program", "settings"),
    [
        pytest.param("iqtree", "-fast -T 1", marks=needs("iqtree")),
        pytest.param("raxml-ng", "--search1 --threads 1", marks=needs("raxml-ng")),
        pytest.param("raxml", "-T 2", marks=needs("raxmlHPC")),
        pytest.param("phyml", "", marks=needs("phyml")),
    ],
)
def test_a_search_leaves_the_loci_alone(dna, tmp_path, monkeypatch, program, settings):
    """The locus has what makes programs write reduced copies, or stop: duplicates and a sequence without data."""
    monkeypatch.chdir(tmp_path)
    text = dna.read_text()
    Path("my gene.fasta").write_text(f"{text}>twin\n{text.split()[1]}\n>void\n{'-' * 500}\n")
    follow(f"{phylosel.export(api.fit('my gene.fasta', 'HKY+G4'), program).text} {settings}", tmp_path)
    assert sorted(os.listdir()) == ["my gene.fasta", "phylosel-trees"]
    assert any(re.search("treefile|bestTree|phyml_tree", name) for name in os.listdir("phylosel-trees"))
