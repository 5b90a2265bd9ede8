"""`bayes` as users meet it. All data are simulated."""

import json
from pathlib import Path

import jsonschema
import numpy as np
import pytest
from batches import run

import phylosel
from phylosel.bayesian import sampling
from phylosel.errors import InputError, OptionError
from phylosel.results.json import from_json

SCHEMA = json.loads((Path(__file__).parents[2] / "docs" / "result.schema.json").read_text())


@pytest.fixture(scope="module")
def gene(simulated):
    return simulated(taxa=6, sites=600)


@pytest.fixture(scope="module")
def result(gene):
    return phylosel.bayes(gene.path, schemes=3, threads=1)


def test_the_true_model_is_credible_and_the_figures_agree(result, gene):
    found = result.bayes
    assert "HKY+G4" in found.credible_set and len(found.models) == 24
    assert sum(entry.probability for entry in found.models) == pytest.approx(1)
    assert sum(entry.probability for entry in found.models if entry.se is None) < 0.005
    assert all(entry.se <= 0.1 and entry.convergence.converged for entry in map(found.model, found.credible_set))
    assert found.winner.laplace == pytest.approx(found.winner.log_evidence, abs=0.7)
    assert found.bayes_factors[0].log10 == pytest.approx(
        np.log10(found.winner.probability / found.models[1].probability)
    )
    length = next(one for one in found.averages if one.parameter == "tree length")
    assert length.lower < gene.tree.lengths.sum() < length.upper
    assert sum(branch.mean for branch in found.branches) == pytest.approx(length.mean)


def test_dic_and_waic_come_near_aic_where_the_data_outweigh_the_prior(simulated):
    gene = simulated("HKY{4}", tree="((a:.1,b:.1):.1,c:.1,(d:.1,e:.1):.1);", sites=5000)
    result = phylosel.bayes(gene.path, models="HKY", skip="mdl")
    entry, aic = result.bayes.winner, result.winner.aic
    assert entry.dic == pytest.approx(aic, abs=0.5) and entry.waic == pytest.approx(aic, abs=1.5)


def test_threads_change_nothing_and_a_seed_does(result, gene):
    assert phylosel.bayes(gene.path, schemes=3, threads=2).bayes == result.bayes
    other = phylosel.bayes(gene.path, schemes=3, tree=result.tree, seed=2, skip="mdl").bayes
    assert 0 < abs(other.winner.log_evidence - result.bayes.winner.log_evidence) < 0.3
    assert other.winner.mdl is None and "mdl" not in other.best


def test_it_is_saved_reopened_and_ranked_again(result):
    saved = phylosel.to_json(result)
    jsonschema.validate(document := json.loads(saved), SCHEMA)
    assert from_json(saved) == result
    assert phylosel.report(result, criterion="aic", confidence=0.5).bayes == result.bayes
    document["bayes"]["models"].pop()
    with pytest.raises(InputError, match="must list each"):
        from_json(json.dumps(document))


def test_every_report_carries_it(gene, tmp_path):
    files = {kind: tmp_path / f"out.{kind}" for kind in ("json", "tsv", "html", "averaged-tree-out")}
    done = run(
        "bayes", gene.path, "--schemes", 3, "--skip", "mdl", *(f"--{kind}={path}" for kind, path in files.items())
    )
    found = phylosel.report(files["json"]).bayes
    assert done.stdout.startswith(f"Best model by posterior: {found.winner.name}, probability 0.")
    assert "FreeRate models have no prior" in " ".join(done.stdout.split())
    assert run("report", files["json"]).stdout == done.stdout
    assert "R-hat" in run("report", files["json"], "--tables").stdout
    assert "\tlog_evidence\t" in files["tsv"].read_text()
    assert all(text in files["html"].read_text() for text in ("Posterior probability", "Convergence", "Meng XL"))
    assert files["averaged-tree-out"].read_text() == found.averaged_tree + "\n"


def test_where_bic_disagrees_the_report_says_so_and_the_posterior_is_exported(gene):
    result = phylosel.bayes(gene.path, models="HKY+G4,HKY+I", priors={"alpha": (1e4, 1e2), "pinv": (4, 6)}, skip="mdl")
    assert (result.best.bic, result.choice.name) == ("HKY+G4", "HKY+I")
    assert "BIC disagrees: it prefers HKY+G4" in phylosel.to_text(result)
    assert phylosel.export(result, "iqtree").model == "HKY+I"
    assert phylosel.export(result, "iqtree", criterion="bic").model == "HKY+G4"


def test_a_chain_that_has_not_converged_is_never_passed_off(gene, monkeypatch):
    monkeypatch.setattr(sampling, "MOST_DRAWS", 16)
    monkeypatch.setattr(sampling, "_FIRST_DRAWS", 16)
    result = phylosel.bayes(gene.path, models="HKY+G4,JC", skip="mdl")
    assert "NOT CONVERGED" in phylosel.to_text(result).splitlines()[0]
    assert "NOT CONVERGED" in phylosel.to_html(result).decode()
    assert "did not converge" in result.warnings[0]


def test_counted_frequencies_pay_for_themselves(simulated):
    gene = simulated("WAG+G4", taxa=5, sites=200)
    found = phylosel.bayes(gene.path, matrices="WAG,LG", rates="E,G", skip="mdl").bayes
    assert found.winner.name == "WAG+G4"
    assert found.winner.log_evidence > found.model("WAG+F+G4").log_evidence + 10


def test_snps_are_corrected(simulated):
    found = phylosel.bayes(simulated("K80{5}+ASC", taxa=6, sites=300, depth=0.05).path, schemes=3, skip="mdl").bayes
    assert all(entry.convergence.modes == 1 for entry in found.models if entry.convergence)
    assert found.winner.name.startswith("K80") and found.winner.name.endswith("+ASC") and not found.unconverged


@pytest.mark.parametrize(
    "sequences",
    [
        {"a": "ACGT" * 5, "b": "ACGT" * 5, "c": "ACGT" * 5},
        {"a": "ACGTAC", "b": "ACGTTC", "c": "------", "d": "AGGTTC"},
        {"a": "AAAAAA", "b": "AAAAAA", "c": "AAAAAC"},
    ],
)
def test_awkward_data_give_finite_figures(sequences):
    result = phylosel.bayes(sequences, models="JC,HKY+I,K80+G4")
    assert from_json(phylosel.to_json(result)) == result
    assert all(np.isfinite([entry.log_evidence, entry.se]).all() for entry in result.bayes.models)


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"rates": "G,R"}, "no prior for FreeRate"),
        ({"tree": "ml-each"}, "one topology"),
        ({"priors": ["kappa=1"]}, "'kappa' is unknown"),
        ({"priors": "alpha=2"}, "two numbers .* as in alpha=1,1"),
        ({"priors": {"frequencies": float("nan")}}, "one number"),
        ({"error": 0}, "--error must be"),
        ({"skip": "bic"}, "Choose from dic, waic, mdl"),
    ],
)
def test_bad_options_are_refused(gene, options, message):
    with pytest.raises(OptionError, match=message):
        phylosel.bayes(gene.path, **options)
