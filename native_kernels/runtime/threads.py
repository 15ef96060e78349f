"""An allreduce among the threads of one process. Python's own barriers take longer than the sums do."""

from typing import Any

import numpy as np
from numba import types
from numba.extending import intrinsic

from native_kernels.runtime.jit import inner, kernel

PIECE = 1 << 15  # integers that threads add up at a time
_SPINS = 10_000  # a few milliseconds, after which a waiting thread sleeps
_PAUSE = 50  # microseconds
_usleep = types.ExternalFunction("usleep", types.int32(types.uint32))
_yield = types.ExternalFunction("sched_yield", types.int32())


@kernel
def add_up_threads(sums: np.ndarray, member: int, table: np.ndarray, arrivals: np.ndarray) -> None:
    """Add up every member's `sums` in place. It gives up once the caller has made `arrivals[1]` true.

    `table` is shared, and has a row for each member and one for the result. Each member adds one slice.
    """
    members, result = len(table) - 1, table[-1]
    for start in range(0, len(sums), len(result)):
        piece = sums[start : start + len(result)]
        _copy(piece, table[member])
        if not _barrier(arrivals, members):
            return
        low, high = len(piece) * member // members, len(piece) * (member + 1) // members
        total = result[low:high]
        _copy(table[0, low:high], total)
        for other in range(1, members):
            addend = table[other, low:high]
            for index in range(len(total)):
                total[index] += addend[index]
        if not _barrier(arrivals, members):
            return
        _copy(result[: len(piece)], piece)


@inner
def _copy(source: np.ndarray, target: np.ndarray) -> None:
    for index in range(len(source)):
        target[index] = source[index]


@inner
def _barrier(arrivals: np.ndarray, members: int) -> bool:
    awaited, spins = (_fetch_and_add(arrivals, 1) // members + 1) * members, 0
    while _fetch_and_add(arrivals, 0) < awaited:
        spins += 1
        _yield()
        if _fetch_and_add(arrivals[1:], 0):
            return False
        if spins > _SPINS:
            _usleep(np.uint32(_PAUSE))
    return True


@intrinsic
def _fetch_and_add(_: Any, array: Any, addend: Any) -> Any:
    """Atomically, on the first element."""

    def generate(context: Any, builder: Any, signature: Any, arguments: Any) -> Any:
        data = context.make_array(signature.args[0])(context, builder, arguments[0]).data
        return builder.atomic_rmw("add", data, arguments[1], "seq_cst")

    return types.int64(array, types.int64), generate
