"""Time whole processes."""

import os
import statistics
import subprocess
import sys
import tempfile
import time
from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from pathlib import Path
from threading import Timer

import click

PHYLOSEL = str(Path(sys.executable).with_name("phylosel"))
FILES = click.argument("files", nargs=-1, required=True, type=click.Path(exists=True, path_type=Path))
CLASSIC = {"rates": "E,I,G,I+G", "tree": "parsimony"}  # the options without FreeRate and the ML search
_ENOUGH_SECONDS = 2.5  # short runs are repeated until they add up to this
_MOST_RUNS = 5


@dataclass(frozen=True)
class Measured:
    seconds: float
    megabytes: float  # the peak resident set
    output: str
    finished: bool  # False if it was stopped at the time limit


def measure_once(command: Sequence[object], limit: float = 1e6, **environment: str) -> Measured:
    # GNU time starts the command, since a child of this process would count our memory in its own peak.
    with tempfile.NamedTemporaryFile("r") as peak:
        timed = ["time", "-q", "-f", "%M", "-o", peak.name, *map(str, command)]
        settings = {"env": os.environ | {"OMP_NUM_THREADS": "1"} | environment, "text": True, "errors": "replace"}
        start = time.perf_counter()
        process = subprocess.Popen(timed, stdout=subprocess.PIPE, stderr=subprocess.PIPE, **settings)
        stop = Timer(limit, subprocess.run, [["pkill", "-P", str(process.pid)]])
        stop.start()
        output, errors = process.communicate()
        seconds = time.perf_counter() - start
        stop.cancel()
        if process.returncode and seconds < limit:
            raise RuntimeError(f"{' '.join(map(str, command))} failed:\n{output[-1000:]}{errors[-1000:]}")
        return Measured(seconds, int(peak.read().split()[-1]) / 1024, output, seconds < limit)


def measure(command: Sequence[object], limit: float = 1e6) -> Measured:
    """The median run."""
    runs = [measure_once(command, limit)]
    while sum(run.seconds for run in runs) < _ENOUGH_SECONDS and len(runs) < _MOST_RUNS:
        runs.append(measure_once(command, limit))
    return sorted(runs, key=lambda run: run.seconds)[len(runs) // 2]


def geometric_mean(values: Iterable[float]) -> str:
    return f"{statistics.geometric_mean(values):.1f}x"


def row(*cells: object) -> None:
    """One line of a Markdown table."""
    print("|", " | ".join(map(str, cells)), "|", flush=True)


def header(*cells: str) -> None:
    print()
    row(*cells)
    row(*["---"] * len(cells))
