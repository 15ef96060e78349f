"""Many small trees, each run over a tile of rows at once: a split is a few vector operations, no branch."""

from typing import NamedTuple

import numpy as np

from native_kernels.packing import Packing
from native_kernels.runtime.jit import inner, kernel
from native_kernels.runtime.simd import LANES, route

TILE = 256  # rows


class Ensemble(NamedTuple):
    """Trees end to end, as in the grower, of at most 256 leaves each."""

    starts: np.ndarray  # [tree + 1] int32, each tree's first split; its first leaf is at starts[tree] + tree
    outputs: np.ndarray  # [tree] int32, the class whose score it adds to
    leaf: np.ndarray  # [split] int32
    attribute: np.ndarray  # [split] int32
    members: np.ndarray  # [split, 32]
    leaf_values: np.ndarray  # [leaf] float32


@inner
def to_tile(packed: np.ndarray, tile: np.ndarray) -> None:
    """Up to TILE rows to [byte, row]."""
    for byte in range(packed.shape[1]):
        for row in range(len(packed)):
            tile[byte, row] = packed[row, byte]


@inner
def find_leaves(packing: Packing, trees: Ensemble, tree: int, tile: np.ndarray, leaves: np.ndarray) -> None:
    for row in range(TILE):
        leaves[row] = 0
    first = trees.starts[tree]
    for index in range(trees.starts[tree + 1] - first):
        split = np.uint64(first + index)
        values = tile[packing.byte[np.uint32(trees.attribute[split])]]
        members, leaf = trees.members[split], trees.leaf[split]
        for start in range(0, TILE, LANES):
            route(values, members, leaves, start, leaf, index + 1)


@inner
def add_trees(
    packing: Packing, trees: Ensemble, tile: np.ndarray, scores: np.ndarray, leaves: np.ndarray
) -> None:
    """Add to a tile's [class, row] scores."""
    for tree in range(len(trees.outputs)):
        find_leaves(packing, trees, tree, tile, leaves)
        leaf_values, target = trees.leaf_values[trees.starts[tree] + tree :], scores[trees.outputs[tree]]
        for row in range(TILE):
            target[row] += leaf_values[leaves[row]]


@kernel
def add_scores(packing: Packing, trees: Ensemble, packed: np.ndarray, scores: np.ndarray) -> np.ndarray:
    """Add to float32 [row, class] scores, in place."""
    tile, leaves = np.zeros((packed.shape[1], TILE), np.uint8), np.empty(TILE, np.uint8)
    sums = np.zeros((scores.shape[1], TILE), np.float32)
    for start in range(0, len(packed), TILE):
        block = scores[start : start + TILE]
        to_tile(packed[start : start + TILE], tile)
        to_tile(block, sums)
        add_trees(packing, trees, tile, sums, leaves)
        to_tile(sums[:, : len(block)], block)
    return scores


@kernel
def to_tiles(packed: np.ndarray, tiles: np.ndarray) -> np.ndarray:
    """[row, byte] into [tile, byte, row]."""
    for tile in range(len(tiles)):
        to_tile(packed[tile * TILE : (tile + 1) * TILE], tiles[tile])
    return tiles
