"""The one histogram. Each row adds an integer to one channel of a bin of every attribute, so sums are exact.

A histogram is flat: channel `l` of code `c` of attribute `a` is at `(first_bin[a] + c) * channels + l`.
Boosting has a single channel, and says so by passing None for the rows' channels.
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
    channel_of: np.ndarray | None,
    channels: int,
) -> None:
    """Count `rows`. `scratch` has room for a histogram over byte values."""
    if len(rows) * len(packing.byte) < packing.first_value[-1] * channels:
        _count_codes(histogram, packing, sample, rows, channel_of, channels)
    else:
        _count_bytes(scratch, packing, sample, rows, channel_of, channels)
        _fold(histogram, scratch, packing, channels)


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
def _place(bin: int, row: int, channel_of: np.ndarray | None, channels: int) -> int:
    if channel_of is None:
        return np.uint64(bin)
    return np.uint64(bin) * np.uint64(channels) + channel_of[row]


@inner
def _count_codes(
    histogram: np.ndarray,
    packing: Packing,
    sample: Sample,
    rows: np.ndarray,
    channel_of: np.ndarray | None,
    channels: int,
) -> None:
    clear(histogram[: packing.first_bin[-1] * channels])
    for row in rows:
        amount = sample.amounts[row]
        for attribute in range(len(packing.byte)):
            code = packing.code[attribute, sample.packed[row, packing.byte[attribute]]]
            histogram[_place(packing.first_bin[attribute] + code, row, channel_of, channels)] += amount


@inner
def _count_bytes(
    by_value: np.ndarray,
    packing: Packing,
    sample: Sample,
    rows: np.ndarray,
    channel_of: np.ndarray | None,
    channels: int,
) -> None:
    packed, amounts = sample
    clear(by_value[: packing.first_value[-1] * channels])
    last = len(rows) - 1
    for index in range(0, len(rows), 4):  # four rows share each turn of the inner loop
        a, b = rows[index], rows[min(index + 1, last)]
        c, d = rows[min(index + 2, last)], rows[min(index + 3, last)]
        of_a, of_b = amounts[a], amounts[b] * (index + 1 <= last)
        of_c, of_d = amounts[c] * (index + 2 <= last), amounts[d] * (index + 3 <= last)
        if index + _AHEAD + 3 <= last:
            for ahead in range(index + _AHEAD, index + _AHEAD + 4):
                row = rows[np.uint64(ahead)]
                prefetch(packed[row])
                prefetch(packed[row, -1:])
                prefetch(amounts[row:])
        for byte in range(packed.shape[1]):
            first = packing.first_value[byte]
            # All loads come first. A CPU that fears a store to their place would else make each wait.
            at_a = _place(first + packed[a, byte], a, channel_of, channels)
            at_b = _place(first + packed[b, byte], b, channel_of, channels)
            at_c = _place(first + packed[c, byte], c, channel_of, channels)
            at_d = _place(first + packed[d, byte], d, channel_of, channels)
            by_value[at_a] += of_a
            by_value[at_b] += of_b
            by_value[at_c] += of_c
            by_value[at_d] += of_d


@inner
def _fold(histogram: np.ndarray, by_value: np.ndarray, packing: Packing, channels: int) -> None:
    """Sum each attribute out of its byte, highest digit first, leaving the lower digits' own histogram."""
    for attribute in range(len(packing.byte) - 1, -1, -1):
        size, block = np.int64(packing.size[attribute]), packing.stride[attribute] * channels
        source = by_value[packing.first_value[packing.byte[attribute]] * channels :]
        target = histogram[packing.first_bin[attribute] * channels :]
        if block == channels:
            for index in range(size * channels):
                target[index] = source[index]
            continue
        for code in range(size):
            part = source[code * block :]
            for channel in range(channels):
                total = 0
                for lower in range(packing.stride[attribute]):
                    total += part[np.uint64(np.int64(lower) * channels + channel)]
                target[np.uint64(code * channels + channel)] = total
            for index in range(block if code else 0):
                source[index] += part[index]


@kernel
def by_class(packing: Packing, sample: Sample, labels: np.ndarray, classes: int) -> np.ndarray:
    """[bin, class] sums over all rows. Labels are uint16."""
    histogram = np.empty((packing.first_bin[-1], classes), np.int64)
    scratch = np.empty(packing.first_value[-1] * classes, np.int64)
    fill(histogram.reshape(-1), scratch, packing, sample, every_row(len(labels)), labels, classes)
    return histogram
