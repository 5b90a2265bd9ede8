"""Hierarchical and dynamic likelihood-ratio tests (Posada and Crandall 1998, 2001)."""

import math
from collections.abc import Sequence
from typing import NamedTuple

from phylosel.models.estimates import Fit
from phylosel.models.model import Model
from phylosel.options import HYPOTHESES, Options
from phylosel.ranking.chisquare import log_p_value
from phylosel.ranking.hierarchy import BOUNDARY_HYPOTHESES, Lattice, label, lattice_of
from phylosel.results.selection import RatioPath, RatioTest


class _Step(NamedTuple):
    """A move that could be tested next."""

    target: Fit
    turn: int  # its hypothesis's place in the order
    hypotheses: frozenset[str]
    statistic: float
    df: int
    log_p: float


def ratio_paths(fits: Sequence[Fit], by_bic: Sequence[str], options: Options) -> tuple[RatioPath, RatioPath]:
    """The hLRT and the dLRT. Where the candidates form several hierarchies, they follow the one that BIC prefers."""
    if any(fit.tree for fit in fits):
        return _declined("Each model has its own tree, and models on different trees are not nested.")
    lattice = lattice_of(classic := tuple([fit.model for fit in fits if fit.model.is_classic]))
    forward = options.lrt_direction == "forward"
    start = _start(lattice, by_bic, forward)
    if start is None:
        return _declined("No candidate is nested in another in a way that a chi-square test covers.")
    walk = _Walk({fit.name: fit for fit in fits}, lattice, options)
    note = _scope(start, 1 + len(lattice.beyond(start, forward)), len(classic), forward)
    return walk.follow(start, note, dynamic=False), walk.follow(start, note, dynamic=True)


def _declined(reason: str) -> tuple[RatioPath, RatioPath]:
    path = RatioPath(None, note=reason)
    return path, path


def _start(lattice: Lattice, by_bic: Sequence[str], forward: bool) -> Model | None:
    """The far end of the hierarchy that holds the best-scoring model with a nested relative."""
    models = {model.name: model for model in lattice.models}
    for anchor in (models[name] for name in by_bic if name in models):
        start = [anchor, *lattice.beyond(anchor, not forward)][-1]
        if lattice.beyond(start, forward):
            return start
    return None


def _scope(start: Model, reached: int, candidates: int, forward: bool) -> str | None:
    if reached == candidates:
        return None
    return (
        f"The tests cover {reached} of the {candidates} candidates without FreeRate: those "
        f"{'that contain' if forward else 'nested in'} {start.name}, apart from unnamed schemes. "
        "Where the candidates form several hierarchies, BIC picks the one to test."
    )


class _Walk:
    def __init__(self, fits: dict[str, Fit], lattice: Lattice, options: Options) -> None:
        self._fits, self._lattice, self._level = fits, lattice, options.lrt_level
        self._forward = options.lrt_direction == "forward"
        self._order = _order(options.lrt_order)

    def follow(self, start: Model, note: str | None, *, dynamic: bool) -> RatioPath:
        """Test each hypothesis at most once: in their order, or the most decisive first until one gives no move."""
        current, tests = self._fits[start.name], []
        tested: set[int] = set()
        sign = 1 if self._forward else -1
        while steps := [step for step in self._steps(current) if step.turn not in tested]:
            step = min(steps, key=lambda step: (0 if dynamic else sign * step.turn, sign * step.log_p))
            tested.add(step.turn)
            tests.append(self._test(current, step))
            if tests[-1].rejected == self._forward:
                current = step.target
            elif dynamic:
                break
        return RatioPath(current.name, tuple(tests), note)

    def _steps(self, current: Fit) -> list[_Step]:
        steps = []
        for model, hypotheses in self._lattice.neighbours(current.model, self._forward):
            target = self._fits[model.name]
            null, alternative = (current, target) if self._forward else (target, current)
            statistic, df = max(0.0, 2 * (alternative.lnl - null.lnl)), alternative.k - null.k
            log_p = log_p_value(statistic, df, bool(hypotheses & BOUNDARY_HYPOTHESES))
            steps.append(_Step(target, max(map(self._order.index, hypotheses)), hypotheses, statistic, df, log_p))
        return steps

    def _test(self, current: Fit, step: _Step) -> RatioTest:
        null, alternative = (current, step.target) if self._forward else (step.target, current)
        p_value = math.exp(step.log_p)
        return RatioTest(
            hypothesis=label(step.hypotheses),
            null=null.name,
            alternative=alternative.name,
            statistic=step.statistic,
            df=step.df,
            boundary=bool(step.hypotheses & BOUNDARY_HYPOTHESES),
            p_value=p_value,
            rejected=p_value < self._level,
        )


def _order(listed: str | None) -> list[str]:
    """The forward order: the hypotheses that the user lists, then the others."""
    words = listed.replace("2ti4tv", "2ti,2tv,4tv").split(",") if listed else []
    return list(dict.fromkeys([*words, *HYPOTHESES]))
