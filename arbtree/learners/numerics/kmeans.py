"""k-means, by a few steps of Lloyd's algorithm."""

import numpy as np

import native_kernels as kernels
from arbtree.learners.numerics.tiles import tiled

_STEPS = 4
_BATCH = 512  # points, whose distances from all centres are held at once


def k_means(points: np.ndarray, weights: np.ndarray, count: int) -> np.ndarray:
    """Up to `count` float32 [centre, column] for [row, column] points, starting from the first rows."""
    centres = points[:count]
    for _ in range(_STEPS):
        nearest = nearest_centres(points, centres)
        order = np.argsort(nearest, kind="stable")
        starts = np.flatnonzero(np.diff(nearest[order], prepend=-1))
        sums = np.add.reduceat(points[order] * weights[order, None], starts)
        centres = (sums / np.add.reduceat(weights[order], starts)[:, None]).astype(np.float32)
    return centres


def nearest_centres(points: np.ndarray, centres: np.ndarray) -> np.ndarray:
    """[point] the place of its nearest centre."""
    centres, scales = np.ascontiguousarray(centres), np.ones(centres.shape, np.float32)
    parts = np.split(points, range(_BATCH, len(points), _BATCH))
    nearest = [
        kernels.distances.dense.closeness(tiled(part.T), centres, scales).argmax(axis=1) for part in parts
    ]
    return np.concatenate(nearest, axis=None)[: len(points)]
