"""How a cached kernel reaches its group's allreduce: by the address of a record of five integers."""

from typing import Any

from llvmlite import ir
from numba import carray, types
from numba.extending import intrinsic

from native_kernels.runtime.jit import allocating
from native_kernels.runtime.threads import PIECE, add_up_threads

# The address of `void function(int64 *data, int64 length)`. Threads may instead give what they share.
FUNCTION, MEMBER, MEMBERS, TABLE, ARRIVALS = range(5)


@allocating
def allreduce_at(address: int, sums: Any) -> None:
    """Add up the members' flat int64 arrays, in place."""
    record = carray(_pointer(address), 5)
    if record[FUNCTION]:
        _call(record[FUNCTION], sums)
    elif len(sums):
        table = carray(_pointer(record[TABLE]), (record[MEMBERS] + 1, PIECE))
        add_up_threads(sums, record[MEMBER], table, carray(_pointer(record[ARRIVALS]), 2))


@intrinsic
def _pointer(_: Any, address: Any) -> Any:
    kind = ir.IntType(64).as_pointer()
    return types.CPointer(types.int64)(types.intp), lambda _, builder, __, own: builder.inttoptr(own[0], kind)


@intrinsic
def _call(_: Any, address: Any, array: Any) -> Any:
    def generate(context: Any, builder: Any, signature: Any, arguments: Any) -> None:
        array = context.make_array(signature.args[1])(context, builder, arguments[1])
        kind = ir.FunctionType(ir.VoidType(), [array.data.type, array.nitems.type])
        builder.call(builder.inttoptr(arguments[0], kind.as_pointer()), [array.data, array.nitems])

    return types.void(types.intp, array), generate
