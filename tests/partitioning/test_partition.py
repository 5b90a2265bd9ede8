"""Fitting and merging partitioned alignments. The data are simulated."""

import json
import math

import numpy as np
import pytest
from msgspec.structs import replace
from schemes import FAST, PEPTIDE, SKEWED, SLOW, loci

import phylosel
from phylosel.io.newick import parse_newick
from phylosel.partitioning import subset_fitter
from phylosel.partitioning.merging import Merger

THREE = loci([SLOW, SKEWED, FAST], absent={(1, 0), (1, 5)})
MODES = ("proportional", "shared", "separate")


def groups(result):
    return {frozenset(int(name[1:]) for name in subset.names) for subset in result.subsets}


def outcome(result):
    return {name: value for name, value in json.loads(phylosel.to_json(result)).items() if name != "run"}


@pytest.mark.parametrize("branches", MODES)
def test_one_subset_is_a_plain_selection(branches):
    data = loci([SKEWED])
    result, winner = data.partition(branches=branches), phylosel.select(data.rows, tree=data.tree, schemes=3).winner
    assert (result.subsets[0].model, result.k) == (winner.name, winner.k)
    assert (result.lnl, result.bic) == pytest.approx((winner.lnl, winner.bic), abs=5e-3)


def test_parameter_counts_and_the_order_of_likelihoods():
    proportional, shared, separate = (THREE.partition(branches=mode, models="HKY+G4") for mode in MODES)
    assert (shared.k, proportional.k, separate.k) == (15 + 13, 15 + 13 + 2, 15 + 13 + 9 + 13)
    assert shared.lnl < proportional.lnl < separate.lnl
    assert [subset.taxa for subset in separate.subsets] == [8, 6, 8]
    assert len(parse_newick(separate.subsets[1].fit.tree)[1]) == 6
    assert proportional.bic == pytest.approx(proportional.k * math.log(900) - 2 * proportional.lnl)


def test_separate_lengths_are_the_loci_on_their_own():
    result = THREE.partition(branches="separate", models="HKY+G4")
    for number, subset in enumerate(result.subsets):
        rows = {name: row[300 * number : 300 * (number + 1)] for name, row in THREE.rows.items()}
        assert subset.fit.lnl == pytest.approx(phylosel.fit(rows, "HKY+G4", tree=THREE.tree).winner.lnl, abs=5e-3)


def test_rates_are_recovered_and_average_one():
    result = loci([SLOW, (*SLOW[:1], 1.6)], sites=4000).partition()
    assert [subset.rate for subset in result.subsets] == pytest.approx([0.4, 1.6], rel=0.08)
    assert sum(subset.rate for subset in result.subsets) == pytest.approx(2)
    lengths = parse_newick(result.tree)[0].lengths
    for subset in result.subsets:
        assert subset.fit.branch_lengths == pytest.approx(subset.rate * lengths, abs=1e-7)


def test_copies_of_one_locus_add_up():
    """The joint optimum is known here: it is that of the locus alone."""
    data = loci([SKEWED])
    copies = data._replace(
        rows={n: row * 3 for n, row in data.rows.items()}, partitions="a=1-300\nb=301-600\nc=601-900"
    )
    alone = phylosel.fit(data.rows, "GTR+I+G4", tree=data.tree).winner.lnl
    for branches in MODES:
        assert copies.partition(models="GTR+I+G4", branches=branches).lnl == pytest.approx(3 * alone, abs=0.01)


@pytest.mark.parametrize(("search", "seed"), [("greedy", 1), ("greedy", 2), ("rcluster", 3), ("rcluster", 4)])
def test_merging_finds_three_classes_among_twelve_charsets(search, seed):
    result = loci([SLOW, SKEWED, FAST] * 4, taxa=10, seed=seed).partition(merge=True, search=search)
    assert groups(result) == {frozenset(range(start, 12, 3)) for start in range(3)}
    scores = [step.score for step in result.steps]
    assert [step.subsets for step in result.steps] == [*range(12, 2, -1)]
    assert all(np.diff(scores) < 0) and result.bic < scores[-1] + 1e-3


@pytest.mark.parametrize("branches", MODES)
def test_the_bounds_do_not_change_the_greedy_path(branches, monkeypatch):
    data = loci([SLOW, SKEWED, (SLOW[0], 0.7), (SKEWED[0], 1.8), FAST], sites=120, absent={(0, 1), (2, 2)})
    bounded = data.partition(merge=True, branches=branches)
    monkeypatch.setattr(Merger, "_screened_gains", lambda self, pairs, sizes: dict.fromkeys(pairs, math.inf))
    assert len(bounded.steps) > 1 and outcome(data.partition(merge=True, branches=branches)) == outcome(bounded)


@pytest.mark.parametrize("criterion", ["aic", "aicc"])
def test_the_criterion_scores_the_whole_partitioning(criterion):
    result = loci([SLOW, FAST] * 2, sites=100).partition(merge=True, criterion=criterion)
    assert result.criterion == criterion and len(result.subsets) < 4
    assert result.steps[-1].score - 1 < getattr(result, criterion) < result.steps[-1].score + 1e-3


def test_bic_stands_in_for_an_undefined_aicc():
    result = loci([FAST] * 3, sites=10).partition(merge=True, criterion="aicc")
    assert result.criterion == "bic" and any("BIC is used instead" in warning for warning in result.warnings)


