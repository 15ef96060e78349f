"""Many small trees, each run over a tile of rows at once: a split is a few vector operations, no branch."""

from typing import NamedTuple

import numpy as np

from native_kernels.packing import Packing
from native_kernels.runtime.jit import allocating, inner, kernel
from native_kernels.runtime.simd import LANES, route, route_run
from native_kernels.trees.grower import is_member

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


@allocating
def runs_of(packing: Packing, trees: Ensemble) -> np.ndarray:
    """[split, 2] `first` and `more` of `route_run`, for a number that has its byte to itself; else -1."""
    runs = np.empty((len(trees.leaf), 2), np.int16)
    for split in range(len(runs)):
        attribute, members = np.uint32(trees.attribute[split]), trees.members[split]
        byte, low, high = packing.byte[attribute], 1, np.int64(packing.size[attribute])
        is_cut = (
            packing.ordered[attribute] and packing.first_value[byte + 1] - packing.first_value[byte] == high
        )
        while is_cut and low < high:
            middle = (low + high) // 2
            low, high = (low, middle) if is_member(members, middle) else (middle + 1, high)
        runs[split, 0], runs[split, 1] = low, 255 - low + is_member(members, 0) if is_cut else -1
    return runs


@inner
def find_leaves(
    packing: Packing, trees: Ensemble, runs: np.ndarray, tree: int, tile: np.ndarray, leaves: np.ndarray
) -> None:
    for row in range(TILE):
        leaves[row] = 0
    first = trees.starts[tree]
    for index in range(trees.starts[tree + 1] - first):
        split = np.uint64(first + index)
        values = tile[packing.byte[np.uint32(trees.attribute[split])]]
        members, leaf, low, more = trees.members[split], trees.leaf[split], runs[split, 0], runs[split, 1]
        if more >= 0:
            for start in range(0, TILE, LANES):
                route_run(values, leaves, start, low, more, leaf, index + 1)
        else:
            for start in range(0, TILE, LANES):
                route(values, members, leaves, start, leaf, index + 1)


@inner
def add_trees(
    packing: Packing,
    trees: Ensemble,
    runs: np.ndarray,
    tile: np.ndarray,
    scores: np.ndarray,
    leaves: np.ndarray,
) -> None:
    """Add to a tile's [class, row] scores."""
    for tree in range(len(trees.outputs)):
        find_leaves(packing, trees, runs, tree, tile, leaves)
        leaf_values, target = trees.leaf_values[trees.starts[tree] + tree :], scores[trees.outputs[tree]]
        for row in range(TILE):
            target[row] += leaf_values[leaves[row]]


@kernel
def add_scores(packing: Packing, trees: Ensemble, packed: np.ndarray, scores: np.ndarray) -> np.ndarray:
    """Add to float32 [row, class] scores, in place."""
    tile, leaves = np.zeros((packed.shape[1], TILE), np.uint8), np.empty(TILE, np.uint8)
    sums, runs = np.zeros((scores.shape[1], TILE), np.float32), runs_of(packing, trees)
    for start in range(0, len(packed), TILE):
        block = scores[start : start + TILE]
        to_tile(packed[start : start + TILE], tile)
        to_tile(block, sums)
        add_trees(packing, trees, runs, tile, sums, leaves)
        to_tile(sums[:, : len(block)], block)
    return scores


@kernel
def to_tiles(packed: np.ndarray, tiles: np.ndarray) -> np.ndarray:
    """[row, byte] into [tile, byte, row]."""
    for tile in range(len(tiles)):
        to_tile(packed[tile * TILE : (tile + 1) * TILE], tiles[tile])
    return tiles
