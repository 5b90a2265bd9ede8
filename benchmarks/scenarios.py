"""Simulated data sets with a known truth, for the recovery and calibration studies."""

import numpy as np
from msgspec.structs import replace

from phylosel.data.alignment import Alignment
from phylosel.data.alphabet import DNA
from phylosel.data.tree import Tree
from phylosel.models.estimates import Estimates, Fit
from phylosel.models.names import parse_model
from phylosel.models.values import parse_estimates
from phylosel.simulation import Simulation
from phylosel.simulation.evolution import evolve
from phylosel.simulation.trees import random_tree

_TRANSITIONS = np.array([0, 1, 0, 0, 1, 0])


def draw_process(name: str, random: np.random.Generator) -> Estimates:
    """Random values for a DNA model. Each class of rates is lognormal, and four times as fast if all transitions."""
    model, labels = parse_model(name), np.array(list(parse_model(name).scheme))
    rates = {label: random.lognormal(0, 0.7) * 4 ** _TRANSITIONS[labels == label].min() for label in sorted({*labels})}
    text = model.scheme
    if free := model.family.block.free:
        text += _braces([rates[labels[tied[0]]] / rates[labels[-1]] for tied in free])
    if model.frequency_mode != "equal":
        text += "+FO" + _braces(random.dirichlet([10] * 4))
    if model.rates.invariant:
        text += "+I" + _braces([random.uniform(0.2, 0.6)])
    if model.rates.kind == "G":
        text += f"+G{model.rates.categories}" + _braces([np.exp(random.uniform(np.log(0.3), np.log(2)))])
    return parse_estimates(text)[0]


def draw_tree(taxa: int, random: np.random.Generator) -> Tree:
    return random_tree(taxa, random.uniform(0.2, 0.6), random)


def plain(name: str, taxa: int, sites: int, random: np.random.Generator) -> Simulation:
    process, tree = draw_process(name, random), draw_tree(taxa, random)
    return _simulation(evolve(process, tree, sites, random), tree, process)


def prior_draw(name: str, branches: int, random: np.random.Generator) -> Fit:
    """Values for a DNA model, and branch lengths, from the default priors of `bayes`."""
    model, labels = parse_model(name), list(parse_model(name).scheme)
    means = {label: random.gamma(labels.count(label)) / labels.count(label) for label in sorted({*labels})}
    values = {
        "exchangeabilities": tuple(means[label] / means[labels[-1]] for label in labels),
        "frequencies": (0.25,) * 4 if model.frequency_mode == "equal" else tuple(random.dirichlet([1] * 4)),
        "category_weights": (1 / model.rates.categories,) * model.rates.categories,
    }
    values |= {"pinv": (random.random(),)} if model.rates.invariant else {}
    values |= {"alpha": (max(random.exponential(), 1e-3),)} if model.rates.kind else {}
    values["category_rates"] = model.rates.gamma_rates(*values.get("alpha", ()))
    return Fit(model, values, 0.0, tuple(random.exponential(10) * random.dirichlet([1] * branches)))


def from_prior(name: str, taxa: int, sites: int, random: np.random.Generator) -> tuple[Fit, Simulation]:
    truth = prior_draw(name, 2 * taxa - 3, random)
    tree = draw_tree(taxa, random).with_lengths(truth.branch_lengths)
    return truth, _simulation(evolve(truth, tree, sites, random), tree, truth)


def fine_gamma(taxa: int, sites: int, random: np.random.Generator) -> Simulation:
    """GTR with a gamma distribution of 64 categories, which is nearly continuous."""
    return plain("GTR+G64", taxa, sites, random)


def three_processes(taxa: int, sites: int, random: np.random.Generator) -> Simulation:
    """Like codon positions: each third of the sites has its own GTR+G4 and its own rate."""
    tree, processes = draw_tree(taxa, random), [draw_process("GTR+G4", random) for _ in range(3)]
    parts = [
        evolve(process, tree.with_lengths(tree.lengths * rate), sites // 3, random)
        for process, rate in zip(processes, (0.5, 0.2, 2.3), strict=True)
    ]
    return _simulation(np.hstack(parts), tree, processes[0])


def composition_shift(taxa: int, sites: int, random: np.random.Generator, age: float = 0.0) -> Simulation:
    """HKY+G4 at 40% GC, but the clade nearest in size to a quarter of the taxa, with its stem, heads for 70%.

    Only clades count whose tips have had `age` substitutions per site since the shift, on average, or else the oldest.
    """
    process = _with_frequencies(draw_process("HKY+G4", random), (0.3, 0.2, 0.2, 0.3))
    shifted, tree = _with_frequencies(process, (0.15, 0.35, 0.35, 0.15)), draw_tree(taxa, random)
    tips, paths = (tree.taxa >= 0).astype(int), np.zeros(len(tree.taxa))
    for node, parent in enumerate(tree.parents[:-1]):
        paths[node] += tips[node] * tree.lengths[node]
        paths[parent] += paths[node]
        tips[parent] += tips[node]
    ages = (paths / tips)[:-1]
    stem = int(np.where(ages >= min(age, ages.max()), np.abs(tips[:-1] - taxa / 4), np.inf).argmin())
    clade = range(stem - 2 * tips[stem] + 2, stem + 1)  # postorder keeps a subtree together
    return _simulation(evolve(process, tree, sites, random, shifts=dict.fromkeys(clade, shifted)), tree, process)


def with_gaps(simulation: Simulation, random: np.random.Generator) -> Simulation:
    """Each sequence loses one stretch of up to a quarter of its sites."""
    codes, sites = simulation.alignment.codes.copy(), simulation.alignment.sites
    for row in codes:
        length = random.integers(sites // 4)
        start = random.integers(sites - length)
        row[start : start + length] = DNA.missing
    return replace(simulation, alignment=replace(simulation.alignment, codes=codes))


def _with_frequencies(process: Estimates, frequencies: tuple[float, ...]) -> Estimates:
    return replace(process, values={**process.values, "frequencies": frequencies})


def _simulation(codes: np.ndarray, tree: Tree, process: Estimates) -> Simulation:
    names = tuple(f"t{taxon + 1}" for taxon in range(len(codes)))
    return Simulation(Alignment(names, codes, DNA, "simulated"), tree, process)


def _braces(values) -> str:
    return "{" + ",".join(f"{value:.12f}" for value in values) + "}"
