"""The speed-up that a selection's task graph allows on more cores than this machine has. It needs two.

python benchmarks/threads.py FILE...

One run on one thread records each task's time and what it waits for, and a scheduler like phylosel's replays it. Idle
threads speed up the kernel calls that they could join by Amdahl's law, with the share that two threads show here. The
result is an upper bound: it knows nothing of memory bandwidth, or of waiting for the GIL. Start-up is left out.
"""

import time
from collections import deque
from dataclasses import dataclass, field
from pathlib import Path
from unittest.mock import patch

import click
from measure import header, row

import phylosel
from phylosel.io.alignment import read_alignment
from phylosel.parallel.threads import Offer, Pending, Threads


@dataclass(eq=False)
class Job:
    """A task, or a stretch of the calling thread's own work."""

    after: list[Job]
    parts: deque[list[float]] = field(default_factory=deque)  # each its seconds, and the helpers that it has room for


def record(path: Path) -> list[Job]:
    """The jobs in the order in which they were submitted."""
    jobs, tasks, alignment = [Job([])], {}, read_alignment(path)
    running, clock = [jobs[0]], [time.perf_counter()]
    submit, run, result, during = Threads.submit, Pending.run, Pending.result, Offer.during

    def charge(places: int = 0) -> None:
        running[-1].parts.append([time.perf_counter() - clock[0], places])
        clock[0] = time.perf_counter()

    def go_on(*after: Job) -> None:
        charge()
        jobs.append(Job([running[0], *after]))
        running[0] = jobs[-1]

    def submitting(pool, *args, after=()):
        tasks[pending := submit(pool, *args, after=after)] = Job([running[0], *map(tasks.get, after)])
        go_on()
        jobs.append(tasks[pending])
        return pending

    def timed(pending, state):
        charge()
        running.append(tasks[pending])
        run(pending, state)
        charge()
        running.pop()

    def waiting(pending):
        if len(running) == 1:
            go_on(tasks[pending])
        return result(pending)

    def offering(offer, *args):
        charge()
        value = during(offer, *args)
        charge(offer.places)
        return value

    with (
        patch.object(Threads, "submit", submitting),
        patch.multiple(Pending, run=timed, result=waiting),
        patch.object(Offer, "during", offering),
    ):
        phylosel.select(alignment, threads=1)
    charge()
    return jobs


def replay(jobs: list[Job], threads: int, parallel: float) -> float:
    """The seconds until all are done. `parallel` is the share of a kernel call that helpers can take part in."""
    left = {job: deque(map(list, job.parts)) for job in jobs}
    running, now = list[Job](), 0.0
    while left:
        ready = (job for job in left if job not in running and not any(earlier in left for earlier in job.after))
        while len(running) < threads and (job := next(ready, None)):
            running.append(job)
        idle, speeds = threads - len(running), {}
        for job in running:
            idle -= (helpers := min(idle, left[job][0][1]))
            speeds[job] = 1 / (1 - parallel + parallel / (1 + helpers))
        now += (step := min(left[job][0][0] / speed for job, speed in speeds.items()))
        for job, speed in speeds.items():
            left[job][0][0] -= step * speed
            if left[job][0][0] < 1e-12 and left[job].popleft() and not left[job]:
                running.remove(job)
                del left[job]
    return now


def seconds(path: Path, threads: int, **options: str) -> float:
    return sum(phylosel.select(path, threads=threads, **options).run.timings.values())


def shared_seconds(path: Path, threads: int) -> float:
    """In the kernel calls that allow help, when one model is fitted on the ML tree."""
    spent, during = [0.0], Offer.during

    def offering(*args):
        start, value = time.perf_counter(), during(*args)
        spent[0] += time.perf_counter() - start
        return value

    with patch.object(Offer, "during", offering):
        phylosel.fit(path, "GTR+G4", threads=threads)
    return spent[0]


@click.command(help=__doc__)
@click.argument("files", nargs=-1, required=True, type=click.Path(exists=True, path_type=Path))
def main(files: tuple[Path, ...]) -> None:
    header("Alignment", "Parallel share of a shared call", "Two threads, measured", "2", "4", "16", "Any number")
    for path in files:
        parallel = max(2 * (1 - shared_seconds(path, 2) / shared_seconds(path, 1)), 0)
        jobs = record(path)
        total, *others = (replay(jobs, threads, parallel) for threads in (1, 2, 4, 16, 10_000))
        row(path.stem, f"{parallel:.2f}", *(f"{total / each:.2f}x" for each in (seconds(path, 2), *others)))


if __name__ == "__main__":
    main()
