"""The arrays that one thread needs to evaluate likelihoods."""

import math
import threading
from typing import Any

import numpy as np

from phylosel.data.arrays import Floats
from phylosel.engine.native import address_of, lanes_for
from phylosel.engine.records import PLANES, Markov, Objective, Pruning
from phylosel.engine.rows import RowTable
from phylosel.parallel.resources import most_kept

_CACHE_LINE = 64
_helping = threading.local()


def aligned(*shape: int) -> Floats:
    """Zeros that start on a cache line, so that no vector straddles two."""
    size = math.prod(shape)
    spare = np.zeros(size + _CACHE_LINE // 8)
    start = -address_of(spare) % _CACHE_LINE // 8
    return spare[start : start + size].reshape(shape)


class Workspace:
    """Sized for the most classes that will be asked for; models with fewer use the front of each array."""

    def __init__(self, table: RowTable, components: int, classes: int) -> None:
        rows, branches, states = table.rows, table.branches, table.patterns.alphabet.size
        lanes, block_patterns = lanes_for(states), int(np.diff(rows.edges).max())
        self._table, self.components, self.classes = table, components, classes
        self._most_kept = most_kept(_block_rows(table), branches, lanes)
        self._work = Pruning(
            **_scratch(table),
            **_slots(table, min(classes, self._most_kept)),
            frequencies=aligned(components + 1, lanes),
            reversal=aligned(components, lanes, lanes),
            mixture=np.zeros(classes + 1),
            scaling=np.zeros((classes, branches + 1), np.uint8),
            offsets=np.array([len(table.patterns.alphabet.allowed)] * branches + [0]),
            padding=(np.arange(lanes) >= states).astype(float),
            live=rows,
            renumbered=np.zeros(0, np.uint16),
            sites=np.zeros((classes, block_patterns)),
            site_exponents=np.zeros((classes + 1, block_patterns), np.int32),
            site_sums=np.zeros((3, block_patterns)),
            pattern_lnl=np.zeros(len(rows.weights)),
            posteriors=np.zeros((0, 0)),
            d_mixture=np.zeros(classes + 1),
            d_root=aligned(classes, lanes),
            d_frequencies=aligned(components + 1, lanes),
        )
        if classes > self._most_kept:
            self._work = self._work._replace(**_live(table))
        self._markov = Markov(
            exchange=np.zeros((components, states, states)),
            matrices=aligned(components, PLANES, lanes, lanes),
            values=aligned(components, lanes),
            times=np.zeros((classes, branches)),
            d_times=np.zeros((classes, branches)),
            d_eigen=aligned(classes, lanes, lanes),
            d_log_exchange=np.zeros((states, states)),
        )

    def arrays(self, classes: int) -> tuple[Pruning, Markov]:
        work, markov, slots = self._work, self._markov, classes if classes <= self._most_kept else 1
        return (
            work._replace(messages=work.messages[:slots], sites=work.sites[:classes]),
            markov._replace(times=markov.times[:classes]),
        )


def with_own_scratch(objective: Objective, table: RowTable) -> Objective:
    """For a thread that helps with it. One scratch serves all the fits on a table that the thread helps with."""
    if getattr(_helping, "rows", None) is not table.rows:
        _helping.rows, _helping.scratch, _helping.slot = table.rows, _scratch(table), {}
    work = objective.work._replace(**_helping.scratch)
    if len(work.messages) < len(work.sites):
        _helping.slot = _helping.slot or _slots(table, 1) | _live(table)
        work = work._replace(**_helping.slot)
    return objective._replace(work=work)


def _block_rows(table: RowTable) -> int:
    """With the codes', and one to spare, since a kernel may read one row too many."""
    starts = table.rows.starts
    return len(table.patterns.alphabet.allowed) + int((starts[:, -1] - starts[:, 0]).max()) + 1


def _scratch(table: RowTable) -> dict[str, Any]:
    codes, states = table.patterns.alphabet.allowed.shape
    rows, lanes = int(table.rows.slots.max()) + max(int(np.diff(table.rows.edges).max()), codes) + 1, lanes_for(states)
    return {"adjoints": aligned(rows, lanes), "transition": aligned(lanes, lanes)}


def _slots(table: RowTable, count: int) -> dict[str, Any]:
    allowed, branches, rows = table.patterns.alphabet.allowed, table.branches, _block_rows(table)
    messages = aligned(count, rows, lanes := lanes_for(allowed.shape[1]))
    messages[:, : len(allowed), : allowed.shape[1]] = allowed
    return {
        "messages": messages,
        "exponents": np.zeros((count, rows), np.int32),
        "growth": aligned(count, branches, lanes),
        "transitions": aligned(count, branches, lanes, lanes),
        "d_transitions": aligned(count, branches, lanes, lanes),
    }


def _live(table: RowTable) -> dict[str, Any]:
    rows = table.rows
    live = rows._replace(ends=rows.ends.copy(), pairs=np.empty_like(rows.pairs), tops=np.empty_like(rows.tops))
    return {"live": live, "renumbered": np.zeros(_block_rows(table), np.uint16)}
