"""Threads that fit models. What a task computes never depends on which thread runs it, or when."""

import threading
from collections.abc import Callable
from concurrent.futures import CancelledError, Future, ThreadPoolExecutor
from contextlib import suppress
from itertools import count
from queue import PriorityQueue
from typing import Any, Generic, Protocol, Self, TypeVar

from phylosel.fitting.coordinates import Coordinates
from phylosel.fitting.fitter import Fitter

Result = TypeVar("Result", covariant=True)
_Job = tuple[int, Callable[[], Any], Future[Any]]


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
    """Of the tasks that are ready, the one submitted first goes first: submit those that many wait for early."""

    def __init__(self, coordinates: Coordinates, categories: int, threads: int) -> None:
        self.coordinates, self._categories = coordinates, categories
        self._pool = ThreadPoolExecutor(threads, "phylosel") if threads > 1 else None
        self._local, self._closed = threading.local(), False
        self._ready: PriorityQueue[_Job] = PriorityQueue()
        self._numbers = count()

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
        awaited = [earlier for earlier in after or () if isinstance(earlier, Future)]
        self._queue_when_ready((next(self._numbers), run, future), awaited)
        return future

    def _queue_when_ready(self, job: _Job, awaited: list[Future[Any]]) -> None:
        if awaited:
            awaited.pop().add_done_callback(lambda _: self._queue_when_ready(job, awaited))
        elif self._pool:
            self._ready.put(job)
            with suppress(RuntimeError):  # the pool has shut down, and nobody waits any more
                self._pool.submit(self._run_earliest)

    def _run_earliest(self) -> None:
        _, run, future = self._ready.get()
        try:
            future.set_result(run())
        except BaseException as error:
            future.set_exception(error)

    def check(self) -> None:
        """Raise in a task whose result is no longer wanted."""
        if self._closed:
            raise CancelledError
