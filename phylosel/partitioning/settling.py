"""The last stage: the models of a scheme and the branch lengths that they share, fitted to each other."""

import hashlib
import math
import random
from collections.abc import Callable, Mapping, Sequence
from functools import partial
from itertools import count

import numpy as np
from msgspec.structs import replace

from phylosel.data.arrays import Floats
from phylosel.data.tree import Tree
from phylosel.models.estimates import Fit
from phylosel.models.model import Model
from phylosel.partitioning.joint import Joint, fit_jointly
from phylosel.partitioning.scoring import Scoring
from phylosel.partitioning.subset_fitter import Group, SubsetFitter
from phylosel.partitioning.subsets import LENGTHS_WORTH, OTHER_OPTIMUM, Shortlist, SubsetData, rechoose
from phylosel.selection.restarts import FEW_TAXA, VERY_LONG

_TOLERANCE, _TRIAL_TOLERANCE = 5e-4, 0.01  # in lnL
_WORTH_A_CHANGE = 2e-3  # in the score; any less is within the precision of a fit
_WORTH_A_TURN = 2 * OTHER_OPTIMUM  # in the score
_LEAST_MARGIN = 0.3  # in the score; a subset that cannot move the lengths by more gets no trials
_NEARLY_TIED = 1.0  # in the score; such a runner-up may lead at another optimum of the lengths
_MOST_SHAKEN = 6  # sets of models, which bounds the cost where many are tied
_MOVED = 0.1  # of the tree's length; after less, a subset's runners-up are the only models that could overtake it
_MOST_TURNS = 20  # lengths at their upper bound could otherwise trade places for ever
_SHAKES, _FEW_SUBSETS = 3, 12  # restarts from other lengths, for few taxa in up to so many subsets

Fits = dict[Group, list[Fit]]  # each subset's model, and then its runners-up


def settle(fitter: SubsetFitter, score: Scoring, scheme: Mapping[Group, Shortlist]) -> tuple[Tree, Fits]:
    settling = _Settling(fitter, score, scheme)
    settling.run()
    return settling.tree, dict(zip(scheme, settling.fits, strict=True))


