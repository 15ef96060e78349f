"""The few operations that Numba cannot spell, as LLVM IR. Each gives the same result on every CPU."""

from typing import Any

from llvmlite import ir
from numba import types
from numba.core import cgutils
from numba.extending import intrinsic

from native_kernels.runtime.jit import CPU_FEATURES

LANES = 64  # rows that `route` and `flag_bits` take at once
FLOATS = 32  # lanes of `keep_nearer`

_BYTE, _INDEX = ir.IntType(8), ir.IntType(32)
_SHUFFLES = [
    ("+avx512bw", "llvm.x86.avx512.pshuf.b.512", 64),
    ("+avx2", "llvm.x86.avx2.pshuf.b", 32),
]
_SHUFFLE, _WIDTH = next(
    ((name, width) for feature, name, width in _SHUFFLES if feature in CPU_FEATURES.split(",")), (None, 16)
)


@intrinsic
def route(_: Any, values: Any, members: Any, leaves: Any, start: Any, leaf: Any, right: Any) -> Any:
    """For LANES rows from `start`: those at `leaf` whose byte value is in the set `members` move to `right`.

    The set is 32 bytes. Value v is bit `v // 16 % 8` of byte `v % 16 + v // 128 * 16`, the layout in which
    a byte shuffle can look it up.
    """

    def generate(context: Any, builder: Any, signature: Any, arguments: Any) -> None:
        values, members, leaves = _data(context, builder, signature.args[:3], arguments[:3])
        start, leaf, right = arguments[3:]
        low, high = (builder.load(_vector_at(builder, members, _INDEX(at), 16), align=1) for at in (0, 16))
        bits = ir.Constant(ir.VectorType(_BYTE, 16), [1 << bit % 8 for bit in range(16)])
        for part in range(0, LANES, _WIDTH):
            row = builder.add(start, start.type(part))
            value = builder.load(_vector_at(builder, values, row, _WIDTH), align=1)
            column = builder.and_(value, _all(15))
            upper = builder.icmp_signed("<", value, _all(0))
            byte = builder.select(upper, _look_up(builder, high, column), _look_up(builder, low, column))
            bit = _look_up(builder, bits, builder.lshr(value, _all(4)))
            member = builder.icmp_unsigned("!=", builder.and_(byte, bit), _all(0))
            _move(builder, member, _vector_at(builder, leaves, row, _WIDTH), leaf, right)

    return types.void(values, members, leaves, types.intp, types.uint8, types.uint8), generate


@intrinsic
def route_run(
    _: Any, values: Any, leaves: Any, start: Any, first: Any, more: Any, leaf: Any, right: Any
) -> Any:
    """`route` in half the steps, for the value `first` and the `more` after it. After 255 comes 0."""

    def generate(context: Any, builder: Any, signature: Any, arguments: Any) -> None:
        values, leaves = _data(context, builder, signature.args[:2], arguments[:2])
        start, first, more, leaf, right = arguments[2:]
        for part in range(0, LANES, _WIDTH):
            row = builder.add(start, start.type(part))
            value = builder.load(_vector_at(builder, values, row, _WIDTH), align=1)
            member = builder.icmp_unsigned(
                "<=", builder.sub(value, _spread(builder, first)), _spread(builder, more)
            )
            _move(builder, member, _vector_at(builder, leaves, row, _WIDTH), leaf, right)

    return types.void(values, leaves, types.intp, *[types.uint8] * 4), generate


def _move(builder: Any, member: Any, place: Any, leaf: Any, right: Any) -> None:
    now = builder.load(place, align=1)
    moves = builder.and_(member, builder.icmp_unsigned("==", now, _spread(builder, leaf)))
    builder.store(builder.select(moves, _spread(builder, right), now), place, align=1)


