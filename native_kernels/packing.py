"""Attributes packed into bytes. An attribute's code is one digit of a byte, in a mixed radix."""

from typing import NamedTuple

import numpy as np

from native_kernels.runtime.jit import kernel

_BLOCK = 576  # rows; not a power of two, whose multiples would share a few lines of the cache


class Packing(NamedTuple):
    """Where each attribute lies in a row, and where its codes lie in a histogram. Places are uint32."""

    byte: np.ndarray  # [attribute] the byte that holds it
    stride: np.ndarray  # [attribute] its code is value // stride % size
    size: np.ndarray  # [attribute] how many codes it has; code 0 is "missing"
    ordered: np.ndarray  # [attribute] 1 where the codes are bins of a number
    first_bin: np.ndarray  # [attribute + 1] its place in a histogram over codes
    first_value: np.ndarray  # [byte + 1] its place in a histogram over byte values
    code: np.ndarray  # [attribute, 256] uint8, its code in each value of its byte


@kernel
def pack(packing: Packing, codes: np.ndarray) -> np.ndarray:
    """[attribute, row] codes to [row, byte]."""
    packed = np.empty((codes.shape[1], len(packing.first_value) - 1), np.uint8)
    tile = np.empty((packed.shape[1], _BLOCK), np.uint8)  # a byte of many rows is summed by vectors
    for start in range(0, len(packed), _BLOCK):
        block = packed[start : start + _BLOCK]
        tile.fill(0)
        for attribute in range(len(codes)):
            values, stride = tile[packing.byte[attribute]], np.uint8(packing.stride[attribute])
            column = codes[attribute, start : start + _BLOCK]
            for row in range(len(column)):
                values[row] += column[row] * stride
        for row in range(len(block)):
            for byte in range(len(tile)):
                block[row, byte] = tile[byte, row]
    return packed


@kernel
def unpack(packing: Packing, packed: np.ndarray) -> np.ndarray:
    """[row, byte] to [attribute, row] codes."""
    codes = np.empty((len(packing.byte), len(packed)), np.uint8)
    for attribute in range(len(codes)):
        byte, table = packing.byte[attribute], packing.code[attribute]
        for row in range(len(packed)):
            codes[attribute, row] = table[packed[row, byte]]
    return codes


@kernel
def bin_numbers(edges: np.ndarray, numbers: np.ndarray) -> np.ndarray:
    """One more than the count of edges below each number, or 0 for NaN. There are at most 254 edges."""
    padded = np.full(256, np.inf)
    for index in range(len(edges)):
        padded[index] = edges[index]
    codes = np.empty(len(numbers), np.uint8)
    for row in range(len(numbers)):
        number, below = numbers[row], 0
        for step in range(7, -1, -1):  # a binary search with no branch to mispredict
            below += np.int64(padded[np.uint64(below + (1 << step) - 1)] < number) << step
        codes[row] = (below + 1) * (number == number)
    return codes
