import numpy as np
import pytest
from msgspec.structs import replace
from naive import log_likelihood, site_log_likelihoods
from schemes import loci
from scipy.special import logsumexp

import phylosel
from phylosel.io.alignment import read_alignment
from phylosel.io.newick import read_own_tree
from phylosel.models.names import parse_model
from phylosel.results.json import from_json

TWO = "MIX{HKY{12}+F{.4,.1,.1,.4}:1:0.6,F81+F{.1,.4,.4,.1}:1:0.4}+G4{1}"


@pytest.fixture(scope="module")
def gene(simulated):
    return simulated(TWO, taxa=10, sites=1500, depth=0.6, seed=2)


@pytest.fixture(scope="module")
def selection(gene):
    return phylosel.select(gene.path, mixtures=True, tree=gene.newick, threads=1)


def test_two_classes_are_found_with_their_values(gene, selection):
    fit = selection.winner
    assert fit.name == "MIX{HKY+FO,F81+FO}+G4"
    assert fit.class_weights == pytest.approx((0.6, 0.4), abs=0.05)
    assert fit.profiles[1] == pytest.approx((0.1, 0.4, 0.4, 0.1), abs=0.04)
    tree = read_own_tree(selection.tree, gene.alignment.names)
    assert fit.lnl == pytest.approx(log_likelihood(gene.alignment, tree, fit), abs=1e-5)


def test_each_class_is_simulated_with_its_own_frequencies():
    assert phylosel.simulate(TWO).process.profiles == pytest.approx(
        np.array([[0.4, 0.1, 0.1, 0.4], [0.1, 0.4, 0.4, 0.1]])
    )


def test_one_class_stays_one(simulated):
    result = phylosel.select(simulated(sites=1000).path, mixtures=True)
    assert result.winner.name == "HKY+G4"
    assert {len(fit.model.components) for fit in result.models} == {1, 2}


@pytest.mark.parametrize("name", ["MIX{F81,HKY}+G", "MIX{HKY,F81}+FO+G4"])
def test_a_named_mixture_reaches_the_same_optimum(gene, selection, name):
    assert phylosel.fit(gene.path, name, tree=gene.newick).winner.lnl == pytest.approx(selection.winner.lnl, abs=0.005)


def test_no_mixture_ends_below_a_model_in_it(selection):
    pairs = [
        (a, b) for a in selection.models for b in selection.models if b.model.is_mixture and a.model.nested_in(b.model)
    ]
    assert len(pairs) > 30 and all(b.lnl > a.lnl - 0.003 for a, b in pairs)


def test_threads_and_order_change_nothing(gene, selection):
    other = phylosel.select(dict(reversed(gene.sequences.items())), mixtures=True, tree=gene.newick, threads=2)
    assert [(fit.name, fit.lnl) for fit in other.models] == [(fit.name, fit.lnl) for fit in selection.models]


@pytest.mark.parametrize(
    ("small", "large", "nested"),
    [
        ("K80", "MIX{JC,HKY}", True),
        ("MIX{JC,K80}", "MIX{HKY,F81}", True),
        ("MIX{K80,K80}", "MIX{HKY,F81}", False),
        ("MIX{JC,K80}+G", "MIX{GTR,GTR,JC}+I+G", True),
        ("MIX{JC,K80}", "GTR", False),
        ("MIX{JC,K80:2}", "MIX{JC,K80}", False),
    ],
)
def test_nesting(small, large, nested):
    assert parse_model(small).nested_in(parse_model(large)) == nested


@pytest.mark.parametrize(("name", "k"), {"MIX{HKY,K2P}+FO": 6, "MIX{HKY,GTR}+F": 10, "MIX{TPM2uf+FO,TrNef}": 8}.items())
def test_parameters_are_counted_as_by_iqtree(simulated, name, k):
    data = simulated()
    result = phylosel.fit(data.path, name)
    assert result.winner.model.free_parameters == k
    tree = read_own_tree(result.tree, data.alignment.names)
    assert result.winner.lnl == pytest.approx(log_likelihood(data.alignment, tree, result.winner), abs=1e-5)


def test_it_is_saved_reported_and_assessed(gene, selection):
    reopened = from_json(phylosel.to_json(selection))
    assert [fit.values for fit in reopened.models] == [fit.values for fit in selection.models]
    assert "% of sites: F81+FO" in phylosel.to_text(reopened)
    assert b"Ren et al. 2025" in phylosel.to_html(reopened)
    found = phylosel.assess(
        gene.path, models=["HKY+G4", selection.winner.name], tree=gene.newick, replicates=10, folds=2
    )
    weight = next(one for one in found.assessment.intervals.parameters if one.parameter == "class 1 weight")
    assert weight.lower < 0.6 < weight.upper < weight.lower + 0.2
    assert found.assessment.stability.wins[0].model == selection.winner.name


@pytest.mark.parametrize("branches", ["proportional", "shared", "separate"])
def test_the_marginal_likelihood_sums_each_site_over_the_subsets(branches):
    data = loci([("HKY{8}+G4{.5}", 1), ("JC", 2), ("F81+I{.3}", 1)], sites=120, taxa=6)
    result = data.partition(branches=branches, rates="E,I,G")
    alignment = read_alignment(data.rows)
    each = [
        site_log_likelihoods(
            alignment.codes,
            alignment.alphabet.allowed,
            read_own_tree(own.fit.tree or result.tree, alignment.names),
            own.fit,
        )
        for own in result.subsets
    ]
    assert result.marginal_lnl == pytest.approx((logsumexp(each, axis=0) - np.log(3)).sum(), abs=1e-6)
    assert from_json(phylosel.to_json(result)).maic == 2 * result.k - 2 * result.marginal_lnl
    assert f"mAIC {result.maic:.2f}" in phylosel.to_text(result)
    assert "mAIC" not in phylosel.to_text(replace(result, marginal_lnl=None))
