"""The batch folder, which users keep. docs/cluster.md describes its format."""

import os
from collections.abc import Iterable, Iterator, Mapping
from contextlib import suppress
from pathlib import Path
from typing import Any

import msgspec
from msgspec import Struct, structs
from msgspec.structs import replace

from phylosel.batching.summary import Batch, Row, failed_row, with_winner
from phylosel.errors import InputError
from phylosel.io.by_products import MANIFEST, OUTDATED, RECORDS, RESULTS, SUMMARY
from phylosel.io.output import check_writable, write_atomically
from phylosel.io.store import Store
from phylosel.io.text import FilePath, label_of, read_bytes
from phylosel.options import Options
lazy from phylosel.ranking.conclusions import rerank
lazy from phylosel.results.json import read_selection

FORMAT = 1
_MERGE_TOKEN = ".merge"


class Entry(Struct):
    input: str  # as the user gave it
    key: str


class Manifest(Struct):
    """The latest command. All of its shards write the same one."""

    phylosel_batch_format: int
    version: str
    options: Options
    loci: dict[str, Entry]
    owners: dict[str, str]  # for every name ever given out, its file's path from the folder, percent-encoded


class _Format(Struct):
    phylosel_batch_format: int


class Folder:
    def __init__(self, path: FilePath) -> None:
        self.path = os.fspath(path)
        self.store = Store(self._inside(RESULTS), self._inside(RECORDS), Row)

    def manifest(self) -> Manifest | None:
        path = self._inside(MANIFEST)
        if not os.path.exists(path):
            return None
        data = read_bytes(path)
        try:
            found = msgspec.json.decode(data, type=_Format).phylosel_batch_format
            if found != FORMAT:
                raise InputError(
                    f"{path}: the folder has format {found}, and this phylosel reads {FORMAT}. Upgrade it."
                )
            return msgspec.json.decode(data, type=Manifest)
        except (msgspec.DecodeError, UnicodeError) as error:
            raise InputError(f"{path}: not a usable phylosel batch: {error}. Choose another folder.") from None

    def owners(self) -> dict[str, str]:
        """Refuses a folder in which a batch would overwrite files that no batch wrote."""
        other = None if os.path.exists(self._inside(MANIFEST)) else next(self._contents(SUMMARY), None)
        if manifest := self.manifest():  # again, because another shard may just have begun
            return manifest.owners
        if other:
            raise InputError(f"{other}: a batch could overwrite this file, which is not its own. Choose another --out.")
        return {}

    def begin(self, manifest: Manifest) -> None:
        try:
            for name in (RESULTS, RECORDS):
                os.makedirs(self._inside(name), exist_ok=True)
        except OSError as error:
            raise InputError(f"{error.filename}: the folder cannot be made: {error.strerror}.") from None
        for name in (SUMMARY, os.path.join(RESULTS, ".probe"), os.path.join(RECORDS, ".probe")):
            check_writable(self._inside(name))
        write_atomically(self._inside(MANIFEST), msgspec.json.format(msgspec.json.encode(manifest)) + b"\n")

    def withdraw(self, names: Iterable[str]) -> None:
        """Take away the summary and these loci's results, so that a run that stops early leaves nothing untrue.

        The results are kept aside until their successors exist.
        """
        with suppress(FileNotFoundError):
            os.unlink(self._inside(SUMMARY))
        for name in names:
            if os.path.isfile(path := self.store.path(name)):
                os.makedirs(self._inside(OUTDATED), exist_ok=True)
                with suppress(FileNotFoundError):  # a second copy of this command may have been quicker
                    os.replace(path, self._inside(OUTDATED, f"{name}.json"))

    def save(self, key: str, row: Row, result: bytes | None = None) -> None:
        self.store.put(row.locus, key, row, result)
        if result is not None:
            with suppress(OSError):
                os.unlink(self._inside(OUTDATED, f"{row.locus}.json"))

    def read(self, manifest: Manifest, unsaved: Mapping[str, Row]) -> Batch:
        rows, pending = [], []
        for name, entry in sorted(manifest.loci.items()):
            if row := unsaved.get(name) or self.store.get(name, entry.key):
                rows.append(structs.replace(row, input=entry.input))
            else:
                pending.append(name)
        return Batch(label_of(self.path), manifest.version, manifest.options, tuple(rows), tuple(pending))

    def merge(self, manifest: Manifest, unsaved: Mapping[str, Row]) -> Batch:
        """Write summary.tsv from the records of all shards.

        Many cluster file systems have no locks. Instead each run changes a token when its records are complete, and
        merges again if the token changed meanwhile, so whoever writes last has seen the records of all.
        """
        token = self._inside(_MERGE_TOKEN)
        write_atomically(token, seen := os.urandom(8).hex().encode())
        while True:
            batch = self.read(manifest, unsaved)
            write_atomically(self._inside(SUMMARY), batch.to_tsv())
            if seen == (seen := read_bytes(token)):
                return batch

    def files(self) -> list[str]:
        """Those that cannot be made again without fitting."""
        return [str(path) for path in self._contents(MANIFEST)]

    def _contents(self, name: str) -> Iterator[Path]:
        for pattern in (name, *(f"{folder}/*.json" for folder in (RESULTS, RECORDS, OUTDATED))):
            yield from Path(self.path).glob(pattern)

    def _inside(self, *names: str) -> str:
        return os.path.join(self.path, *names)


def read_batch(path: FilePath, **ranking: Any) -> Batch:
    """Reopen a batch folder, finished or not. Options such as `criterion="aic"` rank its saved fits anew."""
    folder = Folder(path)
    if not (manifest := folder.manifest()):
        raise InputError(f"{label_of(path)}: this is not a folder that `phylosel batch` wrote: it has no {MANIFEST}.")
    batch = folder.read(manifest, {})
    if not ranking:
        return batch
    options = batch.options.changed(**ranking)
    return replace(batch, options=options, rows=tuple(_reranked(folder, row, ranking) for row in batch.rows))


def _reranked(folder: Folder, row: Row, ranking: dict[str, Any]) -> Row:
    if row.status != "ok":
        return row
    try:
        new = with_winner(row, rerank(read_selection(folder.store.path(row.locus)), **ranking))
    except InputError as error:
        new = failed_row(row.locus, str(error))
    return structs.replace(new, input=row.input)
