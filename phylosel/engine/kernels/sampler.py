"""Hamiltonian Monte Carlo around a normal approximation q of the posterior p.

Under q alone, position and momentum turn in a circle, which needs no small steps. Only ln(p / q) gives kicks (split
HMC; Shahbaba et al. 2014). So where q is good, a quarter turn in one or two steps makes an independent draw.
"""

import math

from phylosel.engine.kernels import compiled
from phylosel.engine.kernels.density import log_density
from phylosel.engine.kernels.vectors import add_multiple, copy, dot
from phylosel.engine.records import ACCEPTANCE, DENSITY, OUTSIDE, Chain, Density, Objective


@compiled
def _evaluate(objective: Objective, density: Density, chain: Chain, draw: int) -> None:
    z, force, figures = chain.positions[draw], chain.forces[draw], chain.figures[draw]
    theta, slope, factor = chain.scratch[0], chain.scratch[1], chain.factor
    for i in range(len(z)):
        theta[i] = chain.mean[i] + dot(factor[i, i:], z[i:]) if chain.steps else z[i]
    value = log_density(objective, density, theta, slope, figures, chain.points[draw], chain.beta > 0.0)
    figures[DENSITY] = value + 0.5 * dot(z, z) if chain.steps and value > OUTSIDE else value
    for i in range(len(z)):
        force[i] = 0.0 if value == OUTSIDE else z[i] if chain.steps else slope[i]
    for i in range(len(z) if chain.steps and chain.beta and value > OUTSIDE else 0):
        add_multiple(force[i:], slope[i], factor[i, i:])


@compiled
def _stay(chain: Chain, draw: int) -> None:
    for rows in (chain.positions, chain.forces, chain.figures, chain.points):
        copy(rows[draw], rows[draw - 1])


@compiled
def sample(objective: Objective, density: Density, chain: Chain, first: int, end: int) -> int:
    """Make the draws from `first` to `end`."""
    for draw in range(first, end):
        z, momentum, force, figures = (
            chain.positions[draw],
            chain.momenta[draw],
            chain.forces[draw],
            chain.figures[draw],
        )
        if not chain.steps:
            _evaluate(objective, density, chain, draw)
            continue
        _stay(chain, draw)
        kick, cosine, sine = 0.5 * chain.beta * chain.turns[draw, 0], chain.turns[draw, 1], chain.turns[draw, 2]
        before, energy = figures[DENSITY], dot(z, z) + dot(momentum, momentum)
        for _ in range(chain.steps):
            add_multiple(momentum, kick, force)
            for i in range(len(z)):
                z[i], momentum[i] = cosine * z[i] + sine * momentum[i], cosine * momentum[i] - sine * z[i]
            _evaluate(objective, density, chain, draw)
            add_multiple(momentum, kick, force)
        gain = chain.beta * (figures[DENSITY] - before) + 0.5 * (energy - dot(z, z) - dot(momentum, momentum))
        if chain.beta and not gain > chain.thresholds[draw]:
            _stay(chain, draw)
        figures[ACCEPTANCE] = math.exp(min(gain, 0.0)) if gain > -math.inf else 0.0
    return 0
