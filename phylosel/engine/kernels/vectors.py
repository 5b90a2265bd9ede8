"""Arithmetic on whole arrays, which numba's own would allocate for."""

from phylosel.engine.kernels import compiled
from phylosel.engine.native import Floats


@compiled
def dot(a: Floats, b: Floats) -> float:
    product = 0.0
    for i in range(len(a)):
        product += a[i] * b[i]
    return product


@compiled
def add_multiple(target: Floats, factor: float, source: Floats) -> None:
    for i in range(len(target)):
        target[i] += factor * source[i]


@compiled
def copy(target: Floats, source: Floats) -> None:
    for i in range(len(target)):
        target[i] = source[i]
