"""What a run may use of the machine, and what it will need."""

import logging
import math
import os
import re
import sys
from collections.abc import Callable
from functools import cache, partial
lazy import resource

from phylosel.errors import InputError
lazy from phylosel.models.candidates import Candidates

_INTERPRETER_BYTES = 100e6  # Python with NumPy, LLVM and the compiled kernels
_ROW_SHARE = 0.25  # of patterns times branches; real alignments need 2% to 25%
BLOCK_PATTERNS = 4096  # small enough for a block's messages to stay in cache, large enough to find repeats
_KEPT_MEMORY, _MOST_WIDE_CLASSES = 2 << 30, 16  # for the messages of one thread
VIEW_MEMORY = 1 << 30  # bytes for a tree search's views; beyond it the rare patterns are sampled ...
FEWEST_VIEWED = 20_000  # ... but never to fewer than these
_CURVE_BYTES, _KEPT_CURVES = 500, 3  # per pattern, for one base's rate curves; bases that keep theirs
_THREAD_ADDRESSES = 72 << 20  # glibc reserves a stack and an arena per thread, which count towards `ulimit -v`

_PROC = "/proc"
_CPU_VARIABLES = ("SLURM_CPUS_PER_TASK", "NCPUS", "PBS_NUM_PPN", "NSLOTS", "LSB_DJOB_NUMPROC")
# The limit, the usage and the prefix of the fields of memory.stat, in cgroup versions 2 and 1
_MEMORY_FILES = (("memory.max", "memory.current", ""), ("memory.limit_in_bytes", "memory.usage_in_bytes", "total_"))
_NO_LIMIT = 1 << 60  # version 1 writes a huge number for none


def granted_cpus() -> int:
    """The CPUs that this process may keep busy."""
    return min(cpu_limits().values())


