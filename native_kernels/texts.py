"""Texts as Arrow lays them out: their UTF-8 end to end, and [row + 1] offsets."""

import numpy as np

from native_kernels.runtime.hashing import mix
from native_kernels.runtime.jit import kernel


@kernel
def hashes(letters: np.ndarray, offsets: np.ndarray) -> np.ndarray:
    """64-bit FNV-1a, mixed by SplitMix64, and never 0. It is part of the stored formats."""
    found = np.empty(len(offsets) - 1, np.int64)
    for row in range(len(found)):
        state = np.uint64(0xCBF29CE484222325)
        for place in range(offsets[row], offsets[row + 1]):
            state = (state ^ np.uint64(letters[place])) * np.uint64(0x100000001B3)
        found[row] = np.int64(max(mix(state, 0), np.uint64(1)))
    return found
