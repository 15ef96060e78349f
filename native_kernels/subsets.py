"""What it costs to choose a subset of many categories.

On pure noise the best of many subsets gains more than any number's best cut. So a split pays for naming its
subset, by minimum description length (Quinlan and Rivest). One of 200 is cheap, and half of them dear.
"""

import math

import numpy as np

from native_kernels.jit import inlined

_FREE = round(math.log(8), 4)  # a number's cuts are so alike that they count as few tries, and pay nothing
_LOG_FACTORIALS = np.array([round(math.lgamma(count + 1), 4) for count in range(257)], np.float32)


@inlined
def subset_cost(categories: int, chosen: int) -> float:
    """As a deviance: its unit is what one given split gains on noise."""
    ways = _LOG_FACTORIALS[categories] - _LOG_FACTORIALS[chosen] - _LOG_FACTORIALS[categories - chosen]
    return np.float32(2) * max(ways - np.float32(_FREE), np.float32(0))
