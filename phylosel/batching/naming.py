"""The names of a batch's loci, which last from one run to the next."""

import filecmp
import os
from collections.abc import Iterable, Mapping
from contextlib import suppress
from itertools import count
from urllib.parse import quote, unquote_to_bytes

from phylosel.io.folders import folded, locus_names


def name_files(files: Iterable[str], out: str, owners: Mapping[str, str]) -> tuple[dict[str, str], dict[str, str]]:
    """A name for each file, and the new `owners` of the folder `out`.

    A file keeps the name that it had, and never takes that of another file that still exists.
    """
    base, wishes = os.path.realpath(out), locus_names(files)
    places = owned_files(out, owners)
    names = {place: name for name, place in places.items() if place in wishes}
    taken = {folded(name): name for name in places}
    for file in (file for file in wishes if file not in names):
        for number in count(1):
            name = wishes[file] if number == 1 else f"{wishes[file]}-{number}"
            holder = taken.get(folded(name))
            if holder is None or (holder == name and places[name] not in wishes and _has_moved(places[name], file)):
                break
        names[file], places[name], taken[folded(name)] = name, file, name
    return names, {name: quote(os.fsencode(os.path.relpath(place, base))) for name, place in sorted(places.items())}


def owned_files(out: str, owners: Mapping[str, str]) -> dict[str, str]:
    """The full path behind each name."""
    base = os.path.realpath(out)
    paths = {name: os.fsdecode(unquote_to_bytes(path)) for name, path in owners.items()}
    return {name: os.path.normpath(os.path.join(base, path)) for name, path in paths.items()}


def _has_moved(old: str, new: str) -> bool:
    with suppress(OSError):
        return not os.path.exists(old) or filecmp.cmp(old, new, shallow=False)
    return False
