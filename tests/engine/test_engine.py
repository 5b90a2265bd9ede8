import math
import string
from pathlib import Path

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from msgspec import Struct
from naive import log_likelihood, site_log_likelihoods
from scipy.special import gammainc, gammaincinv

from phylosel.data.alignment import Alignment
from phylosel.data.alphabet import DNA, Alphabet
from phylosel.data.patterns import compress
from phylosel.data.tree import tree_from_edges
from phylosel.engine import rows, workspace
from phylosel.engine.coordinates import Coordinates
from phylosel.engine.fitter import Fitter
from phylosel.io.alignment import read_alignment
from phylosel.io.newick import read_tree
from phylosel.models.estimates import Fit
from phylosel.models.family import Design, Family
from phylosel.models.model import Component, Model
from phylosel.models.names import parse_model
from phylosel.models.parameters import Block, Log
from phylosel.models.rates import Rates
from phylosel.models.values import parse_estimates

EXAMPLES = Path(__file__).parents[2] / "examples"
MODELS = [
    "JC",
    "GTR",
    "GTR+I",
    "GTR+G4",
    "GTR+I+G7",
    "GTR+G4a",
    "GTR+R3",
    "GTR+I+R2",
    "GTR+G4+ASC",
    "LG+F+I+G4",
    "mtMAM+R2",
    "LG+C10+I+G2",
    "WAG+CF4+R2",
    "EX3+I",
    "LG4M+I",
    "LG4X+I",
    "EX2+F+G4+ASC",
    "MIX{HKY,GTR:2.5,K80}+I+R2",
]


class Toy(Family, Struct, frozen=True):
    """Any number of states. As in a codon model, some changes are impossible and others depend on two parameters."""

    states: int
    name: str = "Toy"
    frequency_modes = ("equal", "ml")
    block = Block(
        name="toy", label="{}", items=("x", "y"), transform=Log(), bounds=(0.01, 100), interior=(0.1, 10), typical=()
    )

    @property
    def alphabet(self):
        symbols = (string.ascii_letters + string.digits)[: self.states]
        return Alphabet(f"{self.states} states", "toy", symbols, "-", {"*": symbols[-2:]}, {})

    @property
    def design(self):
        pairs = range(math.comb(self.states, 2))
        terms = [(pair, 0, 1.0) for pair in pairs[::2]] + [(pair, 1, -0.5) for pair in pairs[::3]]
        return Design(tuple(float((pair + 1) % 5) for pair in pairs), tuple(terms))


def mixture(names, rates):
    return Model(tuple(parse_model(name).components[0] for name in names), rates)


OTHERS = {
    **{f"{states} states": Model.of(Toy(states), "ml", Rates("G", 3, True)) for states in (2, 3, 4, 5, 20, 61)},
    "2 states +ASC": Model.of(Toy(2), "ml", Rates(ascertainment=True)),
    "DNA mixture": mixture(["GTR", "HKY", "JC"], Rates("R", 2, True)),
    "protein mixture": mixture(["LG", "WAG+F", "MtMam"], Rates("G", 4, True)),
    "mixture of kinds": Model((Component(Toy(20), "ml"), *parse_model("LG").components), Rates(ascertainment=True)),
}


def fitter_on(alignment, tree):
    return Fitter(Coordinates(rows.build_rows(compress(alignment, tree.tips), tree)))


def random_case(name, seed, taxa=7, sites=40, polytomies=False):
    """Any codes at all on a random tree, and a random point of the model."""
    rng, model = np.random.default_rng(seed), OTHERS.get(name) or parse_model(name)
    alphabet = model.alphabet
    codes = rng.integers(len(alphabet.allowed), size=(taxa, sites))
    codes = np.where(rng.random(codes.shape) < 0.6, rng.integers(alphabet.size + 1, size=sites), codes)
    alignment = Alignment(tuple(map(str, range(taxa))), codes.astype(np.uint8), alphabet)
    loose, edges, parent = list(range(taxa)), [], taxa
    while len(loose) > 1:
        rng.shuffle(loose)
        edges += [(loose.pop(), parent, 1.0) for _ in range(min(len(loose), rng.integers(2, 6) if polytomies else 2))]
        loose.append(parent)
        parent += 1
    tree = tree_from_edges(edges, range(taxa))
    fitter = fitter_on(alignment, tree)
    values = {
        block.name: block.fixed or block.constrained(rng.uniform(0.1, min(3, 0.7 * block.ceiling), len(block.items)))
        for block in model.blocks
    }
    point = fitter.coordinates.point(Fit(model, values, 0.0, 10 ** rng.uniform(-3, 0.3, tree.branches)))
    return alignment, tree, fitter, model, point


