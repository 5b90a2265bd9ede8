"""A SLURM script that runs a batch as a job array."""

import math
import os
import re
import shlex
import sys
from collections.abc import Sequence

from phylosel.batching.plan import Plan
from phylosel.errors import OptionError
from phylosel.io.by_products import LOG_FILES

_MARGIN = 1.5
_COMPILER_BYTES = 150e6  # what a worker needs besides, the first time on each kind of CPU
_PATTERNS = {
    "time": (r"(\d+-)?\d+(:\d+){0,2}", "a time limit such as 30, 4:00:00 or 1-12"),
    "mem": (r"(?i)\d+([KMGT]B?)?", "an amount such as 500M or 8G"),
    "directive": (r"-[^\x00-\x1f]+", "one of sbatch's options on one line, such as --partition=short"),
}
# The script's own options, by the others that settle the same thing. SLURM refuses some of these side by side.
_RIVALS = {
    "-J": "--job-name",
    "-a": "--array",
    "-n": "--ntasks",
    "-c": "--cpus-per-task",
    "--cpus-per-gpu": "--cpus-per-task",
    "--mem-per-cpu": "--mem",
    "--mem-per-gpu": "--mem",
    "-t": "--time",
    "-o": "--output",
}
_OPTION = re.compile(r"(?<!\S)(--[\w-]+|-\w)[= ]*([^\s-]\S*)?")


def array_script(
    plan: Plan,
    arguments: Sequence[str],
    *,
    shards: int,
    cpus: int,
    time: str,
    mem: str | None,
    directives: Sequence[str],
) -> str:
    """`arguments` are those of `phylosel batch`. The script names this Python, so the job needs no activation."""
    shards = min(shards, len(plan.loci))
    given = [_checked("directive", directive) for directive in directives]
    if mem:
        given.insert(0, f"--mem={_checked('mem', mem)}")
    defaults = {
        "--job-name": "phylosel",
        "--array": f"1-{shards}",
        "--ntasks": 1,
        "--cpus-per-task": cpus,
        "--mem": _memory(plan, cpus),
        "--time": _checked("time", time),
        "--output": LOG_FILES.format(job="%A", shard="%a"),
    }
    settled = _settled(given, shards)
    lines = [f"{option}={value}" for option, value in defaults.items() if option not in settled]
    header = "\n".join(f"#SBATCH {line}" for line in (*lines, *given))
    return f"""#!/bin/bash
{header}

# Submit this with sbatch. Submit it again to finish whatever is missing, failed or changed.
set -eu
cd {shlex.quote(os.getcwd())}
exec {shlex.quote(sys.executable)} -P -m phylosel batch --shard "$SLURM_ARRAY_TASK_ID/{shards}" \\
    {shlex.join(arguments)}
"""


def _settled(directives: Sequence[str], shards: int) -> set[str]:
    """The script's own options that the user's replace. Refuses what SLURM would, and an array that omits shards."""
    settled: dict[str, str] = {}
    for option, value in _OPTION.findall(" ".join(directives)):
        own = _RIVALS.get(option, option)
        if own in _RIVALS.values() and settled.setdefault(own, option) != option:
            raise OptionError(f"{settled[own]} and {option} cannot go together. Give one of them.")
        if own == "--array" and not re.fullmatch(rf"1-{shards}(%\d+)?", value):
            raise OptionError(
                f"--directive: the array must be 1-{shards}, a job for each shard, or 1-{shards}%N for N at once. "
                "Set its size with --shards."
            )
    return set(settled)


def _memory(plan: Plan, cpus: int) -> str:
    """Enough for the largest locus on all CPUs, and for a typical one on each. The batch keeps within it."""
    needs = sorted(plan.memory(locus, 1) for locus in plan.loci)
    largest = max(plan.memory(locus, cpus) for locus in plan.loci)
    total = _MARGIN * max(largest, cpus * needs[len(needs) // 2]) + cpus * _COMPILER_BYTES
    return f"{math.ceil(total / 2**30)}G"


def _checked(option: str, value: str) -> str:
    pattern, expected = _PATTERNS[option]
    if not re.fullmatch(pattern, value):
        raise OptionError(f"--{option} must be {expected}, not {value!r}.")
    return value
