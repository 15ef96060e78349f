"""What the trees of one round see: some of the columns, with a few cuts of each number.

Both are drawn anew each round, so that all cuts and columns come up in time. A leaf's cost, and the bytes
that ranks sum for it, follow the subspace. Trees that cut in different places add up to a smoother model.
"""

from typing import NamedTuple

import numpy as np

from native_kernels.packing import Packing
from native_kernels.runtime.hashing import mix, uniform
from native_kernels.runtime.jit import allocating, inlined, inner
from native_kernels.runtime.simd import copy_row
from native_kernels.trees.grower import is_member, set_members
from native_kernels.trees.histogram import clear, every_row

_WHOLE = 1 << 16  # the step that keeps every bin


class Subspace(NamedTuple):
    packing: Packing  # of its own rows
    attributes: np.ndarray  # [attribute] uint32, its number in the data; and so for the bytes
    bytes: np.ndarray
    values: np.ndarray  # [byte, the data's value] its own value. Empty where the rows stay as they are


@allocating
def draw_subspace(packing: Packing, uses: np.ndarray, width: float, bins: int, seed: int) -> Subspace:
    """About `width` bytes of a row, and about `bins` bins of a number.

    Half of the chances are shared evenly among the bytes, and half by their `uses` in recent splits.
    """
    places, bytes = np.empty(len(uses), np.int64), np.empty(len(uses), np.uint32)
    total, count = 0.0, 0
    for byte in range(len(uses)):
        total += uses[byte]
    is_screened = total > 0 and width < len(uses)
    for byte in range(len(uses)):
        is_drawn = not is_screened or uniform(seed, byte) < width / 2 * (1 / len(uses) + uses[byte] / total)
        places[byte], bytes[count] = count if is_drawn else -1, byte
        count += is_drawn
    attributes, kept, is_whole = np.empty(len(packing.byte), np.uint32), 0, count == len(uses)
    for attribute in range(len(attributes)):
        attributes[kept] = attribute
        kept += places[packing.byte[attribute]] >= 0
        is_whole &= _step(packing, attribute, bins) == _WHOLE
    if is_whole:
        return Subspace(packing, attributes, bytes, np.empty((0, 256), np.uint8))
    own = Packing(
        np.empty(kept, np.uint32),
        np.empty(kept, np.uint32),
        np.empty(kept, np.uint32),
        np.empty(kept, np.uint32),
        every_row(kept + 1),
        every_row(count + 1),
        np.empty((kept, 256), np.uint8),
    )
    subspace = Subspace(own, attributes[:kept], bytes[:count], np.empty((count, 256), np.uint8))
    _lay_out(subspace, packing, places, bins, mix(seed, len(uses)))
    return subspace


@inner
def _step(packing: Packing, attribute: int, bins: int) -> int:
    fine = np.int64(packing.size[attribute]) - 1
    return bins * _WHOLE // fine if packing.ordered[attribute] and fine > bins + 1 else _WHOLE


@inner
def _coarse(code: int, step: int, phase: int) -> int:
    return (
        np.uint8(1 + (np.int32((np.int32(code) - np.int32(1)) * step + phase) >> 16)) if code else np.uint8(0)
    )


@inner
def _lay_out(subspace: Subspace, packing: Packing, places: np.ndarray, bins: int, seed: int) -> None:
    """A number's cuts are evenly spaced among its bins, from a random start."""
    own, counts = subspace.packing, subspace.packing.first_value[1:]
    for byte in range(len(counts)):
        counts[byte] = 1
        clear(subspace.values[byte])
    for index in range(len(subspace.attributes)):
        attribute = subspace.attributes[index]
        step, phase = np.int32(_step(packing, attribute, bins)), np.int32(uniform(seed, attribute) * _WHOLE)
        byte, size = places[packing.byte[attribute]], _coarse(packing.size[attribute] - 1, step, phase) + 1
        own.byte[index], own.stride[index], own.size[index] = byte, counts[byte], size
        own.ordered[index], own.first_bin[index + 1] = packing.ordered[attribute], own.first_bin[index] + size
        values, codes, stride = subspace.values[byte], packing.code[attribute], np.uint8(counts[byte])
        for value in range(256):
            values[value] += _coarse(codes[value], step, phase) * stride
        counts[byte] *= size
    for index in range(len(subspace.attributes)):
        code = turn = 0
        for value in range(counts[own.byte[index]]):
            own.code[index, value], turn = code, turn + 1
            if turn == own.stride[index]:
                code, turn = code + 1 if code + 1 < own.size[index] else 0, 0
    for byte in range(len(counts)):
        counts[byte] += own.first_value[byte]


@inlined
def project_row(subspace: Subspace, source: np.ndarray, target: np.ndarray) -> None:
    if not len(subspace.values):
        copy_row(source, target)
    for byte in range(len(subspace.values)):
        target[byte] = subspace.values[byte, source[subspace.bytes[byte]]]


@inner
def lift_split(
    subspace: Subspace, attribute: int, own: np.ndarray, moves: np.ndarray, members: np.ndarray
) -> None:
    """From a set of the subspace's byte values to one of the data's. `moves` is scratch space."""
    if not len(subspace.values):
        copy_row(own, members)
        return
    values = subspace.values[subspace.packing.byte[attribute]]
    for value in range(256):
        moves[value] = is_member(own, values[value])
    set_members(moves, members)
