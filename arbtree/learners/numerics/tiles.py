"""Rows in the portions that arithmetic takes: tiles for the dense kernels, and batches to bound memory."""

from collections.abc import Callable

import numpy as np

from arbtree.data.rows import Rows

LANES = 64  # rows in a tile, see native_kernels.distances.dense
_CELLS = 1 << 20  # in the tiles of a batch


def tiled(columns: np.ndarray) -> np.ndarray:
    """[column, row] to float32 [tile, column, LANES], with zeros after the last row."""
    width, count = columns.shape
    whole, rest = divmod(count, LANES)
    tiles = np.zeros((whole + (rest > 0), width, LANES), np.float32)
    tiles[:whole] = columns[:, : count - rest].reshape(width, whole, LANES).transpose(1, 0, 2)
    tiles[whole:, :, :rest] = columns[:, count - rest :]
    return tiles


def untiled(tiles: np.ndarray, count: int) -> np.ndarray:
    """[row, column], for the first `count` rows."""
    return tiles.transpose(0, 2, 1).copy().reshape(len(tiles) * LANES, tiles.shape[1])[:count]


def batches(rows: Rows, width: int) -> list[Rows]:
    """Runs of rows that take little memory at `width` numbers a row. There is at least one."""
    step = max(_CELLS // (width + 1) // LANES, 1) * LANES
    return [rows[first : first + step] for first in range(0, len(rows) or 1, step)]


def by_batch(work: Callable[[Rows], np.ndarray], rows: Rows, width: int) -> np.ndarray:
    return np.concatenate([work(batch) for batch in batches(rows, width)])
