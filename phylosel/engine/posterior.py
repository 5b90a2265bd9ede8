"""One model's posterior, in unbounded coordinates that make it nearly normal.

They are, in order: one per branch, pinv, ln(tree length), ln alpha, and the log ratios of each `Simplex`.

A branch's share of the tree is v / sum(v). The sum itself has no meaning, and is given the gamma prior that makes the
v nearly independent. Each is then about gamma distributed, as is -ln(1 - pinv), and so its cube root is about normal
(Wilson and Hilferty 1931). With v = scale softplus(coordinate) ** 3 that holds even for a branch without changes.
"""

import math
from functools import cached_property
from typing import NamedTuple

import numpy as np
from msgspec import Struct

from phylosel.data.arrays import Floats
from phylosel.engine import records
from phylosel.engine.coordinates import Coordinates
from phylosel.engine.fitter import Fitter
from phylosel.engine.layout import layout_of
from phylosel.engine.records import Chain, Density
from phylosel.models.estimates import Estimates, Fit
from phylosel.models.model import Model
from phylosel.models.priors import Priors, Simplex, simplices

_KNEE = 3.5**3  # a scale is variance / mean over this: then ln p differs least from a parabola
_PINV_SCALE = 0.1 / _KNEE
# Where a search for the mode starts, whatever the ML estimate: the prior keeps the mode away from the limits.
_LEAST_PINV, _ALPHA_RANGE, _MOST_LOG_RATIO = 0.01, (0.05, 10.0), 7.0


class Trace(NamedTuple):
    """A row per draw, as in `records.Chain`."""

    positions: Floats
    forces: Floats
    figures: Floats
    points: Floats

    def followed_by(self, later: Trace) -> Trace:
        return Trace(*map(np.concatenate, zip(self, later, strict=True)))

    def rows(self, chosen: slice) -> Trace:
        return Trace(*(column[chosen].copy() for column in self))


class Normal(NamedTuple):
    mean: Floats
    factor: Floats  # upper triangular; the covariance is factor @ factor.T

    @property
    def log_volume(self) -> float:
        """-ln of the density at the mean."""
        return float(np.log(self.factor.diagonal()).sum()) + len(self.mean) / 2 * math.log(2 * math.pi)


class Wall(NamedTuple):
    """Confines a posterior to the part that belongs to one of several modes."""

    coordinate: int = 0
    lowest: float = -math.inf
    highest: float = math.inf


class Spread(NamedTuple):
    """About how far the branches' v vary. Any values give the same evidence; good ones give it sooner."""

    ratios: Floats  # variance / mean
    changes: float  # 1 / the variance of their sum, which has a mean of 1


