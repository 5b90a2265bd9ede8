"""The FreeRate models of `--rates R,I+R`: how many categories are tried, and which models need no fit.

A model's lnL is at most that of any fitted model that contains it, which bounds its score and so its weight. Models
stay unfitted while all of them together could not hold a noticeable share of any criterion's weight.
"""

from collections.abc import Callable, Sequence
from itertools import compress
from typing import NamedTuple

import numpy as np
from msgspec.structs import replace

from phylosel.data.arrays import Floats
from phylosel.engine.coordinates import Optimum
from phylosel.models.candidates import MAX_FREE_RATES, Candidates
from phylosel.models.model import Model, nesting, outermost
from phylosel.models.rates import Rates
from phylosel.selection.contenders import near_least_risk
from phylosel.selection.free_rates import gamma_of
from phylosel.selection.search import Search

Penalty = Callable[[int], float]  # what a criterion adds to -2 lnL for so many parameters; infinite if it is undefined

_NEGLIGIBLE = 1e-3  # of the weight
_HUGE = 1e300  # in place of an infinity that another would be taken from
_CLEAR_GAIN = 25.0  # in lnL: about twice what BIC asks of a category
# The screen: a matrix is taken to gain at most so many times what the leading one gains over gamma rates, plus lnL.
_SCREEN_FACTOR, _SCREEN_SLACK = 1.5, 5.0


class Unfitted(NamedTuple):
    bounded: dict[Model, float]  # the most that its lnL can be
    screened: list[Model]  # only expected to lose


