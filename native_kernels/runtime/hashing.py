"""Counter-based random numbers, and hashes of rows."""

import numpy as np

from native_kernels.runtime.jit import inner, kernel


@inner
def mix(seed: int, counter: int) -> int:
    """Output number `counter` of the SplitMix64 generator that starts at `seed`."""
    state = np.uint64(seed) + (np.uint64(counter) + np.uint64(1)) * np.uint64(0x9E3779B97F4A7C15)
    state = (state ^ (state >> np.uint64(30))) * np.uint64(0xBF58476D1CE4E5B9)
    state = (state ^ (state >> np.uint64(27))) * np.uint64(0x94D049BB133111EB)
    return state ^ (state >> np.uint64(31))


@inner
def uniform(seed: int, counter: int) -> float:
    """The same, from 0 up to 1."""
    return np.int64(mix(seed, counter) >> np.uint64(11)) * 2.0**-53


@kernel
def uniform_hashes(seed: int, ids: np.ndarray) -> np.ndarray:
    drawn = np.empty(len(ids))
    for row in range(len(ids)):
        drawn[row] = uniform(seed, ids[row])
    return drawn


@kernel
def fingerprints(packed: np.ndarray, words: np.ndarray) -> np.ndarray:
    """[row] a hash of its bytes and its int64 words. It is negative, unlike a row's id."""
    prints, factors = np.empty(len(packed), np.int64), np.empty(packed.shape[1], np.uint64)
    for byte in range(len(factors)):
        factors[byte] = mix(0, byte)
    for row in range(len(packed)):
        total = np.uint64(0)
        for byte in range(len(factors)):
            total += factors[byte] * np.uint64(packed[row, byte])
        for column in range(words.shape[1]):
            total += mix(words[row, column], column)
        prints[row] = ~np.int64(mix(total, 0) >> np.uint64(1))
    return prints
