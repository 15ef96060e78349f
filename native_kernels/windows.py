"""Windows of a sequence: straight into packed rows, and the words in them."""

import numpy as np

from native_kernels.packing import Packing
from native_kernels.runtime.jit import kernel


@kernel
def pack_windows(packing: Packing, codes: np.ndarray, starts: np.ndarray) -> np.ndarray:
    """[row, byte], where a row's attributes are the codes from its start on."""
    packed = np.zeros((len(starts), len(packing.first_value) - 1), np.uint8)
    for first in range(0, len(starts), 256):
        block, places = packed[first : first + 256], starts[first : first + 256]
        for attribute in range(len(packing.byte)):
            byte, stride, shifted = packing.byte[attribute], packing.stride[attribute], codes[attribute:]
            for row in range(len(block)):
                block[row, byte] += shifted[np.uint64(places[row])] * stride
    return packed


@kernel
def count_words(codes: np.ndarray, k: int) -> np.ndarray:
    """[position, row] codes of bases to [word, row] counts. A word with an ambiguous base is not counted.

    Words of `k` bases are numbered in alphabetical order.
    """
    rows, last = codes.shape[1], 4**k - 1
    counts = np.zeros((last + 1, rows), np.int32)
    words = np.zeros(rows, np.uint32)  # the last k bases
    known = np.zeros(rows, np.int32)  # how many bases on end were unambiguous
    for column in codes:
        for row in range(rows):
            words[row] = (4 * words[row] + ((column[row] - 1) & 3)) & last
            known[row] = (known[row] + 1) * (column[row] > 0)
        for row in range(rows):
            counts[words[row], row] += known[row] >= k
    return counts
