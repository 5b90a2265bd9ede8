"""A record as numba sees it: the address of its words in the table that `native._pack` wrote.

Reading a field reads those words. So a call passes one address, and not hundreds of values.
"""

import itertools
from typing import Any

import numba
from llvmlite import ir
from numba import types
from numba.core.typing.templates import AttributeTemplate
from numba.extending import infer_getattr, lower_getattr_generic, models, register_model

from phylosel.engine.native import Lanes, lanes_for

WORD = ir.IntType(64)


class Table(types.Type):
    def __init__(self, name: str, annotations: dict[str, Any], states: int) -> None:
        self.fields = {field: _numba_type(annotation, states) for field, annotation in annotations.items()}
        *starts, self.words = itertools.accumulate(map(_words, self.fields.values()), initial=0)
        self.starts = dict(zip(self.fields, starts, strict=True))
        super().__init__(f"{name}{states}")


def _numba_type(annotation: Any, states: int) -> Any:
    if annotation == Lanes:
        return types.UniTuple(types.intp, lanes_for(states))
    if annotation in (int, float, bool):
        return numba.typeof(annotation())
    if isinstance(annotation, type):
        return Table(annotation.__name__, annotation.__annotations__, states)
    dtype, *axes = annotation.__metadata__
    return types.Array(numba.from_dtype(dtype), len(axes), "C")


def _words(kind: Any) -> int:
    if isinstance(kind, Table):
        return int(kind.words)
    return 1 + kind.ndim if isinstance(kind, types.Array) else 0 if isinstance(kind, types.UniTuple) else 1


@register_model(Table)
class _TableModel(models.PrimitiveModel):
    def __init__(self, manager: Any, kind: Table) -> None:
        super().__init__(manager, kind, WORD.as_pointer())


@infer_getattr
class _Fields(AttributeTemplate):
    key = Table

    def generic_resolve(self, table: Table, field: str) -> Any:  # type: ignore[override]
        return table.fields.get(field)


@lower_getattr_generic(Table)
def read_field(context: Any, builder: Any, table: Table, address: Any, field: str) -> Any:
    kind, start = table.fields[field], builder.gep(address, [WORD(table.starts[field])])
    if isinstance(kind, Table):
        return start
    if isinstance(kind, types.UniTuple):
        return context.get_constant_null(kind)
    first, *shape = words = [builder.load(builder.gep(start, [WORD(i)])) for i in range(_words(kind))]
    for word in words:  # so LLVM may read it once, outside any loop
        word.set_metadata("invariant.load", builder.module.add_metadata([]))
    if kind == types.float64:
        return builder.bitcast(first, ir.DoubleType())
    if not isinstance(kind, types.Array):
        return context.cast(builder, first, types.int64, kind)
    array = context.make_array(kind)(context, builder)
    size = WORD(context.get_abi_sizeof(context.get_data_type(kind.dtype)))
    strides = list(itertools.accumulate(shape[:0:-1], builder.mul, initial=size))[::-1]
    data = builder.inttoptr(first, array.data.type)
    context.populate_array(array, data=data, shape=shape, strides=strides, itemsize=size, meminfo=None)
    return array._getvalue()
