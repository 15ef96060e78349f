"""What it costs to choose a subset of many categories.

On pure noise the best of many subsets gains more than any number's best cut. So a split pays for naming its
subset, by minimum description length (Quinlan and Rivest). One of 200 is cheap, and half of them dear.
"""

import math

import numpy as np

from native_kernels.runtime.jit import inlined

_LOG_FACTORIALS = np.array([round(math.lgamma(count + 1), 4) for count in range(257)], np.float32)


@inlined
def subset_cost(categories: int, chosen: int, free: int) -> float:
    """As a deviance, in units of what one given split gains on noise. `free` tries cost nothing."""
    ways = _LOG_FACTORIALS[categories] - _LOG_FACTORIALS[chosen] - _LOG_FACTORIALS[categories - chosen]
    return np.float32(2) * max(ways - (_LOG_FACTORIALS[free] - _LOG_FACTORIALS[free - 1]), np.float32(0))
