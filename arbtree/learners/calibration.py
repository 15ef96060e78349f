"""Choosing how sharply scores become probabilities."""

from collections.abc import Callable, Iterable

import numpy as np

from arbtree.data.rows import Rows
from arbtree.learners.counting import logs


def best_sharpness(choices: Iterable[float], shares_at: Callable[[float], np.ndarray], rows: Rows) -> float:
    """The choice whose [row, class] probabilities have the least log loss."""

    def loss(sharpness: float) -> float:
        own = shares_at(sharpness)[np.arange(len(rows)), rows.labels]
        return -(logs(np.maximum(own, 1e-4))[0] * rows.weights).sum()

    return min(choices, key=loss)


def among_all_classes(shares: np.ndarray, present: np.ndarray, classes: int) -> np.ndarray:
    """[row, present class] to float32 [row, class]."""
    widened = np.zeros((len(shares), classes), np.float32)
    widened[:, present] = shares
    return widened
