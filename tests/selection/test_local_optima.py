"""Simulated alignments on which a model in contention has an optimum that no start from a relative leads to."""

import re

import pytest
import small

import phylosel


@pytest.mark.parametrize(
    ("number", "model", "lnl"),
    [
        (42, "TrN+I", -1784.301),  # changes on other branches of a saturated tree
        (87, "TPM1uf+G4", -1773.424),  # a tree of length 6, not 245
        (92, "K80+I+G4", -170.469),  # one saturated branch, and the largest pinv
        (199, "TIM1ef+G4", -294.388),  # the far end of a flat ridge
    ],
)
def test_select_reaches_the_best_of_many_restarts(number, model, lnl):
    alignment = small.draw((), small.Case("simulated", 1, number))
    results = [phylosel.select(alignment, threads=threads) for threads in (1, 2)]
    assert results[0].model(model).lnl > lnl - 0.02
    assert results[0].models == results[1].models


def test_a_rare_saturated_category_is_found():
    selection = phylosel.select(small.draw((), small.Case("simulated", 5, 154)))
    fit = selection.model("K80+R2")
    assert fit.lnl > -668.56
    assert fit.category_weights[1] < 0.01


def test_no_challenger_beats_select():
    assert max(small.gap((), small.Case("simulated", 2, number)) for number in range(3)) < small.LNL_LIMIT


def test_an_empty_sequence_leaves_lengths_and_risks_alone(simulated):
    sequences = simulated(taxa=6).sequences
    plain = phylosel.select(sequences, schemes=3, rates="E,I,G,I+G")
    tree = plain.tree.replace("t1:", "((gap1,gap2),t1):")
    padded = phylosel.select(
        sequences | dict.fromkeys(("gap1", "gap2"), "-" * 300), tree=tree, schemes=3, rates="E,I,G,I+G"
    )
    assert padded.best.dt == plain.best.dt
    for fit in plain.models:
        assert sum(padded.model(fit.name).branch_lengths) == pytest.approx(sum(fit.branch_lengths), rel=0.01)


def test_a_shorter_list_gives_no_better_partitioning():
    """The third positions set the lengths, and +I suits them only on lengths that were fitted to it."""
    tree = phylosel.simulate("JC", taxa=5, depth=0.05, seed=0).newick
    positions = {"HKY{4}+G4{.3}": 2, "HKY{4}+I{.8}": 0.5, "HKY{20}+F{.4,.3,.05,.25}+G4{2}": 14}

    def evolved(model, rate):
        scaled = re.sub(r":([\d.e-]+)", lambda length: f":{float(length[1]) * rate}", tree)
        return phylosel.simulate(model, tree=scaled, sites=150, seed=0).sequences

    parts = [evolved(*position) for position in positions.items()]
    gene = {name: "".join(map("".join, zip(*(part[name] for part in parts), strict=True))) for name in parts[0]}
    whole, short = (phylosel.partition(gene, codons="all", models=models) for models in (None, "K80,HKY+I"))
    assert whole.bic < short.bic + 0.05 and whole.bic == pytest.approx(2967.76, abs=0.05)
