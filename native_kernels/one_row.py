"""Walks one row down many trees. The kernels for batches would do the work of a whole tile for it."""

import numpy as np

from native_kernels.runtime.jit import kernel
from native_kernels.trees.grower import is_member


@kernel
def add_leaf_values(
    roots: np.ndarray,
    splits: np.ndarray,
    members: np.ndarray,
    firsts: np.ndarray,
    classes: np.ndarray,
    values: np.ndarray,
    packed: np.ndarray,
    sums: np.ndarray,
) -> np.ndarray:
    """Add to [1, class] `sums` the values of the leaf that the row reaches in each tree, in order.

    `splits` is [split, 3]: the next node for a byte outside `members`, that for one inside, and the byte's
    place in the row. A node is a split, or the complement of a leaf, whose values start at `firsts[leaf]`.
    """
    for node in roots:
        while node >= 0:
            split = np.uint32(node)
            node = splits[split, np.uint8(is_member(members[split], packed[0, np.uint32(splits[split, 2])]))]
        for entry in range(firsts[~node], firsts[~node + 1]):
            sums[0, classes[entry]] += values[entry]
    return sums