class Growth:
    """The first of the `penalties` decides when to stop adding categories."""

    def __init__(self, search: Search, candidates: Candidates, penalties: Sequence[Penalty], bounds: bool) -> None:
        self._search, self._bounds, self._tops = search, bounds, list(candidates.growing)
        self._models, self._bounded, self._screened = dict.fromkeys(candidates.models), list[Model](), list[Model]()
        growing = (model for model in candidates.models if model.rates in self._tops)
        self._bases = tuple(dict.fromkeys(model.with_rates(self._tops[0]) for model in growing))
        sizes = range(max(model.free_parameters for model in candidates.models) + 2 * MAX_FREE_RATES)
        self._penalties = np.array([list(map(penalty, sizes)) for penalty in penalties])
        # The pilot is the best, under gamma rates, of the bases that no other contains. It is fitted at every count.
        richest = outermost(self._bases)
        self._gamma = dict(zip(richest, search.find(list(map(gamma_of, richest))), strict=True))
        self._pilot = min(richest, key=lambda base: self._score(self._gamma[base]))
        self._unrelated = {base.components: base for base in richest if base.family != self._pilot.family}
        self._anticipate()

    def run(self) -> list[Model]:
        """Fit all that must be, and return those that are new."""
        search, known = self._search, len(self._search.optima)
        # The first step that has anything to do, until none has.
        steps = (self._follow_pilot, self._fit_undecided, search.mend_nesting, self._follow_leader, self._fit_near_risk)
        while any(step() for step in steps):
            pass
        return list(search.optima)[known:]

    def unfitted(self) -> Unfitted:
        optima = self._search.optima
        nested = nesting((*optima, *self._bounded))[len(optima) :, : len(optima)]
        bounds = np.where(nested, [optimum.lnl for optimum in optima.values()], np.inf).min(axis=1)
        return Unfitted(dict(zip(self._bounded, bounds.tolist(), strict=True)), self._screened)

    def _anticipate(self) -> None:
        """Start the pilot's fits that its rate curves show will be needed, so that threads can overlap them."""
        search, models = self._search, [self._pilot.with_rates(top) for top in self._tops]
        search.start(models)
        while models:
            models = [
                model.with_rates(replace(model.rates, categories=model.rates.categories + 1))
                for model in models
                if model.rates.categories < MAX_FREE_RATES and search.expected_gain(model) > _CLEAR_GAIN
            ]
            search.start(models)

    def _follow_pilot(self) -> bool:
        """Add a category where the last one improved the pilot's score."""
        self._search.fit([self._pilot.with_rates(rates) for rates in self._tops])

        def score(top: Rates, fewer: int) -> float:
            optimum = self._search.optima.get(self._pilot.with_rates(replace(top, categories=top.categories - fewer)))
            return self._score(optimum) if optimum else np.inf

        return self._grow([top for top in self._tops if score(top, 0) < score(top, 1)])

    def _follow_leader(self) -> bool:
        """The best model of all must not have the most categories that were tried."""
        return self._grow([min(self._search.optima.values(), key=self._score).model.rates])

    def _grow(self, tops: Sequence[Rates]) -> bool:
        before = list(self._tops)
        for i, top in enumerate(before):
            if top in tops and top.categories < MAX_FREE_RATES:
                self._tops[i] = replace(top, categories=top.categories + 1)
                self._models |= dict.fromkeys(base.with_rates(self._tops[i]) for base in self._bases)
        return self._tops != before

    def _fit_undecided(self) -> bool:
        self._search.fit(models := self._undecided())
        return bool(models)

    def _undecided(self) -> list[Model]:
        """Of the models that could still matter, those that no other contains."""
        optima = self._search.optima
        self._bounded, self._screened = [], []
        unfitted = [model for model in self._models if model not in optima]
        if not unfitted or not self._bounds:
            return unfitted
        models = tuple(self._models)
        lnl = np.array([found.lnl if (found := optima.get(model)) else np.inf for model in models])
        nested = nesting(models)[np.isinf(lnl)]
        proven = np.where(nested, lnl, np.inf).min(axis=1)
        expected = np.array(list(map(self._expected_at_most, unfitted))) if self._unrelated else proven
        shares = self._shares(models, lnl, np.minimum(proven, expected))
        order = np.argsort(shares, kind="stable")
        undecided = np.empty(len(unfitted), bool)
        undecided[order] = shares[order].cumsum() >= _NEGLIGIBLE
        self._bounded = list(compress(unfitted, ~undecided & (proven <= expected)))
        self._screened = list(compress(unfitted, ~undecided & (proven > expected)))
        containers = (nested[:, np.isinf(lnl)] & undecided).sum(axis=1)
        return list(compress(unfitted, undecided & (containers == 1)))

    def _shares(self, models: Sequence[Model], lnl: Floats, bounds: Floats) -> Floats:
        """For each model whose lnL is infinite: its most weight against the others, under any criterion."""
        halves, fitted = self._penalties[:, [model.free_parameters for model in models]] / 2, np.isfinite(lnl)
        totals = np.logaddexp.reduce(lnl[fitted] - halves[:, fitted], axis=1, keepdims=True, initial=-_HUGE)
        return np.exp(np.minimum(np.minimum(bounds, _HUGE) - halves[:, ~fitted] - totals, 0)).max(axis=0)

    def _expected_at_most(self, model: Model) -> float:
        """The screen, for a base of another family than the pilot's, such as another protein matrix."""
        if not (base := self._unrelated.get(model.components)):
            return np.inf
        gain = self._search.optima[self._pilot.with_rates(model.rates)].lnl - self._gamma[self._pilot].lnl
        return self._gamma[base].lnl + max(gain * _SCREEN_FACTOR, gain / _SCREEN_FACTOR) + _SCREEN_SLACK

    def _fit_near_risk(self) -> bool:
        """Decision theory can choose a model of no weight, and no bound rules that out. Its lengths can be guessed."""
        search, models = self._search, self._bounded + self._screened
        if not models or search.coordinates.frozen:
            return False
        rated = [search.optima[self._pilot.with_rates(model.rates)] for model in models]
        guesses = (rated, search.find(list(map(gamma_of, models))), [self._gamma[self._pilot]])
        near = list(compress(models, near_least_risk(search.coordinates, [*search.optima.values()], guesses)))
        search.fit(near)
        return bool(near)

    def _score(self, optimum: Optimum) -> float:
        return self._penalties.item(0, optimum.model.free_parameters) - 2 * optimum.lnl
