"""Merge subsets while the partitioning's score improves (Lanfear et al. 2012, 2014).

A pair is first screened under one rich model. Only a pair that might win gets all the candidates, and only a merge
that then improves the score is made.
"""

import math
from collections.abc import Iterator, Sequence
from itertools import combinations

import numpy as np

from phylosel.data.arrays import Floats
from phylosel.models.estimates import Fit
from phylosel.options import FEW_SUBSETS
from phylosel.partitioning.scoring import Scoring
from phylosel.partitioning.subset_fitter import Group, Pair, SubsetFitter, union
from phylosel.partitioning.subsets import Shortlist
from phylosel.results.partitioning import Step

_NEIGHBOURS = 10


class Merger:
    """A partitioning with the best model for each subset, and the steps that led to it."""

    def __init__(self, fitter: SubsetFitter, score: Scoring, groups: Sequence[Group]) -> None:
        self._fitter, self._score = fitter, score
        self.subsets = dict(zip(groups, fitter.choose("Choosing models", groups), strict=True))
        self.steps: list[Step] = []
        self._record_step()

    def run(self, search: str) -> None:
        while True:
            greedy = search == "greedy" or (search == "auto" and len(self.subsets) <= FEW_SUBSETS)
            pairs, before = self._best_pair() if greedy else self._close_pairs(), len(self.subsets)
            for pair in pairs:
                if self._true_gains([pair])[0] > 0:  # under AICc, the merges before it change its gain
                    self._merge(pair)
            if len(self.subsets) == before:
                return

    def _best_pair(self) -> list[Pair]:
        """Greedy: the best of all merges.

        No model can beat the likelihood of one that contains it, nor have fewer parameters than the simplest. That
        bounds each pair's gain, so pairs are tried in the order of their bounds until none could overtake the best.
        With FreeRate or protein matrices no model contains all, and this is only a generous screen.
        """
        supermatrix = self._fitter.supermatrix
        pairs = [pair for groups in self._by_kind() for pair in combinations(groups, 2)]
        fewest = {kind: min(m.free_parameters for m in found.models) for kind, found in supermatrix.candidates.items()}
        bounds = self._screened_gains(pairs, [fewest[supermatrix.kind(pair[0])] for pair in pairs])
        best, best_gain = [], 0.0
        for pair in sorted(bounds, key=lambda pair: -bounds[pair]):
            if bounds[pair] <= best_gain:
                break
            if (gain := self._true_gains([pair])[0]) > best_gain:
                best, best_gain = [pair], gain
        return best

    def _close_pairs(self) -> list[Pair]:
        """Relaxed clustering: among near neighbours, the better half of the disjoint merges that look good."""
        pairs = [pair for groups in self._by_kind() for pair in self._neighbours(groups)]
        sizes = [max(self.subsets[group].best.model.free_parameters for group in pair) for pair in pairs]
        estimates = self._screened_gains(pairs, sizes)
        promising = sorted((pair for pair in pairs if estimates[pair] > 0), key=lambda pair: -estimates[pair])
        while matched := list(_disjoint(promising)):
            tried = matched[: math.ceil(len(matched) / 2)]
            if good := [pair for pair, gain in zip(tried, self._true_gains(tried), strict=True) if gain > 0]:
                return good
            promising = [pair for pair in promising if pair not in tried]
        return []

    def _neighbours(self, groups: Sequence[Group]) -> list[Pair]:
        """Each subset with its nearest by Ward's distance, which approximates the lnL that a merge would lose."""
        counts = np.array([_expected_counts(self.subsets[group].richest) for group in groups])
        sites = np.array([sum(self._fitter.supermatrix.charsets[number].sites for number in group) for group in groups])
        pairs = set()
        for i in range(len(groups)):
            distances = np.square(counts - counts[i]).sum(axis=1) / (1 / sites + 1 / sites[i])
            nearest = np.argsort(distances, kind="stable")[: _NEIGHBOURS + 1].tolist()
            pairs |= {(groups[min(i, j)], groups[max(i, j)]) for j in nearest if j != i}
        return sorted(pairs)

    def _by_kind(self) -> list[list[Group]]:
        kinds, kind_of = self._fitter.supermatrix.candidates, self._fitter.supermatrix.kind
        return [sorted(group for group in self.subsets if kind_of(group) == kind) for kind in kinds]

    def _screened_gains(self, pairs: Sequence[Pair], model_sizes: Sequence[int]) -> dict[Pair, float]:
        """What each merge would gain with the lnL of a rich model, and only `model_sizes` parameters."""
        screenings = self._fitter.screen(f"{len(self.subsets)} subsets: screening pairs", pairs)
        return {
            pair: self._gain(pair, screening.lnl, size + screening.length_parameters)
            for pair, screening, size in zip(pairs, screenings, model_sizes, strict=True)
        }

    def _true_gains(self, pairs: Sequence[Pair]) -> list[float]:
        return [self._gain(pair, c.best.lnl, c.k) for pair, c in zip(pairs, self._choose(pairs), strict=True)]

    def _choose(self, pairs: Sequence[Pair]) -> list[Shortlist]:
        return self._fitter.choose(f"{len(self.subsets)} subsets: trying merges", [union(pair) for pair in pairs])

    def _gain(self, pair: Pair, lnl: float, k: int) -> float:
        first, second = (self.subsets[group] for group in pair)
        merged = self._score(self._lnl + lnl - first.best.lnl - second.best.lnl, self._k + k - first.k - second.k)
        return self.steps[-1].score - merged

    def _merge(self, pair: Pair) -> None:
        [self.subsets[union(pair)]] = self._choose([pair])
        del self.subsets[pair[0]], self.subsets[pair[1]]
        self._record_step()

    def _record_step(self) -> None:
        self._lnl = math.fsum(shortlist.best.lnl for shortlist in self.subsets.values())
        self._k = sum(shortlist.k for shortlist in self.subsets.values())
        self.steps.append(Step(len(self.subsets), self._score(self._lnl, self._k)))


def _disjoint(pairs: Sequence[Pair]) -> Iterator[Pair]:
    taken: set[Group] = set()
    for pair in pairs:
        if taken.isdisjoint(pair):
            taken.update(pair)
            yield pair


def _expected_counts(fit: Fit) -> Floats:
    """Expected counts per site: of each state, of each kind of change, and of sites that change at all.

    Their square roots all have about the same sampling variance, so a plain distance weighs them fairly.
    """
    classes, length = fit.site_classes(), sum(fit.branch_lengths)
    frequencies = classes.root.mean(axis=0)
    flows = (classes.root[:, :, None] * classes.q).mean(axis=0)[np.triu_indices(len(frequencies), 1)]
    changed = float(classes.weight @ -np.expm1(-length * classes.rate))
    return np.sqrt([*frequencies, *(length * flows / flows.sum()), changed, max(1 - changed, 0)])
