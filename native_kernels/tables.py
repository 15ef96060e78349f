"""Sums over attributes of table entries, `table[bin of the row's code, lane]`, at one look-up a byte."""

import numpy as np

from native_kernels.packing import Packing
from native_kernels.runtime.jit import inner, kernel


@inner
def spread(packing: Packing, by_code: np.ndarray, by_value: np.ndarray) -> None:
    """From [bin, lane] to [byte value, lane]: each value gets the sum over the codes that it packs."""
    lanes = by_code.shape[1]
    for attribute in range(len(packing.byte)):
        stride, table = np.int64(packing.stride[attribute]), by_code[packing.first_bin[attribute] :]
        target = by_value[packing.first_value[packing.byte[attribute]] :]
        for code in range(np.int64(packing.size[attribute]) - 1, -1, -1):
            for lower in range(stride):
                own, below, sums = table[code], target[lower], target[code * stride + lower]
                if stride == 1:
                    for lane in range(lanes):
                        sums[lane] = own[lane]
                elif code == 0:
                    for lane in range(lanes):
                        sums[lane] += own[lane]
                else:
                    for lane in range(lanes):
                        sums[lane] = below[lane] + own[lane]


@kernel
def sum_rows(packing: Packing, by_code: np.ndarray, packed: np.ndarray) -> np.ndarray:
    """float32 [row, lane] sums."""
    lanes = by_code.shape[1]
    by_value = np.empty((packing.first_value[-1], lanes), np.float32)
    spread(packing, by_code, by_value)
    sums = np.zeros((len(packed), lanes), np.float32)
    for row in range(len(packed)):
        _sum_row(packing, by_value, packed[row], sums[row])
    return sums


@inner
def _sum_row(packing: Packing, by_value: np.ndarray, values: np.ndarray, sums: np.ndarray) -> None:
    if len(sums) < 8:  # too few to vectorise: keep each sum in a register
        for lane in range(len(sums)):
            total = np.float32(0)
            for byte in range(len(values)):
                total += by_value[packing.first_value[byte] + values[byte], lane]
            sums[lane] = total
        return
    for byte in range(len(values)):
        entries = by_value[packing.first_value[byte] + values[byte]]
        for lane in range(len(sums)):
            sums[lane] += entries[lane]
