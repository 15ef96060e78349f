"""Between a row's scores and its probabilities, rounded alike on every CPU."""

from collections.abc import Callable, Iterable

import numpy as np

import native_kernels as kernels
from arbtree.data.rows import Rows

FLOOR = np.float32(1e-7)


def logs(shares: np.ndarray) -> np.ndarray:
    return kernels.runtime.elementary.logs(np.ascontiguousarray(np.atleast_2d(shares), np.float32))


def scores_of(probabilities: np.ndarray) -> np.ndarray:
    """Logarithms, with a floor so that no classifier can rule a class out."""
    return logs(probabilities + FLOOR)


def softmax(scores: np.ndarray) -> np.ndarray:
    """Overwrites float32 [row, class] scores."""
    return kernels.runtime.elementary.softmax(scores)


def best_sharpness(choices: Iterable[float], shares_at: Callable[[float], np.ndarray], rows: Rows) -> float:
    """Temperature scaling: the inverse temperature whose [row, class] probabilities have least log loss."""

    def loss(sharpness: float) -> float:
        own = shares_at(sharpness)[np.arange(len(rows)), rows.labels]
        return -(logs(np.maximum(own, 1e-4))[0] * rows.weights).sum()

    return min(choices, key=loss)


def among_all_classes(shares: np.ndarray, present: np.ndarray, classes: int) -> np.ndarray:
    """[row, present class] to float32 [row, class]."""
    widened = np.zeros((len(shares), classes), np.float32)
    widened[:, present] = shares
    return widened