class Posterior(Struct, frozen=True, eq=False, dict=True):
    coordinates: Coordinates
    model: Model
    priors: Priors
    spread: Spread
    wall: Wall = Wall()

    @property
    def branches(self) -> int:
        return len(self.spread.ratios)

    @property
    def length_at(self) -> int:
        """ln alpha comes next, if there is one."""
        return self.branches + self.model.rates.invariant

    @property
    def size(self) -> int:
        return self._starts[-1]

    @cached_property
    def _simplices(self) -> list[Simplex]:
        return simplices(self.model)

    @cached_property
    def _starts(self) -> list[int]:
        first = self.length_at + 1 + (self.model.rates.kind == "G")
        return np.cumsum([first, *(len(simplex.classes) for simplex in self._simplices)]).tolist()

    @cached_property
    def _scales(self) -> Floats:
        return np.append(self.spread.ratios / _KNEE, [_PINV_SCALE] * self.model.rates.invariant)

    @cached_property
    def _sources(self) -> list[int]:
        layout = layout_of(self.model)
        sources = [-1] * layout.size
        for simplex, start in zip(self._simplices, self._starts, strict=False):
            for ratio, tied in enumerate(simplex.classes, start):
                for index in tied:
                    sources[layout.places[simplex.block.name].start + index] = ratio
        return sources

    @cached_property
    def log_constant(self) -> float:
        """What the kernel leaves out of ln(likelihood x prior)."""
        return self.prior_terms(self.priors)[1] + _gamma_constant(self.spread.changes, self.spread.changes)

    def prior_terms(self, priors: Priors) -> tuple[Floats, float]:
        """The log prior is figures @ the first + the second, and a Jacobian that is the same for any priors."""
        powers, rates = np.zeros(records.SIMPLICES + len(self._simplices)), self.model.rates
        (shape, rate), (each,) = priors.tree_length, priors.branch_shares
        powers[[records.LN_LENGTH, records.LENGTH, records.LN_SHARES]] = shape, -rate, each
        constant = _gamma_constant(shape, rate) + math.lgamma(self.branches * each) - self.branches * math.lgamma(each)
        if rates.invariant:
            powers[[records.LN_PINV, records.LN_VARIABLE]] = priors.pinv
            constant += dirichlet_constant(list(priors.pinv))
        if rates.kind:
            powers[[records.LN_ALPHA, records.ALPHA]] = priors.alpha[0], -priors.alpha[1]
            constant += _gamma_constant(*priors.alpha)
        for place, simplex in enumerate(self._simplices, records.SIMPLICES):
            [powers[place]] = [each] = getattr(priors, simplex.prior)
            constant += dirichlet_constant([each * size for size in simplex.sizes])
        return powers, constant

    def near(self, fit: Fit) -> Floats:
        """Coordinates from which the mode is soon reached: the ML estimates, with one more change on each branch."""
        lengths, values = np.array(fit.branch_lengths), fit.values
        changes = lengths * self.coordinates.exposure(lengths) + 1
        positives = [
            *changes / changes.sum(),
            *(-math.log1p(-max(pinv, _LEAST_PINV)) for pinv in values.get("pinv", ())),
        ]
        logs = [max(lengths.sum(), 1 / self.coordinates.sites), *np.clip(values.get("alpha", ()), *_ALPHA_RANGE)]
        for block, _, classes, unit in self._simplices:
            own = values[block.name]
            logs += [own[tied[0]] / (own[unit[0]] if unit else 1) for tied in classes]
        theta = np.concatenate([self.with_positives(np.array(positives)), np.log(logs)])
        theta[self._starts[0] :] = theta[self._starts[0] :].clip(-_MOST_LOG_RATIO, _MOST_LOG_RATIO)
        return theta

    def with_positives(self, values: Floats) -> Floats:
        """The first coordinates, from the branches' v and -ln(1 - pinv)."""
        soft = np.cbrt(values / self._scales)
        return soft + np.log(-np.expm1(-soft))

    def positives(self, theta: Floats) -> Floats:
        return self._scales * np.logaddexp(0, theta[: self.length_at]) ** 3

    def rough_errors(self, fitter: Fitter, fit: Fit) -> Floats:
        """Of each coordinate, from the numbers of sites and changes."""
        coordinates, sources = self.coordinates, np.array(self._sources)
        guess = fitter.guess_curvature(self.model, coordinates.point(fit)).diagonal[coordinates.branches :]
        variances = np.full(self.size, 0.5)
        variances[self.length_at : self._starts[0]] = [1, 8][: self._starts[0] - self.length_at]
        variances[self.length_at : self._starts[0]] /= self.spread.changes
        variances[sources[sources >= 0]] = guess[sources >= 0]
        return np.sqrt(np.minimum(variances, 1))

    def estimates(self, points: Floats, figures: Floats) -> tuple[Estimates, Floats]:
        """Of draws: estimates in which each value is an array over them, and lengths by [draw, branch]."""
        coordinates, layout = self.coordinates, layout_of(self.model)
        own = points[:, coordinates.branches :].T
        values = {block.name: np.array(block.fixed) for block in self.model.blocks if block.fixed}
        values |= {"pinv": -np.expm1(-own[[records.PINV]])} if self.model.rates.invariant else {}
        values |= {"alpha": figures.T[[records.ALPHA]]} if self.model.rates.kind else {}
        for block, place in layout.blocks:
            if block.name not in values:
                ratios = np.exp(own[place])
                values[block.name] = ratios / ratios.sum(axis=0) if block.relative else ratios
        shares = np.maximum(np.square(points[:, coordinates.table.branch_index]) - coordinates.offset, 0)
        return Estimates(self.model, values), shares * np.exp(own[records.SCALE])[:, None]  # type: ignore[arg-type]

    def blank(self, count: int) -> Trace:
        """Room for so many draws. A chain that starts from such a row takes its first move."""
        figures = np.zeros((count, records.SIMPLICES + len(self._simplices)))
        figures[:, records.DENSITY] = records.OUTSIDE
        points, (lower, upper) = np.zeros((count, self.coordinates.size(self.model))), layout_of(self.model).bounds
        points[:, self.coordinates.branches :] = lower * (lower == upper)
        return Trace(np.zeros((count, self.size)), np.zeros((count, self.size)), figures, points)

    def density(self) -> Density:
        """With scratch of its own."""
        sizes = [size for simplex in self._simplices for size in simplex.sizes[:-1]]
        return Density(
            self.coordinates.table.branch_index,
            self._scales,
            np.array(self._sources),
            np.array(self._starts),
            np.array([0.0] * self._starts[0] + sizes),
            np.array([simplex.sizes[-1] for simplex in self._simplices], float),
            self.prior_terms(self.priors)[0],
            np.empty((2, self.length_at)),
            np.empty(self.coordinates.size(self.model)),
            self.spread.changes,
            *self.wall,
        )


