"""The values of a boosted tree's leaves: Newton steps, within the bounds that monotone constraints set."""

import numpy as np

from native_kernels.runtime.jit import allocating, inner
from native_kernels.trees.grower import SPLITS, GrowingTree
from native_kernels.trees.newton import Newton, gradient, hessian

_LONGEST_STEP = 8.0  # a Newton step on a rare class would otherwise overshoot by far


@allocating
def leaf_values(tree: GrowingTree, criterion: Newton) -> np.ndarray:
    """[leaf]. The sides of a constrained split, and all below them, stay apart at the sides' midpoint."""
    splits, count, l2 = tree.splits, tree.counters[SPLITS], criterion.l2
    totals, sides = np.empty(count + 1, np.int64), np.empty((count, 2), np.int64)
    for leaf in range(count + 1):
        totals[leaf] = tree.totals[leaf]
    for split in range(count - 1, -1, -1):
        sides[split, 0], sides[split, 1] = totals[splits.leaf[split]], totals[split + 1]
        totals[splits.leaf[split]] += totals[split + 1]
    low, high, values = np.empty(count + 1), np.empty(count + 1), np.empty(count + 1)
    low[0], high[0] = -_LONGEST_STEP, _LONGEST_STEP
    for split in range(count):
        old, new, sign = splits.leaf[split], split + 1, criterion.signs[splits.attribute[split]]
        low[new], high[new] = low[old], high[old]
        if sign:
            both = _step(sides[split, 0], l2, low[old], high[old]) + _step(
                sides[split, 1], l2, low[old], high[old]
            )
            high[old if sign > 0 else new] = low[new if sign > 0 else old] = both / 2
    for leaf in range(count + 1):
        values[leaf] = _step(tree.totals[leaf], l2, low[leaf], high[leaf])
    return values


@inner
def _step(amount: int, l2: float, low: float, high: float) -> float:
    return max(low, min(-gradient(amount) / (hessian(amount) + l2), high))
