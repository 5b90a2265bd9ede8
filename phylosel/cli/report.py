"""`phylosel report`"""

import os
from typing import Any

import click

from phylosel.cli.options import PATH, ranking_options, typed
from phylosel.cli.outputs import COMPARISON_OUTPUTS, SCHEME_OUTPUTS, Outputs, output_options
from phylosel.cli.process import warn
from phylosel.errors import InputError, OptionError
from phylosel.options import named_paths
lazy from phylosel.api import report
lazy from phylosel.cli.batch import report_folder
lazy from phylosel.results.comparison import KindComparison
lazy from phylosel.results.selection import Selection
lazy from phylosel.saved import input_paths, located


@click.command("report")
@click.argument("result", type=PATH, metavar="RESULT.json|DIR")
@ranking_options
@output_options
def command(result: str, outputs: Outputs, **options: Any) -> None:
    """Print or convert a result that --json saved, or give an overview of a batch folder. Nothing is fitted again.

    A ranking option that is not given keeps its saved value, whatever default is shown below.
    """
    changes = typed(options)
    if os.path.isdir(result):
        return report_folder(result, outputs, changes)
    saved = report(result, **changes)
    outputs.check([result, *input_paths(saved, result, named_paths(vars(saved.run.options)))])
    if isinstance(saved, KindComparison):
        if unfit := outputs.unfit(COMPARISON_OUTPUTS):
            raise OptionError(f"--{unfit} does not apply to a saved comparison.")
        return outputs.write(saved)
    if not isinstance(saved, Selection) and (unfit := outputs.unfit(SCHEME_OUTPUTS)):
        raise OptionError(f"--{unfit} does not apply to a saved partitioning scheme.")
    try:
        saved = located(saved, result)
    except InputError as change:  # the result can still be read, but its commands name that file
        warn(str(change))
    outputs.write(saved)
