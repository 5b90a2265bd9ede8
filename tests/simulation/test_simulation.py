"""The simulator, against the likelihood engine and against IQ-TREE."""

import itertools
import re
from pathlib import Path

import numpy as np
import pytest
from click.testing import CliRunner
from peers import needs, run
from scipy.stats import chi2

import phylosel
from phylosel.cli import main
from phylosel.data.alignment import Alignment
from phylosel.data.patterns import compress
from phylosel.engine.coordinates import Coordinates
from phylosel.engine.fitter import Fitter
from phylosel.engine.rows import build_rows
from phylosel.io.newick import parse_newick
from phylosel.models.estimates import Fit
from phylosel.models.values import parse_estimates
from phylosel.simulation.evolution import evolve

GTR = "GTR{1.5,4,0.5,2,6}+FO{.35,.15,.2,.3}"
FOUR = "((a:0.1,b:0.4):0.2,c:0.05,d:0.9);"


@pytest.mark.parametrize(
    ("model", "tree"),
    [
        ("JC", FOUR),
        (GTR + "+I{.2}+G4{.5}", FOUR),
        (GTR + "+G6a{.8}", "(a:0.1,b:0.4,c:0.05,d:0.9);"),
        (GTR + "+I{.1}+R2{.7,.3,.3,2}", "((a:0.1,b:0.4):0.2,(c:0.05,d:0.9):0.1);"),
        (GTR + "+G4{.5}+ASC", FOUR),
        ("LG+G4{.7}", "(a:0.3,b:0.6,c:0.9);"),
    ],
)
def test_patterns_occur_as_often_as_the_engine_expects(model, tree):
    simulation = phylosel.simulate(model, tree=tree, sites=200_000)
    data, shape = simulation.alignment, simulation.tree.canonical(range(simulation.alignment.taxa))
    every = np.array(list(itertools.product(range(data.alphabet.size), repeat=data.taxa)), np.uint8).T
    observed = np.bincount(np.ravel_multi_index(data.codes, (data.alphabet.size,) * data.taxa), minlength=len(every.T))
    if "ASC" in model:
        varying = (every != every[0]).any(axis=0)
        every, observed = every[:, varying], observed[varying]
    patterns = compress(Alignment(data.names, every, data.alphabet))
    truth = Fit(simulation.process.model, simulation.process.values, 0.0, tuple(shape.lengths))
    expected = data.sites * np.exp(Fitter(Coordinates(build_rows(patterns, shape))).pattern_lnl(truth))
    expected = expected[patterns.of_site]
    assert observed.sum() == data.sites == pytest.approx(expected.sum())
    cells = np.where(expected < 5, 0, np.arange(len(expected)))  # rare patterns are pooled with the first
    observed, expected = (np.bincount(cells, counts)[np.unique(cells)] for counts in (observed, expected))
    assert chi2.sf(((observed - expected) ** 2 / expected).sum(), len(expected) - 1) > 0.001


def test_a_mixture_keeps_the_frequencies_of_each_sites_component():
    mixture = parse_estimates("MIX{HKY{4}+FO{.7,.1,.1,.1}:1:0.3,F81+FO{.1,.1,.2,.6}:1:0.7}+I{.2}+G4")[0]
    codes = evolve(mixture, parse_newick("(a:0.1,b:1e6,c:1e6);")[0], 200_000, np.random.default_rng(1))
    own = np.array(mixture.profiles)
    for row in codes:
        assert np.bincount(row) / len(row) == pytest.approx([0.3, 0.7] @ own, abs=0.004)
    # Saturated tips match by chance, which is likelier within a component than under the mean frequencies.
    assert np.mean(codes[1] == codes[2]) == pytest.approx(0.2 + 0.8 * np.dot([0.3, 0.7], (own**2).sum(1)), abs=0.004)


@needs("iqtree2")
def test_iqtree_recovers_the_generating_values(simulated, tmp_path):
    data = simulated(GTR + "+G4{.6}", taxa=5, sites=200_000, depth=0.4)
    run(["iqtree2", "-s", data.path, "-te", data.tree_path, "-m", "GTR+FO+G4", "-nt", "1", "-pre", "out"], tmp_path)
    report = (tmp_path / "out.iqtree").read_text()

    def found(label):
        return [float(value) for value in re.findall(label + r" +([\d.]+)", report)]

    assert found("[ACG]-[CGT]:") == pytest.approx(data.process.exchangeabilities, rel=0.06)
    assert found(r"pi\([ACGT]\) =") == pytest.approx(data.process.frequencies, abs=0.003)
    assert found("Gamma shape alpha:") == pytest.approx([0.6], rel=0.03)
    assert found(r"\(sum of branch lengths\):") == pytest.approx([data.tree.lengths.sum()], rel=0.02)


