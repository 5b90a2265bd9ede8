"""Compiled kernels on disk, and their way into this process.

Each is one file, named by its source, llvmlite's version and the target, checksummed, and renamed into place. So any
number of writers can share a folder. A missing one is compiled by another process, which alone needs numba.
"""

import hashlib
import os
import sys
import zlib
from collections.abc import Iterable
from contextlib import suppress
from functools import cache
from pathlib import Path
from typing import NamedTuple
lazy import logging
lazy import subprocess
lazy from concurrent.futures import ThreadPoolExecutor

import llvmlite
import llvmlite.binding as llvm

from phylosel.errors import PhyloselError
lazy from phylosel.io.output import replace_file
lazy from phylosel.parallel.resources import granted_cpus

ENTRY = "phylosel_entry"
_SOURCES = ("kernel_cache.py", "native.py", "records.py", "kernels/*.py")
_SLOWEST, _BATCH = "objective.ascend", 4  # so many others share one start of numba, and together take less than it
# The level x86-64-v3 covers Intel and AMD processors since 2013, so the nodes of a cluster share one set of kernels.
_V3_FEATURES = ("avx", "avx2", "bmi", "bmi2", "f16c", "fma", "lzcnt", "movbe", "xsave")


class Variant(NamedTuple):
    kernel: str
    states: int


_compiled: dict[Variant, bytes] = {}  # without a writable folder, the code lives as long as the process
_engines: dict[Variant, llvm.ExecutionEngine] = {}


def cache_folder() -> Path:
    if chosen := os.environ.get("PHYLOSEL_CACHE_DIR") or os.environ.get("NUMBA_CACHE_DIR"):
        return Path(chosen)
    if sys.platform == "darwin":
        return Path(os.path.expanduser("~/Library/Caches/phylosel"))
    caches = os.environ.get("LOCALAPPDATA" if sys.platform == "win32" else "XDG_CACHE_HOME")
    return Path(caches or os.path.expanduser("~/.cache"), "phylosel")


def load(variant: Variant, together: Iterable[Variant] = ()) -> int:
    """The address of its function. If it must be compiled, then so are those that go `together` with it."""
    if variant not in _engines:
        if not (code := _compiled.get(variant) or stored(variant)):
            compile_missing([*together, variant])
            return load(variant)
        engine = llvm.create_mcjit_compiler(empty := llvm.parse_assembly(""), target_machine())
        engine.remove_module(empty)  # or LLVM would start its code generator for nothing
        engine.add_object_file(llvm.ObjectFileRef.from_data(code))
        engine.finalize_object()
        _engines[variant] = engine
    return int(_engines[variant].get_function_address(ENTRY))


def stored(variant: Variant) -> bytes | None:
    with suppress(OSError):
        content = _path(variant).read_bytes()
        if content[:4] == zlib.crc32(content[4:]).to_bytes(4):
            return content[4:]
    return None


def compile_missing(variants: Iterable[Variant]) -> None:
    if missing := [variant for variant in dict.fromkeys(variants) if not (variant in _compiled or stored(variant))]:
        logging.getLogger("phylosel").info(f"Compiling for this machine; later runs reuse the code in {cache_folder()}")
        alone = [[variant] for variant in missing if variant.kernel == _SLOWEST]
        others = [variant for variant in missing if variant.kernel != _SLOWEST]
        batches = alone + [others[first : first + _BATCH] for first in range(0, len(others), _BATCH)]
        with ThreadPoolExecutor(granted_cpus()) as threads:
            for codes in threads.map(_compile, batches):
                _compiled.update(codes)


def _compile(variants: list[Variant]) -> dict[Variant, bytes]:
    command = [sys.executable, "-P", "-m", "phylosel.engine.kernels.compiler"]
    command += [f"{kernel}:{states}" for kernel, states in variants]
    # The user's settings for numba would change the code. It need not optimise, since `compiler` does so once.
    environment = {name: value for name, value in os.environ.items() if not name.startswith("NUMBA_")}
    environment |= {"NUMBA_OPT": "0", "PYTHONHASHSEED": "0"}
    environment["PYTHONPATH"] = os.pathsep.join([*map(os.path.abspath, sys.path), str(Path(__file__).parents[2])])
    done = subprocess.run(command, env=environment, stdin=subprocess.DEVNULL, capture_output=True, check=False)
    # Each code follows the digest of the source that the child saw, and whatever else its Python may have printed.
    _, *codes = done.stdout.split(build_digest().encode())
    if len(codes) < len(variants) or done.returncode:
        reason = done.stderr.decode(errors="replace").strip()
        if done.returncode < 0:
            reason = f"signal {-done.returncode} ended it. If memory is short, run `phylosel compile` with more."
        elif not done.returncode:
            reason = "phylosel changed on disk during this run. Start it again."
        raise PhyloselError(f"The kernel {variants[0].kernel} could not be compiled: {reason}")
    compiled = dict(zip(variants, codes, strict=True))
    with suppress(OSError, PhyloselError):
        cache_folder().mkdir(parents=True, exist_ok=True)
        for variant, code in compiled.items():
            replace_file(str(_path(variant)), zlib.crc32(code).to_bytes(4) + code)
    return compiled


def target_machine() -> llvm.TargetMachine:
    triple, cpu, features = _target()
    return llvm.Target.from_triple(triple).create_target_machine(cpu, features, opt=3, jit=True)


@cache
def _target() -> tuple[str, str, str]:
    """The system, the processor and its features."""
    llvm.initialize_native_target()
    llvm.initialize_native_asmprinter()
    triple, features = llvm.get_process_triple(), llvm.get_host_cpu_features()
    if triple.startswith("x86_64") and all(map(features.get, _V3_FEATURES)):
        return triple, "x86-64-v3", ""
    return triple, llvm.get_host_cpu_name(), features.flatten()


def _path(variant: Variant) -> Path:
    return cache_folder() / f"{variant.kernel}-{variant.states}-{build_digest()}"


@cache
def build_digest() -> str:
    sources = sorted(path for pattern in _SOURCES for path in Path(__file__).parent.glob(pattern))
    tools = repr((llvmlite.__version__, _target())).encode()
    return hashlib.sha256(tools + b"".join(path.read_bytes() for path in sources)).hexdigest()[:32]
