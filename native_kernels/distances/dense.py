"""Linear algebra on tiles: float32 [tile, column, LANES] arrays that hold LANES rows side by side.

Unlike a BLAS, these add in one fixed order, whatever the CPU, the threads and the number of rows.
"""

import numpy as np

from native_kernels.runtime.elementary import exp
from native_kernels.runtime.jit import inner, kernel
from native_kernels.runtime.lanes import every, greater, lane_sum, load, store
from native_kernels.runtime.simd import LANES

_RUN = 8  # tiles whose products are summed in float32, and which stay in the cache meanwhile


@kernel
def product(tiles: np.ndarray, weights: np.ndarray) -> np.ndarray:
    """Tiles of each row's inner product with each of `weights`, which is [output, column]."""
    result = np.empty((len(tiles), len(weights), LANES), np.float32)
    for index in range(len(tiles)):
        tile, target = tiles[index], result[index]
        for output in range(len(weights)):
            total = every(0)
            for column in range(weights.shape[1]):
                total += load(tile, column) * every(weights[output, column])
            store(target, output, total)
    return result


@kernel
def closeness(tiles: np.ndarray, centres: np.ndarray, scales: np.ndarray) -> np.ndarray:
    """Tiles of `-sum(scales * (row - centre)²)` for each centre. Both are [centre, column]."""
    result = np.empty((len(tiles), len(centres), LANES), np.float32)
    for index in range(len(tiles)):
        tile, target = tiles[index], result[index]
        for centre in range(len(centres)):
            total = every(0)
            for column in range(centres.shape[1]):
                gap = load(tile, column) - every(centres[centre, column])
                total = total - gap * gap * every(scales[centre, column])
            store(target, centre, total)
    return result


@kernel
def cross(left: np.ndarray, right: np.ndarray) -> np.ndarray:
    """float64 [left column, right column] sums over all rows of the two columns' product."""
    sums = np.zeros((left.shape[1], right.shape[1]))
    for start in range(0, len(left), _RUN):
        _add_cross(left[start : start + _RUN], right[start : start + _RUN], sums)
    return sums


@inner
def _add_cross(left: np.ndarray, right: np.ndarray, sums: np.ndarray) -> None:
    ones, others = sums.shape
    for other in range(others):
        for one in range(ones):
            total = every(0)
            for tile in range(len(left)):
                total += load(left, tile * ones + one) * load(right, tile * others + other)
            sums[one, other] += lane_sum(total)


@kernel
def exponentiate(tiles: np.ndarray) -> np.ndarray:
    """In place, for values of at most 0."""
    flat = tiles.reshape(-1)
    for index in range(len(flat)):
        flat[index] = exp(flat[index])
    return tiles


@kernel
def softmax(tiles: np.ndarray) -> np.ndarray:
    """In place, each row's scores to shares that sum to 1."""
    for index in range(len(tiles)):
        _softmax(tiles[index].reshape(-1))
    return tiles


@inner
def _softmax(tile: np.ndarray) -> None:
    columns, top, total = len(tile) // LANES, load(tile, 0), every(0)
    for column in range(columns):
        top = greater(top, load(tile, column))
    for column in range(columns):
        store(tile, column, load(tile, column) - top)
    for cell in range(len(tile)):
        tile[cell] = exp(tile[cell])
    for column in range(columns):
        total += load(tile, column)
    for column in range(columns):
        store(tile, column, load(tile, column) / total)
