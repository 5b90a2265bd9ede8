"""Where the fits of a partitioned run are done, and the checkpoint that spares doing them twice."""

import hashlib
import os
from collections.abc import Callable, Iterator, Mapping, Sequence
from typing import Any

from msgspec import Struct
from msgspec.json import encode

from phylosel.errors import InputError, PhyloselError
from phylosel.io.output import check_writable
from phylosel.io.store import Store
from phylosel.models.family import Family
from phylosel.parallel.tasks import Engine, Failure, Task, run_tasks
from phylosel.selection.pipeline import Progress


class Checkpoint(Struct, frozen=True):
    directory: str
    run: str  # a digest of all that could change a result
    families: Mapping[bytes, Family]  # of the candidates, by their JSON

    def __post_init__(self) -> None:
        try:
            os.makedirs(self.directory, exist_ok=True)
        except OSError as error:
            raise InputError(f"{self.directory}: cannot be the checkpoint's directory: {error.strerror}.") from None
        check_writable(os.path.join(self.directory, self.run))


class Runner(Struct, frozen=True):
    threads: int
    map: Callable[..., Iterator[Any]]  # on the threads, and in order
    pool: Engine | None
    checkpoint: Checkpoint | None
    progress: Progress

    def run[Key, Value](
        self, stage: str, keys: Sequence[Key], prepare: Callable[[Key], Callable[[], Value]], kind: type[Value]
    ) -> list[Value]:
        """The value of `prepare(key)()` for each key. The `kind` of value and the key identify it in a checkpoint."""
        values: dict[int, Any] = {}
        if saved := self.checkpoint:
            store = Store(saved.directory, saved.directory, kind, lambda _, family: saved.families[encode(family)])
            names = [hashlib.sha256(repr((saved.run, kind, key)).encode()).hexdigest()[:32] for key in keys]
            values = {i: value for i, name in enumerate(names) if (value := store.get(name, saved.run)) is not None}
        missing = [i for i in range(len(keys)) if i not in values]
        self.progress(stage, len(values), len(keys))
        for i, value in self._each(missing, lambda i: prepare(keys[i])):
            values[i] = value
            if saved:
                store.put(names[i], saved.run, value)
            self.progress(stage, len(values), len(keys))
        return [values[i] for i in range(len(keys))]

    def _each(self, numbers: list[int], prepare: Callable[[int], Callable[[], Any]]) -> Iterator[tuple[int, Any]]:
        if len(numbers) == 1 or not self.pool:
            yield from zip(numbers, self.map(lambda i: prepare(i)(), numbers), strict=True)
            return
        for task, value in run_tasks(self.pool, (Task(str(i), prepare(i)) for i in numbers)):
            if isinstance(value, Failure):
                raise PhyloselError(f"A subset could not be fitted. {value.reason}")
            yield int(task.name), value