def cpu_limits() -> dict[str, int]:
    """Every limit on CPUs, by its origin. Affinity is not enough: not every scheduler pins its jobs."""
    affinity = len(os.sched_getaffinity(0)) if hasattr(os, "sched_getaffinity") else os.cpu_count() or 1
    limits = {"CPU affinity": affinity, "the cgroup's quota": min(_cpu_quotas(), default=0)}
    limits |= {variable: _whole(os.environ.get(variable)) for variable in _CPU_VARIABLES}
    if not limits["SLURM_CPUS_PER_TASK"] and (on_node := _whole(os.environ.get("SLURM_CPUS_ON_NODE"))):
        # Only srun starts several tasks, and lists them per node, as in "4(x2),3". A job's script is alone.
        tasks = re.findall(r"(?:^|,)([1-9]\d*)", os.environ.get("SLURM_STEP_TASKS_PER_NODE", ""))
        limits["SLURM_CPUS_ON_NODE"] = max(1, on_node // max(map(int, tasks), default=1))
    return {origin: count for origin, count in limits.items() if count}


def available_memory() -> float:
    """The bytes that this process and its children may still take between them."""
    if sys.platform != "linux":  # macOS reports only the installed memory, and Windows has no sysconf
        return os.sysconf("SC_PHYS_PAGES") * os.sysconf("SC_PAGE_SIZE") if hasattr(os, "sysconf") else math.inf
    machine = 1024 * _field(_read(f"{_PROC}/meminfo"), "MemAvailable:") or math.inf
    return max(0, min(machine, _slurm_room(), *_cgroup_room()))


def memory_needed(
    taxa: int,
    sites: int,
    patterns: int,
    states: int,
    categories: int,
    models: int,
    threads: int,
    *,
    free_rates: bool = False,
    components: int = 1,
    searches: int = 0,
) -> int:
    """An estimate, in bytes, of a run's peak. So many ML tree `searches` run at once, and end before the fits begin."""
    branches = 2 * taxa - 3
    data = 4 * taxa * sites + 40 * sites + 8 * _ROW_SHARE * branches * patterns
    shape = _ROW_SHARE * branches * min(patterns, BLOCK_PATTERNS), branches, states

    def fitter(classes: int) -> float:
        tables = classes * (12 * min(patterns, BLOCK_PATTERNS) + 17 * branches + 8 * states**2)
        return min(classes, most_kept(*shape)) * _class_bytes(*shape) + tables + branches * 6000

    # A mixture also holds each component's eigensystem, and for a moment each class's posterior at each pattern.
    mixing = components * (80 * states**2 + 8 * (categories + 4) * patterns) if components > 1 else 0
    fits = threads * (fitter(categories * components) + mixing) + (
        (threads + _KEPT_CURVES) * patterns * _CURVE_BYTES if free_rates else 0
    )
    search = 2 * fitter(4) + min(patterns, most_viewed(taxa, states, 4)) * view_bytes(taxa, states, 4)
    return int(_INTERPRETER_BYTES + data + max(fits, searches * search) + models * branches * 70)


def memory_for(candidates: Candidates) -> Callable[..., int]:
    """`memory_needed`, with all that the models decide."""
    return partial(
        memory_needed,
        states=candidates.models[0].alphabet.size,
        categories=candidates.categories,
        models=len(candidates.models),
        free_rates=candidates.free_rates,
        components=candidates.components,
    )


def most_kept(rows: float, branches: int, lanes: int) -> int:
    """The most site classes that keep their messages. More take turns, which on wide vectors is no slower."""
    fitting = max(int(_KEPT_MEMORY // _class_bytes(rows, branches, lanes)), 1)
    return min(fitting, _MOST_WIDE_CLASSES) if lanes > 4 else fitting


def _class_bytes(rows: float, branches: int, lanes: int) -> float:
    return rows * (8 * lanes + 4) + branches * 16 * lanes**2


def view_bytes(taxa: int, states: int, categories: int) -> int:
    """What a tree search needs for each pattern."""
    return taxa * (categories * states * 8 + 6)


def most_viewed(taxa: int, states: int, categories: int) -> int:
    """The most patterns of a tree search. The machine's memory has no say in this, or results would depend on it."""
    return max(VIEW_MEMORY // view_bytes(taxa, states, categories), FEWEST_VIEWED)


def threads_that_fit(needed: Callable[[int], int], threads: int) -> int:
    """The most threads, up to `threads`, with which a run in this process fits in memory; 0 if it never does.

    `needed` is `memory_needed` for a number of threads.
    """
    memory, addresses = _room()
    while threads and needed(threads) > min(memory, addresses - (threads - 1) * _THREAD_ADDRESSES):
        threads -= 1
    return threads


def require_memory(needed: Callable[[int], int], threads: int, source: str) -> int:
    """As `threads_that_fit`, but a run that never fits is refused."""
    fitting = threads_that_fit(needed, threads)
    if not fitting:
        raise InputError(
            f"{source}: the run needs about {needed(1) / 1e6:,.0f} MB of memory even on one thread, and "
            f"{min(_room()) / 1e6:,.0f} MB are available. Ask for more, or split the alignment into loci."
        )
    if fitting < threads:
        logging.getLogger("phylosel").info(f"Using {fitting} of {threads} threads, to fit in memory.")
    return fitting


def _room() -> tuple[float, float]:
    """In memory and in address space. Both count the interpreter, as `memory_needed` does, since it is loaded."""
    return available_memory() + _INTERPRETER_BYTES, _address_room() + _INTERPRETER_BYTES


def _address_room() -> float:
    if sys.platform != "linux":  # only Linux enforces `ulimit -v`
        return math.inf
    limit = resource.getrlimit(resource.RLIMIT_AS)[0]
    return math.inf if limit == resource.RLIM_INFINITY else limit - _own_bytes("VmSize:")


def _slurm_room() -> float:
    """Some sites enforce the grant by polling, with no cgroup."""
    per_node, per_cpu, cpus = (
        _whole(os.environ.get(f"SLURM_{name}")) for name in ("MEM_PER_NODE", "MEM_PER_CPU", "CPUS_ON_NODE")
    )
    megabytes = per_node or per_cpu * cpus
    return (megabytes << 20) - _own_bytes("VmRSS:") if megabytes else math.inf


def _own_bytes(field: str) -> int:
    return 1024 * _field(_read(f"{_PROC}/self/status"), field)


def _cgroup_room() -> list[int]:
    """The usage includes cached files, which the kernel gives up on demand."""
    room = []
    for group, limit, usage, prefix in _memory_limits():
        stat = _read(f"{group}/memory.stat")
        cached = _field(stat, f"{prefix}active_file") + _field(stat, f"{prefix}inactive_file")
        room.append(limit - _whole(_read(f"{group}/{usage}")) + cached)
    return room


@cache
def _memory_limits() -> list[tuple[str, int, str, str]]:
    return [
        (group, limit, usage, prefix)
        for group in _cgroups("memory")
        for name, usage, prefix in _MEMORY_FILES
        if 0 < (limit := _whole(_read(f"{group}/{name}"))) < _NO_LIMIT
    ]


@cache
def _cpu_quotas() -> list[int]:
    quotas = []
    for group in _cgroups("cpu"):
        text = _read(f"{group}/cpu.max") or _read(f"{group}/cpu.cfs_quota_us") + _read(f"{group}/cpu.cfs_period_us")
        if share := re.fullmatch(r"(\d+)\s+([1-9]\d*)\s*", text):  # "max" and -1 mean no quota
            quotas.append(math.ceil(int(share[1]) / int(share[2])))
    return quotas


def _cgroups(controller: str) -> list[str]:
    """The folders of this process's control group and of its ancestors, whose limits bind it too."""
    own = dict(re.findall(r"^\d+:([^:]*):(.*)", _read(f"{_PROC}/self/cgroup"), re.M))
    version_1 = [path for controllers, path in own.items() if controller in controllers.split(",")]
    path, kind = (version_1[0], rf"cgroup \S+ \S*\b{controller}\b") if version_1 else (own.get("", "/"), "cgroup2 ")
    mounts = [
        line.split()[3:5] for line in _read(f"{_PROC}/self/mountinfo").splitlines() if re.search(f" - {kind}", line)
    ]
    folders = []
    for root, mount in mounts:  # a container sees only the part of the hierarchy below `root`
        steps = [step for step in path.removeprefix(root).split("/") if step]
        folders += [os.path.join(mount, *steps[:depth]) for depth in range(len(steps) + 1)]
    return folders


def _read(path: str) -> str:
    try:
        with open(path, "rb", buffering=0) as file:
            return os.fsdecode(file.read())
    except OSError:
        return ""


def _field(text: str, name: str) -> int:
    match = re.search(rf"^{name}\s+(\d+)", text, re.M)
    return int(match[1]) if match else 0


def _whole(text: str | None) -> int:
    return int(text) if text and text.strip().isdecimal() else 0
