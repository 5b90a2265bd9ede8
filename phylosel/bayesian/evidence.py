"""Every model's evidence: Laplace's approximation screens them all, and sampling settles those in contention."""

import math
import statistics
import zlib
from collections.abc import Callable, Sequence
from typing import NamedTuple

import numpy as np
from msgspec.structs import replace

from phylosel.bayesian.laplace import Mode, find_mode, find_modes, spread_of
from phylosel.bayesian.sampling import Draws, Sampled, Sampler
from phylosel.bayesian.settings import Settings
from phylosel.data.arrays import Floats
from phylosel.engine.coordinates import Coordinates
from phylosel.engine.fitter import Fitter
from phylosel.engine.posterior import Posterior
from phylosel.models.estimates import Fit
from phylosel.models.model import Model
from phylosel.parallel.threads import Threads
from phylosel.ranking.weights import weights_of
from phylosel.results.bayes import LEAST_EFFECTIVE_SIZE, Convergence
from phylosel.selection.pipeline import Progress

_UNSAMPLED = 0.005  # the probability that may be left to Laplace's approximation
_MINOR_MODE = 0.01  # a share of a model's evidence, too small for its convergence to matter
_EFFECTIVE_DRAWS = 800  # for all models together, shared out by probability: the intervals rest on them


class Weighed(NamedTuple):
    """One candidate."""

    fit: Fit  # under the model that is integrated over
    posterior: Posterior
    laplace: float
    figures: Floats  # at the mode
    sampled: Sampled | None = None


def integrated(fit: Fit) -> Fit:
    """Counted frequencies would use the data twice and escape their price. So they get a prior, like ML ones."""
    components = tuple(
        one._replace(frequency_mode="ml") if one.frequency_mode == "counted" else one for one in fit.model.components
    )
    return Fit(Model(components, fit.model.rates), fit.values, fit.lnl, fit.branch_lengths)


def log_evidences(models: Sequence[Weighed], typical: Callable[[list[float]], float] = statistics.median) -> Floats:
    """Laplace's error is much the same in all models, so its figures are shifted as the sampled ones were."""
    offset = typical([model.sampled.log_evidence - model.laplace for model in models if model.sampled] or [0.0])
    return np.array([model.sampled.log_evidence if model.sampled else model.laplace + offset for model in models])


def probabilities_of(log_evidence: Floats) -> Floats:
    return weights_of(-2 * log_evidence)


class Weigher:
    def __init__(
        self, coordinates: Coordinates, workers: Threads[Fitter], settings: Settings, seed: int, progress: Progress
    ) -> None:
        self._coordinates, self._workers, self._progress = coordinates, workers, progress
        self._settings, self._seed = settings, seed

    def screen(self, fits: Sequence[Fit]) -> list[Weighed]:
        """The `fits` come best first. The first of each rate model and frequency mode lends the others curvature."""
        submit, priors, fits = self._workers.submit, self._settings.priors, list(map(integrated, fits))
        self._progress("Approximating the evidence", 0, len(fits))
        spread, leaders, tasks = submit(spread_of, fits[0], priors).result(), {}, []
        for fit in fits:
            posterior = Posterior(self._coordinates, fit.model, priors, spread)
            group = (fit.model.rates, fit.frequency_mode)
            if group not in leaders:
                leaders[group] = submit(find_mode, posterior, fit)
            tasks.append((posterior, fit, leaders[group]))

        def follow(fitter: Fitter, posterior: Posterior, fit: Fit, leader: Mode) -> Weighed:
            mode = leader if leader.posterior is posterior else find_mode(fitter, posterior, fit, leader)
            return Weighed(fit, posterior, mode.log_evidence, mode.figures)

        screened = list[Weighed]()
        for pending in [submit(follow, posterior, fit, leader.result()) for posterior, fit, leader in tasks]:
            screened.append(pending.result())
            self._progress("Approximating the evidence", len(screened), len(fits))
        return screened

    def settle(self, models: list[Weighed], required: Sequence[int], level: float) -> list[Weighed]:
        """Sample the `required` ones, the best two, and the others from the top down until little is left."""
        models, left = list(models), min(_UNSAMPLED, max(1 - level, _UNSAMPLED / 5))
        while True:
            evidence = log_evidences(models, max)  # on saturated data, Laplace's error differs by whole units
            probabilities = probabilities_of(evidence)
            order = np.argsort(-evidence, kind="stable")
            remaining = probabilities[order][::-1].cumsum()[::-1]
            wanted = dict.fromkeys([*order[:2].tolist(), *order[remaining > left].tolist(), *required])
            waiting = [i for i in wanted if not models[i].sampled]
            done = sum(model.sampled is not None for model in models)
            self._progress("Sampling", done, done + len(waiting))
            if not waiting:
                return models
            models[waiting[0]] = self._sample(models[waiting[0]], probabilities_of(log_evidences(models))[waiting[0]])

    def _sample(self, model: Weighed, probability: float) -> Weighed:
        """An error in the log evidence moves a probability p by p (1 - p) times as much, so close races get more."""
        error = self._settings.error / max(1, 12 * probability * (1 - probability))
        modes = self._workers.submit(find_modes, model.posterior, model.fit).result()
        laplace = np.array([mode.log_evidence for mode in modes])
        effective, seed = max(_EFFECTIVE_DRAWS * probability, LEAST_EFFECTIVE_SIZE), zlib.crc32(model.fit.name.encode())
        parts = [
            Sampler(mode, self._workers, (self._seed, seed, number)).run(error / math.sqrt(share), effective * share)
            for number, (mode, share) in enumerate(zip(modes, probabilities_of(laplace).tolist(), strict=True))
        ]
        return model._replace(laplace=float(np.logaddexp.reduce(laplace)), sampled=_pooled(parts))


def _pooled(parts: list[Sampled]) -> Sampled:
    """Of several modes, with draws in proportion to their evidence."""
    evidence = np.array([part.log_evidence for part in parts])
    shares = probabilities_of(evidence).tolist()
    total = min(part.draws.control.shape[1] / share for part, share in zip(parts, shares, strict=True) if share)
    picks = [
        np.linspace(0, part.draws.control.shape[1] - 1, round(total * share)).round().astype(int)
        for part, share in zip(parts, shares, strict=True)
    ]
    columns = zip(
        *([column[:, own] for column in part.draws] for part, own in zip(parts, picks, strict=True)), strict=True
    )
    checks = [part.convergence for part, share in zip(parts, shares, strict=True) if share > _MINOR_MODE]
    convergence: Convergence = replace(
        min(checks, key=lambda check: (check.converged, check.effective_size)),
        r_hat=max(check.r_hat for check in checks),
        draws=sum(part.convergence.draws for part in parts),
        modes=len(parts),
    )
    se = math.hypot(*(share * part.se for part, share in zip(parts, shares, strict=True)))
    draws = Draws(*(np.concatenate(own, axis=1) for own in columns))
    return Sampled(float(np.logaddexp.reduce(evidence)), se, draws, convergence)
