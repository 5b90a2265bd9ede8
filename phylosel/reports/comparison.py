"""The plain-text report of `compare`."""

import textwrap

from phylosel.reports import wording
from phylosel.reports.terminal import columns, joined
from phylosel.results.comparison import KindComparison

_WIDTH, _LONGEST_MODEL = 80, 48


def to_text(result: KindComparison) -> str:
    winner, alignment = result.winner, result.alignment
    heading = [
        f"Best kind of model by {result.scale}: {winner.kind} ({winner.model})",
        f"{result.run.input}: {alignment.taxa:,} taxa x {wording.count(alignment.sites, 'site')}, "
        f"on {wording.tree_origin(result.run.options)}",
    ]
    rows = [["Kind", "Model", "lnL", "K", result.scale, "Delta"]]
    for one in result.comparison:
        model = one.model if len(one.model) <= _LONGEST_MODEL else one.model[: _LONGEST_MODEL - 3] + "..."
        rows.append([one.kind, model, f"{one.lnl:.2f}", str(one.k), f"{one.score:.2f}", f"{one.delta:.2f}"])
    reason = textwrap.wrap(result.reason, _WIDTH, initial_indent="  ", subsequent_indent="  ")
    return joined([heading, columns(rows, "<<>>>>"), reason, ["Next:", f"  {winner.command}"]])
