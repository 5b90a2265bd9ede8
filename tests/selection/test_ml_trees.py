"""Likelihood rearrangements, for one shared tree and for a tree per model."""

import subprocess
import sys

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from msgspec.structs import replace
from peers import iqtree_lnl, needs, run
from topologies import regraftings, splits

import phylosel
from phylosel.data.patterns import compress
from phylosel.engine import rearranger
from phylosel.engine.coordinates import Coordinates
from phylosel.engine.fitter import Fitter
from phylosel.engine.rearranger import Rearranger, thin
from phylosel.engine.records import LNL, REARRANGE
from phylosel.engine.rows import build_rows
from phylosel.errors import InputError
from phylosel.io.newick import read_tree, write_newick
from phylosel.parallel import resources
from phylosel.selection import ml_tree as topology

RICH = "GTR+I+G4"


def lnl_at(patterns, tree, fit):
    """By the engine, at the tree's lengths and the fit's other estimates."""
    fitter = Fitter(Coordinates(build_rows(patterns, tree)), fit.model.rates.categories)
    point = fitter.coordinates.point(replace(fit, branch_lengths=tuple(tree.lengths)))
    return fitter.evaluate(fit.model, point)[0]


def rearranged(alignment, start, fit):
    """The new tree, the gain that the search claims, and the gain that the engine finds."""
    patterns, start = compress(alignment), start.with_lengths(fit.branch_lengths)
    before = lnl_at(patterns, start, fit)
    tree, gain = Rearranger(alignment, patterns).improve(start, fit)
    return tree, gain, lnl_at(patterns, tree, fit) - before


def fitted_on(data, model, newick):
    result = phylosel.fit(data.path, model, tree=newick)
    return read_tree(result.tree, data.alignment.names), result.winner


@pytest.mark.parametrize("model", ["JC", "HKY+I", RICH, "GTR+G7", "K80+I+R3", "HKY+G4+ASC", "LG+I+G4", "WAG+ASC"])
def test_from_a_random_tree_the_search_keeps_the_engines_likelihood(simulated, model):
    data = simulated(model, taxa=14, sites=200, depth=0.5)
    start, fit = fitted_on(data, model, simulated(taxa=14, seed=9).newick)
    tree, claimed, found = rearranged(data.alignment, start, fit)
    assert found > 50
    assert claimed == pytest.approx(found, abs=1e-3)
    assert len(splits(tree) - splits(data.tree)) <= len(splits(start) - splits(data.tree)) / 2


def test_thousands_of_taxa_do_not_underflow(simulated, monkeypatch):
    data = simulated("JC+I{.2}+G4{1}", taxa=2000, sites=12, depth=3)
    start = data.tree.canonical(data.alignment.content_ranks())
    fit = phylosel.fit(simulated("JC+I{.4}+G4{2}").path, "JC+I+G4").winner
    fit = replace(fit, branch_lengths=tuple(start.lengths))
    assert fit.pinv > 0
    patterns, returns, searches, bind = compress(data.alignment), [], [], REARRANGE.bind
    before = lnl_at(patterns, start, fit)
    assert before / 12 < -745  # a site is below the smallest double
    monkeypatch.setattr(REARRANGE, "bind", lambda own, states: searches.append(own) or bind(own, states=states))
    tree, gain = Rearranger(data.alignment, patterns, lambda: returns.append(1)).improve(start, fit)
    assert gain > 100
    assert searches[0].status[LNL] == pytest.approx(lnl_at(patterns, tree, fit), abs=1e-4)
    assert len(returns) > 3


def test_the_tree_does_not_depend_on_how_often_the_kernel_returns(simulated, monkeypatch):
    path = simulated(taxa=25, sites=100).path
    whole = phylosel.fit(path, "HKY", tree="ml").tree
    monkeypatch.setattr(rearranger, "_WORK_PER_CALL", 1)
    assert phylosel.fit(path, "HKY", tree="ml").tree == whole


@pytest.mark.parametrize("model", ["GTR+G4{.5}", "LG+G4{1}"])
def test_likelihood_parts_the_long_branches_that_parsimony_joins(simulated, model):
    data = simulated(model, tree="((a:1.5,b:.03):.04,(c:1.5,d:.03):.04,e:.03);", sites=4000)
    fitted = model.partition("{")[0]
    by_parsimony, by_likelihood = (splits(fitted_on(data, fitted, method)[0]) for method in ("parsimony", "ml"))
    assert by_parsimony != by_likelihood == splits(data.tree)


