"""Call compiled kernels without importing numba, which would take longer than most runs.

A kernel is an object file with one function. That takes the address of a table of 64-bit words, which holds each
array's address and shape, and each number. llvmlite loads the file, and ctypes calls the function free of the GIL.
"""

import ctypes
import struct
import threading
from array import array
from collections.abc import Callable, Iterator
from functools import cache
from typing import Annotated, Any, ClassVar

import numpy as np
from numpy.typing import NDArray

from phylosel.engine import kernel_cache

Floats = Annotated[NDArray[np.float64], np.dtype(np.float64)]
Indices = Annotated[NDArray[np.intp], np.dtype(np.intp)]
Int32s = Annotated[NDArray[np.int32], np.dtype(np.int32)]
Shorts = Annotated[NDArray[np.uint16], np.dtype(np.uint16)]
Bytes = Annotated[NDArray[np.uint8], np.dtype(np.uint8)]
Bits = Annotated[NDArray[np.uint64], np.dtype(np.uint64)]
Bools = Annotated[NDArray[np.bool_], np.dtype(np.bool_)]
# In a kernel this is a tuple of so many zeros. numba takes a tuple's length as a constant, and so unrolls loops.
Lanes = Annotated[tuple[int, ...], "lanes"]

WIDTHS = (4, 20, 64)  # each needs kernels of its own
# numba's calling convention: room for the result and for an exception, and the arguments. It returns an error code.
_Entry = ctypes.CFUNCTYPE(ctypes.c_int, ctypes.c_void_p, ctypes.c_void_p, ctypes.c_void_p)
_Start: Any = ctypes.c_char * 0
_loading = threading.Lock()


def lanes_for(states: int) -> int:
    return next(width for width in WIDTHS if width >= states)


def address_of(values: NDArray[Any]) -> int:
    """Of a contiguous, writable array. `values.ctypes.data` takes several times as long."""
    return ctypes.addressof(_Start.from_buffer(values))


class Kernel:
    """A function in `kernels/`, which returns an integer. Its arguments are records, and then integers."""

    all: ClassVar[dict[str, Kernel]] = {}

    def __init__(self, name: str, *parameters: Any, usual: bool = True) -> None:
        """The `usual` kernels are compiled together, when the first of them is needed."""
        self.name, self.parameters, self.usual = name, parameters, usual
        leaves = [leaf for parameter in parameters for leaf in _leaves(parameter)]
        self._has_lanes = any(leaf is Lanes for leaf in leaves)
        self._entries: dict[int, Any] = {}
        Kernel.all[name] = self

    def variant(self, states: int) -> kernel_cache.Variant:
        """Numbers of states that give the same code share a variant."""
        return kernel_cache.Variant(self.name, lanes_for(states) if self._has_lanes else 0)

    def bind(self, *records: Any, states: int = 0) -> Callable[..., int]:
        """The kernel as a function of its integer arguments, on the records' arrays. For one thread at a time."""
        if tuple(map(type, records)) != self.parameters[: len(records)] or (not states and self._has_lanes):
            raise TypeError(f"{self.name} needs the records that it declares, and their number of states.")
        entry, words = self._entry(states), [0, 0]
        for record in records:
            _pack(record, words)
        table = array("q", words + [0] * (len(self.parameters) - len(records)))
        result, integers = table.buffer_info()[0], len(words)
        exception, arguments = result + 8, result + 16

        def call(*numbers: int, _kept_alive: object = records) -> int:
            for place, number in enumerate(numbers, integers):
                table[place] = number
            if entry(result, exception, arguments):
                raise RuntimeError(f"The kernel {self.name} failed.")
            return table[0]

        return call

    def _entry(self, states: int) -> Any:
        if states not in self._entries:
            with _loading:
                together = self.usual and 0 < states <= WIDTHS[1]  # codons get their tree from their bases
                others = [kernel.variant(states) for kernel in Kernel.all.values() if together and kernel.usual]
                self._entries[states] = _Entry(kernel_cache.load(self.variant(states), others))
        return self._entries[states]


def _leaves(annotation: Any) -> Iterator[Any]:
    if isinstance(annotation, type) and issubclass(annotation, tuple):
        for field in annotation.__annotations__.values():
            yield from _leaves(field)
    else:
        yield annotation


@cache
def _fields(record: type) -> list[tuple[Any, int]]:
    """For an array its dtype and number of axes, and for anything else its kind and 0."""
    described = (getattr(annotation, "__metadata__", (annotation,)) for annotation in record.__annotations__.values())
    return [(kind, len(axes)) for kind, *axes in described]


def _pack(record: Any, words: list[int]) -> None:
    """`kernels.tables` reads the words back. Kernels check no bounds, so each array's type and layout are checked."""
    for value, (kind, axes) in zip(record, _fields(record.__class__), strict=True):
        if axes:
            if value.dtype != kind or value.ndim != axes:
                raise TypeError(f"{type(record).__name__} needs a contiguous array of {kind} with {axes} axes.")
            words.append(address_of(value))
            words += value.shape
        elif kind is float:
            words += struct.unpack("q", struct.pack("d", value))
        elif kind in (int, bool):
            words.append(int(value))
        elif isinstance(kind, type):
            _pack(value, words)
