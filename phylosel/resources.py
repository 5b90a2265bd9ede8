"""What a run may use of the machine, and what it will need."""

import os

_INTERPRETER_BYTES = 130e6  # Python with NumPy, numba and the compiled kernels
_ROW_SHARE = 0.25  # of patterns times branches; real alignments need 2% to 25%
_BLOCK_PATTERNS = 2048


def granted_cpus() -> int:
    """The CPUs that this process may run on."""
    return len(os.sched_getaffinity(0)) if hasattr(os, "sched_getaffinity") else os.cpu_count() or 1


def memory_needed(taxa: int, sites: int, patterns: int, states: int, categories: int, models: int, threads: int) -> int:
    """An estimate, in bytes, of a run's peak."""
    branches = 2 * taxa - 3
    data = 4 * taxa * sites + 40 * sites + 8 * _ROW_SHARE * branches * patterns
    messages = _ROW_SHARE * branches * min(patterns, _BLOCK_PATTERNS) * (8 * states + 4)
    per_thread = categories * (messages + branches * 16 * states**2) + branches * 6000
    return int(_INTERPRETER_BYTES + data + threads * per_thread + models * branches * 70)
