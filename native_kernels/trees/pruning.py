"""What each split of a tree gains, and what pruning at each of many prices leaves of that."""

import numpy as np

from native_kernels.runtime.jit import inner, kernel
from native_kernels.trees.classification import prune


@kernel
def gains(learned: np.ndarray, tested: np.ndarray, prior: float) -> np.ndarray:
    """[split] the fall in the squared error of the `tested` rows. Both are [node, class], as from `climb`."""
    falls, whole = np.empty(len(learned) // 2), np.empty((2, learned.shape[1]))
    for split in range(len(falls)):
        left, right = 2 * split + 1, 2 * split + 2
        for label in range(learned.shape[1]):
            whole[0, label] = learned[left, label] + learned[right, label]
            whole[1, label] = tested[left, label] + tested[right, label]
        apart = _merit(learned[left], tested[left], prior) + _merit(learned[right], tested[right], prior)
        falls[split] = apart - _merit(whole[0], whole[1], prior)
    return falls


@inner
def _merit(learned: np.ndarray, tested: np.ndarray, prior: float) -> float:
    """The tested rows' weight less their squared error, by the smoothed shares of the learned rows."""
    total = rows = hits = squares = 0.0
    for count in learned:
        total += count
    for label in range(len(learned)):
        share = (learned[label] + prior / len(learned)) / (total + prior + 1e-300)
        rows, hits, squares = rows + tested[label], hits + tested[label] * share, squares + share * share
    return 2 * hits - rows * squares


@kernel
def merits(leaf: np.ndarray, learned: np.ndarray, tested: np.ndarray, prices: np.ndarray) -> np.ndarray:
    """[price] the sum of `tested` gains over the splits that pruning by `learned` keeps. Prices rise."""
    sums = np.zeros(len(prices))
    for place in range(len(prices)):
        kept = prune(leaf, learned, prices[place])
        if len(kept) == 0 or not kept[0]:
            break
        for split in range(len(kept)):
            sums[place] += tested[split] * kept[split]
    return sums
