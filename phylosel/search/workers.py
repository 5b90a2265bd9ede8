"""Threads that fit models. What a task computes never depends on which thread runs it, or when."""

import threading
from collections.abc import Callable
from concurrent.futures import CancelledError, Future, ThreadPoolExecutor
from contextlib import suppress
from typing import Any, Generic, Protocol, Self, TypeVar

from phylosel.fitting.coordinates import Coordinates
from phylosel.fitting.fitter import Fitter

Result = TypeVar("Result", covariant=True)


class Pending(Protocol[Result]):
    def result(self) -> Result: ...


class _Deferred(Generic[Result]):
    """A task that runs in the calling thread when it is first asked for."""

    def __init__(self, task: Callable[[], Result]) -> None:
        self._task: Callable[[], Result] | None = task

    def result(self) -> Result:
        if self._task:
            self._result, self._task = self._task(), None
        return self._result


class Workers:
    def __init__(self, coordinates: Coordinates, categories: int, threads: int) -> None:
        self.coordinates, self._categories = coordinates, categories
        self._pool = ThreadPoolExecutor(threads, "phylosel") if threads > 1 else None
        self._local, self._closed = threading.local(), False

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        self._closed = True
        if self._pool:
            self._pool.shutdown(cancel_futures=True)

    def submit(
        self, task: Callable[..., Result], *args: Any, after: list[Pending[Any]] | None = None
    ) -> Pending[Result]:
        """Run `task(fitter, *args)` with the thread's own Fitter, once the tasks in `after` are done."""

        def run() -> Result:
            if not hasattr(self._local, "fitter"):
                self._local.fitter = Fitter(self.coordinates, self._categories, self.check)
            return task(self._local.fitter, *args)

        if not self._pool:
            return _Deferred(run)
        future: Future[Result] = Future()
        self._start_when_ready(run, future, [earlier for earlier in after or () if isinstance(earlier, Future)])
        return future

    def _start_when_ready(self, run: Callable[[], Any], future: Future[Any], awaited: list[Future[Any]]) -> None:
        def finish() -> None:
            try:
                future.set_result(run())
            except BaseException as error:
                future.set_exception(error)

        if awaited:
            awaited.pop().add_done_callback(lambda _: self._start_when_ready(run, future, awaited))
        elif self._pool:
            with suppress(RuntimeError):  # the pool has shut down, and nobody waits any more
                self._pool.submit(finish)

    def check(self) -> None:
        """Raise in a task whose result is no longer wanted."""
        if self._closed:
            raise CancelledError
