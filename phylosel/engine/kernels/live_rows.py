"""The part of the row table that some of a block's patterns need."""

from phylosel.engine.kernels import compiled
from phylosel.engine.native import Floats
from phylosel.engine.records import Pruning, Rows


@compiled
def _enlist(rows: Rows, work: Pruning, block: int, branch: int, number: int) -> int:
    """The number in `work.live` of one of a branch's rows, which is added there if it is new."""
    live, first, at = work.live, rows.starts[block, branch], work.offsets[branch] + number
    if not work.renumbered[at]:
        end = live.ends[block, branch]
        live.pairs[end, 0], live.pairs[end, 1] = rows.pairs[first + number, 0], rows.pairs[first + number, 1]
        live.ends[block, branch], work.renumbered[at] = end + 1, end + 1 - first
    return work.renumbered[at] - 1


@compiled
def select_rows(rows: Rows, work: Pruning, block: int, wanted: Floats) -> None:
    """Fill `work.live` from the root down, for the patterns where `wanted` is not 0. The others get the first rows."""
    live, start, branches = work.live, rows.edges[block], len(rows.children)
    for branch in range(branches):
        live.ends[block, branch] = rows.starts[block, branch]
    for pattern in range(start, rows.edges[block + 1]):
        for side in range(3):
            top = rows.tops[pattern, side]
            live.tops[pattern, side] = (
                _enlist(rows, work, block, rows.roots[side], top) if wanted[pattern - start] else 0
            )
    for branch in range(branches - 1, -1, -1):
        first, end = rows.starts[block, branch], live.ends[block, branch]
        for side in range(2 if rows.children[branch, 0] >= 0 else 0):
            child = rows.children[branch, side]
            for row in range(first, end):
                live.pairs[row, side] = _enlist(rows, work, block, child, live.pairs[row, side])
        own = work.renumbered[work.offsets[branch] :]
        for number in range(rows.ends[block, branch] - first):
            own[number] = 0
