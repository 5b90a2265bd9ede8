"""The one runner: tasks go to an engine as it has room, and each comes back as its value or as a failure."""

from collections.abc import Callable, Collection, Iterable, Iterator
from contextlib import suppress
from queue import Empty, SimpleQueue
from typing import Any, Protocol

from msgspec import Struct

from phylosel.errors import PhyloselError

_RECHECK_SECONDS = 1  # a cluster can grow while nothing finishes


class Task(Struct, frozen=True, eq=False):
    name: str
    call: Callable[[], Any]  # it is pickled, so usually a `partial` of a module's function
    cpus: int = 1
    memory: int = 0  # bytes at its peak


class Failure(Struct, frozen=True):
    reason: str
    doubtful: bool = False  # its worker held other tasks too, and the fault may be theirs


class Engine(Protocol):
    def has_room(self, running: Collection[Task], task: Task) -> bool:
        """Whether `task` may start beside those."""

    def submit(self, task: Task) -> Any:
        """Start `attempt(task.call)`, and return a future that has `add_done_callback`."""

    def outcome(self, future: Any) -> Any:
        """A finished future's value, or a Failure if its worker was lost."""


def run_tasks(engine: Engine, tasks: Iterable[Task]) -> Iterator[tuple[Task, Any]]:
    """Start the tasks in order, and yield each with its value or its Failure as it ends.

    `tasks` is consumed only one ahead of those that run, so memory does not grow with their number.
    """
    suspects = []
    for task, outcome in _run_once(engine, tasks):
        if isinstance(outcome, Failure) and outcome.doubtful:
            suspects.append(task)
        else:
            yield task, outcome
    for task in suspects:  # alone, each can only fail through its own fault
        yield from _run_once(engine, [task])


def _run_once(engine: Engine, tasks: Iterable[Task]) -> Iterator[tuple[Task, Any]]:
    waiting = iter(tasks)
    upcoming = next(waiting, None)
    running: dict[Any, Task] = {}
    finished: SimpleQueue[Any] = SimpleQueue()
    ended = None
    while upcoming or running or ended:
        while upcoming and (not running or engine.has_room(running.values(), upcoming)):
            running[future := engine.submit(upcoming)] = upcoming
            future.add_done_callback(finished.put)
            upcoming = next(waiting, None)
        if ended:  # only now, so that no worker idles while the caller stores a result
            yield ended
            ended = None
        if running:
            with suppress(Empty):
                future = finished.get(timeout=_RECHECK_SECONDS)
                ended = running.pop(future), engine.outcome(future)


def attempt(call: Callable[[], Any]) -> Any:
    """What a worker does with a task."""
    try:
        return call()
    except PhyloselError as error:
        return Failure(str(error))
    except MemoryError:
        return Failure("Out of memory. Ask for more; `phylosel check` estimates what a run needs.")
    except Exception as error:
        return Failure(f"A bug in phylosel, which is worth reporting: {type(error).__name__}: {error}")
