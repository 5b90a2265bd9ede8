"""Criteria, decision theory and averaging, on examples small enough to work by hand."""

import math
import pickle
import random
from decimal import Decimal, localcontext

import numpy as np
import pytest
from msgspec.structs import replace
from pytest import approx
from worked import made_fit, ranked, under_truth

from phylosel.errors import OptionError
from phylosel.io.newick import parse_newick
from phylosel.ranking.conclusions import rerank
from phylosel.ranking.decision import risks


def with_bic_weights(weights, *, sites=1000, values=None, **options):
    """Fits whose BIC weights are exactly these."""
    fits = []
    for name, weight in weights.items():
        own = (values or {}).get(name, {})
        k = made_fit(name, 0, **own).k
        fits.append(made_fit(name, -1000 + math.log(weight) + k / 2 * math.log(sites), **own))
    return ranked(fits, sites=sites, **options)


def test_scores_deltas_and_weights():
    selection = ranked([made_fit("JC", -100), made_fit("K80", -98)], sites=100)
    jc, k80 = selection.model("JC"), selection.model("K80")
    assert (jc.k, jc.aic, k80.aic) == (5, 210, 208)
    assert (jc.aicc, k80.aicc) == approx((210 + 60 / 94, 208 + 84 / 93))
    assert (jc.bic, k80.bic) == approx((223.025851, 223.631021))
    assert (selection.best.aic, selection.best["aicc"], selection.best.bic) == ("K80", "K80", "JC")
    assert selection.rankings["aic"].deltas == (0, 2)
    assert selection.rankings["aic"].weights == approx((0.7310586, 0.2689414))


def test_ties_go_to_fewer_parameters_then_to_the_name():
    fits = [made_fit("K80", -99), made_fit("JC+I", -99), made_fit("JC", -100)]
    assert ranked(fits).rankings["aic"].models == ("JC", "JC+I", "K80")


@pytest.mark.parametrize(("level", "size"), [(0.5, 1), (0.89, 2), (0.95, 3), (0.995, 4), (1, 5)])
def test_confidence_set_is_the_shortest_prefix_that_reaches_the_level(level, size):
    weights = {"HKY": 0.6, "JC": 0.3, "GTR": 0.09, "K80": 0.01, "F81": 1e-40}
    assert with_bic_weights(weights, confidence=level).rankings["bic"].confidence_set == tuple(weights)[:size]


def test_aicc_leaves_out_models_with_too_many_parameters():
    selection = ranked([made_fit("JC", -100), made_fit("K80", -1)], sites=7, criterion="aicc")  # n - K - 1 is 1 and 0
    assert [(fit.name, fit.aicc) for fit in selection.models] == [("JC", 270), ("K80", None)]
    assert selection.rankings["aicc"].weights == (1,)
    assert "undefined for 1 of the 2 models" in selection.warnings[0]


def test_bic_stands_in_when_aicc_is_undefined_for_all():
    selection = ranked([made_fit("JC", -100), made_fit("K80", -1)], sites=6, criterion="aicc")
    assert (selection.best.aicc, selection.criterion, selection.winner.name) == (None, "bic", "K80")
    assert selection.warnings[0].endswith("BIC is used instead.")


@pytest.mark.parametrize(("factor", "word"), [(2.9, "weak"), (3.1, "moderate"), (9.9, "moderate"), (10.1, "strong")])
def test_bayes_factor(factor, word):
    found = with_bic_weights({"JC": 1, "HKY": factor, "GTR": 0.5}, criterion="aic").bayes_factor
    assert (found.winner, found.runner_up, 10**found.log10, found.evidence) == ("HKY", "JC", approx(factor), word)


