"""Each part of `assess` against a slower way to the same answer, and small versions of the studies in benchmarks/."""

import json
from pathlib import Path

import calibration
import jsonschema
import numpy as np
import pytest
import recovery
from click.testing import CliRunner
from msgspec.structs import replace
from peers import needs
from scipy.stats import chi2, chi2_contingency

import phylosel
from phylosel.assessment.resampling import resampled_sites, resampled_winners
from phylosel.assessment.study import Study
from phylosel.cli import main
from phylosel.engine.fitter import Fitter
from phylosel.options import PARTS


def only(part, alignment, **options):
    return phylosel.assess(alignment, skip=[other for other in PARTS if other != part], **options)


def test_intervals_cover_the_truth():
    assert 0.91 < np.mean(calibration.coverage(32, seed=2)["all"]) < 0.99


def test_adequacy_spares_the_true_model_and_catches_a_composition_shift():
    assert all(sum(flags) <= 2 for flags in calibration.rejections(calibration.true_model, 12, 2, 39).values())
    assert sum(calibration.rejections(calibration.shifted_long_ago, 10, 2, 39)["composition"]) >= 8


def test_bic_recovers_the_rate_model_and_beats_jc_on_lengths():
    outcomes = recovery.among_candidates(12, taxa=10, sites=3000, seed=2, iqtree=False)
    assert recovery.recovered(outcomes, "BIC", lambda name: name.partition("+")[2]).mean() >= 0.6
    assert np.mean([o.errors["BIC"] for o in outcomes]) < np.mean([o.errors["Always JC"] for o in outcomes])


@needs("baseml")
def test_standard_errors_agree_with_paml(tmp_path):
    ours, theirs = zip(*calibration.against_baseml(tmp_path, seed=1).values(), strict=True)
    assert ours == pytest.approx(theirs, rel=0.05)


def test_a_profile_interval_ends_where_the_ratio_test_rejects(simulated):
    data = simulated("JC", sites=600).alignment
    result = only("intervals", data, models="JC+I", level=0.9)
    pinv = result.assessment.intervals.parameters[0]
    assert (pinv.parameter, pinv.method, pinv.lower) == ("pinv", "profile", 0.0)
    fitter = Fitter(Study.of(data, result).coordinates(data.codes), 1)
    at_upper = replace(result.winner, values=result.winner.values | {"pinv": (pinv.upper,)})
    start, index = fitter.coordinates.point(at_upper), fitter.coordinates.pinv_at
    end = fitter.maximise(result.winner.model, start, None, held={index: start[index]})
    assert 2 * (result.winner.lnl - end.lnl) == pytest.approx(chi2.ppf(0.9, 1), abs=0.02)


def test_an_average_adds_the_variance_within_models_to_that_between(simulated):
    data, models = simulated("HKY{3}", sites=500).alignment, ("HKY", "TPM1uf")
    result = only("intervals", data, models=models, criterion="aic")
    weights = dict(zip(result.rankings["aic"].models, result.rankings["aic"].weights, strict=True))
    rates = [only("intervals", data, models=name).assessment.intervals.parameters[4] for name in models]
    mean = sum(weights[name] * rate.estimate for name, rate in zip(models, rates, strict=True))
    terms = [rate.standard_error**2 + (rate.estimate - mean) ** 2 for rate in rates]
    average = next(one for one in result.assessment.intervals.averaged if one.parameter == "rate AG")
    assert average.standard_error**2 == pytest.approx(np.dot([weights[name] for name in models], terms), rel=0.02)


@pytest.mark.parametrize(("criterion", "sites"), [("bic", 200), ("aic", 3000), ("dt", 500)])
def test_resampling_picks_the_winners_that_select_would(simulated, criterion, sites):
    data, options = simulated(sites=sites).alignment, {"criterion": criterion, "schemes": 5}
    study = Study.of(data, selection := phylosel.select(data, **options))
    resamples = [replace(data, codes=data.codes[:, resampled_sites(study, index)]) for index in range(15)]
    same = {"tree": selection.tree, "criterion": criterion, "models": [fit.name for fit in selection.models]}
    expected = [phylosel.select(resample, **same).winner.name for resample in resamples]
    assert len(set(expected)) > 1
    assert sum(ours != theirs for ours, theirs in zip(resampled_winners(study, 15), expected, strict=True)) <= 1


def test_held_out_sites_cost_about_one_unit_per_parameter(simulated):
    result = only("cross-validation", simulated(sites=3000).alignment, models="JC,HKY+G4", folds=10)
    best, worst = result.assessment.cross_validation.models
    assert (best.model, best.delta, result.assessment.cross_validation.simplest) == ("HKY+G4", 0, "HKY+G4")
    assert 0.4 < (result.winner.lnl - best.lnl) / result.winner.k < 2  # Stone's (1977) link to AIC
    assert worst.delta > 5 * worst.delta_standard_error > 0


def test_other_sites_are_scored_with_the_fitted_frequencies(simulated):
    data = simulated("LG", taxa=4, sites=120).alignment
    study = Study.of(data, phylosel.fit(data, "WAG+F"))
    halves = [study.coordinates(codes) for codes in np.split(data.codes, 2, axis=1)]
    lnl = sum(Fitter(half).pattern_lnl(study.selection.winner) @ half.table.patterns.weights for half in halves)
    assert lnl == pytest.approx(study.selection.winner.lnl)


