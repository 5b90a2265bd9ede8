"""The evidence and its error, against quadrature, plain Monte Carlo and MrBayes. All data are simulated."""

import math

import evidence
import numpy as np
import pytest
import scenarios
from peers import needs
from scipy.signal import lfilter
from scipy.special import logsumexp
from scipy.stats import norm

import phylosel
from phylosel.bayesian.bridge import bridge
from phylosel.bayesian.convergence import effective_size, r_hat
from phylosel.bayesian.description_length import log_volume
from phylosel.bayesian.evidence import Weighed, _pooled, integrated
from phylosel.bayesian.laplace import find_mode, spread_of
from phylosel.bayesian.sampling import Sampler
from phylosel.bayesian.sensitivity import _shift
from phylosel.data.patterns import compress
from phylosel.engine.coordinates import Coordinates
from phylosel.engine.fitter import Fitter
from phylosel.engine.posterior import Evaluator, Posterior, Wall
from phylosel.engine.rows import build_rows
from phylosel.io.newick import read_own_tree
from phylosel.models.estimates import Fit
from phylosel.models.priors import Priors, read_priors
from phylosel.parallel.threads import Threads

QUICK = evidence.QUICK
OTHER_PRIORS = read_priors(
    ["tree-length=2,3", "branch-shares=1.5", "frequencies=2", "exchangeabilities=0.7", "alpha=2,3", "pinv=2,4"]
)


def posterior_of(simulation, model, priors=OTHER_PRIORS, tree=None):
    result = phylosel.fit(simulation.alignment, model, tree=tree or simulation.newick)
    fit, tree = integrated(result.winner), read_own_tree(result.tree, simulation.alignment.names)
    fitter = Fitter(Coordinates(build_rows(compress(simulation.alignment, tree.tips), tree)))
    return fitter, fit, Posterior(fitter.coordinates, fit.model, priors, spread_of(fitter, fit, priors))


@pytest.mark.parametrize(
    ("truth", "model"),
    [("GTR+I+G4", "GTR+I+G4"), ("HKY+G4", "TIM2ef+G8"), ("HKY", "JC"), ("HKY+ASC", "HKY+G4+ASC"), ("LG+G4", "LG+F+I")],
)
def test_the_gradient_is_that_of_the_density(truth, model):
    simulation = phylosel.simulate(truth, taxa=5, sites=120)
    a, b, *others = simulation.alignment.names
    fitter, fit, posterior = posterior_of(simulation, model, tree=f"(({a},{b}),{','.join(others)});")
    density, random = Evaluator(fitter, posterior), np.random.default_rng(1)
    theta = posterior.near(fit) + random.normal(0, 0.2, posterior.size)
    differences = [(density(theta + step)[0] - density(theta - step)[0]) / 2e-5 for step in 1e-5 * np.eye(len(theta))]
    assert density(theta)[1] == pytest.approx(differences, abs=2e-3)


def quadrature(alignment, kappas, weights):
    """The evidence of three taxa under K80, over a grid of the log lengths. The kappas have the given weights."""
    step = 0.25
    lengths, (patterns, counts) = (
        np.exp(np.arange(-11, 2.5, step)),
        np.unique(alignment.codes, axis=1, return_counts=True),
    )
    x, y, z = np.meshgrid(lengths, lengths, lengths, indexing="ij", sparse=True)
    total = x + y + z
    prior = np.log(0.1 * 2 * x * y * z * step**3 / total**2) - 0.1 * total
    kinds = np.where(
        np.eye(4), 0, np.where(np.add.outer(range(4), range(4)) % 2, 2, 1)
    )  # same, transition, transversion
    terms = []
    for kappa in kappas:
        slow, fast = np.exp(-4 * lengths / (kappa + 2)), np.exp(-2 * lengths * (kappa + 1) / (kappa + 2))
        p = np.array([1 + slow + 2 * fast, 1 + slow - 2 * fast, 1 - slow])[kinds] / 4
        sites = (np.einsum("rx,ry,rz->xyz", p[:, a], p[:, b], p[:, c]) / 4 for a, b, c in patterns.T)
        terms.append(logsumexp(prior + sum(count * np.log(site) for count, site in zip(counts, sites, strict=True))))
    return logsumexp(terms, b=weights)


@pytest.mark.parametrize("model", ["JC", "K80"])
def test_three_taxa_agree_with_quadrature_and_errors_with_the_spread(model):
    simulation = phylosel.simulate("K80{4}", tree="(a:0.001,b:0.1,c:0.2);", sites=100)
    kappas = np.exp(np.arange(-2, 5, 0.25))
    share = 2 * kappas / (2 * kappas + 4)  # of the transitions, which is Beta(2, 4)
    grid = ([1.0], [1.0]) if model == "JC" else (kappas, 0.25 * 20 * share**2 * (1 - share) ** 4)
    exact = quadrature(simulation.alignment, *grid)
    runs = [phylosel.bayes(simulation.alignment, models=model, seed=seed, **QUICK).bayes.winner for seed in range(30)]
    gaps, errors = np.array([(run.log_evidence - exact, run.se) for run in runs]).T
    stated = math.sqrt(np.square(errors).mean())
    assert abs(gaps.mean()) < 3 * stated / math.sqrt(30)
    assert 0.65 < gaps.std() / stated < 1.5


