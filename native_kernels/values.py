"""Class counts by value of a many-valued column.

A key is a value's hash, then a fold, then a label, from the highest bits down. Keys are sorted.
"""

import numpy as np

from native_kernels.runtime.elementary import log
from native_kernels.runtime.jit import kernel

LABEL_BITS, FOLD_BITS = 14, 4


@kernel
def log_odds(
    keys: np.ndarray,
    counts: np.ndarray,
    asked: np.ndarray,
    firsts: np.ndarray,
    told: np.ndarray,
    priors: np.ndarray,
) -> np.ndarray:
    """[row, told class] its log-odds among the value's rows of other folds, less those among all rows.

    `firsts` is where each asked key's value starts. The prior is worth a hessian of 1, as a leaf's is.
    """
    odds, hits = np.empty((len(asked), len(told))), np.zeros(1 << LABEL_BITS, np.int64)
    for row in range(len(asked)):
        own, total, end = asked[row] >> LABEL_BITS, 0, firsts[row]
        while end < len(keys) and keys[end] >> (LABEL_BITS + FOLD_BITS) == own >> FOLD_BITS:
            count = counts[end] * (keys[end] >> LABEL_BITS != own)
            hits[keys[end] & (len(hits) - 1)] += count
            total, end = total + count, end + 1
        for place in range(len(told)):
            prior, seen = priors[place], hits[told[place]]
            odds[row, place] = log((1 + seen * (1 - prior)) / (1 + (total - seen) * prior))
        for entry in range(firsts[row], end):
            hits[keys[entry] & (len(hits) - 1)] = 0
    return odds
