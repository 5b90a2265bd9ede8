"""The code that numba compiles. No run imports it: `engine.native` calls its object files."""

from collections.abc import Callable
from typing import Any, cast

import numba

# Kernels never allocate, so they go without numba's runtime, and Python never calls them through numba.
OPTIONS: dict[str, Any] = {
    "_nrt": False,
    "no_cfunc_wrapper": True,
    "no_cpython_wrapper": True,
    "error_model": "numpy",
    "fastmath": {"contract", "reassoc", "nsz"},
}


def compiled[Function: Callable[..., Any]](function: Function) -> Function:
    return cast(Function, numba.njit(**OPTIONS)(function))
