"""The plain-text report of a scheme, and the sentences that the HTML report shares with it."""

import textwrap
from collections.abc import Collection

from phylosel.reports import wording
from phylosel.reports.assessment import scheme_sections, scheme_verdict
from phylosel.reports.terminal import Lines, blocks, columns, command, joined, parameters
from phylosel.results.partitioning import Partitioning, Subset
from phylosel.results.selection import LABELS

_WIDTH = 100
_MOST_CHARSETS_TO_PRINT = 24  # beyond that, the partition file would bury the answer


def to_text(result: Partitioning, details: Collection[str] = ()) -> str:
    """With "tables" among the `details`, each subset's estimates and runners-up follow the scheme."""
    heading = [f"{title(result)}: {size(result)}", f"{result.run.input}: {scope(result)}"]
    totals = [f"Joint fit: {scores(result)}", *filter(None, [merging(result)])]
    findings = blocks(scheme_sections(result, whole="tables" in details))
    sections = [list(filter(None, [scheme_verdict(result)])), heading, totals, _table(result), *findings]
    if "tables" in details:
        sections += [_detail(number, subset) for number, subset in enumerate(result.subsets, 1)]
    return joined([*sections, _next(result)])


def title(result: Partitioning) -> str:
    return f"Best {'scheme' if result.steps else 'models'} by {LABELS[result.criterion]}"


def size(result: Partitioning) -> str:
    origin = f" from {wording.count(len(result.charsets), 'charset')}" if result.steps else ""
    correction = min(wording.correction(subset.fit, result.options) for subset in result.subsets)  # if all have it
    return wording.count(len(result.subsets), "subset") + origin + correction


def scope(result: Partitioning) -> str:
    options = result.options
    return f"{wording.data(result)}, {options.branches} branch lengths on {wording.tree_origin(options)}"


def scores(result: Partitioning) -> str:
    shown = [f"{LABELS[name]} {value:.2f}" for name, value in result.scores.items() if value is not None]
    shown += [] if result.maic is None else [f"mAIC {result.maic:.2f}"]
    return ", ".join([f"lnL {result.lnl:.3f}", f"K {result.k}", *shown])


def merging(result: Partitioning) -> str:
    if len(result.steps) < 2:
        return f"No merge that was tried lowers {LABELS[result.criterion]}." if result.steps else ""
    gain = result.steps[0].score - result.steps[-1].score
    return f"{wording.count(len(result.steps) - 1, 'merge')} lowered {LABELS[result.criterion]} by {gain:.2f}."


def _table(result: Partitioning) -> Lines:
    separate = result.options.branches == "separate"
    rows = [["", "Model", "Sites", "Taxa", "Length" if separate else "Rate", "Runner-up", "Delta"]]
    for row in result.records():
        runner_up = [row["runner_up"], f"{row['runner_up_delta']:.2f}"] if row["runner_up"] else ["-", "-"]
        speed = f"{row['tree_length' if separate else 'rate']:.3f}"
        rows.append([str(row["subset"]), row["model"], str(row["sites"]), str(row["taxa"]), speed, *runner_up])
    lines = []
    for line, names in zip(columns(rows, "><>>><>"), [["Charsets"], *(s.names for s in result.subsets)], strict=True):
        first, *rest = textwrap.wrap(", ".join(names), max(_WIDTH - len(line), 30), break_on_hyphens=False) or [""]
        lines += [f"{line}  {first}", *(f"{' ' * len(line)}  {more}" for more in rest)]
    return lines


def _detail(number: int, subset: Subset) -> Lines:
    rivals = ", ".join(f"{rival.fit.name} (+{rival.delta:.2f})" for rival in subset.rivals)
    heading = f"Subset {number}, {subset.model}: lnL {subset.fit.lnl:.3f}, K {subset.k}"
    lines = [heading, *parameters(subset.fit)]
    return [*lines, f"  Runners-up    {rivals}"] if rivals else lines


def _next(result: Partitioning) -> Lines:
    if len(result.charsets) > _MOST_CHARSETS_TO_PRINT:
        return ["Next: save with --json, and `phylosel export` gives the scheme to the next program."]
    return ["Next (for other programs, save with --json and run `phylosel export`):", *command(result, "iqtree")]
