"""Results on disk, each valid only for the key that it was made for. Any number of processes may share a store.

A result is a large file and a small record, which holds the key, the file's size and the caller's note. The record
is written first and the file appears last, in one step, so wherever a writer is stopped, a result is whole or absent.
"""

import os
from collections.abc import Callable
from contextlib import suppress
from typing import Any

import msgspec

from phylosel.errors import InputError
from phylosel.io.output import replace_file


class _Record[Note](msgspec.Struct):
    key: str
    size: int | None  # None where there is only a note, such as why the task failed
    note: Note


class Store[Note]:
    """NAME.json in the folders `results` and `records`. `decode` rebuilds parts of a note that msgspec cannot."""

    def __init__(
        self, results: str, records: str, note: type[Note], decode: Callable[[type, Any], Any] | None = None
    ) -> None:
        self._results, self._records = results, records
        self._decoder = msgspec.json.Decoder(_Record[note], dec_hook=decode)  # type: ignore[valid-type]

    def path(self, name: str) -> str:
        return os.path.join(self._results, f"{name}.json")

    def get(self, name: str, key: str) -> Note | None:
        """The note, unless the result is missing, damaged or for another key."""
        with (
            suppress(OSError, LookupError, ValueError, msgspec.DecodeError),
            open(self._record(name), "rb", buffering=0) as file,
        ):
            record = self._decoder.decode(file.read())
            if record.key == key and (record.size is None or record.size == os.path.getsize(self.path(name))):
                return record.note
        return None

    def put(self, name: str, key: str, note: Note, result: bytes | None = None) -> None:
        try:
            with suppress(FileNotFoundError):
                os.unlink(self.path(name))  # or the new record could vouch for the old file
        except OSError as error:
            raise InputError(f"{self.path(name)}: cannot be replaced: {error.strerror}.") from None
        record = _Record(key, None if result is None else len(result), note)
        replace_file(self._record(name), msgspec.json.encode(record))
        if result is not None:
            replace_file(self.path(name), result)

    def _record(self, name: str) -> str:
        return os.path.join(self._records, f"{name}.json")
