"""Weighted summaries of tables of numbers, which ignore missing values and infinities."""

import numpy as np

LARGEST = 1e150  # larger numbers count as this, so that no square overflows


def finite_range(numbers: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """[column] the least and the greatest finite value; zeros where there is none."""
    known = np.where(np.isfinite(numbers), numbers, np.nan)
    low, high = (np.nan_to_num(pick.reduce(known, axis=0, initial=np.nan)) for pick in (np.fmin, np.fmax))
    return low.clip(-LARGEST, LARGEST), high.clip(-LARGEST, LARGEST)


def mean_and_deviation(numbers: np.ndarray, weights: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """[column] each. The deviation of a constant column is exactly 0."""
    low, high = finite_range(numbers)
    known = np.isfinite(numbers)
    shares = known * weights[:, None]
    shares /= np.maximum(shares.sum(axis=0), 1e-300)
    above = np.where(known, numbers.clip(low, high) - low, 0)
    mean = (above * shares).sum(axis=0)
    return low + mean, np.sqrt(((above - mean) ** 2 * shares).sum(axis=0))