def test_the_two_losses_can_pick_different_models():
    """On one axis at 0, 1 and 10, the weighted mean is 1.8 and the weighted median 0."""
    weights = {"JC": 0.55, "K80": 0.3, "HKY": 0.15}
    values = {name: {"lengths": (x, 1, 1, 1, 1)} for name, x in zip(weights, (0, 1, 10), strict=True)}
    squared = with_bic_weights(weights, values=values, criterion="dt")
    assert [(fit.name, fit.dt) for fit in squared.models] == [
        ("K80", approx(12.7)),
        ("JC", approx(15.3)),
        ("HKY", approx(79.3)),
    ]
    assert squared.rankings["dt"].weights == approx((0.3, 0.55, 0.15))
    assert parse_newick(squared.tree)[0].lengths[0] == 1
    assert parse_newick(squared.averaged_tree)[0].lengths == approx([1.8, 1, 1, 1, 1])
    euclidean = rerank(squared, dt_loss="euclidean")
    assert [(fit.name, fit.dt) for fit in euclidean.models] == [
        ("JC", approx(1.8)),
        ("K80", approx(1.9)),
        ("HKY", approx(8.2)),
    ]


@pytest.mark.parametrize("loss", ["squared", "euclidean"])
def test_risks_keep_their_digits_for_nearly_equal_vectors(loss):
    generator = np.random.default_rng(1)
    lengths = 1 + generator.random(9) + generator.normal(size=(30, 9)) * np.logspace(-11, -1, 30)[:, None]
    weights = np.logspace(0, -90, 30) / np.logspace(0, -90, 30).sum()
    with localcontext(prec=80):
        rows = [[Decimal(value) for value in row] for row in lengths.tolist()]
        distances = [[sum((x - y) ** 2 for x, y in zip(a, b, strict=True)) for b in rows] for a in rows]
        exact = [
            float(sum(Decimal(w) * (d if loss == "squared" else d.sqrt()) for w, d in zip(weights, row, strict=True)))
            for row in distances
        ]
    assert risks(lengths, weights, loss) == approx(exact, rel=1e-13, abs=0)


def test_importances_and_averages():
    weights = {"HKY+G4": 0.5, "K80+G4": 0.25, "TrN+I+G4": 0.125, "JC+I": 0.125}
    values = {"HKY+G4": {"alpha": 1.0}, "K80+G4": {"alpha": 4.0}, "JC+I": {"pinv": 0.6}}
    found = {a.parameter: (a.importance, a.mean, a.sd) for a in with_bic_weights(weights, values=values).averages}
    assert found["alpha (+G)"] == approx((0.75, 2, math.sqrt(2)))
    assert found["pinv (+I)"] == approx((0.125, 0.6, 0))
    assert found["pinv (+I+G)"] == approx((0.125, 0.2, 0))
    assert found["freq A"] == approx((0.625, 0.1, 0))
    assert found["kappa"] == approx((0.75, 2, 0))
    assert found["ti/tv"][1] == approx(2 / 3 * (2 * 0.11 / 0.24) + 1 / 3)
    assert found["rate CT"][:2] == approx((0.875, (0.75 * 2 + 0.125 * 3) / 0.875))
    assert "rate AC" not in found


def test_a_parameter_without_weight_has_no_average():
    (average,) = ranked([made_fit("JC", -100), made_fit("JC+I", -5000)]).averages
    assert (average.parameter, average.importance, average.mean, average.sd) == ("pinv (+I)", 0, None, None)


def own_tree(newick):
    return {"tree": newick, "lengths": parse_newick(newick)[0].lengths.tolist()}


def splits(newick):
    tree, names = parse_newick(newick)
    sides = [{name for bit, name in enumerate(names) if split >> bit & 1} for split in tree.bipartitions()]
    keys = ["".join(sorted(min(side, set(names) - side, key=len))) for side in sides]
    return dict(zip(keys, tree.lengths.tolist(), strict=True))


