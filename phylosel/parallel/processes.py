"""Worker processes on this machine.

The standard library's pool fails every task when one worker dies, and runs the caller's script again in each worker.
Here a thread talks to each process over its pipes, so a death is seen at once and costs only the task in hand.
"""

import logging
import math
import os
import pickle
import signal
import subprocess
import sys
import threading
from collections.abc import Callable, Collection
from concurrent.futures import Future, ThreadPoolExecutor
from contextlib import suppress
from typing import Any, Self

from phylosel.parallel.tasks import Failure, Task

_ONE_THREAD = dict.fromkeys(("OPENBLAS_NUM_THREADS", "MKL_NUM_THREADS", "OMP_NUM_THREADS"), "1")


class LocalPool:
    """An engine whose running tasks stay within `cpus`, `memory` (bytes) and `workers`. One alone always runs."""

    def __init__(self, cpus: int, memory: float = math.inf, workers: int | None = None) -> None:
        self._cpus, self._memory, self._workers = cpus, memory, min(workers or cpus, cpus)
        self._threads = ThreadPoolExecutor(self._workers, "phylosel-pool")
        self._started: list[_Worker] = []
        self._idle: list[_Worker] = []
        self._lock, self._closed = threading.Lock(), False

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        """Workers write nothing and hold nothing, so they are simply killed."""
        with self._lock:
            self._closed = True
        for worker in self._started:
            worker.process.kill()
        self._threads.shutdown(cancel_futures=True)
        for worker in self._started:
            worker.close()

    def has_room(self, running: Collection[Task], task: Task) -> bool:
        together = [*running, task]
        return (
            len(together) <= self._workers
            and sum(each.cpus for each in together) <= self._cpus
            and sum(each.memory for each in together) <= self._memory
        )

    def submit(self, task: Task) -> Future[Any]:
        return self._threads.submit(self._run, task.call)

    def outcome(self, future: Future[Any]) -> Any:
        return future.result()

    def _run(self, call: Callable[[], Any]) -> Any:
        try:
            worker = self._take_worker()
        except OSError as error:
            return Failure(f"No worker process could be started: {error}")
        outcome = worker.run(call)
        self._idle.append(worker)
        return outcome

    def _take_worker(self) -> _Worker:
        with self._lock:
            if self._closed:
                raise OSError("the pool is closed")
            while self._idle:
                if (worker := self._idle.pop()).process.poll() is None:
                    return worker
                worker.close()
            # All would give the same notices, such as that of compiling, so only the first does.
            level = logging.WARNING if self._started else logging.getLogger("phylosel").getEffectiveLevel()
            self._started.append(worker := _Worker(level))
            return worker


class _Worker:
    def __init__(self, log_level: int) -> None:
        self.process: Any = subprocess.Popen(
            [sys.executable, "-P", "-m", "phylosel.parallel.worker", str(log_level)],
            stdin=subprocess.PIPE,
            stdout=subprocess.PIPE,
            env=os.environ | _ONE_THREAD | {"PYTHONPATH": os.pathsep.join(sys.path)},
        )

    def run(self, call: Callable[[], Any]) -> Any:
        try:
            pickle.dump(call, self.process.stdin, pickle.HIGHEST_PROTOCOL)
            self.process.stdin.flush()
            return pickle.load(self.process.stdout)
        except OSError, EOFError, pickle.UnpicklingError:
            self.close()
            return Failure(_cause_of_death(self.process.returncode))

    def close(self) -> None:
        with suppress(OSError):  # it flushes what a dead worker did not take
            self.process.stdin.close()
        self.process.stdout.close()
        self.process.wait()


def _cause_of_death(status: int) -> str:
    if status >= 0:
        return f"The worker process ended with status {status}."
    if -status == signal.SIGKILL:
        return "The worker process was killed (SIGKILL), most often for want of memory."
    return f"The worker process crashed: {signal.strsignal(-status)} (signal {-status})."