class _Settling:
    def __init__(self, fitter: SubsetFitter, score: Scoring, scheme: Mapping[Group, Shortlist]) -> None:
        self._fitter, self._score, self._groups = fitter, score, list(scheme)
        self._length_parameters = sum(choice.length_parameters for choice in scheme.values())
        self._subsets = [fitter.subset(group) for group in scheme]
        self._stages = count()
        self.tree, self.fits = fitter.tree, [list(choice.fits) for choice in scheme.values()]

    def run(self) -> None:
        """Fit the lengths to the models and choose the models on those lengths, until neither helps."""
        if self._fitter.branches == "separate":
            self._rechoose(afresh=True)
            while self._promote():
                pass
            return
        searched: Tree | None = None  # the lengths on which all candidates were last fitted
        for _ in range(_MOST_TURNS):
            call = partial(fit_jointly, self._on(self.tree.lengths), self._winners, _TOLERANCE, self._fitter.runner.map)
            self._adopt(self._run("Fitting the scheme jointly", [call], Joint)[0])
            before = self._scored(self._winners)
            afresh = searched is None or _distance(searched, self.tree) > _MOVED
            searched = self.tree if afresh else searched
            self._rechoose(afresh)
            if self._promote() or self._scored(self._winners) < before - _WORTH_A_TURN:
                continue
            trials = self._run("Trying other models jointly", self._trials(), Joint)
            best = min(trials, key=lambda joint: self._scored(joint.fits), default=None)
            if not best or self._scored(best.fits) > self._scored(self._winners) - _WORTH_A_TURN:
                return
            self._adopt(best)
        self._rechoose(afresh=False)

    def _rechoose(self, afresh: bool) -> None:
        supermatrix, penalty = self._fitter.supermatrix, self._fitter.penalty
        calls = [
            partial(rechoose, data, own, supermatrix.candidates_for(group) if afresh else None, penalty)
            for group, data, own in zip(self._groups, self._on(self.tree.lengths), self.fits, strict=True)
        ]
        self.fits = self._run("Choosing models again", calls, list[Fit])

    def _promote(self) -> bool:
        """Put first, subset by subset, the model that gives the scheme its best score. Return whether any changed."""
        k, changed = self._length_parameters + sum(fit.model.free_parameters for fit in self._winners), False
        for own in self.fits:
            k -= own[0].model.free_parameters
            scores = [self._score(fit.lnl, k + fit.model.free_parameters) for fit in own]
            if min(scores) < scores[0] - _WORTH_A_CHANGE:
                own.insert(0, own.pop(scores.index(min(scores))))
                changed = True
            k += own[0].model.free_parameters
        return changed

    def _trials(self) -> list[Callable[[], Joint]]:
        """The lengths suit the present models, so a close runner-up gets a joint fit of its own.

        A subset bends the lengths about as far as its share of the substitutions on unsaturated branches. But where
        few taxa leave a branch very long, the others hardly resist.
        """
        winners, subsets, trials = self._winners, self._on(self.tree.lengths), list[Callable[[], Joint]]()
        telling = [sum(length / (1 + length**2) for length in fit.branch_lengths) for fit in winners]
        changes = [data.alignment.sites * length for data, length in zip(subsets, telling, strict=True)]
        small = len(self.tree.tips) <= FEW_TAXA and len(subsets) <= _FEW_SUBSETS
        close, loose = [winners], small and max(max(fit.branch_lengths) for fit in winners) > VERY_LONG
        for number, own in enumerate(self.fits):
            margin = LENGTHS_WORTH * (1 if loose else min(2 * changes[number] / sum(changes), 1))
            for rival in own[1:] if margin > _LEAST_MARGIN else ():
                models = [*winners[:number], rival, *winners[number + 1 :]]
                if (behind := self._scored(models) - self._scored(winners)) < margin:
                    trials.append(partial(fit_jointly, subsets, models, max(_TRIAL_TOLERANCE, behind / 100)))
                if behind < _NEARLY_TIED:
                    close.append(models)
        if small:
            stream, lengths = random.Random(0), self.tree.lengths + 0.3 * self.tree.lengths.mean()
            for models in close[:_MOST_SHAKEN] * _SHAKES:
                shaken = self._on(lengths * [stream.lognormvariate(0, 1) for _ in lengths])
                trials.append(partial(fit_jointly, shaken, models, _TRIAL_TOLERANCE))
            # Another rate model can need quite other lengths, however far behind it is on these.
            for number, own in enumerate(self.fits):
                for fit in {fit.model.components: fit for fit in own[1::-1]}.values():
                    for model in self._fitter.supermatrix.candidates_for(self._groups[number]).models:
                        if model.components == fit.model.components and _is_no_richer(model, fit.model):
                            models = [*winners[:number], replace(fit, model=model), *winners[number + 1 :]]
                            trials.append(partial(fit_jointly, subsets, models, _TRIAL_TOLERANCE))
        return trials

    def _adopt(self, joint: Joint) -> None:
        self.tree = self.tree.with_lengths(joint.lengths)
        self.fits = [
            [fit, *(other for other in own if other.model != fit.model)]
            for fit, own in zip(joint.fits, self.fits, strict=True)
        ]

    @property
    def _winners(self) -> list[Fit]:
        return [own[0] for own in self.fits]

    def _scored(self, fits: Sequence[Fit]) -> float:
        k = self._length_parameters + sum(fit.model.free_parameters for fit in fits)
        return self._score(math.fsum(fit.lnl for fit in fits), k)

    def _on(self, lengths: Floats) -> list[SubsetData]:
        return [replace(data, tree=self.tree.with_lengths(lengths)) for data in self._subsets]

    def _run[Value](self, stage: str, calls: Sequence[Callable[[], Value]], kind: type[Value]) -> list[Value]:
        """A checkpoint knows each call by the scheme and by its place in the sequence of calls."""
        occasion = hashlib.sha256(repr((self._groups, next(self._stages))).encode()).hexdigest()
        keys = [(occasion, number) for number in range(len(calls))]
        return self._fitter.runner.run(stage, keys, lambda key: calls[key[1]], kind) if calls else []


def _is_no_richer(model: Model, other: Model) -> bool:
    return model != other and model.rates.kind != "R" and model.free_parameters <= other.free_parameters


def _distance(first: Tree, second: Tree) -> float:
    return float(np.abs(first.lengths / first.lengths.sum() - second.lengths / second.lengths.sum()).sum())
