"""A number type that holds one float32 for each of LANES rows, and stays in vector registers.

Each lane rounds as a lone float32 would, so a row's result depends neither on the CPU nor on its neighbours.
"""

import operator
from typing import Any

from llvmlite import ir
from numba import types
from numba.core import cgutils
from numba.extending import intrinsic, lower_builtin, models, register_model, type_callable

from native_kernels.runtime.simd import LANES

_VECTOR = ir.VectorType(ir.FloatType(), LANES)


class _Lanes(types.Type):
    pass


_LANES = _Lanes("float32 lanes")
register_model(_Lanes)(lambda manager, kind: models.PrimitiveModel(manager, kind, _VECTOR))


def _define(operation: Any, instruction: str) -> None:
    type_callable(operation)(lambda _: lambda a, b: _LANES if a == b == _LANES else None)
    lower_builtin(operation, _Lanes, _Lanes)(lambda _, builder, __, two: getattr(builder, instruction)(*two))


_define(operator.add, "fadd")
_define(operator.iadd, "fadd")
_define(operator.sub, "fsub")
_define(operator.mul, "fmul")
_define(operator.truediv, "fdiv")


def _address(context: Any, builder: Any, kind: Any, array: Any, index: Any) -> Any:
    data = context.make_array(kind)(context, builder, array).data
    return builder.gep(builder.bitcast(data, _VECTOR.as_pointer()), [index])


@intrinsic
def load(_: Any, tile: Any, index: Any) -> Any:
    """Run number `index` of LANES numbers in a contiguous float32 array."""

    def generate(context: Any, builder: Any, signature: Any, arguments: Any) -> Any:
        return builder.load(_address(context, builder, tile, *arguments), align=4)

    return _LANES(tile, types.intp), generate


@intrinsic
def store(_: Any, tile: Any, index: Any, lanes: Any) -> Any:
    def generate(context: Any, builder: Any, signature: Any, arguments: Any) -> None:
        builder.store(arguments[2], _address(context, builder, tile, *arguments[:2]), align=4)

    return types.void(tile, types.intp, _LANES), generate


@intrinsic
def every(_: Any, number: Any) -> Any:
    """The number in every lane."""

    def generate(context: Any, builder: Any, signature: Any, arguments: Any) -> Any:
        first = builder.insert_element(_VECTOR(None), arguments[0], cgutils.int32_t(0))
        return builder.shuffle_vector(first, first, ir.VectorType(cgutils.int32_t, LANES)(None))

    return _LANES(types.float32), generate


@intrinsic
def magnitude(_: Any, lanes: Any) -> Any:
    def generate(context: Any, builder: Any, signature: Any, arguments: Any) -> Any:
        kind = ir.FunctionType(_VECTOR, [_VECTOR])
        return builder.call(
            cgutils.get_or_insert_function(builder.module, kind, f"llvm.fabs.v{LANES}f32"), arguments
        )

    return _LANES(_LANES), generate


@intrinsic
def below(_: Any, lanes: Any, bounds: Any) -> Any:
    """A word with a bit for each lane that is less than its bound."""

    def generate(context: Any, builder: Any, signature: Any, arguments: Any) -> Any:
        return builder.bitcast(builder.fcmp_ordered("<", *arguments), ir.IntType(LANES))

    return types.uint64(_LANES, _LANES), generate


@intrinsic
def greater(_: Any, one: Any, other: Any) -> Any:
    """The greater number in each lane."""

    def generate(context: Any, builder: Any, signature: Any, arguments: Any) -> Any:
        return builder.select(builder.fcmp_ordered(">", *arguments), *arguments)

    return _LANES(_LANES, _LANES), generate


@intrinsic
def lane_sum(_: Any, lanes: Any) -> Any:
    """The sum of all lanes, half added to half."""

    def generate(context: Any, builder: Any, signature: Any, arguments: Any) -> Any:
        (total,) = arguments
        while half := total.type.count // 2:
            places = (ir.VectorType(cgutils.int32_t, half)([*range(at, at + half)]) for at in (0, half))
            total = builder.fadd(*(builder.shuffle_vector(total, total, part) for part in places))
        return builder.extract_element(total, cgutils.int32_t(0))

    return types.float32(_LANES), generate