def test_own_topologies_are_compared_by_bipartition():
    trees = {
        "JC": "((a:1,b:1):2,c:1,(d:1,e:1):3);",
        "K80": "(e:1,d:1,(c:1,(b:1,a:1):4):3);",  # JC's topology, written differently
        "HKY": "((a:1,c:1):5,b:1,(d:1,e:2):3);",
    }
    values = {name: own_tree(newick) for name, newick in trees.items()}
    selection = with_bic_weights({"JC": 0.2, "K80": 0.5, "HKY": 0.3}, values=values, newick=trees["JC"])
    assert selection.model("JC").dt == approx(0.5 * 4 + 0.3 * (4 + 25 + 1))
    assert selection.tree == trees["K80"]
    assert splits(selection.averaged_tree) == approx(
        {"a": 1, "b": 1, "c": 1, "d": 1, "e": 1.3, "ab": 2.4 / 0.7, "de": 3}
    )
    assert ")0.700:" in selection.averaged_tree and ")1.000:" in selection.averaged_tree
    assert (selection.best.hlrt, selection.best.dlrt) == (None, None)
    assert "own tree" in selection.hlrt.note
    assert rerank(selection) == selection


def test_branches_without_a_majority_are_collapsed():
    values = {"JC": own_tree("((a:1,b:1):1,c:1,d:1);"), "K80": own_tree("((a:1,c:1):1,b:1,d:1);")}
    selection = with_bic_weights({"JC": 0.5, "K80": 0.5}, values=values)
    assert splits(selection.averaged_tree) == approx(dict.fromkeys("abcd", 1))


def test_only_the_winners_bounds_are_warned_of_under_each_criterion():
    fits = [made_fit("JC", -100), made_fit("JC+G4", -98, on_bound=("alpha",))]
    by_bic = ranked(fits, warnings=["From the reader."])
    by_aic = rerank(by_bic, criterion="aic")
    assert by_bic.warnings == ("From the reader.",)
    assert len(by_aic.warnings) == 2 and "JC+G4" in by_aic.warnings[1] and "alpha" in by_aic.warnings[1]
    assert rerank(by_aic, criterion="bic") == by_bic


def test_rerank_replaces_only_its_own_warnings():
    selection = ranked([made_fit("JC", -100), made_fit("JC+G4", -98, on_bound=("alpha",))], criterion="aic")
    kept = replace(selection, warnings=(*selection.warnings, "Kept."))
    assert rerank(kept, criterion="bic").warnings == ("Kept.",)


def test_rerank_refuses_options_that_need_a_new_fit():
    with pytest.raises(OptionError, match="schemes cannot change"):
        rerank(under_truth("JC"), schemes=3)


def test_the_order_of_the_fits_changes_nothing():
    selection = under_truth("TIM2+G4")
    assert ranked(random.Random(1).sample(selection.models, 88), rates="E,I,G,I+G") == selection


def test_one_model():
    selection = ranked([made_fit("HKY+G4", -100)])
    assert dict(selection.best) == dict.fromkeys(("aic", "aicc", "bic", "dt"), "HKY+G4") | {"hlrt": None, "dlrt": None}
    assert (selection.winner.dt, selection.bayes_factor, selection.averaged_tree) == (0, None, selection.tree)


def test_a_selection_in_python():
    selection = under_truth("HKY+G4", warnings=["<b>odd</b>"])
    assert repr(selection).startswith("<Selection of 88 models on 4 taxa x 1000 sites: BIC HKY+G4, AIC HKY+G4")
    assert repr(selection.winner).startswith("<RankedFit HKY+G4: lnl=")
    page = selection._repr_html_()
    assert page.count("<tr>") == 11 and "&lt;b&gt;odd" in page
    assert pickle.loads(pickle.dumps(selection)) == selection
    with pytest.raises(AttributeError):
        selection.best.bic = "JC"


def test_records_make_a_data_frame():
    frame = pytest.importorskip("pandas").DataFrame(under_truth("HKY+G4").records())
    assert len(frame) == 88 and frame["name"][0] == "HKY+G4"
    assert frame["aicc_weight"].sum() == approx(1)
    assert frame["alpha"].dtype == float and frame["alpha"].count() == 44
