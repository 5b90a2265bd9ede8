"""The verbs that work on a finished result. They fit nothing, and import no numba."""

import os
from dataclasses import replace
from typing import Any

from phylosel.data.alignment import Alignment
from phylosel.data.ascertainment import variable_sites
from phylosel.errors import InputError, OptionError
from phylosel.formats.alignment import read_alignment
from phylosel.formats.partitioned import read_partitioned
from phylosel.formats.text import FilePath
from phylosel.options import program_name
from phylosel.partition_results import Partitioning
from phylosel.ranking.selection import rerank
from phylosel.reports import export as selections
from phylosel.reports.dispatch import Result, read_result
from phylosel.reports.partition.export import export_scheme
from phylosel.results import Selection


def report(result: Result | FilePath, **ranking: Any) -> Result:
    """A result, reopened if it is a path, and ranked again under any ranking options of `select` that are given."""
    found = result if isinstance(result, Selection | Partitioning) else read_result(result)
    if not ranking:
        return found
    if isinstance(found, Partitioning):
        option = next(iter(ranking)).replace("_", "-")
        raise OptionError(f"--{option} does not apply to a saved partitioning scheme. Give it to `phylosel partition`.")
    return rerank(found, **ranking)


def export(
    result: Result | FilePath,
    to: str,
    *,
    fixed: bool = False,
    model_only: bool = False,
    with_data: bool = False,
    alignment: FilePath | None = None,
    criterion: str | None = None,
) -> selections.Export:
    """The command or block that gives the selected model, or a partitioning scheme, to the program `to`.

    `alignment` is where the alignment is now, if it has moved.
    """
    program, found = program_name(to), report(result, **({"criterion": criterion} if criterion else {}))
    if criterion and isinstance(found, Selection) and found.criterion != found.run.options.criterion:
        raise OptionError(f"--criterion {criterion} is undefined for every model of this result.")
    found = relocated(found, alignment)
    sequences = fitted_alignment(found) if with_data or (program == "beast2" and not model_only) else None
    if isinstance(found, Selection):
        return selections.export(found, program, fixed=fixed, model_only=model_only, alignment=sequences)
    return export_scheme(found, program, fixed=fixed, model_only=model_only, alignment=sequences)


def relocated(result: Result, alignment: FilePath | None) -> Result:
    return replace(result, alignment=replace(result.alignment, source=os.fsdecode(alignment))) if alignment else result


def fitted_alignment(result: Result) -> Alignment:
    """The alignment that the models were fitted to, read again from its file."""
    path, options = result.alignment.source, result.run.options
    advice = "Name the file that the result was made from with --alignment."
    if path != "-" and not os.path.exists(path):
        raise InputError(f"{path}: the export needs the sequences, but this file is not there. {advice}")
    if isinstance(result, Partitioning):
        alignment, _ = read_partitioned(path, result.options, result.charsets)
    else:
        alignment = read_alignment(path, format=options.format, datatype=options.datatype, dots=options.dots)
    if alignment.content_hash() != result.run.input_hash:
        raise InputError(f"{path}: this is not the alignment that the models were fitted to. {advice}")
    return variable_sites(alignment, drop=True) if options.drop_constant else alignment
