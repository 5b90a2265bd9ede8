"""A pool of threads, each with a state of its own. What a task computes must not depend on which runs it."""

import heapq
import threading
from collections.abc import Callable, Iterable, Iterator, Sequence
from contextlib import contextmanager, suppress
from itertools import count
from typing import Any, Self

from phylosel.parallel.resources import granted_cpus

_working = threading.local()  # `pool` is that of the task that this thread runs, if its idle threads may help


class Offer:
    """Work inside a task that idle threads can join. `new_helper(number)` gives a function that does some of it."""

    def __init__(self, new_helper: Callable[[int], Callable[[], object]], places: int) -> None:
        self._new_helper, self.places = new_helper, places  # the pool counts the free places, under its lock
        self._helpers: dict[int, Callable[[], object]] = {}  # by thread

    def during[Result](self, work: Callable[..., Result], *args: Any) -> Result:
        if not (pool := getattr(_working, "pool", None)):
            return work(*args)
        with pool.offering(self):
            return work(*args)

    def help(self) -> None:
        if (thread := threading.get_ident()) not in self._helpers:
            self._helpers[thread] = self._new_helper(len(self._helpers))
        self._helpers[thread]()


class Pending[Result]:
    """A submitted task. Its pool keeps `done`, `awaited` and `followers` under its lock."""

    def __init__(self, pool: Threads[Any], number: int, task: Callable[..., Result], args: tuple[Any, ...]) -> None:
        self._pool, self.number, self._call = pool, number, (task, args)
        self._error: Exception | None = None
        self.done, self.awaited = False, 0
        self.followers: list[Pending[Any]] = []

    def run(self, state: Callable[[], object]) -> None:
        task, args = self._call
        del self._call
        try:
            self._result = task(state(), *args)
        except Exception as error:
            self._error = error

    def result(self) -> Result:
        """The calling thread works on tasks until this one is done."""
        if not self.done:
            self._pool.work(until=self)
        if self._error:
            raise self._error
        return self._result


class Threads[State]:
    """Of the tasks that are ready, the one submitted first goes first: submit those that many wait for early.

    The calling thread is one of the `threads`. If it only waited, it would still compete for the GIL and the cores.
    """

    def __init__(self, new_state: Callable[[Callable[[], None]], State], threads: int) -> None:
        """`new_state` is given a function for long tasks to call now and then, which raises once the pool is closed."""
        self._new_state = new_state
        self._lock, self._local, self._numbers = threading.Lock(), threading.local(), count()
        self._change, self._closed = threading.Condition(self._lock), False
        self._ready: list[tuple[int, Pending[Any]]] = []
        self._offers: list[Offer] = []
        self._sharing = 1 < threads <= granted_cpus()  # a helper that waits for a core would hold its owner up
        self._helpers = [threading.Thread(target=self.work, name="phylosel") for _ in range(threads - 1)]

    def __enter__(self) -> Self:
        try:
            for helper in self._helpers:
                helper.start()
        except BaseException:  # or those that did start would keep the process alive
            self.__exit__()
            raise
        return self

    def __exit__(self, *_: object) -> None:
        with self._lock:
            self._closed = True
            self._change.notify_all()
        for helper in filter(threading.Thread.is_alive, self._helpers):
            helper.join()
        del self._local  # a state refers back to this object, and its arrays should not wait for the collector

    def submit[Result](
        self, task: Callable[..., Result], *args: Any, after: Sequence[Pending[Any]] = ()
    ) -> Pending[Result]:
        """Run `task(state, *args)` with the thread's own state, once the tasks in `after` are done."""
        pending = Pending(self, next(self._numbers), task, args)
        with self._lock:
            for earlier in set(after):
                if not earlier.done:
                    earlier.followers.append(pending)
                    pending.awaited += 1
            self._release([pending])
        return pending

    def map[Result](self, function: Callable[..., Result], *columns: Iterable[Any]) -> Iterator[Result]:
        """Like the built-in, for a function that needs no state."""
        tasks = [self.submit(lambda _, row: function(*row), row) for row in zip(*columns, strict=True)]
        return (task.result() for task in tasks)

    def work(self, until: Pending[Any] | None = None) -> None:
        """Run tasks until that one is done, or else until the end. While none is ready, help with those that run."""
        while job := self._next(until):
            if isinstance(job, Offer):
                with suppress(MemoryError):  # the owner does without, and the place stays closed
                    job.help()
                    with self._lock:
                        job.places += 1
                continue
            outer = getattr(_working, "pool", None)
            _working.pool = self if self._sharing else outer
            try:
                job.run(self._state)
            finally:
                _working.pool = outer
            with self._lock:
                job.done = True
                for follower in job.followers:
                    follower.awaited -= 1
                self._release(job.followers)

    @contextmanager
    def offering(self, offer: Offer) -> Iterator[None]:
        with self._lock:
            self._offers.append(offer)
            self._change.notify(offer.places)
        try:
            yield
        finally:
            with self._lock:
                self._offers.remove(offer)

    def _check(self) -> None:
        if self._closed:
            raise RuntimeError("The work was abandoned.")

    def _next(self, until: Pending[Any] | None) -> Pending[Any] | Offer | None:
        with self._lock:
            while not (self._closed or (until and until.done)):
                if self._ready:
                    return heapq.heappop(self._ready)[1]
                if offer := next((offer for offer in self._offers if offer.places), None):
                    offer.places -= 1
                    return offer
                self._change.wait()
        return None

    def _release(self, tasks: list[Pending[Any]]) -> None:
        for pending in tasks:
            if not pending.awaited:
                heapq.heappush(self._ready, (pending.number, pending))
        if self._helpers:
            self._change.notify_all()

    def _state(self) -> object:
        if not hasattr(self._local, "state"):
            self._local.state = self._new_state(self._check)
        return self._local.state
