"""`phylosel report`"""

from typing import Any

import click
from click.core import ParameterSource

from phylosel.cli.options import PATH, input_files, ranking_options
from phylosel.cli.outputs import Outputs, output_options


@click.command("report")
@click.argument("result", type=PATH, metavar="RESULT.json")
@ranking_options
@output_options
def command(result: str, outputs: Outputs, **options: Any) -> None:
    """Print or convert a result that --json saved. Nothing is fitted again.

    A ranking option that is not given keeps its saved value, whatever default is shown below.
    """
    from phylosel.ranking.selection import rerank
    from phylosel.report.json import read_result

    selection = read_result(result)
    outputs.check([result, selection.alignment.source, *input_files(vars(selection.run.options))])
    source = click.get_current_context().get_parameter_source
    changes = {name: value for name, value in options.items() if source(name) is not ParameterSource.DEFAULT}
    outputs.write(rerank(selection, **changes) if changes else selection)
