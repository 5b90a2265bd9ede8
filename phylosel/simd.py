"""Vectors and square matrices of doubles as numba values, so that kernels read like their formulas.

A vector has one lane per state: four DNA states fill one AVX2 register and twenty amino acids five, and LLVM lowers
either for any CPU. The width is the length of a `lanes` tuple, which makes it part of the type: one source compiles
once per alphabet. Arrays are addressed as flat runs of whole vectors, without bounds checks.
"""

import operator
from collections.abc import Callable
from typing import Any

from llvmlite import ir
from numba.core import cgutils, types
from numba.extending import intrinsic, lower_builtin, models, register_model, type_callable

Lanes = tuple[int, ...]

_DOUBLE, _INDEX, _WORD = ir.DoubleType(), ir.IntType(32), ir.IntType(64)
_FUSABLE = ("contract",)


class Vector(types.Type):
    def __init__(self, width: int) -> None:
        self.width = width
        super().__init__(f"Vector({width})")


class Matrix(types.Type):
    def __init__(self, width: int) -> None:
        self.width = width
        super().__init__(f"Matrix({width})")


@register_model(Vector)
class _VectorModel(models.PrimitiveModel):
    def __init__(self, manager: Any, kind: Vector) -> None:
        super().__init__(manager, kind, ir.VectorType(_DOUBLE, kind.width))


@register_model(Matrix)
class _MatrixModel(models.PrimitiveModel):
    def __init__(self, manager: Any, kind: Matrix) -> None:
        super().__init__(manager, kind, ir.ArrayType(ir.VectorType(_DOUBLE, kind.width), kind.width))


def _shuffle(builder: Any, vector: Any, lanes: list[int]) -> Any:
    return builder.shuffle_vector(vector, vector, ir.Constant(ir.VectorType(_INDEX, len(lanes)), lanes))


def _splat(builder: Any, scalar: Any, width: int) -> Any:
    if isinstance(scalar.type, ir.VectorType):
        return scalar
    return _shuffle(builder, builder.insert_element(ir.VectorType(_DOUBLE, 1)(None), scalar, _INDEX(0)), [0] * width)


def _rows(builder: Any, value: Any) -> list[Any]:
    if isinstance(value.type, ir.VectorType):
        return [value]
    return [builder.extract_value(value, i) for i in range(value.type.count)]


def _address(context: Any, builder: Any, signature: Any, args: Any, width: int, rows: int = 1) -> list[Any]:
    """Pointers to the `rows` vectors of element args[1] of array args[0]."""
    data = context.make_array(signature.args[0])(context, builder, args[0]).data
    first = builder.mul(context.cast(builder, args[1], signature.args[1], types.intp), _WORD(width * rows))
    start, pointer = builder.gep(data, [first]), ir.VectorType(_DOUBLE, width).as_pointer()
    return [builder.bitcast(builder.gep(start, [_WORD(i * width)]), pointer) for i in range(rows)]


def _operation(result: Callable[..., Any]) -> Callable[[Callable[..., Any]], Any]:
    """Make an intrinsic from `result`, which maps argument types to the result's, and a function that emits IR."""

    def define(emit: Callable[..., Any]) -> Any:
        typers = {
            1: lambda _, a: (result(a)(a), emit),
            2: lambda _, a, b: (result(a, b)(a, b), emit),
            3: lambda _, a, b, c: (result(a, b, c)(a, b, c), emit),
        }
        return intrinsic(typers[result.__code__.co_argcount])

    return define


@_operation(lambda array, index, lanes: Vector(len(lanes)))
def load(context: Any, builder: Any, signature: Any, args: Any) -> Any:
    (address,) = _address(context, builder, signature, args, signature.return_type.width)
    return builder.load(address, align=8)


@_operation(lambda array, index, lanes: Matrix(len(lanes)))
def load_matrix(context: Any, builder: Any, signature: Any, args: Any) -> Any:
    width = signature.return_type.width
    addresses = _address(context, builder, signature, args, width, width)
    return cgutils.pack_array(builder, [builder.load(address, align=8) for address in addresses])


@_operation(lambda array, index, value: types.void)
def store(context: Any, builder: Any, signature: Any, args: Any) -> Any:
    """Store a vector or a matrix."""
    rows = _rows(builder, args[2])
    addresses = _address(context, builder, signature, args, signature.args[2].width, len(rows))
    for row, address in zip(rows, addresses, strict=True):
        builder.store(row, address, align=8)
    return context.get_dummy_value()


@_operation(lambda value, lanes: Vector(len(lanes)))
def filled(context: Any, builder: Any, signature: Any, args: Any) -> Any:
    return _splat(builder, args[0], signature.return_type.width)


