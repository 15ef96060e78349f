"""Assigning units of rows to folds."""

import numpy as np

from native_kernels.runtime.jit import kernel


@kernel
def balance(
    order: np.ndarray, bounds: np.ndarray, labels: np.ndarray, counts: np.ndarray, folds: int
) -> np.ndarray:
    """Each unit in turn joins the fold with the least share of its classes; of those, the smallest.

    Unit `u` has `counts[i]` rows of class `labels[i]`, for `i` from `bounds[u]` to `bounds[u + 1]`.
    """
    totals = np.zeros(labels.max() + 1)
    for entry in range(len(labels)):
        totals[labels[entry]] += counts[entry]
    held, sizes = np.zeros((folds, len(totals))), np.zeros(folds)
    chosen = np.empty(len(order), np.uint8)
    for unit in order:
        best, least = 0, np.inf
        for fold in range(folds):
            overlap = 0.0
            for entry in range(bounds[unit], bounds[unit + 1]):
                total = totals[labels[entry]]
                overlap += counts[entry] * held[fold, labels[entry]] / (total * total)
            if overlap < least or (overlap == least and sizes[fold] < sizes[best]):
                best, least = fold, overlap
        chosen[unit] = best
        for entry in range(bounds[unit], bounds[unit + 1]):
            held[best, labels[entry]] += counts[entry]
            sizes[best] += counts[entry]
    return chosen
