"""The value difference metric's table."""

import numpy as np

from native_kernels.runtime.jit import kernel


@kernel
def squared(shares: np.ndarray, firsts: np.ndarray, sizes: np.ndarray) -> np.ndarray:
    """A square matrix for each attribute, end to end. Its values' class shares start at `firsts`."""
    cells = 0
    for size in sizes:
        cells += size * size
    squares, cell = np.empty(cells, np.float32), 0
    for attribute in range(len(firsts)):
        own = shares[firsts[attribute] : firsts[attribute] + sizes[attribute]]
        for one in range(len(own)):
            for other in range(len(own)):
                difference = np.float32(0)
                for label in range(own.shape[1]):
                    difference += abs(own[one, label] - own[other, label])
                squares[cell], cell = difference * difference, cell + 1
    return squares
