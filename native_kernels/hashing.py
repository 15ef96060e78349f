"""Counter-based random numbers."""

import numpy as np

from native_kernels.jit import inner, kernel


@inner
def mix(seed: int, counter: int) -> int:
    """Output number `counter` of the SplitMix64 generator that starts at `seed`."""
    state = np.uint64(seed) + (np.uint64(counter) + np.uint64(1)) * np.uint64(0x9E3779B97F4A7C15)
    state = (state ^ (state >> np.uint64(30))) * np.uint64(0xBF58476D1CE4E5B9)
    state = (state ^ (state >> np.uint64(27))) * np.uint64(0x94D049BB133111EB)
    return state ^ (state >> np.uint64(31))


@kernel
def draws(seed: int, ids: np.ndarray) -> np.ndarray:
    uniform = np.empty(len(ids))
    for row in range(len(ids)):
        uniform[row] = np.int64(mix(seed, ids[row]) >> np.uint64(11)) * 2.0**-53
    return uniform
