"""Choosing a subset of many categories: their order, and what the choice costs.

On pure noise the best of many subsets gains more than any number's best cut. So a split pays for naming its
subset, by minimum description length (Quinlan and Rivest). One of 200 is cheap, and half of them dear.
"""

import math

import numpy as np

from native_kernels.runtime.jit import inlined, inner

_LOG_FACTORIALS = np.array([round(math.lgamma(count + 1), 4) for count in range(257)], np.float32)


@inlined
def subset_cost(categories: int, chosen: int, free: int) -> float:
    """As a deviance, in units of what one given split gains on noise. `free` tries cost nothing."""
    ways = _LOG_FACTORIALS[categories] - _LOG_FACTORIALS[chosen] - _LOG_FACTORIALS[categories - chosen]
    return np.float32(2) * max(ways - (_LOG_FACTORIALS[free] - _LOG_FACTORIALS[free - 1]), np.float32(0))


@inlined
def sort_key(code: int, value: float) -> int:
    """An int32 that is ordered as `value` is, to four digits, and then as `code` is."""
    bits = np.float32(value).view(np.int32)
    return np.int32((bits ^ (bits >> 31 & 0x7FFFFFFF)) & -256 | code)


@inner
def sort_codes(keys: np.ndarray, codes: np.ndarray) -> None:
    """Write the codes of `keys` in order. Counting the keys below each has no branch, and vectorises."""
    for index in range(len(keys)):
        key, below = keys[index], np.int32(0)
        for other in range(len(keys)):
            below = np.int32(below + np.int32(keys[other] < key))
        codes[np.uint32(below)] = np.uint8(key)
