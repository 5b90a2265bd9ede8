"""FreeRate by default: the search on rate curves, and the models that are skipped. All data are simulated."""

import json

import numpy as np
import pytest
from msgspec.structs import asdict
from restarts import restarted

import phylosel
from phylosel.data.patterns import compress
from phylosel.engine.coordinates import Coordinates
from phylosel.engine.fitter import Fitter
from phylosel.engine.rate_curves import RateCurves
from phylosel.engine.rows import build_rows
from phylosel.io.newick import read_own_tree
from phylosel.models.names import parse_model

THREE_RATES = "HKY{5}+F{.35,.15,.2,.3}+R3{.6,.05,.33,1,.07,9}"


@pytest.fixture(scope="module")
def gene(simulated):
    return simulated(THREE_RATES, taxa=20, sites=2000, depth=0.4)


@pytest.fixture(scope="module")
def selection(gene):
    return phylosel.select(gene.path)


def everything(data, selection):
    """With the unfitted models fitted too."""
    names = [each.name for each in (*selection.models, *selection.bounded)] + list(selection.screened)
    return phylosel.select(data.path, models=names, tree=selection.tree)


def assert_same_conclusions(selection, full):
    assert dict(selection.best) == dict(full.best)
    for criterion in ("bic", "aic", "aicc"):
        weights = {row.fit.name: row.weight for row in selection.table(criterion)}
        assert all(abs(weights.get(row.fit.name, 0) - row.weight) < 1e-3 for row in full.table(criterion))


def test_the_default_finds_free_rates_and_names_the_best_classic_model(selection):
    assert (selection.winner.name, selection.run.options.tree) == ("HKY+R3", "ml")
    classic = next(fit for fit in selection.models if fit.rate_model.kind != "R")
    line = f"Best without FreeRate: {classic.name} (BIC worse by {classic.bic - selection.winner.bic:.2f})"
    assert phylosel.to_text(selection).splitlines()[1] == line and line in phylosel.to_html(selection).decode()
    assert "R" not in phylosel.export(selection, "mrbayes").model.partition("+")[2]


def test_bounds_hold_and_change_no_conclusion(gene, selection):
    full = everything(gene, selection)
    assert len(selection.bounded) > 60 and not selection.screened
    assert {fit.rate_model.categories for fit in full.models} == {1, 2, 3, 4}
    assert len(full.models) == 88 + 22 * len({fit.rate_model for fit in full.models if fit.rate_model.kind == "R"})
    for bound in selection.bounded:
        assert full.model(bound.name).lnl < bound.lnl_at_most + 2e-3
        containers = (fit for fit in selection.models if parse_model(bound.name).nested_in(fit.model))
        assert bound.lnl_at_most == pytest.approx(min(fit.lnl for fit in containers), abs=0.01)
    assert_same_conclusions(selection, full)


def test_bounds_are_saved_and_survive_another_ranking(selection, tmp_path):
    (path := tmp_path / "result.json").write_bytes(phylosel.to_json(selection))
    assert json.loads(path.read_text())["bounded"][0] == asdict(selection.bounded[0])
    assert phylosel.report(path, criterion="aic").bounded == selection.bounded


def test_the_screen_of_matrices_changes_no_conclusion(simulated):
    data = simulated("JTT+R2{.7,.2,.3,3}", taxa=16, sites=200, depth=0.5)
    selection = phylosel.select(data.path, matrices="LG,JTT,JTT-DCMut,MtMam")
    assert "MtMam+R2" in selection.screened and "screened out" in phylosel.to_text(selection)
    assert_same_conclusions(selection, everything(data, selection))


def test_listed_categories_and_own_trees_skip_nothing(simulated):
    path = simulated(THREE_RATES, taxa=6).path
    assert len(phylosel.select(path, schemes=3, rates="R2,R3").models) == 12
    assert not phylosel.select(path, schemes=3, rates="R", tree="ml-each").bounded


def test_random_categories_find_nothing_better(gene, selection):
    fits = [fit for fit in selection.models if fit.rate_model.kind == "R"][:6]
    best = restarted(gene.alignment, selection, fits, 5, np.random.default_rng(1))
    assert all(lnl < fit.lnl + 0.02 for fit, lnl in zip(fits, best, strict=True))


@pytest.mark.parametrize(
    ("truth", "name"), [(THREE_RATES, "HKY+R3"), (THREE_RATES, "HKY+I+R2"), ("JC+G4+ASC", "JC+R2+ASC")]
)
def test_the_curves_give_the_likelihood_of_the_tree(simulated, truth, name):
    alignment = simulated(truth, taxa=20, sites=1000, depth=0.4).alignment
    result = phylosel.fit(alignment, name.replace("R3", "G4").replace("R2", "G4"))
    coordinates = Coordinates(build_rows(compress(alignment), read_own_tree(result.tree, alignment.names)))
    fitter, model = Fitter(coordinates), parse_model(name)
    curves = RateCurves(fitter, fitter.maximise(result.winner.model, coordinates.point(result.winner), None))
    count = model.rates.categories + model.rates.invariant
    [found] = curves.climb([[(0.1 * 4**c, 1 / count) for c in range(count)]], model.rates.invariant)
    lnl, gradient = fitter.evaluate(model, curves.start(model, found, fitter.learnt_curvature())[0])
    assert lnl == pytest.approx(found.lnl, abs=0.5)
    assert np.abs(gradient[coordinates.place(model, "category_weights")]).max() < 1


def test_an_empty_category_does_not_stretch_the_tree(simulated):
    path = simulated("HKY{15}+F{.35,.3,.05,.3}+I{.3}+G4{.6}", taxa=12, sites=600, depth=1.2).path
    four, three = (phylosel.fit(path, name).winner for name in ("K80+R4", "K80+R3"))
    assert sum(four.branch_lengths) == pytest.approx(sum(three.branch_lengths), rel=0.05)


def test_hot_spots_on_a_very_short_tree(simulated):
    data = simulated("JC+R2{.9,1,.1,60}+ASC", taxa=30, sites=200, depth=0.01)
    counts = ",".join(["500000"] * 4)
    found = phylosel.select(data.path, schemes=3, rates="I+G,R2,R3", constant_sites=counts)
    assert sum(found.model("JC+I+G4").branch_lengths) < 1e-3
    alone = phylosel.fit(data.path, "JC+R3", constant_sites=counts).winner
    assert (
        alone.lnl == pytest.approx(found.model("JC+R3").lnl, abs=0.05) and alone.lnl > found.model("JC+I+G4").lnl - 0.5
    )


def test_the_most_categories(simulated):
    data = simulated(THREE_RATES, taxa=10, sites=500, depth=0.4)
    many = phylosel.assess(data.path, models="HKY+R64", skip="stability,cross-validation,adequacy").winner
    assert many.lnl > phylosel.fit(data.path, "HKY+R4").winner.lnl - 0.01