def fit_at(fitter, model, point):
    optimum = fitter.maximise(model, point, fitter.guess_curvature(model, point), tolerance=np.inf)
    return fitter.coordinates.fit(optimum)


@settings(max_examples=80, deadline=None, derandomize=True)
@given(st.sampled_from(MODELS), st.integers(0, 10**6), st.integers(3, 14), st.integers(1, 60), st.booleans())
def test_likelihood_is_that_of_naive_pruning(name, seed, taxa, sites, polytomies):
    alignment, tree, fitter, model, point = random_case(name, seed, taxa, sites, polytomies)
    fit = fit_at(fitter, model, point)  # which holds the branch of an empty sequence at 0
    expected = min(log_likelihood(alignment, tree, fit), 0)  # only constant columns under +ASC can exceed it
    assert fit.lnl == pytest.approx(expected, abs=1e-7)


def assert_gradient_is_exact(fitter, model, point, coordinates):
    gradient = fitter.evaluate(model, point)[1]
    for i in coordinates:
        step = 1e-5 * (np.arange(len(point)) == i)
        slope = (fitter.evaluate(model, point + step)[0] - fitter.evaluate(model, point - step)[0]) / 2e-5
        shape = i == fitter.coordinates.shape_at  # the rates' slope by alpha is itself a difference
        assert gradient[i] == pytest.approx(slope, rel=1e-3 if shape else 1e-5, abs=1e-3 if shape else 3e-5), i


@pytest.mark.parametrize("name", [*MODELS, *OTHERS])
@pytest.mark.parametrize("polytomies", [False, True])
def test_likelihood_and_gradient_for_any_states_and_mixtures(name, polytomies):
    alignment, tree, fitter, model, point = random_case(name, 5, polytomies=polytomies)
    expected = log_likelihood(alignment, tree, fit_at(fitter, model, point))
    assert fitter.evaluate(model, point)[0] == pytest.approx(expected, abs=1e-7)
    coordinates = [i for i in range(len(point)) if i >= fitter.coordinates.branches or point[i]]
    if not model.rates.invariant:
        coordinates.remove(fitter.coordinates.pinv_at)
    assert_gradient_is_exact(fitter, model, point, coordinates)


@pytest.mark.parametrize("name", ["3 states", "DNA mixture"])
def test_other_models_can_be_fitted(name):
    alignment, tree, fitter, model, point = random_case(name, 1, sites=200)
    fit = fitter.coordinates.fit(fitter.maximise(model, point, None))
    assert fit.lnl > fitter.evaluate(model, point)[0] + 10
    assert fit.lnl == pytest.approx(log_likelihood(alignment, tree, fit), abs=1e-5)
    assert fitter.maximise(model, fitter.coordinates.point(fit), None).lnl < fit.lnl + 0.01


@pytest.mark.parametrize(
    "log_rates", [(0, 0, 0, 0, 0, 0), (0, 1, 0, 0, 1, 0), (0, 1e-9, 0, 0, 0, 0), (0, 1e-6, 0, 0, 0, 0)]
)
@pytest.mark.parametrize("equal_frequencies", [True, False])
def test_gradient_holds_at_equal_and_nearly_equal_eigenvalues(log_rates, equal_frequencies):
    _, _, fitter, model, point = random_case("GTR+I+G4", 2)
    point[fitter.coordinates.place(model, "exchangeabilities")] = log_rates
    point[fitter.coordinates.place(model, "frequencies")] *= not equal_frequencies
    assert_gradient_is_exact(fitter, model, point, range(len(point)))


def test_blocks_of_patterns_change_nothing(monkeypatch):
    *_, whole, model, point = random_case("GTR+I+G4", 3, taxa=12, sites=300)
    monkeypatch.setattr(rows, "BLOCK_PATTERNS", 17)
    blocked = random_case("GTR+I+G4", 3, taxa=12, sites=300)[2]
    assert len(blocked.coordinates.table.rows.edges) > 10
    for found, expected in zip(blocked.evaluate(model, point), whole.evaluate(model, point), strict=True):
        assert found == pytest.approx(expected, rel=1e-10, abs=1e-9)


@pytest.mark.parametrize("name", ["GTR+I+G4", "GTR+G4+ASC", "LG+C10+I+G2", "DNA mixture", "61 states"])
@pytest.mark.parametrize(("taxa", "block"), [(12, 17), (400, 4096)])
def test_classes_that_take_turns_in_one_slot_change_nothing(monkeypatch, name, taxa, block):
    """On 400 taxa the messages are rescaled."""
    monkeypatch.setattr(rows, "BLOCK_PATTERNS", block)
    found = []
    for most in (1000, 1):
        monkeypatch.setattr(workspace, "most_kept", lambda *_, most=most: most)
        *_, fitter, model, point = random_case(name, 3, taxa=taxa, sites=60)
        fitter.evaluate(model, point + 0.001)
        found.append(fitter.evaluate(model, point))
        assert len(fitter.objective(model).work.messages) == min(most, model.classes)
    assert found[1][0] == found[0][0]
    assert found[1][1] == pytest.approx(found[0][1], rel=1e-7, abs=1e-5)