def test_only_like_data_types_merge():
    data = loci([SKEWED, PEPTIDE, SKEWED, PEPTIDE], sites=150, taxa=6)
    result = data.partition(merge=True, tree="parsimony", matrices="WAG,MtMam", frequencies="ml,model", rates="E,G")
    assert [(s.names, s.model) for s in result.subsets] == [(("g0", "g2"), "HKY+G4"), (("g1", "g3"), "WAG+G4")]
    assert result.alignment.datatype == "mixed"
    assert [s.model for s in data.partition(models="JC,LG+G4").subsets] == ["JC", "LG+G4"] * 2
    with pytest.raises(phylosel.OptionError, match="no model for the protein"):
        data.partition(models="JC")
    assert data.partition(models="JC,LG", tree="ml").options.tree == "parsimony"


@pytest.mark.parametrize("branches", MODES)
def test_degenerate_subsets_are_fitted_and_named(branches):
    """One is constant, one has two taxa and one has a single taxon, on a tree with a polytomy."""
    absent = {(2, taxon) for taxon in range(2, 5)} | {(3, taxon) for taxon in range(1, 5)}
    data = loci([SKEWED, ("JC", 0), FAST, FAST], sites=60, taxa=5, absent=absent)
    result = data.partition(branches=branches, models="JC,HKY+G4", tree="((t1,t2),t3,t4,t5);")
    models = sum(subset.fit.model.free_parameters for subset in result.subsets)
    assert result.k - models == {"proportional": 6 + 3, "shared": 6, "separate": 6 + 6 + 1 + 0}[branches]
    assert result.subsets[3].fit.lnl == pytest.approx(60 * math.log(0.25))
    assert any("variable sites in 'g1', 'g3'" in warning for warning in result.warnings)
    assert data.partition(branches=branches, merge=True, rates="E,I,R").steps


def test_neither_order_nor_names_of_sequences_matter():
    renamed = {f"x{name}": row for name, row in reversed(THREE.rows.items())}
    for branches in "proportional", "separate":
        first, second = (THREE.partition(rows, tree="parsimony", branches=branches) for rows in (THREE.rows, renamed))
        assert (first.lnl, first.k) == (second.lnl, second.k)


@pytest.mark.parametrize("count", [6, 24], ids=["threads", "processes"])
def test_the_thread_count_does_not_matter(count):
    data = loci([SLOW, SKEWED, FAST] * (count // 3), sites=100, taxa=6)
    alone, together = (data.partition(merge=True, rates="E,G", threads=threads) for threads in (1, 2))
    assert outcome(alone) == outcome(together) and len(alone.subsets) < count


def test_a_search_resumes_where_it_was_stopped(tmp_path, monkeypatch):
    data, fitted, select = loci([SLOW, SKEWED, FAST] * 2, sites=150), [], subset_fitter.select
    monkeypatch.setattr(subset_fitter, "select", lambda *arguments: fitted.append(1) or select(*arguments))
    whole, needed = data.partition(merge=True), len(fitted)

    def stop(stage, done, total):
        if stage.startswith("4 subsets"):
            raise KeyboardInterrupt

    fitted.clear()
    with pytest.raises(KeyboardInterrupt):
        data.partition(merge=True, checkpoint=tmp_path, progress=stop)
    assert 6 < len(fitted) < needed
    resumed = data.partition(merge=True, checkpoint=tmp_path)
    assert len(fitted) == needed and replace(resumed, run=whole.run) == whole

    for path in sorted(tmp_path.iterdir())[::2]:
        path.write_bytes(path.read_bytes()[:50])
    assert outcome(data.partition(merge=True, checkpoint=tmp_path)) == outcome(whole)


@pytest.mark.parametrize(
    "change",
    [{"branches": "shared"}, {"rates": "E"}, {"criterion": "aic"}, {"partitions": "g0 = 1-200\ng1 = 201-900"}],
)
def test_a_checkpoint_serves_only_its_own_run(change, tmp_path):
    THREE.partition(checkpoint=tmp_path)
    assert outcome(THREE.partition(checkpoint=tmp_path, **change)) == outcome(THREE.partition(**change))


def test_a_checkpoint_keeps_protein_fits_whole(tmp_path, monkeypatch):
    data, options = loci([PEPTIDE, FAST, PEPTIDE], sites=60, taxa=5), {"matrices": "WAG,VT", "merge": True}
    first = data.partition(checkpoint=tmp_path, **options)
    monkeypatch.setattr(subset_fitter, "select", None)
    assert outcome(data.partition(checkpoint=tmp_path, **options)) == outcome(first)


def test_shared_lengths_get_free_rates_only_on_request_and_iqtree_none():
    assert THREE.partition(branches="shared", schemes=3).options.rates == "E,I,G,I+G"
    asked = THREE.partition(branches="shared", schemes=3, rates="G,R2")
    assert any("+R2" in subset.model for subset in asked.subsets)
    assert "+R" not in phylosel.export(asked, "iqtree").model


def test_the_screen_of_matrices_changes_no_choice(monkeypatch):
    data = loci([PEPTIDE, ("MtMam+G4{1}", 2)], sites=100, taxa=6)
    screened = data.partition(rates="E,G")
    monkeypatch.setattr("phylosel.partitioning.subsets.screened", lambda coordinates, candidates, penalty: candidates)
    whole = data.partition(rates="E,G")
    assert [s.model for s in screened.subsets] == [s.model for s in whole.subsets]
    assert screened.bic == pytest.approx(whole.bic, abs=0.01)
    assert phylosel.export(screened, "mrbayes").model == phylosel.export(whole, "mrbayes").model
