"""Sample one mode until its evidence is known well enough.

A warm-up fits the normal approximation to the posterior, and the number of steps to the sampler. Both then stay fixed.
Each chain is a task with random numbers of its own, so nothing depends on the threads.
"""

import math
from collections.abc import Sequence
from itertools import count
from typing import NamedTuple

import numpy as np

from phylosel.bayesian.bridge import bridge
from phylosel.bayesian.convergence import effective_size, r_hat, ranks
from phylosel.bayesian.laplace import Mode
from phylosel.data.arrays import Floats
from phylosel.engine.fitter import Fitter
from phylosel.engine.posterior import Normal, Trace, draw
from phylosel.engine.records import ACCEPTANCE, DENSITY, LOG_LIKELIHOOD, OUTSIDE
from phylosel.parallel.threads import Threads
from phylosel.results.bayes import CHAINS, LEAST_EFFECTIVE_SIZE, MOST_R_HAT, Convergence

MOST_DRAWS = 4000  # per chain
_MOST_EVALUATIONS, _USUAL_ERROR = 4e5, 0.03  # for one mode, unless a smaller error is wanted
_WARM_UP, _MOST_WARM_UPS = (20, 40), 4  # the draws per chain of the first and of each later stage
_FIRST_DRAWS, _BURN_IN, _MOST_KEPT = 60, 8, 1000  # per chain
_MOST_AT_ONCE = 2e6  # numbers in one array of a trace
_REJECTED, _FIRST_STEPS, _MOST_STEPS = 0.2, 2, 40
_ANGLES = (0.35 * math.pi, 0.65 * math.pi)  # about a quarter turn
_CAREFUL, _SHORTER = 0.1, 5  # this share of the draws turn so much less, which frees a chain from a steep corner
_RUNG_SPREAD, _MOST_RUNGS = 2.0, 20  # the standard deviation of the log ratio between neighbouring rungs
_VARIANCE_RANGE = (0.3, 9.0)  # of the posterior against the normal's, that one stage may believe


class Draws(NamedTuple):
    """Of the posterior, by [chain, draw]."""

    points: Floats
    figures: Floats
    control: Floats  # z . grad ln p + dimensions, which follows lnL closely and has the known mean 0 (Stein)


class Sampled(NamedTuple):
    log_evidence: float
    se: float
    draws: Draws
    convergence: Convergence