@pytest.mark.parametrize("model", ["GTR+I+G4", "TIM2+G4"])
def test_few_sites_agree_with_the_mean_likelihood_under_the_prior(model):
    simulation, random = phylosel.simulate("HKY+G4", taxa=4, sites=6, depth=0.5, seed=3), np.random.default_rng(1)
    fitter, fit, _ = posterior_of(simulation, model)
    points = np.array([fitter.coordinates.point(scenarios.prior_draw(model, 5, random)) for _ in range(8000)])
    lnl = fitter.pattern_lnls(fit.model, points) @ fitter.coordinates.table.patterns.weights
    ratios = np.exp(lnl - (plain := logsumexp(lnl) - math.log(len(lnl))))
    found = phylosel.bayes(simulation.alignment, tree=simulation.newick, models=model, error=0.03, **QUICK).bayes.winner
    assert found.log_evidence == pytest.approx(plain, abs=3 * math.hypot(found.se, ratios.std() / math.sqrt(len(lnl))))


@needs("mb")
def test_mrbayes_agrees():
    simulation = phylosel.simulate("GTR+G4{.5}", taxa=4, sites=150)
    theirs = evidence.stepping_stone(simulation.alignment, simulation.newick, "GTR+I+G4", 300_000, seed=1)
    ours = phylosel.bayes(simulation.alignment, tree=simulation.newick, models="GTR+I+G4", **QUICK).bayes.winner
    assert ours.log_evidence == pytest.approx(theirs, abs=0.4)


def sampled(fitter, mode, seed=1):
    with Threads(lambda check: fitter, 1) as workers:
        return Sampler(mode, workers, [seed]).run(0.02, 100)


def test_the_parts_between_walls_add_up_to_the_whole():
    fitter, fit, posterior = posterior_of(phylosel.simulate("HKY+G4", taxa=5, sites=200), "HKY+G4")
    mode, at = find_mode(fitter, posterior, fit), posterior.length_at + 1
    halves = [Wall(at, highest=mode.theta[at]), Wall(at, lowest=mode.theta[at])]
    walled = (Posterior(posterior.coordinates, fit.model, posterior.priors, posterior.spread, wall) for wall in halves)
    parts, whole = _pooled([sampled(fitter, mode._replace(posterior=own)) for own in walled]), sampled(fitter, mode)
    assert parts.log_evidence == pytest.approx(whole.log_evidence, abs=3 * math.hypot(parts.se, whole.se))
    assert parts.convergence.modes == 2


@pytest.mark.parametrize("name", ["tree_length", "frequencies", "exchangeabilities", "alpha", "pinv"])
def test_reweighting_gives_the_evidence_under_another_prior(name):
    simulation, other = phylosel.simulate("HKY+I+G4", taxa=5, sites=400), Priors().concentrated(name, 2)
    fitter, fit, posterior = posterior_of(simulation, "HKY+I+G4", Priors())
    first = sampled(fitter, mode := find_mode(fitter, posterior, fit))
    again = phylosel.bayes(
        simulation.alignment, tree=simulation.newick, models=fit.name, priors=other, error=0.03, **QUICK
    )
    shift = _shift(Weighed(fit, posterior, mode.log_evidence, mode.figures, first), other)
    assert first.log_evidence + shift == pytest.approx(again.bayes.winner.log_evidence, abs=0.13)


@pytest.mark.parametrize("rungs", [2, 5])
def test_the_bridge_between_two_normals(rungs):
    """q is N(0, 1), and p is exp(7) times N(3, 1). So each rung is N(3 beta, 1)."""
    random = np.random.default_rng(1)
    draws = [random.normal(3 * beta, 1, (4, 500)) for beta in np.linspace(0, 1, rungs)]
    found, error = bridge([7 + norm.logpdf(x, 3) - norm.logpdf(x) for x in draws])
    assert found == pytest.approx(7, abs=3 * error) and error < 0.1


def test_correlated_draws_and_chains_that_disagree_are_noticed():
    noise = np.random.default_rng(1).normal(size=(4, 4000))
    assert effective_size(lfilter([1], [1, -0.8], noise)) == pytest.approx(noise.size * 0.2 / 1.8, rel=0.2)
    assert r_hat(noise) < 1.005
    assert r_hat(apart := noise + np.array([[0], [0], [0], [1]])) > 1.05 and effective_size(apart) < 100


def test_the_fisher_integral_of_frequencies_on_independent_sequences():
    """For T sequences it is T ** 1.5 pi ** 2."""
    simulation = phylosel.simulate("F81", taxa=6, sites=10)
    fit = Fit(simulation.process.model, simulation.process.values, 0.0, (60.0,) * 9)
    volumes = [log_volume(fit, simulation.tree, np.random.default_rng(seed), sites=3000) for seed in range(40)]
    assert np.exp(volumes).mean() == pytest.approx(6**1.5 * math.pi**2, rel=0.05)
