"""Random restarts for the models in contention.

Few taxa cannot tell a fast site from a saturated one. So lnL has optima far apart: on a short tree, or on a long one
with a huge transition rate, a tiny alpha or the largest pinv. Which of them is highest changes from one scheme to the
next, and no start from a relative finds them all.
"""

import math
from collections.abc import Iterable, Iterator, Sequence
from itertools import islice

import numpy as np

from phylosel.data.arrays import Floats
from phylosel.engine.coordinates import Coordinates, Optimum
from phylosel.engine.fitter import Fitter, Target
from phylosel.models.model import Model
from phylosel.parallel.threads import Threads
from phylosel.selection.contenders import BIC_MARGIN, within
from phylosel.selection.free_rates import gamma_of
from phylosel.selection.local_optima import SAME_LNL
from phylosel.selection.random_starts import RandomStarts, borrowed_start, short_start

FEW_TAXA = 14  # with more, saturated sites would look random, and the data reject those optima
_MOST_WORK = 1e6  # rows times states squared; more data than that leave the optima far apart in lnL
_SATURATED = 0.7  # substitutions per column on one branch, from where a shorter tree may fit better
# In BIC: from so far behind, these starts have brought a model back
_SHORT_START_MARGIN, _BORROWING_MARGIN, _RARE_CATEGORY_MARGIN = 30, 20, 15
VERY_LONG = 3.0  # substitutions per site on one branch, from where optima lie several units of lnL apart
_COMPETITIVE = 4.0  # in lnL: an optimum this near a model's best may be the best of a relative
_DISTINCT = 0.03  # in lnL, between two optima
_ROUGH_TOLERANCE, _ROUGH_PATIENCE = 3e-3, 100  # for the first fit from a start, which mostly leads nowhere new
_SHORTFALL_SHARE = 0.01  # a fit far below the best needs less precision
_UNCONVERGED = 1.0  # in lnL: how far below its optimum such a fit can stop on a flat ridge
_MOST_ROUNDS = 10
_MOST_SHARED = 4  # optima that the other models start from in one round


class _Record:
    """What is known of one model."""

    def __init__(self, optimum: Optimum) -> None:
        self.best, self.heights = optimum, [optimum.lnl]  # the lnL of each optimum seen

    def restart(self, fitter: Fitter, starts: Iterable[Floats]) -> list[Optimum]:
        """Return the competitive optima that were not known."""
        new, model = [], self.best.model
        for start in starts:
            height, guess = self.best.lnl, fitter.guess_curvature(model, start)
            found = fitter.maximise(
                model,
                start,
                guess,
                _ROUGH_TOLERANCE,
                target=Target(height, _SHORTFALL_SHARE),
                patience=_ROUGH_PATIENCE,
            )
            if found.lnl > height + SAME_LNL or height - _UNCONVERGED < found.lnl < height - _DISTINCT:
                found = fitter.maximise(model, found.point, None)
            if found.lnl > height + SAME_LNL:
                self.best = found
            if found.lnl > height - _COMPETITIVE and all(abs(found.lnl - known) > _DISTINCT for known in self.heights):
                self.heights.append(found.lnl)
                new.append(found)
        return new


