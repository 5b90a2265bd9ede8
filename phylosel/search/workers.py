"""Threads that fit models. What a task computes never depends on which thread runs it, or when."""

import heapq
import threading
from collections.abc import Callable, Sequence
from functools import partial
from itertools import count
from typing import Any, Generic, Self, TypeVar

from phylosel.fitting.coordinates import Coordinates
from phylosel.fitting.fitter import Fitter

Result = TypeVar("Result")


class Pending(Generic[Result]):
    def __init__(self, workers: "Workers", number: int, task: Callable[[Fitter], Result]) -> None:
        self._workers, self._task, self.number = workers, task, number
        self._error: Exception | None = None
        self.done, self.awaited = False, 0
        self.followers: list[Pending[Any]] = []

    def run(self, fitter: Callable[[], Fitter]) -> None:
        try:
            self._result = self._task(fitter())
        except Exception as error:
            self._error = error
        del self._task

    def result(self) -> Result:
        """The calling thread works on tasks until this one is done."""
        if not self.done:
            self._workers.work(until=lambda: self.done)
        if self._error:
            raise self._error
        return self._result


class Workers:
    """Of the tasks that are ready, the one submitted first goes first: submit those that many wait for early.

    The calling thread is one of the `threads`. If it only waited, it would still compete for the GIL and the cores.
    """

    def __init__(self, coordinates: Coordinates, categories: int, threads: int) -> None:
        self.coordinates, self._categories = coordinates, categories
        self._closed, self._change, self._local, self._numbers = (
            False,
            threading.Condition(),
            threading.local(),
            count(),
        )
        self._ready: list[tuple[int, Pending[Any]]] = []
        help_out = partial(self.work, until=lambda: self._closed)
        self._helpers = [threading.Thread(target=help_out, name="phylosel") for _ in range(threads - 1)]

    def __enter__(self) -> Self:
        for helper in self._helpers:
            helper.start()
        return self

    def __exit__(self, *_: object) -> None:
        with self._change:
            self._closed = True
            self._change.notify_all()
        for helper in self._helpers:
            helper.join()
        del self._local  # a Fitter refers back to this object, and its arrays should not wait for the collector

    def submit(self, task: Callable[..., Result], *args: Any, after: Sequence[Pending[Any]] = ()) -> Pending[Result]:
        """Run `task(fitter, *args)` with the thread's own Fitter, once the tasks in `after` are done."""
        pending = Pending(self, next(self._numbers), lambda fitter: task(fitter, *args))
        with self._change:
            for earlier in after:
                if not earlier.done:
                    earlier.followers.append(pending)
                    pending.awaited += 1
            self._offer(pending)
        return pending

    def work(self, until: Callable[[], bool]) -> None:
        while True:
            with self._change:
                self._change.wait_for(lambda: until() or self._ready)
                if until():
                    return
                _, pending = heapq.heappop(self._ready)
            pending.run(self._fitter)
            with self._change:
                pending.done = True
                for follower in pending.followers:
                    follower.awaited -= 1
                    self._offer(follower)
                self._change.notify_all()

    def check(self) -> None:
        """Raise in a task whose result is no longer wanted."""
        if self._closed:
            raise RuntimeError("The work was abandoned.")

    def _offer(self, pending: Pending[Any]) -> None:
        if not pending.awaited:
            heapq.heappush(self._ready, (pending.number, pending))
            self._change.notify()

    def _fitter(self) -> Fitter:
        if not hasattr(self._local, "fitter"):
            self._local.fitter = Fitter(self.coordinates, self._categories, self.check)
        fitter: Fitter = self._local.fitter
        return fitter