class Sampler:
    def __init__(self, mode: Mode, workers: Threads[Fitter], seed: Sequence[int]) -> None:
        self._posterior, self._normal, self._workers = mode.posterior, mode.normal(), workers
        self._seed, self._streams, self._steps = seed, count(), _FIRST_STEPS

    def run(self, error: float, effective: float) -> Sampled:
        """Until the standard error is below `error`, and the draws are worth so many; or until it gives up."""
        ends, rungs = self._warm_up()
        betas = np.linspace(0, 1, rungs + 1).tolist()
        affordable = _MOST_EVALUATIONS * max(1, _USUAL_ERROR / error) ** 2 / (CHAINS * rungs * self._steps)
        most = min(max(round(affordable), 4 * _FIRST_DRAWS), MOST_DRAWS)
        ladder = self._extend(dict.fromkeys(betas, ends), _BURN_IN)
        log_ratios: list[list[Floats]] = [[] for _ in betas]
        kept, stride, made, wanted = [self._posterior.blank(0)] * CHAINS, 1, 0, _FIRST_DRAWS
        while True:
            while made < wanted:
                more = stride * math.ceil(min(wanted - made, _MOST_AT_ONCE / self._posterior.size) / stride)
                ladder, made = self._extend(ladder, more), made + more
                for own, chains in zip(log_ratios, ladder.values(), strict=True):
                    own.append(np.array([chain.figures[:, DENSITY] for chain in chains]))
                fresh = [chain.rows(slice(stride - 1, None, stride)) for chain in ladder[1.0]]
                kept = list(map(Trace.followed_by, kept, fresh, strict=True))
                while len(kept[0].figures) > _MOST_KEPT:
                    kept, stride = [chain.rows(slice(1, None, 2)) for chain in kept], 2 * stride
            log_ratio, se = bridge([np.hstack(own) for own in log_ratios])
            convergence = self._convergence(trace := _stacked(kept), made, rungs)
            short = max((se / error) ** 2, effective / convergence.effective_size, 1 if convergence.converged else 2)
            if short <= 1 or made >= most:
                break
            wanted = min(math.ceil(made * min(1.2 * short, 4)), most)
        control = ((trace.forces - trace.positions) * trace.positions).sum(axis=2) + self._posterior.size
        walled = math.isfinite(self._posterior.wall.lowest) or math.isfinite(self._posterior.wall.highest)
        log_evidence = log_ratio + self._normal.log_volume + self._posterior.log_constant
        return Sampled(log_evidence, se, Draws(trace.points, trace.figures, control * (not walled)), convergence)

    def _warm_up(self) -> tuple[list[Trace], int]:
        """Return a place for each chain to start, and the number of rungs above the normal."""
        chains = [self._posterior.blank(1)] * CHAINS
        for stage in range(_MOST_WARM_UPS):
            chains = self._extend({1.0: chains}, _WARM_UP[stage > 0])[1.0]
            z, forces, figures, _ = _stacked([chain.rows(slice(_BURN_IN // 2, None)) for chain in chains])
            # A chain that began where the posterior is far steeper than the normal is stuck, and joins the others.
            acceptance = figures[:, :, ACCEPTANCE].mean(axis=1) * (figures[:, 0, DENSITY] > OUTSIDE)
            moving = acceptance >= acceptance.max() / 3
            chains = [
                chain if free else chains[acceptance.argmax()] for chain, free in zip(chains, moving, strict=True)
            ]
            z, forces, figures, rejected = z[moving], forces[moving], figures[moving], 1 - acceptance[moving].mean()
            # The share that is rejected goes as the square of the step.
            factor = 3 if rejected > 0.7 else math.sqrt(rejected / _REJECTED)
            self._steps = min(max(math.ceil(self._steps * factor), 1), _MOST_STEPS)
            if rejected < 0.7:
                chains = self._adapt(z.reshape(-1, z.shape[2]), forces.reshape(-1, z.shape[2]), chains)
                if stage and rejected < 2 * _REJECTED and moving.all():
                    break
        low, high = np.quantile(figures[:, :, DENSITY], [0.16, 0.84])
        return chains, min(max(math.ceil((high - low) / 2 / _RUNG_SPREAD), 1), _MOST_RUNGS)

    def _adapt(self, z: Floats, forces: Floats, chains: list[Trace]) -> list[Trace]:
        """Move the normal to the draws' mean, their variances, and their covariance among the parameters.

        By Stein's identities the mean of z is that of the forces, and its covariance is I plus that of z and the
        forces. Those have no noise where the posterior is normal.
        """
        (mean, factor), b, shift = self._normal, self._posterior.branches, forces.mean(axis=0)
        z, forces = z - z.mean(axis=0), forces - shift
        scales = np.sqrt((1 + (z * forces)[:, :b].mean(axis=0)).clip(*_VARIANCE_RANGE))
        excess = z[:, b:].T @ forces[:, b:] / len(z)
        values, vectors = np.linalg.eigh((excess + excess.T) / 2)
        covariance = vectors * (1 + values).clip(*_VARIANCE_RANGE) @ vectors.T
        upper = np.linalg.cholesky(covariance[::-1, ::-1])[::-1, ::-1]
        self._normal = Normal(mean + factor @ shift, np.hstack([factor[:, :b] * scales, factor[:, b:] @ upper]))
        moved = [self._posterior.blank(1) for _ in chains]
        for start, chain in zip(moved, chains, strict=True):
            end = chain.positions[-1] - shift
            start.positions[0] = [*end[:b] / scales, *np.linalg.solve(upper, end[b:])]
        return self._extend({1.0: moved}, None)[1.0]

    def _extend(self, ladder: dict[float, list[Trace]], draws: int | None) -> dict[float, list[Trace]]:
        """The next draws of each chain of each rung."""
        pending = {
            beta: [self._workers.submit(self._draw, beta, draws, chain, next(self._streams)) for chain in chains]
            for beta, chains in reversed(ladder.items())
        }
        return {beta: [task.result() for task in pending[beta]] for beta in ladder}

    def _draw(self, fitter: Fitter, beta: float, draws: int | None, start: Trace, stream: int) -> Trace:
        """With no number of `draws`, the start itself is evaluated."""
        random = np.random.default_rng([*self._seed, stream])
        if draws and beta:
            angles, steps = random.uniform(*_ANGLES, draws), math.ceil(self._steps * math.sqrt(beta))
            angles[random.random(draws) < _CAREFUL] /= _SHORTER
        else:  # under the normal alone, a quarter turn is an independent draw
            angles, steps = np.full(draws, math.pi / 2) if draws else np.zeros(1), 1
        return draw(fitter, self._posterior, self._normal, beta, angles, steps, start, random)

    def _convergence(self, trace: Trace, draws: int, rungs: int) -> Convergence:
        """The worst over lnL, ln(p / q) and the parameters."""
        b = self._posterior.branches
        parameters = trace.positions[:, :, b:] @ self._normal.factor[b:, b:].T
        watched = np.concatenate([trace.figures[:, :, [DENSITY, LOG_LIKELIHOOD]], parameters], axis=2)
        ranked = [ranks(figure) for figure in watched.transpose(2, 0, 1)]
        worst, size = max(map(r_hat, ranked)), min(map(effective_size, ranked))
        acceptance = float(trace.figures[:, :, ACCEPTANCE].mean())
        converged = worst <= MOST_R_HAT and size >= LEAST_EFFECTIVE_SIZE and acceptance > 0.05
        return Convergence(converged, worst, size, CHAINS * draws, acceptance, rungs + 1)


def _stacked(chains: Sequence[Trace]) -> Trace:
    """By [chain, draw]."""
    return Trace(*map(np.array, zip(*chains, strict=True)))
