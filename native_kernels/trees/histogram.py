"""The one histogram. Each row adds an integer to one lane of a bin of every attribute, so sums are exact.

A histogram is flat: lane `l` of code `c` of attribute `a` is at `(first_bin[a] + c) * lanes + l`.
Boosting has a single lane, and says so by passing None for the rows' lanes.
"""

from typing import NamedTuple

import numpy as np

from native_kernels.packing import Packing
from native_kernels.runtime.jit import allocating, inner, kernel
from native_kernels.runtime.simd import prefetch

_AHEAD = 16  # rows between a prefetch and its use


class Sample(NamedTuple):
    packed: np.ndarray  # [row, byte]
    amounts: np.ndarray  # [row] int64, what each row adds


@inner
def fill(
    histogram: np.ndarray,
    scratch: np.ndarray,
    packing: Packing,
    sample: Sample,
    rows: np.ndarray,
    lane_of: np.ndarray | None,
    lanes: int,
) -> None:
    """Count `rows`. `scratch` has room for a histogram over byte values."""
    if len(rows) * len(packing.byte) < packing.first_value[-1] * lanes:
        _count_codes(histogram, packing, sample, rows, lane_of, lanes)
    else:
        _count_bytes(scratch, packing, sample, rows, lane_of, lanes)
        _fold(histogram, scratch, packing, lanes)


@allocating
def every_row(count: int) -> np.ndarray:
    rows = np.empty(count, np.uint32)
    for row in range(count):
        rows[row] = row
    return rows


@inner
def clear(array: np.ndarray) -> None:
    for index in range(len(array)):
        array[index] = 0


@inner
def _place(bin: int, row: int, lane_of: np.ndarray | None, lanes: int) -> int:
    if lane_of is None:
        return np.uint64(bin)
    return np.uint64(bin) * np.uint64(lanes) + lane_of[row]


@inner
def _count_codes(
    histogram: np.ndarray,
    packing: Packing,
    sample: Sample,
    rows: np.ndarray,
    lane_of: np.ndarray | None,
    lanes: int,
) -> None:
    clear(histogram[: packing.first_bin[-1] * lanes])
    for row in rows:
        amount = sample.amounts[row]
        for attribute in range(len(packing.byte)):
            code = packing.code[attribute, sample.packed[row, packing.byte[attribute]]]
            histogram[_place(packing.first_bin[attribute] + code, row, lane_of, lanes)] += amount


@inner
def _count_bytes(
    by_value: np.ndarray,
    packing: Packing,
    sample: Sample,
    rows: np.ndarray,
    lane_of: np.ndarray | None,
    lanes: int,
) -> None:
    packed, amounts = sample
    clear(by_value[: packing.first_value[-1] * lanes])
    last = len(rows) - 1
    for index in range(0, len(rows), 4):  # four rows share each turn of the inner loop
        a, b = rows[index], rows[min(index + 1, last)]
        c, d = rows[min(index + 2, last)], rows[min(index + 3, last)]
        of_a, of_b = amounts[a], amounts[b] * (index + 1 <= last)
        of_c, of_d = amounts[c] * (index + 2 <= last), amounts[d] * (index + 3 <= last)
        if index + _AHEAD + 3 <= last:
            for ahead in range(index + _AHEAD, index + _AHEAD + 4):
                prefetch(packed[rows[np.uint64(ahead)]])
        for byte in range(packed.shape[1]):
            first = packing.first_value[byte]
            by_value[_place(first + packed[a, byte], a, lane_of, lanes)] += of_a
            by_value[_place(first + packed[b, byte], b, lane_of, lanes)] += of_b
            by_value[_place(first + packed[c, byte], c, lane_of, lanes)] += of_c
            by_value[_place(first + packed[d, byte], d, lane_of, lanes)] += of_d


@inner
def _fold(histogram: np.ndarray, by_value: np.ndarray, packing: Packing, lanes: int) -> None:
    """Sum each attribute out of its byte, highest digit first, leaving the lower digits' own histogram."""
    for attribute in range(len(packing.byte) - 1, -1, -1):
        size, block = np.int64(packing.size[attribute]), packing.stride[attribute] * lanes
        source = by_value[packing.first_value[packing.byte[attribute]] * lanes :]
        target = histogram[packing.first_bin[attribute] * lanes :]
        if block == lanes:
            for index in range(size * lanes):
                target[index] = source[index]
            continue
        for code in range(size):
            part = source[code * block :]
            for lane in range(lanes):
                total = 0
                for lower in range(packing.stride[attribute]):
                    total += part[np.uint64(np.int64(lower) * lanes + lane)]
                target[np.uint64(code * lanes + lane)] = total
            for index in range(block if code else 0):
                source[index] += part[index]


@kernel
def by_class(packing: Packing, sample: Sample, labels: np.ndarray, classes: int) -> np.ndarray:
    """[bin, class] sums over all rows. Labels are uint16."""
    histogram = np.empty((packing.first_bin[-1], classes), np.int64)
    scratch = np.empty(packing.first_value[-1] * classes, np.int64)
    fill(histogram.reshape(-1), scratch, packing, sample, every_row(len(labels)), labels, classes)
    return histogram
