"""Windows of a sequence, straight into packed rows."""

import numpy as np

from native_kernels.jit import kernel
from native_kernels.packing import Packing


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