class Evaluator:
    """A posterior's density at one point after another. It has the fitter to itself meanwhile."""

    def __init__(self, fitter: Fitter, posterior: Posterior) -> None:
        self.last, self._check, size = posterior.blank(1), fitter.check, posterior.size
        unused = np.zeros((1, size))
        chain = Chain(unused[0], unused, 1.0, 0, unused, unused[0], unused, *self.last, np.empty((2, size)))
        records_ = fitter.objective(posterior.model), posterior.density(), chain
        self._sample = records.SAMPLE.bind(*records_, states=posterior.model.alphabet.size)

    def __call__(self, theta: Floats) -> tuple[float, Floats]:
        """ln p without the `log_constant`, and its gradient."""
        self.last.positions[0] = theta
        self._sample(0, 1)
        self._check()
        return self.last.figures.item(0, records.DENSITY), self.last.forces[0].copy()


def draw(
    fitter: Fitter,
    posterior: Posterior,
    normal: Normal,
    beta: float,
    angles: Floats,
    steps: int,
    start: Trace,
    random: np.random.Generator,
) -> Trace:
    """Continue a chain from `start` by one draw for each of the `angles`, through which it turns in so many steps."""
    trace, turn = posterior.blank(len(angles) + 1), np.append(0.0, angles) / steps
    for column, earlier in zip(trace, start, strict=True):
        column[0] = earlier[-1]
    turns = np.column_stack([turn, np.cos(turn), np.sin(turn)])
    inputs = turns, -random.standard_exponential(len(turn)), random.standard_normal(trace.positions.shape)
    chain = Chain(*normal, beta, steps, *inputs, *trace, np.empty((2, posterior.size)))
    objective, states = fitter.objective(posterior.model), posterior.model.alphabet.size
    sample, per_call = (
        records.SAMPLE.bind(objective, posterior.density(), chain, states=states),
        fitter.evaluations_per_call(),
    )
    for first in range(1, len(turn), each := math.ceil(per_call / steps)):
        sample(first, min(first + each, len(turn)))
        fitter.check()
    return Trace(*(column[1:] for column in trace))


def dirichlet_constant(concentrations: list[float]) -> float:
    return math.lgamma(sum(concentrations)) - sum(map(math.lgamma, concentrations))


def _gamma_constant(shape: float, rate: float) -> float:
    return shape * math.log(rate) - math.lgamma(shape)