def test_a_seed_fixes_the_alignment_and_depth_scales_the_tree():
    first, again, other = (phylosel.simulate("HKY+G4", seed=seed, depth=0.1) for seed in (5, 5, 6))
    assert first.fasta == again.fasta != other.fasta
    assert phylosel.simulate("HKY+G4", seed=5, depth=0.3).tree.lengths == pytest.approx(3 * first.tree.lengths)


def test_the_example_is_what_its_command_gives():
    example = phylosel.simulate("HKY{4}+F{.3,.2,.2,.3}+G4{.5}", taxa=16, sites=900, depth=0.25)
    saved = phylosel.fit(Path(__file__).parents[2] / "examples" / "gene.fasta", "HKY+G4", tree=example.newick).winner
    assert saved.lnl == pytest.approx(phylosel.fit(example.alignment, "HKY+G4", tree=example.newick).winner.lnl)


def test_gaps_follow_the_names_not_the_order():
    template = {"d": "AC-TNA", "a": "-CGTRA", "c": "ACGT?A", "b": "ACGTAA"}
    sequences = phylosel.simulate("JC+ASC", tree=FOUR.replace("0.", "1."), gaps=template).sequences
    gaps = {name: [site for site, symbol in enumerate(row) if symbol == "-"] for name, row in sequences.items()}
    assert gaps == {"d": [2, 4], "a": [0], "c": [4], "b": []}
    assert all(len(set(column) - {"-"}) > 1 for column in zip(*sequences.values(), strict=True))


def test_a_saved_result_gives_its_fit_tree_and_length(simulated, tmp_path):
    selection = phylosel.select(simulated().path, models="JC,HKY+G4")
    (saved := tmp_path / "result.json").write_bytes(phylosel.to_json(selection))
    done = CliRunner().invoke(main, ["simulate", "--from", str(saved), "--tree-out", str(tmp_path / "true.nwk")])
    simulation = phylosel.simulate(result=selection)
    assert (done.stdout, (tmp_path / "true.nwk").read_text()) == (simulation.fasta, selection.tree + "\n")
    assert (simulation.process.alpha, simulation.alignment.sites) == (selection.winner.alpha, 300)
    other = phylosel.simulate("jc69", result=saved, sites=7)
    assert tuple(other.tree.lengths) == selection.model("JC").branch_lengths
    refused = CliRunner().invoke(main, ["simulate", "--from", str(saved), "--out", str(saved)])
    assert (refused.exit_code, phylosel.report(saved)) == (1, selection)


def test_values_that_stand_in_are_named():
    done = CliRunner().invoke(main, ["simulate", "--model", "K80{3}+G4", "--sites", "5"])
    assert "typical ones stand in: alpha 0.5." in done.stderr


@pytest.mark.parametrize(
    ("arguments", "status", "message"),
    [
        ("", 2, "Give a model"),
        ("--model JC --taxa 2", 2, "--taxa must be"),
        ("--model JC --sites 0", 2, "--sites must be"),
        ("--model JC --sites 999999999999", 2, "--sites must be"),
        ("--model JC --depth nan", 2, "--depth must be"),
        ("--model JC --seed -1", 2, "--seed must be"),
        ("--model JC+G4{1e-300}", 2, "gamma shape"),
        ("--model K80{1e308}", 2, "exchangeability"),
        ("--model JC --tree (a:1,b,c:-1);", 1, "missing or negative on 2 of the 3"),
        ("--model JC --tree (a:1,b:1,c:1); --taxa 3", 2, "random tree"),
        ("--model JC+ASC --taxa 3 --depth 0", 2, "hardly ever"),
        ("--model JC --tree-out -", 2, "cannot both write"),
    ],
)
def test_bad_requests_are_refused(arguments, status, message):
    done = CliRunner().invoke(main, ["simulate", *arguments.split()])
    assert (done.exit_code, done.stdout) == (status, "")
    assert message in done.stderr