@pytest.mark.parametrize(("model", "method"), [(RICH, "ml"), ("GTR+G4+ASC", "ml"), ("JC", "ml-each")])
def test_no_regrafting_fits_much_better(simulated, model, method):
    data = simulated("GTR+G4{.4}" + "+ASC" * ("ASC" in model), taxa=7, sites=150, depth=1, seed=2)
    tree, fit = fitted_on(data, model, method)
    others = [fitted_on(data, model, write_newick(other, data.alignment.names))[1] for other in regraftings(tree)]
    assert len(others) > 40
    assert fit.lnl > max(other.lnl for other in others) - 0.5


@needs("iqtree2")
@pytest.mark.parametrize("seed", [1, 2])
def test_the_ml_tree_is_as_good_as_iqtrees_quick_one(simulated, tmp_path, seed):
    data = simulated(taxa=30, sites=300, depth=1, seed=seed)
    run(["iqtree2", "-s", data.path, "-m", RICH, "-fast", "-keep-ident", "-seed", "1", "--prefix", "out"], tmp_path)
    theirs, ours, start = (fitted_on(data, RICH, t)[1].lnl for t in (tmp_path / "out.treefile", "ml", "parsimony"))
    assert ours > start + 0.5
    assert ours > theirs - 2


@pytest.mark.parametrize(
    ("model", "options"),
    [("HKY+G4{.4}", {"schemes": 3, "rates": "E,I,G,I+G,R2"}), ("LG+G4{.4}", {"matrices": "LG,MtMam", "rates": "E,G"})],
)
def test_own_trees_improve_on_the_shared_one_and_keep_the_nesting(simulated, model, options):
    data = simulated(model, taxa=20, sites=120, depth=1)
    shared, own = (phylosel.select(data.path, tree=method, **options) for method in ("ml", "ml-each"))
    gains = [fit.lnl - shared.model(fit.name).lnl for fit in own.models]
    assert len(gains) == len(shared.models)
    assert min(gains) >= 0
    assert max(gains) > 0.5
    assert max(a.lnl - b.lnl for a in own.models for b in own.models if a.model.nested_in(b.model)) < 0.01
    assert own.best.hlrt is None
    for fit in own.models:
        tree = read_tree(fit.tree, data.alignment.names)
        assert tuple(tree.lengths) == fit.branch_lengths
        assert lnl_at(compress(data.alignment), tree, fit) == pytest.approx(fit.lnl, abs=1e-4)


@needs("iqtree2")
def test_iqtree_finds_our_likelihood_on_a_models_own_tree(simulated, tmp_path):
    result = phylosel.fit(simulated(taxa=20, sites=120, depth=1).path, "K80", tree="ml-each")
    assert iqtree_lnl(result, tmp_path) == pytest.approx(result.winner.lnl, abs=0.01)


@settings(derandomize=True, deadline=None)
@given(st.lists(st.integers(1, 5) | st.integers(1, 500), min_size=1, max_size=80), st.integers(2, 80))
def test_thinning_keeps_the_frequent_patterns_and_nearly_the_sum(counts, most):
    weights = np.array(counts, float)
    thinned = thin(weights, most)
    assert 0 < np.count_nonzero(thinned) <= most
    assert 0 <= weights.sum() - thinned.sum() < thinned.max()
    assert len(counts) > most or (thinned == weights).all()


def test_a_search_on_sampled_patterns_still_mends_parsimony(simulated, monkeypatch):
    data = simulated("JC", tree="((a:1,b:.03):.05,(c:1,d:.03):.05,(e:.3,(f:.3,g:.3):.1):.03);", sites=20000)
    monkeypatch.setattr(resources, "VIEW_MEMORY", 0)
    monkeypatch.setattr(resources, "FEWEST_VIEWED", compress(data.alignment).count // 2)
    assert splits(fitted_on(data, "JC", "parsimony")[0]) != splits(fitted_on(data, "JC", "ml")[0]) == splits(data.tree)


def test_a_search_that_cannot_fit_in_memory_is_refused(simulated, monkeypatch):
    monkeypatch.setattr(resources, "available_memory", lambda: 1e9)
    monkeypatch.setattr(topology, "view_bytes", lambda taxa, states, categories: 5e9)
    with pytest.raises(InputError, match="MB of memory"):
        phylosel.fit(simulated().path, "JC", tree="ml")


def test_other_trees_load_none_of_the_search_and_no_run_loads_numba(simulated):
    code = "import sys, phylosel; phylosel.select(sys.argv[1], tree='parsimony'); print(*sys.modules)"
    modules = subprocess.check_output([sys.executable, "-c", code, simulated().path], text=True).split()
    assert "phylosel.engine.parsimony" in modules
    assert not {"phylosel.selection.ml_tree", "phylosel.engine.rearranger", "numba"} & set(modules)