def test_each_pattern_gets_its_likelihood():
    alignment, tree, fitter, model, point = random_case("GTR+I+G4", 4)
    patterns = fitter.coordinates.table.patterns
    found = fitter.pattern_lnl(fit_at(fitter, model, point))
    expected = site_log_likelihoods(alignment.codes, DNA.allowed, tree, fit_at(fitter, model, point))
    assert found[patterns.of_site] == pytest.approx(expected, abs=1e-9)


@pytest.mark.parametrize("name", ["GTR", "GTR+I+G4"])
def test_a_ladder_of_5000_taxa_does_not_underflow(name):
    """One half of the third site is constant and the other is noise, so no one category is best for both."""
    taxa, rng = 5000, np.random.default_rng(0)
    codes = rng.integers(4, size=(taxa, 6)).astype(np.uint8)
    codes[:, :2] = codes[: taxa // 2, 2:3] = 1
    alignment = Alignment(tuple(map(str, range(taxa))), codes, DNA)
    edges = [(tip, taxa + tip, 1.0) for tip in range(taxa)] + [(taxa + i, taxa + i + 1, 1.0) for i in range(taxa - 1)]
    tree = tree_from_edges(edges, range(taxa))
    *_, small, model, parameters = random_case(name, 1)
    fitter = fitter_on(alignment, tree)
    lengths = fitter.coordinates.branch_coordinates(rng.uniform(0.01, 0.5, tree.branches))
    point = np.concatenate([lengths, parameters[small.coordinates.branches :]])
    fit = fit_at(fitter, model, point)
    assert fit.lnl < -20_000
    assert fit.lnl == pytest.approx(log_likelihood(alignment, tree, fit), abs=1e-6)
    assert_gradient_is_exact(fitter, model, point, [0, 4000, 9996, 9997, 10_001, 10_007])


@pytest.mark.parametrize("alpha", [0.02, 0.1, 0.5, 1, 7, 100, 1000])
@pytest.mark.parametrize("k", [2, 4, 16])
def test_gamma_rates_are_those_of_scipy(alpha, k):
    medians = gammaincinv(alpha, (np.arange(k) + 0.5) / k)
    means = k * np.diff(gammainc(alpha + 1, gammaincinv(alpha, np.linspace(0, 1, k + 1))))
    for suffix, expected in (("", means), ("a", medians / medians.mean())):
        _, _, fitter, model, point = random_case(f"GTR+G{k}{suffix}", 0)
        point = fitter.coordinates.with_rates(model, point, alpha=alpha)
        fit = fit_at(fitter, model, point)
        assert fit.alpha == pytest.approx(alpha, rel=0.02)
        assert fit.category_rates == pytest.approx(expected, abs=1e-8)


# From IQ-TREE 2.0.7: iqtree2 -s examples/gene.fasta -te examples/gene.nwk -blfix -m MODEL
PINNED = {
    "JC": -7527.2020,
    "JC+I{0.5}": -7222.7536,
    "HKY{2}+F{0.3,0.2,0.2,0.3}": -7348.0491,
    "GTR{1,2,1.5,0.5,3}+F{0.3,0.2,0.1,0.4}+G4{0.5}": -7161.0878,
    "GTR{1,2,1.5,0.5,3}+F{0.3,0.2,0.1,0.4}+I{0.2}+G4{0.5}": -7173.2527,
    "K2P{4}+R3{0.5,0.2,0.4,1.25,0.1,4}": -6955.7066,
    "MIX{JC:1:0.3,K2P{4.0}:1:0.7}+G4{0.5}": -6940.1442,
}


@pytest.mark.parametrize("spelling", PINNED)
def test_likelihoods_pinned_from_iqtree(spelling):
    alignment = read_alignment(EXAMPLES / "gene.fasta")
    tree = read_tree(EXAMPLES / "gene.nwk", alignment.names).canonical(alignment.content_ranks())
    fitter, given = fitter_on(alignment, tree), parse_estimates(spelling)[0]
    point = fitter.coordinates.point(Fit(given.model, given.values, 0.0, tuple(tree.lengths)))
    assert fitter.evaluate(given.model, point)[0] == pytest.approx(PINNED[spelling], abs=2e-4)