class Restarts:
    def __init__(self, coordinates: Coordinates, workers: Threads[Fitter], optima: dict[Model, Optimum]) -> None:
        self._workers, self._coordinates = workers, coordinates
        self._records = {model: _Record(optimum) for model, optimum in optima.items()}
        self._random_starts = RandomStarts(coordinates)
        self._shared: set[tuple[int, bytes, bool]] = set()

    def run(self, at_random: bool) -> dict[Model, Optimum]:
        """The best optimum of each model."""
        table = self._coordinates.table
        small = len(table.patterns.codes) <= FEW_TAXA and table.size * table.patterns.alphabet.size**2 <= _MOST_WORK
        new = self._from_short_trees(directly=small)
        if at_random and small:
            last = 2 if any(map(self._is_very_long, self._within(BIC_MARGIN))) else 0
            for turn in range(_MOST_ROUNDS):
                new = self._round(new)
                contenders = self._within(BIC_MARGIN)
                # One more round follows if there are other optima at all, and two after a contender rises.
                if any(self._is_best(optimum) and optimum.model in contenders for optimum in new):
                    last = max(last, turn + 2)
                elif new and not turn:
                    last = max(last, 1)
                if turn == last:
                    break
        return {model: record.best for model, record in self._records.items()}

    def _from_short_trees(self, directly: bool) -> list[Optimum]:
        """Unless `directly`, a FreeRate model restarts only if the gamma model behind its tree has other optima."""
        coordinates, records = self._coordinates, self._records

        def restart(models: Iterable[Model]) -> list[Optimum]:
            return self._restart({model: [short_start(coordinates, records[model].best)] for model in models})

        top = -1 - coordinates.table.tree.branches // 100  # on a large tree, one long branch says nothing of its scale
        behind, saturated = self._within(_SHORT_START_MARGIN), _SATURATED * coordinates.table.patterns.alphabet.width
        long = [model for model in behind if np.sort(coordinates.lengths(records[model].best.point))[top] > saturated]
        waiting = [model for model in long if not directly and model.rates.kind == "R" and gamma_of(model) in records]
        new = restart(dict.fromkeys(gamma_of(model) if model in waiting else model for model in long))
        return new + restart(waiting) if new else []

    def _round(self, new: list[Optimum]) -> list[Optimum]:
        """Each contender is fitted from random starts, and from some of the optima that are `new`."""
        shared = list(islice(self._unshared(new), _MOST_SHARED))
        raised = [optimum for optimum in shared if self._is_best(optimum)][:2]
        starts = {model: self._borrowed(raised, model) for model in self._within(_BORROWING_MARGIN)}
        for model in dict.fromkeys([*self._within(BIC_MARGIN), *filter(self._is_very_long, starts)]):
            starts[model] = self._borrowed(shared, model) + self._random_starts.around(self._records[model].best)
            if self._is_very_long(model):
                starts[model] += self._random_starts.further(self._records[model].best)
        for model in (model for model in self._within(_RARE_CATEGORY_MARGIN) if model.rates.kind == "R"):
            starts[model] += self._random_starts.with_rare_category(self._records[model].best)
        return self._restart(starts)

    def _restart(self, starts: dict[Model, list[Floats]]) -> list[Optimum]:
        """The new optima, those nearest to their model's best first."""
        records = self._records
        tasks = [self._workers.submit(_restart, records[model], own) for model, own in starts.items() if own]
        found = [optimum for task in tasks for optimum in task.result()]
        return sorted(found, key=lambda optimum: records[optimum.model].best.lnl - optimum.lnl)

    def _unshared(self, optima: Iterable[Optimum]) -> Iterator[Optimum]:
        """Relatives find much the same optima, which are told apart by the tree's scale and its empty branches."""
        for optimum in optima:
            changes = self._coordinates.lengths(optimum.point) * self._coordinates.sites
            kind = round(math.log2(changes.sum())), (changes < 0.1).tobytes(), self._is_best(optimum)
            if kind not in self._shared:
                self._shared.add(kind)
                yield optimum

    def _borrowed(self, optima: Sequence[Optimum], model: Model) -> list[Floats]:
        own = self._records[model].best
        relatives = (other for other in optima if other.model != model and other.model.kind == model.kind)
        return [borrowed_start(self._coordinates, own, other) for other in relatives]

    def _is_very_long(self, model: Model) -> bool:
        return bool(self._coordinates.lengths(self._records[model].best.point).max() > VERY_LONG)

    def _is_best(self, optimum: Optimum) -> bool:
        return optimum is self._records[optimum.model].best

    def _within(self, margin: float) -> list[Model]:
        return within(self._coordinates, [record.best for record in self._records.values()], margin)


def _restart(fitter: Fitter, record: _Record, starts: list[Floats]) -> list[Optimum]:
    return record.restart(fitter, starts)
