"""The alignment behind a finished result: where it is now, and whether it is still what was fitted."""

import os
from collections.abc import Iterable
from pathlib import Path
from typing import Any

import numpy as np
from msgspec.structs import replace

from phylosel.data.alignment import Alignment
from phylosel.data.alphabet import DNA
from phylosel.data.ascertainment import variable_sites
from phylosel.data.coding import to_bases, to_codons
from phylosel.data.recoding import subset_states
from phylosel.errors import InputError
from phylosel.exports.source import Source
from phylosel.io.alignment import AlignmentSource, read_alignment
from phylosel.io.partitioned import read_partitioned
from phylosel.io.text import FilePath
from phylosel.results.partitioning import Partitioning
from phylosel.results.selection import Selection, working_directory

Result = Selection | Partitioning


def located[Found: Result](result: Found, saved_at: FilePath | None, alignment: FilePath | None = None) -> Found:
    """The result, pointing to where its alignment is now. Refuses a file that is no longer what was fitted.

    `saved_at` is the result's own path, and `alignment` the place that the user names.
    """
    if alignment:
        path = os.fsdecode(alignment)
        if path != "-" and os.path.realpath(os.path.join(result.run.directory, path)) != os.path.realpath(path):
            path = os.path.abspath(path)
        result = _with_run(result, input=path)
    if not Source(result.alignment, result.run).is_file:
        return result
    places = {os.path.realpath(os.path.join(f, result.run.input)): f for f in _folders(result, saved_at)}
    refusals = []
    for path, folder in places.items():
        if os.path.isfile(path) or os.path.isdir(path):
            moved = _with_run(result, directory=folder)
            try:
                _as_read(moved)
            except InputError as refusal:
                refusals.append(refusal)
            else:
                return result if _path(moved) == _path(result) else moved
    if refusals:
        raise refusals[0]
    return result


def input_paths(result: Result, saved_at: FilePath, others: Iterable[str] = ()) -> list[str]:
    """Where the result's alignment, and the `others` among its inputs, may be."""
    paths = [result.run.input, *others]
    return [os.path.join(folder, path) for folder in _folders(result, saved_at) for path in paths]


def fitted_alignment(result: Result, in_memory: AlignmentSource | None = None) -> Alignment:
    """The columns that the models were fitted to."""
    alignment = whole_alignment(result, in_memory)
    is_ascertained = isinstance(result, Selection) and result.winner.model.rates.ascertainment
    if isinstance(result, Selection) and result.alignment.datatype == "codon":
        coded = to_codons(alignment, result.run.options.code)
        return to_bases(variable_sites(coded, drop=True) if is_ascertained else coded)
    if isinstance(result, Partitioning):
        codes = alignment.codes.copy()
        for gene in (charset for charset in result.charsets if charset.datatype == "codon"):  # MrBayes refuses stops
            held = to_bases(subset_states(alignment, [gene], gene.code or result.options.code)).codes != DNA.missing
            codes[:, gene.columns()] = np.where(held, codes[:, gene.columns()], alignment.alphabet.missing)
        return replace(alignment, codes=codes)
    return variable_sites(alignment, drop=True) if is_ascertained else alignment


def whole_alignment(result: Result, in_memory: AlignmentSource | None = None) -> Alignment:
    """Read again from its file, unless it is `in_memory`."""
    if in_memory is None and (path := _path(result)) != "-" and not os.path.exists(path):
        cause = (
            f"{path}: this file is not there"
            if Source(result.alignment, result.run).is_file
            else "The alignment came from no file"
        )
        raise InputError(f"{cause}, and the sequences are needed. Give them with --alignment (alignment= in Python).")
    return _as_read(result, in_memory)


def _with_run(result: Any, **changes: str) -> Any:
    return replace(result, run=replace(result.run, **changes))


def _folders(result: Result, saved_at: FilePath | None) -> list[str]:
    """What a relative path may start from: here, where the run was, or above a result that moved with its data."""
    above = Path(saved_at).absolute().parents if saved_at else ()
    return [working_directory(), result.run.directory, *map(str, above)]


def _path(result: Result) -> str:
    path = result.run.input
    return path if path == "-" else Source(result.alignment, result.run).find(path)


def _as_read(result: Result, in_memory: AlignmentSource | None = None) -> Alignment:
    path = _path(result) if in_memory is None else "alignment"
    source = path if in_memory is None else in_memory
    advice = "Fit the models again, or name the file that the result was made from with --alignment."
    try:
        if isinstance(result, Partitioning):
            given = result.options.partitions  # it may delete sequences or weight columns
            partitions = Source(result.alignment, result.run).find(given) if given else None
            alignment, _ = read_partitioned(source, result.options.changed(partitions=partitions), result.charsets)
        else:
            alignment = read_alignment(source, **result.run.options.reading)
    except InputError as error:
        raise InputError(f"The alignment cannot be read as it was for the fit: {error} {advice}") from None
    if alignment.content_hash() != result.run.input_hash:
        raise InputError(f"{path}: this is not the alignment that the models were fitted to: it has changed. {advice}")
    return alignment
