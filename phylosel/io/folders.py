"""From the user's files, folders, patterns and lists to named loci."""

import glob
import os
import re
import unicodedata
from collections import defaultdict
from collections.abc import Iterable, Iterator, Sequence
from fnmatch import fnmatch
from functools import cache
from pathlib import PurePath

from phylosel.errors import InputError, OptionError
from phylosel.io.by_products import LOG_FILES, by_products, is_batch_output
from phylosel.io.text import FilePath, decode, label_of, read_bytes, reading

_EXTENSION = re.compile(r"(?<=.)(\.[a-z][a-z0-9]*)?(\.(gz|bz2|xz|zst))?$", re.I)
_NAME_BYTES = 230  # leaves room for a number and an extension in a file's name


def find_files(
    inputs: Sequence[FilePath], lists: Sequence[FilePath] = (), skip: Iterable[str] = ()
) -> tuple[dict[str, str], list[str]]:
    """Each locus once, as a map from its full path to the path as given, and the by-products that were passed over.

    `skip` are files that options name.
    """
    if not inputs and not lists:
        raise OptionError("Give the loci as files, folders or patterns, or with --list.")
    real_folder = cache(os.path.realpath)

    def full(path: FilePath) -> str:  # a link to a file keeps its own name
        folder, name = os.path.split(PurePath(path))
        return os.path.join(real_folder(folder), name)

    items = [os.fspath(path) for path in inputs] + [line for path in lists for line in listed_paths(path)]
    unwanted = {full(path) for path in (*lists, *skip)}
    files: dict[str, str] = {}
    for path in (path for item in items for path in _expand(item)):
        if (place := full(path)) not in unwanted and not is_batch_output(place):
            files.setdefault(place, path)
    passed_over = [files.pop(place) for place in by_products(files, named=set(map(full, items)))]
    if not any(map(os.path.exists, files)):
        given = label_of((items or lists)[0]) + (" and the other inputs" if len(items) > 1 else "")
        others = ", only files that tree programs wrote" if passed_over else ""
        raise InputError(f"{given}: no alignment file was found{others}. Check the path.")
    return dict(sorted(files.items())), passed_over


def listed_paths(path: FilePath) -> list[str]:
    data = read_bytes(path)
    with reading(label_of(path)):
        lines = [line.strip() for line in decode(data).split("\n")]
        if any("\0" in line for line in lines):
            raise InputError("this is not a list of paths, one per line.")
    return [line for line in lines if line and not line.startswith("#")]


def _expand(item: str) -> Iterator[str]:
    """A path that does not exist is kept, to be reported as a failed locus."""
    if not item:
        raise OptionError("One of the inputs is empty. Check the variable that should hold it.")
    if item == "-":
        raise OptionError("A batch cannot read an alignment from standard input. For a list of paths, use --list -.")
    if os.path.lexists(item) or glob.escape(item) == item:
        paths = [item]
    elif not (paths := sorted(glob.glob(item, recursive=True))):
        raise InputError(f"{label_of(item)}: no file matches this pattern.")
    for path in paths:
        for file in _walk(path) if os.path.isdir(path) else [path]:
            if not fnmatch(os.path.basename(file), LOG_FILES.format(job="[0-9]*", shard="[0-9]*")):
                yield file


def _walk(top: str) -> Iterator[str]:
    """Every file that is not hidden, whatever its extension: to pass over one would lose a locus in silence."""

    def refuse(error: OSError) -> None:
        raise InputError(f"{label_of(error.filename)}: the folder cannot be read: {error.strerror}.")

    visited = set()
    for folder, folders, names in os.walk(top, onerror=refuse, followlinks=True):
        real = os.path.realpath(folder)
        folders[:] = [] if real in visited else sorted(name for name in folders if not name.startswith("."))
        visited.add(real)
        yield from (os.path.join(folder, name) for name in names if not name.startswith("."))


def locus_names(files: Iterable[str]) -> dict[str, str]:
    """Each file's name without its extension. Namesakes add the folders or the extensions in which they differ."""
    groups = defaultdict(list)
    for file in sorted(files):
        groups[folded(_stem(os.path.basename(file)))].append(file)
    names = {group[0]: _stem(os.path.basename(group[0])) for group in groups.values() if len(group) == 1}
    for group in (group for group in groups.values() if len(group) > 1):
        folders = [os.path.dirname(file) for file in group]
        common, apart = os.path.commonpath(folders), len(set(folders)) == len(group)
        for file in group:
            *steps, name = PurePath(file).relative_to(common).parts
            names[file] = "_".join([*steps, _stem(name) if apart else name])
    return {file: _file_name(name) for file, name in names.items()}


def _stem(name: str) -> str:
    return _EXTENSION.sub("", name, count=1)


def _file_name(name: str) -> str:
    plain = "".join(character if character.isprintable() else "_" for character in name)
    return plain.encode()[-_NAME_BYTES:].decode(errors="ignore")


def folded(name: str) -> str:
    """What is one file on macOS and Windows, to which the folder may be copied."""
    return unicodedata.normalize("NFC", name).casefold()