def test_the_adequacy_statistics_are_the_published_ones(simulated):
    data = simulated("JC+G4{.2}", sites=1000, depth=0.5).alignment
    result = only("adequacy", data, models="JC", replicates=39)
    goldman_cox, composition, diversity = result.assessment.adequacy
    counts = np.unique(data.codes, axis=1, return_counts=True)[1]
    assert goldman_cox.observed == pytest.approx(counts @ np.log(counts / data.sites) - result.winner.lnl, abs=0.01)
    assert composition.observed == pytest.approx(chi2_contingency([np.bincount(row) for row in data.codes]).statistic)
    assert diversity.observed == pytest.approx(np.mean([len(set(column)) for column in data.codes.T]))
    assert diversity.rejected and "fewer different states" in diversity.meaning  # JC ignores the rates' variation


def test_the_simulated_ratio_test_finds_the_chi_square_and_takes_any_pair(simulated):
    pairs = ["JC,K80", "F81+G4,K80"]
    nested, other = only(None, simulated("K80{5}", taxa=5).path, models="JC", compare=pairs).assessment.comparisons
    assert (nested.nested, nested.p_value, other.nested, other.rejected) == (True, 1 / 201, False, True)
    assert nested.critical == pytest.approx(chi2.ppf(0.95, 1), abs=1.3)


def test_threads_and_the_order_of_sequences_change_nothing(simulated):
    sequences, stages = simulated().sequences, set()
    options = {"replicates": 25, "schemes": 3, "compare": "HKY,HKY+I"}
    one = phylosel.assess(sequences, threads=1, progress=lambda stage, done, total: stages.add(stage), **options)
    assert phylosel.assess(sequences, threads=3, **options).assessment == one.assessment
    assert phylosel.assess(dict(reversed(sequences.items())), **options).assessment == one.assessment
    assert {"Resampling sites", "Cross-validating", f"Simulating under {one.winner.name}"} <= stages


@pytest.mark.parametrize(
    ("sequences", "options"),
    [
        ({"a": "ACGTAC", "b": "ACGTAC", "c": "ACGTAC"}, {}),
        ({"a": "A", "b": "C", "c": "A", "d": "G"}, {}),
        ({"a": "AARAAT-A", "b": "ATAAAT-A", "c": "TTNAAT-A", "d": "-------A"}, {"criterion": "aicc"}),
        ({"a": "ACGTAY", "b": "CCGAAA", "c": "CTAAGA", "d": "ATGTGA"}, {"asc": True}),
        ("LG+G4", {"matrices": "LG,WAG"}),
        ("HKY+G4", {"rates": "R,I+R2", "frequencies": "counted"}),
    ],
)
def test_awkward_data_give_ordered_finite_results(simulated, tmp_path, sequences, options):
    data = simulated(sequences, taxa=5, sites=150).path if isinstance(sequences, str) else sequences
    result = phylosel.assess(data, replicates=3, folds=2, schemes=3, **options)
    (saved := tmp_path / "result.json").write_bytes(phylosel.to_json(result))
    assert phylosel.report(saved) == result  # NaN would come back as null
    for interval in (*result.assessment.intervals.parameters, *result.assessment.intervals.averaged):
        assert interval.lower is None or interval.lower <= interval.estimate <= interval.upper
    assert "cannot reject" in phylosel.to_text(result)


def test_a_saved_assessment_reopens_whole(simulated, tmp_path):
    names = ["<b>x</b>", *"bcdefg"]
    rows = simulated(taxa=7).sequences.values()
    (path := tmp_path / "gene.fasta").write_text(
        "".join(f">{n}\n{row.replace('A', 'G') if '<' in n else row}\n" for n, row in zip(names, rows, strict=True))
    )
    saved, page, again = (tmp_path / name for name in ("result.json", "first.html", "again.html"))
    options = ["--replicates", "40", "--schemes", "3", "--compare", "JC,HKY"]
    first = CliRunner().invoke(main, ["assess", str(path), *options, "--json", str(saved), "--html", str(page)])
    second = CliRunner().invoke(main, ["report", str(saved), "--html", str(again)])
    assert (first.exit_code, first.stdout, page.read_text()) == (0, second.stdout, again.read_text())
    assert "most of all in &#39;&lt;b&gt;x" in page.read_text() and "<b>x" not in page.read_text()
    document = json.loads(saved.read_text())
    jsonschema.validate(document, json.loads((Path(__file__).parents[2] / "docs" / "result.schema.json").read_text()))
    reranked = CliRunner().invoke(main, ["report", str(saved), "--criterion", "aic", "--json", "-"])
    assert json.loads(reranked.stdout)["assessment"] == document["assessment"]


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        ("--replicates 0", "--replicates must be"),
        ("--folds 1", "--folds must be"),
        ("--level 95", "--level must be"),
        ("--skip all", "'all' is unknown"),
        ("--compare HKY,HKY85", "two different models"),
        ("--compare HKY,LG", "not for DNA"),
        ("--compare HKY+ASC,GTR+ASC", "or to neither"),
        ("--tree ml-each", "one topology"),
    ],
)
def test_bad_options_are_refused(simulated, arguments, message):
    done = CliRunner().invoke(main, ["assess", str(simulated().path), *arguments.split()])
    assert done.exit_code == 2
    assert message in done.stderr
