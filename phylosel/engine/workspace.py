"""The arrays that one thread needs to evaluate likelihoods."""

import math
import threading

import numpy as np

from phylosel.data.arrays import Floats
from phylosel.engine.native import address_of, lanes_for
from phylosel.engine.records import PLANES, Markov, Objective, Pruning
from phylosel.engine.rows import RowTable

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
        rows, allowed, branches = table.rows, table.patterns.alphabet.allowed, table.branches
        codes, states = allowed.shape
        lanes = lanes_for(states)
        block_rows = codes + int((rows.starts[:, -1] - rows.starts[:, 0]).max()) + 1  # as with `slots`, one to spare
        block_patterns = int(np.diff(rows.edges).max())
        self.components, self.classes = components, classes
        self._work = Pruning(
            frequencies=aligned(components + 1, lanes),
            reversal=aligned(components, lanes, lanes),
            transitions=aligned(classes, branches, lanes, lanes),
            mixture=np.zeros(classes + 1),
            messages=aligned(classes, block_rows, lanes),
            exponents=np.zeros((classes, block_rows), np.int32),
            scaling=np.zeros((classes, branches + 1), np.uint8),
            offsets=np.array([codes] * branches + [0]),
            padding=(np.arange(lanes) >= states).astype(float),
            adjoints=aligned(int(rows.slots.max()) + max(block_patterns, codes) + 1, lanes),
            transition=aligned(lanes, lanes),
            sites=np.zeros((classes, block_patterns)),
            site_exponents=np.zeros((classes + 1, block_patterns), np.int32),
            site_sums=np.zeros((2, block_patterns)),
            pattern_lnl=np.zeros(len(rows.weights)),
            d_transitions=aligned(classes, branches, lanes, lanes),
            d_mixture=np.zeros(classes + 1),
            d_root=aligned(classes, lanes),
            d_frequencies=aligned(components + 1, lanes),
        )
        self._work.messages[:, :codes, :states] = allowed
        self._markov = Markov(
            exchange=np.zeros((components, states, states)),
            matrices=aligned(components, PLANES, lanes, lanes),
            values=aligned(components, lanes),
            times=np.zeros((classes, branches)),
            growth=aligned(classes, branches, lanes),
            d_times=np.zeros((classes, branches)),
            d_eigen=aligned(classes, lanes, lanes),
            d_log_exchange=np.zeros((states, states)),
        )

    def arrays(self, classes: int) -> tuple[Pruning, Markov]:
        work, markov = self._work, self._markov
        return (
            work._replace(messages=work.messages[:classes], sites=work.sites[:classes]),
            markov._replace(times=markov.times[:classes]),
        )


def with_own_scratch(objective: Objective) -> Objective:
    """For a thread that helps with it. One scratch serves all the fits that the thread helps with."""
    work, scratch = objective.work, getattr(_helping, "scratch", None)
    if not scratch or scratch["adjoints"].shape != work.adjoints.shape:
        scratch = _helping.scratch = {name: aligned(*getattr(work, name).shape) for name in ("adjoints", "transition")}
    return objective._replace(work=work._replace(**scratch))
