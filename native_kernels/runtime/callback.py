"""Calling a C function by its address, so that a cached kernel can stop for an allreduce in Python."""

from typing import Any

from llvmlite import ir
from numba import types
from numba.extending import intrinsic


@intrinsic
def call_back(_: Any, address: Any, array: Any) -> Any:
    """Call `void function(int64 *data, int64 length)` with a contiguous array."""

    def generate(context: Any, builder: Any, signature: Any, arguments: Any) -> None:
        array = context.make_array(signature.args[1])(context, builder, arguments[1])
        kind = ir.FunctionType(ir.VoidType(), [array.data.type, array.nitems.type])
        builder.call(builder.inttoptr(arguments[0], kind.as_pointer()), [array.data, array.nitems])

    return types.void(types.intp, array), generate
