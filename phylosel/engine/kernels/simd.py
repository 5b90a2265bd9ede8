"""Vectors and square matrices of doubles as numba values, so that kernels read like their formulas.

A vector has one lane per state: four DNA states fill one AVX2 register and twenty amino acids five, and LLVM lowers
either for any CPU. The width, a multiple of four, is the length of a `lanes` tuple, which makes it part of the type:
one source compiles once per width. Arrays are addressed as flat runs of whole vectors, without bounds checks. The
logical operators take a vector as plain bits, which may come from an array of words.
"""

import operator
from collections.abc import Callable, Iterator
from functools import partial, reduce
from itertools import product
from typing import Any

from llvmlite import ir
from numba.core import cgutils, types
from numba.extending import intrinsic, lower_builtin, models, register_model, type_callable

_DOUBLE, _INDEX, _WORD = ir.DoubleType(), ir.IntType(32), ir.IntType(64)
_POINTER = types.CPointer(types.float64)
_FUSABLE = ("contract",)
_REGISTER_WIDTH = 4
_MOST_SUMS, _PANEL = 10, 8  # registers; AVX2 has 16
_MOST_UNROLLED = 20  # lanes; beyond, the code would outgrow the cache and take a minute to compile
_REGISTER = ir.VectorType(_DOUBLE, _REGISTER_WIDTH)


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
    """An array of registers. LLVM would take a vector of 20 lanes apart into single numbers."""

    def __init__(self, manager: Any, kind: Vector) -> None:
        super().__init__(manager, kind, ir.ArrayType(_REGISTER, kind.width // _REGISTER_WIDTH))


@register_model(Matrix)
class _MatrixModel(models.PrimitiveModel):
    """A matrix that fits in registers is held there. A larger one is its address, as copies would only be spilled."""

    def __init__(self, manager: Any, kind: Matrix) -> None:
        rows = ir.ArrayType(_REGISTER, kind.width)
        super().__init__(manager, kind, rows if kind.width <= _REGISTER_WIDTH else _DOUBLE.as_pointer())


def _shuffle(builder: Any, vector: Any, lanes: list[int], second: Any = None) -> Any:
    return builder.shuffle_vector(vector, second or vector, ir.Constant(ir.VectorType(_INDEX, len(lanes)), lanes))


def _registers(builder: Any, value: Any, width: int) -> list[Any]:
    """Those of a vector, or of a number in every lane."""
    if isinstance(value.type, ir.ArrayType):
        return [builder.extract_value(value, i) for i in range(value.type.count)]
    single = builder.insert_element(_REGISTER(None), value, _INDEX(0))
    return [_shuffle(builder, single, [0] * _REGISTER_WIDTH)] * (width // _REGISTER_WIDTH)


def _lanes(builder: Any, vector: Any, width: int) -> list[Any]:
    """Each lane, in a whole register."""
    registers = _registers(builder, vector, width)
    return [_shuffle(builder, own, [lane] * _REGISTER_WIDTH) for own in registers for lane in range(_REGISTER_WIDTH)]


def _each_lane(builder: Any, vectors: Any, width: int) -> Iterator[tuple[int, Any, list[Any]]]:
    """The step, a lane's number, and that lane of each vector. On the widest vectors the one step is a loop's body."""
    if width <= _MOST_UNROLLED:
        factors = _lanes(builder, vectors, width)
        yield from ((k, k, factors[k::width]) for k in range(width))
        return
    start = builder.bitcast(cgutils.alloca_once_value(builder, vectors), _DOUBLE.as_pointer())
    with cgutils.for_range(builder, _WORD(width)) as loop:
        places = (
            builder.add(loop.index, _WORD(first)) for first in range(0, vectors.type.count * _REGISTER_WIDTH, width)
        )
        yield (
            0,
            loop.index,
            [_registers(builder, builder.load(builder.gep(start, [at])), _REGISTER_WIDTH)[0] for at in places],
        )


def _address(context: Any, builder: Any, signature: Any, args: Any, size: int) -> Any:
    """Of element args[1] of the array args[0], whose elements are `size` doubles long."""
    kind = signature.args[0]
    data = args[0] if kind == _POINTER else context.make_array(kind)(context, builder, args[0]).data
    index = context.cast(builder, args[1], signature.args[1], types.intp)
    return builder.gep(builder.bitcast(data, _DOUBLE.as_pointer()), [builder.mul(index, _WORD(size))])


def _row_addresses(builder: Any, start: Any, row: Any, width: int) -> list[Any]:
    first = builder.gep(start, [_WORD(row * width) if isinstance(row, int) else builder.mul(row, _WORD(width))])
    places = range(0, width, _REGISTER_WIDTH)
    return [builder.bitcast(builder.gep(first, [_WORD(place)]), _REGISTER.as_pointer()) for place in places]


def _row(builder: Any, matrix: Any, row: Any, width: int) -> list[Any]:
    if isinstance(matrix.type, ir.ArrayType):
        return [builder.extract_value(matrix, row)]
    return [builder.load(address, align=8) for address in _row_addresses(builder, matrix, row, width)]


def _store_row(builder: Any, registers: list[Any], start: Any, row: Any) -> None:
    addresses = _row_addresses(builder, start, row, len(registers) * _REGISTER_WIDTH)
    for register, address in zip(registers, addresses, strict=True):
        builder.store(register, address, align=8)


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


@_operation(lambda array, index, lanes: _POINTER)
def skip(context: Any, builder: Any, signature: Any, args: Any) -> Any:
    """The array from that vector on, to `load` from and `store` to. It spares a loop the adding of an offset."""
    return _address(context, builder, signature, args, len(signature.args[2]))


@_operation(lambda array, index, lanes: Vector(len(lanes)))
def load(context: Any, builder: Any, signature: Any, args: Any) -> Any:
    width = signature.return_type.width
    return cgutils.pack_array(builder, _row(builder, _address(context, builder, signature, args, width), 0, width))


@_operation(lambda array, index, vector: types.void)
def store(context: Any, builder: Any, signature: Any, args: Any) -> Any:
    width = signature.args[2].width
    _store_row(builder, _registers(builder, args[2], width), _address(context, builder, signature, args, width), 0)
    return context.get_dummy_value()


@_operation(lambda array, index, lanes: Matrix(len(lanes)))
def load_matrix(context: Any, builder: Any, signature: Any, args: Any) -> Any:
    """The matrix may or may not be a copy, so leave its place alone while it is in use."""
    width = signature.return_type.width
    start = _address(context, builder, signature, args, width * width)
    if width > _REGISTER_WIDTH:
        return start
    return cgutils.pack_array(builder, [_row(builder, start, row, width)[0] for row in range(width)])


@_operation(lambda array, index, matrix: types.void)
def put_back(context: Any, builder: Any, signature: Any, args: Any) -> Any:
    """Return a changed matrix to the place that it was loaded from."""
    width = signature.args[2].width
    start = _address(context, builder, signature, args, width * width)
    for row in range(width if width <= _REGISTER_WIDTH else 0):
        _store_row(builder, _row(builder, args[2], row, width), start, row)
    return context.get_dummy_value()


@_operation(lambda matrix, a, b: matrix)
def add_outer(context: Any, builder: Any, signature: Any, args: Any) -> Any:
    """matrix + a b', which takes the place of `matrix`."""
    (matrix, a, b), width = args, signature.return_type.width
    right = _registers(builder, b, width)
    for _, row, (factor,) in _each_lane(builder, a, width):
        updated = _add_multiple(builder, _row(builder, matrix, row, width), factor, right)
        if width <= _REGISTER_WIDTH:
            matrix = builder.insert_value(matrix, updated[0], row)
        else:
            _store_row(builder, updated, matrix, row)
    return matrix


@_operation(lambda value, lanes: Vector(len(lanes)))
def filled(context: Any, builder: Any, signature: Any, args: Any) -> Any:
    return cgutils.pack_array(builder, _registers(builder, args[0], signature.return_type.width))


def _add(builder: Any, a: Any, b: Any) -> Any:
    return builder.fadd(a, b, flags=_FUSABLE)


def _subtract(builder: Any, a: Any, b: Any) -> Any:
    return builder.fsub(a, b, flags=_FUSABLE)


def _multiply(builder: Any, a: Any, b: Any) -> Any:
    return builder.fmul(a, b, flags=_FUSABLE)


def _add_multiple(builder: Any, target: list[Any], factor: Any, source: list[Any]) -> list[Any]:
    return [_add(builder, a, _multiply(builder, factor, b)) for a, b in zip(target, source, strict=True)]


def _as_words(builder: Any, vector: Any) -> Any:
    return builder.bitcast(vector, ir.VectorType(_WORD, vector.type.count))


def _bitwise(name: str) -> Callable[..., Any]:
    return lambda builder, a, b: builder.bitcast(
        getattr(builder, name)(_as_words(builder, a), _as_words(builder, b)), a.type
    )


def _lesser(builder: Any, a: Any, b: Any) -> Any:
    return builder.select(builder.fcmp_ordered("<", a, b), a, b)


def _greater(builder: Any, a: Any, b: Any) -> Any:
    return builder.select(builder.fcmp_ordered(">", a, b), a, b)


def _lane_by_lane(combine: Callable[..., Any]) -> Callable[..., Any]:
    """Emit `combine` for two vectors, or a vector and a number."""

    def emit(context: Any, builder: Any, signature: Any, args: Any) -> Any:
        a, b = (_registers(builder, arg, signature.return_type.width) for arg in args)
        return cgutils.pack_array(builder, list(map(partial(combine, builder), a, b, strict=True)))

    return emit


def _across_lanes(combine: Callable[..., Any]) -> Any:
    def emit(context: Any, builder: Any, signature: Any, args: Any) -> Any:
        quad = reduce(partial(combine, builder), _registers(builder, args[0], signature.args[0].width))
        pair = combine(builder, _shuffle(builder, quad, [0, 1]), _shuffle(builder, quad, [2, 3]))
        return combine(builder, builder.extract_element(pair, _INDEX(0)), builder.extract_element(pair, _INDEX(1)))

    return _operation(lambda vector: types.float64)(emit)


minimum = _operation(lambda a, b: a)(_lane_by_lane(_lesser))
maximum = _operation(lambda a, b: a)(_lane_by_lane(_greater))
total, smallest, largest = _across_lanes(_add), _across_lanes(_lesser), _across_lanes(_greater)

_ARITHMETIC = {operator.add: _add, operator.sub: _subtract, operator.mul: _multiply}
_LOGIC = {operator.and_: _bitwise("and_"), operator.or_: _bitwise("or_"), operator.xor: _bitwise("xor")}
for _symbol, _combine in (_ARITHMETIC | _LOGIC).items():
    type_callable(_symbol)(lambda _: lambda a, b: next((x for x in (a, b) if isinstance(x, Vector)), None))
    for _kinds in ((Vector, Vector), (Vector, types.float64), (types.float64, Vector)):
        lower_builtin(_symbol, *_kinds)(_lane_by_lane(_combine))

type_callable(operator.matmul)(lambda _: lambda a, b: a if isinstance(a, Vector) and isinstance(b, Matrix) else None)


def _weigh_rows(builder: Any, vectors: Any, matrix: Any, width: int) -> Any:
    """It goes by panels of columns whose sums fit in registers. Few sums are split, or each step would wait."""
    registers, sums = width // _REGISTER_WIDTH, dict[tuple[int, int, int], Any]()
    count = vectors.type.count // registers
    panel = registers if count * registers <= _MOST_SUMS else _PANEL // count
    halves = 2 if 1 < count * panel <= _MOST_SUMS // 2 and width > _REGISTER_WIDTH else 1
    for key in product(range(count), range(registers), range(halves)):
        sums[key] = cgutils.alloca_once_value(
            builder, _REGISTER([-0.0] * _REGISTER_WIDTH)
        )  # adding to -0.0 costs nothing
    for first in range(0, registers, panel):
        for step, k, factors in _each_lane(builder, vectors, width):
            row = _row(builder, matrix, k, width)
            for (number, factor), place in product(enumerate(factors), range(first, first + panel)):
                own = sums[number, place, step % halves]
                builder.store(_add(builder, builder.load(own), _multiply(builder, factor, row[place])), own)
    parts = (
        [builder.load(sums[*at, half]) for half in range(halves)] for at in product(range(count), range(registers))
    )
    return cgutils.pack_array(builder, [reduce(partial(_add, builder), own) for own in parts])


@_operation(lambda vector, matrix: vector)
def weigh_rows(context: Any, builder: Any, signature: Any, args: Any) -> Any:
    """vector @ matrix, in the form that is fastest for a vector just loaded: memory can fill a register with a lane.

    A vector of twice the width stands for two. They share the loads of a wide matrix, which bound the speed.
    """
    return _weigh_rows(builder, args[0], args[1], signature.args[1].width)


@lower_builtin(operator.matmul, Vector, Matrix)
def _vector_times_matrix(context: Any, builder: Any, signature: Any, args: Any) -> Any:
    """Shuffles are slow, so with four lanes it is mostly the matrix that is shuffled: a loop does that only once."""
    (vector, matrix), width = args, signature.return_type.width
    if width > _REGISTER_WIDTH:
        return _weigh_rows(builder, vector, matrix, width)
    # Lane i of diagonals[k] is the matrix's entry [i ^ k, i].
    [vector], diagonals = _registers(builder, vector, width), [_row(builder, matrix, k, width)[0] for k in range(width)]
    for bit, blend in ((1, [0, 5, 2, 7]), (2, [0, 1, 6, 7])):
        diagonals = [_shuffle(builder, diagonals[k], blend, diagonals[k ^ bit]) for k in range(width)]
    neighbours, halves = _shuffle(builder, vector, [1, 0, 3, 2]), [2, 3, 0, 1]
    far = _multiply(builder, vector, _shuffle(builder, diagonals[2], halves))
    far = _add(builder, far, _multiply(builder, neighbours, _shuffle(builder, diagonals[3], halves)))
    near = _add(builder, _shuffle(builder, far, halves), _multiply(builder, vector, diagonals[0]))
    return cgutils.pack_array(builder, [_add(builder, near, _multiply(builder, neighbours, diagonals[1]))])


@_operation(lambda array, index, lanes: types.void)
def prefetch(context: Any, builder: Any, signature: Any, args: Any) -> Any:
    """Ask for a vector that will be read soon. Any index is safe."""
    address = builder.bitcast(_address(context, builder, signature, args, len(signature.args[2])), cgutils.voidptr_t)
    kind = ir.FunctionType(ir.VoidType(), [cgutils.voidptr_t, _INDEX, _INDEX, _INDEX])
    reading, locality, data = _INDEX(0), _INDEX(2), _INDEX(1)
    builder.call(
        cgutils.get_or_insert_function(builder.module, kind, "llvm.prefetch.p0"), [address, reading, locality, data]
    )
    return context.get_dummy_value()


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


@_operation(lambda vector: types.int64)
def count_bits(context: Any, builder: Any, signature: Any, args: Any) -> Any:
    registers = [_as_words(builder, own) for own in _registers(builder, args[0], signature.args[0].width)]
    words = (builder.extract_element(own, _INDEX(lane)) for own in registers for lane in range(_REGISTER_WIDTH))
    return reduce(builder.add, map(builder.ctpop, words))