@intrinsic
def keep_nearer(
    _: Any, table: Any, firsts: Any, values: Any, best: Any, places: Any, factor: Any, place: Any
) -> Any:
    """In FLOATS lanes: where `factor * sum(table[firsts + values])` is below `best`, keep it and `place`."""

    def generate(context: Any, builder: Any, signature: Any, arguments: Any) -> None:
        table, firsts, values, best, places = _data(context, builder, signature.args[:5], arguments[:5])
        factor, place = (_spread(builder, scalar, FLOATS) for scalar in arguments[5:])
        count = context.make_array(signature.args[2])(context, builder, arguments[2]).nitems
        total = cgutils.alloca_once_value(builder, factor.type(None))
        rows = builder.bitcast(table, total.type)
        with cgutils.for_range(builder, count) as loop:
            first, value = (builder.load(builder.gep(array, [loop.index])) for array in (firsts, values))
            row = builder.add(builder.zext(first, count.type), builder.zext(value, count.type))
            entries = builder.load(builder.gep(rows, [row]), align=4)
            builder.store(builder.fadd(builder.load(total), entries), total)
        distances = builder.fmul(builder.load(total), factor)
        best, places = (_vector_at(builder, array, _INDEX(0), FLOATS) for array in (best, places))
        nearer = builder.fcmp_ordered("<", distances, builder.load(best, align=4))
        for new, target in ((distances, best), (place, places)):
            builder.store(builder.select(nearer, new, builder.load(target, align=4)), target, align=4)

    return types.void(table, firsts, values, best, places, types.float32, types.int32), generate


@intrinsic
def flag_bits(_: Any, flags: Any, start: Any) -> Any:
    """LANES one-byte flags from `start`, as the bits of a word."""

    def generate(context: Any, builder: Any, signature: Any, arguments: Any) -> Any:
        (data,) = _data(context, builder, signature.args[:1], arguments[:1])
        flags = builder.load(_vector_at(builder, data, arguments[1], LANES), align=1)
        return builder.bitcast(builder.icmp_unsigned("!=", flags, flags.type(None)), ir.IntType(LANES))

    return types.uint64(flags, types.intp), generate


@intrinsic
def lowest_bit(_: Any, word: Any) -> Any:
    """The place of the lowest bit that is set."""
    return types.uint64(word), lambda _, builder, __, words: builder.cttz(words[0], cgutils.true_bit)


@intrinsic
def prefetch(_: Any, row: Any) -> Any:
    """Start loading an array's first bytes into the cache."""

    def generate(context: Any, builder: Any, signature: Any, arguments: Any) -> None:
        (data,) = _data(context, builder, signature.args, arguments)
        data = builder.bitcast(data, _BYTE.as_pointer())
        read, keep, data_cache = _INDEX(0), _INDEX(3), _INDEX(1)
        _call(builder, "llvm.prefetch.p0", ir.VoidType(), data, read, keep, data_cache)

    return types.void(row), generate


@intrinsic
def copy_row(_: Any, source: Any, target: Any) -> Any:
    """memcpy between byte arrays of one length. For short rows it is several times as fast as a loop."""

    def generate(context: Any, builder: Any, signature: Any, arguments: Any) -> None:
        length = context.make_array(signature.args[0])(context, builder, arguments[0]).nitems
        source, target = _data(context, builder, signature.args, arguments)
        cgutils.raw_memcpy(builder, target, source, length, 1)

    return types.void(source, target), generate


def _data(context: Any, builder: Any, kinds: Any, arrays: Any) -> list[Any]:
    pairs = zip(kinds, arrays, strict=True)
    return [context.make_array(kind)(context, builder, array).data for kind, array in pairs]


def _vector_at(builder: Any, data: Any, index: Any, width: int) -> Any:
    return builder.bitcast(builder.gep(data, [index]), ir.VectorType(data.type.pointee, width).as_pointer())


def _call(builder: Any, name: str, result: Any, *arguments: Any) -> Any:
    kind = ir.FunctionType(result, [argument.type for argument in arguments])
    return builder.call(cgutils.get_or_insert_function(builder.module, kind, name), arguments)


def _all(byte: int) -> Any:
    return ir.Constant(ir.VectorType(_BYTE, _WIDTH), [byte] * _WIDTH)


def _repeat(builder: Any, vector: Any, width: int) -> Any:
    lanes = ir.Constant(ir.VectorType(_INDEX, width), [lane % vector.type.count for lane in range(width)])
    return builder.shuffle_vector(vector, vector, lanes)


def _spread(builder: Any, scalar: Any, width: int = _WIDTH) -> Any:
    return _repeat(
        builder, builder.insert_element(ir.VectorType(scalar.type, 1)(None), scalar, _INDEX(0)), width
    )


def _look_up(builder: Any, table: Any, places: Any) -> Any:
    """`table[places]` for a table of 16 bytes."""
    if _SHUFFLE:
        return _call(builder, _SHUFFLE, places.type, _repeat(builder, table, _WIDTH), places)
    found = _all(0)
    for lane in map(_INDEX, range(_WIDTH)):
        entry = builder.extract_element(table, builder.extract_element(places, lane))
        found = builder.insert_element(found, entry, lane)
    return found
