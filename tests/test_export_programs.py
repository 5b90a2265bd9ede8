"""Other programs, given our exports, compute our likelihoods. The data are simulated."""

import math
from dataclasses import replace
from pathlib import Path

import pytest
from peers import beast_lnl, iqtree_lnl, mrbayes_lnl, needs, phyml_lnl, raxml_lnl

from phylosel import api
from phylosel.formats.newick import parse_newick, write_newick
from phylosel.models import proteins
from phylosel.reports.export import can_express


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


@needs("iqtree2")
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


@needs("iqtree2")
@pytest.mark.parametrize(
    "options",
    [{"rates": "G"}, {"models": "LG,WAG+F+I,JTT+R3,LG+F+I+R2"}, {"models": "LG+G4+ASC", "drop_constant": True}],
    ids=["28 matrices", "FreeRate", "ASC"],
)
def test_iqtree_on_proteins(protein, tmp_path, options):
    assert not disagreements(api.select(protein, **options), iqtree_lnl, tmp_path)


@needs("iqtree2")
def test_iqtree_with_a_users_matrix(protein, tmp_path):
    text = (Path(proteins.__file__).with_name("matrices") / "LG.dat").read_text()
    (own := tmp_path / "my matrix").write_text(text.replace("0.425093", "9"))
    assert not disagreements(api.select(protein, matrices=[own], rates="G"), iqtree_lnl, tmp_path)


@needs("iqtree2")
def test_iqtree_estimates_the_same_models(dna, tmp_path):
    selection = api.select(dna, rates="E", frequencies="equal,ml,counted")
    assert not disagreements(selection, iqtree_lnl, tmp_path, 0.05, fixed=False)


@needs("phyml")
@pytest.mark.parametrize("fixed", [True, False])
def test_phyml(dna, tmp_path, fixed):
    selection = api.select(dna) if fixed else api.select(dna, models="JC,HKY+I,TIM2+G4,010231+FC,GTR+G8a")
    assert not disagreements(selection, phyml_lnl, tmp_path, 0.02, fixed=fixed)


@needs("phyml")
def test_phyml_on_proteins(protein, tmp_path):
    assert not disagreements(api.select(protein, models="LG+G4,WAG+F+I,HIVb"), phyml_lnl, tmp_path, 0.02)


@needs("mb")
def test_mrbayes_computes_our_likelihood(dna, protein, tmp_path):
    assert not disagreements(api.select(dna, schemes=5), mrbayes_lnl, tmp_path, 0.02)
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
    """Debian's build miscounts constant sites, so +I is left out."""
    for index, model in enumerate(["K80", "GTR+G4"]):
        (directory := tmp_path / str(index)).mkdir()
        assert not disagreements(api.fit(dna, model), raxml_lnl, directory, 0.02)


@needs("beast2-mcmc")
def test_beast(dna, protein, tmp_path):
    assert not disagreements(api.select(dna, models="TrN,TIM2+I+G4a"), beast_lnl, tmp_path)
    assert not disagreements(api.fit(protein, "LG+F"), beast_lnl, tmp_path)
    assert not disagreements(api.fit(dna, "TIM2+I+G4"), beast_lnl, tmp_path, math.inf, fixed=False)