@_operation(lambda a, b: Matrix(a.width))
def outer(context: Any, builder: Any, signature: Any, args: Any) -> Any:
    a, b = args
    lanes = [_shuffle(builder, a, [i] * a.type.count) for i in range(a.type.count)]
    return cgutils.pack_array(builder, [builder.fmul(lane, b, flags=_FUSABLE) for lane in lanes])


def _add(builder: Any, a: Any, b: Any) -> Any:
    return builder.fadd(a, b, flags=_FUSABLE)


def _subtract(builder: Any, a: Any, b: Any) -> Any:
    return builder.fsub(a, b, flags=_FUSABLE)


def _multiply(builder: Any, a: Any, b: Any) -> Any:
    return builder.fmul(a, b, flags=_FUSABLE)


def _lesser(builder: Any, a: Any, b: Any) -> Any:
    return builder.select(builder.fcmp_ordered("<", a, b), a, b)


def _greater(builder: Any, a: Any, b: Any) -> Any:
    return builder.select(builder.fcmp_ordered(">", a, b), a, b)


def _lane_by_lane(combine: Callable[..., Any]) -> Callable[..., Any]:
    """Emit `combine` for two vectors, a vector and a number, or two matrices."""

    def emit(context: Any, builder: Any, signature: Any, args: Any) -> Any:
        if isinstance(signature.return_type, Matrix):
            pairs = zip(*(_rows(builder, matrix) for matrix in args), strict=True)
            return cgutils.pack_array(builder, [combine(builder, a, b) for a, b in pairs])
        return combine(builder, *(_splat(builder, arg, signature.return_type.width) for arg in args))

    return emit


def _across_lanes(combine: Callable[..., Any]) -> Any:
    def emit(context: Any, builder: Any, signature: Any, args: Any) -> Any:
        quad, *others = (_shuffle(builder, args[0], [*range(i, i + 4)]) for i in range(0, args[0].type.count, 4))
        for other in others:
            quad = combine(builder, quad, other)
        pair = combine(builder, _shuffle(builder, quad, [0, 1]), _shuffle(builder, quad, [2, 3]))
        return combine(builder, builder.extract_element(pair, _INDEX(0)), builder.extract_element(pair, _INDEX(1)))

    return _operation(lambda vector: types.float64)(emit)


minimum = _operation(lambda a, b: a)(_lane_by_lane(_lesser))
maximum = _operation(lambda a, b: a)(_lane_by_lane(_greater))
total, smallest, largest = _across_lanes(_add), _across_lanes(_lesser), _across_lanes(_greater)

for _symbol, _combine in ((operator.add, _add), (operator.sub, _subtract), (operator.mul, _multiply)):
    type_callable(_symbol)(lambda _: lambda a, b: next((x for x in (a, b) if isinstance(x, Vector | Matrix)), None))
    for _kinds in ((Vector, Vector), (Vector, types.float64), (types.float64, Vector), (Matrix, Matrix)):
        lower_builtin(_symbol, *_kinds)(_lane_by_lane(_combine))

type_callable(operator.matmul)(lambda _: lambda a, b: a if isinstance(a, Vector) and isinstance(b, Matrix) else None)


@lower_builtin(operator.matmul, Vector, Matrix)
def _vector_times_matrix(context: Any, builder: Any, signature: Any, args: Any) -> Any:
    vector, matrix = args
    product = None
    for i, row in enumerate(_rows(builder, matrix)):
        term = _multiply(builder, _shuffle(builder, vector, [i] * vector.type.count), row)
        product = term if product is None else _add(builder, product, term)
    return product


@_operation(lambda number: types.int64)
def exponent_of(context: Any, builder: Any, signature: Any, args: Any) -> Any:
    """floor(log2(x)) of a positive number; -1023 for zero."""
    return builder.sub(builder.lshr(builder.bitcast(args[0], _WORD), _WORD(52)), _WORD(1023))


@_operation(lambda exponent: types.float64)
def power_of_two(context: Any, builder: Any, signature: Any, args: Any) -> Any:
    """2 ** k for k up to 1023; zero for k of -1023 and below."""
    biased = builder.add(context.cast(builder, args[0], signature.args[0], types.int64), _WORD(1023))
    biased = builder.select(builder.icmp_signed(">", biased, _WORD(0)), biased, _WORD(0))
    return builder.bitcast(builder.shl(biased, _WORD(52)), _DOUBLE)


@_operation(lambda word: types.int64)
def count_bits(context: Any, builder: Any, signature: Any, args: Any) -> Any:
    return builder.ctpop(args[0])
