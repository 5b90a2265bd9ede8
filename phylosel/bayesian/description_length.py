"""Minimum description length (Rissanen 1996): -lnL + (K / 2) ln(n / 2 pi) + ln of the integral of sqrt(det M).

M is one site's expected Fisher information about the substitution parameters, at the fitted branch lengths. The
branches' own share of the integral is out of reach, and is taken to be the same for all models. The integral is a mean
over random parameters, and each M a mean over sites that are simulated with those.
"""

import math

import numpy as np
from msgspec.structs import replace

from phylosel.data.alignment import Alignment
from phylosel.data.arrays import Floats
from phylosel.data.patterns import compress
from phylosel.data.tree import Tree
from phylosel.engine.coordinates import Coordinates
from phylosel.engine.fitter import Fitter
from phylosel.engine.posterior import dirichlet_constant
from phylosel.engine.rows import build_rows
from phylosel.models.estimates import Fit
from phylosel.models.parameters import Values
from phylosel.models.priors import simplices
from phylosel.simulation.evolution import evolve

ALPHA_RANGE = (0.05, 50.0)
POINTS = 48
_CHANGES, _SITE_RANGE = 150, (500, 20_000)  # the sites that are simulated hold so many changes per parameter
_SHORTEST_CORRECTED = 0.2  # under +ASC, a shorter tree has much the same variable sites, and takes long to give them
# Of an even share. The simulated sites would not show a rarer change, and the ratio hardly varies below it.
_LEAST_SHARE = 0.04
_STEP = 1e-4


def description_length(fit: Fit, sites: int, volumes: list[float]) -> tuple[float, float]:
    """In nats, and its standard error. `volumes` are those of `log_volume`."""
    if (top := max(volumes)) == -math.inf:  # a tree without length tells nothing of some parameter
        return math.nan, math.nan
    terms = np.exp(np.subtract(volumes, top))
    integral, error = top + math.log(terms.mean()), float(terms.std(ddof=1) / terms.mean()) / math.sqrt(len(terms))
    return -fit.lnl + fit.k / 2 * math.log(sites / (2 * math.pi)) + integral, error


def log_volume(fit: Fit, tree: Tree, random: np.random.Generator, sites: int | None = None) -> float:
    """ln(sqrt(det M) / density) at one random point. Its density is near Jeffreys', so the ratio varies little."""
    if not (size := fit.model.free_parameters):
        return 0.0
    tree, model = tree.with_lengths(fit.branch_lengths), fit.model
    length = float(tree.lengths.sum())
    if model.rates.ascertainment and length < _SHORTEST_CORRECTED:
        tree = tree.with_lengths(tree.lengths * _SHORTEST_CORRECTED / length)
        fit = replace(fit, branch_lengths=tuple(tree.lengths.tolist()))
    sites = sites or int(np.clip(_CHANGES * size / max(length, model.rates.ascertainment), *_SITE_RANGE))
    theta, log_density = _random_point(fit, random)
    process = _process(fit, theta)
    alignment = Alignment(tuple(map(str, range(len(tree.tips)))), evolve(process, tree, sites, random), model.alphabet)
    coordinates = Coordinates(build_rows(patterns := compress(alignment, tree.tips), tree))
    centre = coordinates.point(process)
    moved = (coordinates.with_values(model, centre, _values(fit, theta + step)) for step in _STEP * np.eye(size))
    lnl = Fitter(coordinates).pattern_lnls(model, np.array([centre, *moved]))
    scores = (lnl[1:] - lnl[0]) / _STEP
    return np.linalg.slogdet(scores * patterns.weights @ scores.T / sites)[1] / 2 - log_density


def _random_point(fit: Fit, random: np.random.Generator) -> tuple[Floats, float]:
    """Log ratios, the log odds of pinv, and ln alpha; and the log density of drawing them."""
    theta, log_density = list[float](), 0.0
    for sizes in [simplex.sizes for simplex in simplices(fit.model)] + [[1, 1]] * fit.model.rates.invariant:
        shares = np.maximum(random.dirichlet(halves := [0.5] * len(sizes)), _LEAST_SHARE / len(sizes))
        logs = np.log(shares / shares.sum())
        log_density += dirichlet_constant(halves) + logs.sum() / 2
        theta += (logs - np.log(sizes) - logs[-1] + math.log(sizes[-1]))[:-1].tolist()
    if fit.model.rates.kind:
        low, high = map(math.log, ALPHA_RANGE)
        theta, log_density = [*theta, random.uniform(low, high)], log_density - math.log(high - low)
    return np.array(theta), log_density


def _values(fit: Fit, theta: Floats) -> dict[str, Values]:
    ratios, values = iter(np.exp(theta).tolist()), dict[str, list[float]]()
    for block, _, classes, _ in simplices(fit.model):
        own = values.setdefault(block.name, [1.0] * len(block.items))
        for tied, ratio in zip(classes, ratios, strict=False):
            for index in tied:
                own[index] = ratio
        values[block.name] = [value / sum(own) for value in own] if block.relative else own
    if fit.model.rates.invariant:
        values["pinv"] = [(odds := next(ratios)) / (1 + odds)]
    if fit.model.rates.kind:
        values["alpha"] = [next(ratios)]
    return {name: tuple(own) for name, own in values.items()}


def _process(fit: Fit, theta: Floats) -> Fit:
    values = {**fit.values, **_values(fit, theta)}
    values["category_rates"] = fit.model.rates.gamma_rates(*values.get("alpha", ()))
    return Fit(fit.model, values, fit.lnl, fit.branch_lengths)
