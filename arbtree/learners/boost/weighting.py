"""Rows as boosting weighs them, and as its kernel takes them."""

from __future__ import annotations

from collections.abc import Callable
from dataclasses import dataclass
from functools import cached_property
from typing import TYPE_CHECKING

import numpy as np

import native_kernels as kernels
from arbtree.collective import Group, in_blocks
from arbtree.data.mapped import zeros
from arbtree.data.rows import Rows, blocks
from arbtree.data.seeds import uniform_hashes
from arbtree.learners.numerics.scores import logs
from arbtree.learners.numerics.weights import ClassWeights

if TYPE_CHECKING:
    from native_kernels.trees.boosting import Gradients, ScoredRows

_THINNING_SAMPLE = 2000  # rows of each class


@dataclass(frozen=True, eq=False)
class Weighted:
    """One member's rows."""

    rows: Rows
    classes: ClassWeights  # of all members' rows
    thinning: np.ndarray  # [class] taken out of the weights, and into the starting scores

    @property
    def total(self) -> float:
        return float((self.classes.totals / self.thinning).sum())

    @cached_property
    def tiles(self) -> np.ndarray:
        """[tile, byte, row]."""
        size = kernels.trees.ensemble.TILE
        tiles = zeros((-(-len(self.rows) // size), self.rows.layout.width, size), np.uint8)
        return kernels.trees.ensemble.to_tiles(self.rows.packed, tiles)

    def scored(self, start: Callable[[Rows], np.ndarray]) -> ScoredRows:
        """`start` gives [row, class] scores, or [1, class] for all rows alike."""
        rows, (count, _, size) = self.rows, self.tiles.shape
        labels, weights = zeros((count, size), np.int32), zeros((count, size), np.float32)
        scores = zeros((count, rows.layout.classes, size), np.float32)
        shifts, first = logs(self.thinning), 0
        for block in blocks(rows):
            own = slice(first, first + len(block))
            labels.reshape(-1)[own] = block.labels
            weights.reshape(-1)[own] = block.weights / self.classes.one_row / self.thinning[block.labels]
            padded = np.zeros((len(block) + -len(block) % size, rows.layout.classes), np.float32)
            padded[: len(block)] = start(block) - shifts
            tiled = padded.reshape(-1, size, rows.layout.classes).transpose(0, 2, 1)
            scores[first // size :][: len(tiled)] = tiled
            first += len(block)
        heaviest = float((self.classes.heaviest / self.thinning).max())
        return kernels.trees.boosting.ScoredRows(self.tiles, labels, weights, scores, heaviest)

    def gradients(self, outputs: np.ndarray, signs: np.ndarray) -> Gradients:
        padded = len(self.rows) + -len(self.rows) % kernels.trees.ensemble.TILE
        keys, first = zeros((padded,), np.uint32), 0
        for block in blocks(self.rows):
            keys[first : first + len(block)] = uniform_hashes(0, block.ids) * 2.0**32
            first += len(block)
        values, drawn = zeros((len(outputs), padded), np.float32), zeros((padded,), np.uint32)
        sums, uses = np.zeros(len(outputs) + 1, np.int64), np.zeros(self.rows.layout.width, np.float32)
        return kernels.trees.boosting.Gradients(
            self.rows.packed, keys, values, sums, outputs, drawn, uses, signs
        )


def thinning_of(rows: Rows, classes: ClassWeights, group: Group) -> np.ndarray:
    """[class] the weight that nearly all its rows have at least, as when it was sampled and weighted up.

    Taking it out of the weights and into the starting scores aims at the same model, with far less noise.
    """

    def sample(block: Rows) -> tuple[np.ndarray, np.ndarray]:
        drawn = uniform_hashes(1, block.ids) * classes.rows[block.labels] < _THINNING_SAMPLE
        return block.labels[drawn], block.weights[drawn] / classes.one_row

    least = np.ones(rows.layout.classes)
    if not classes.are_even:
        labels, counts = map(np.concatenate, zip(*in_blocks(rows, group).gather(sample), strict=True))
        for label in np.unique(labels):
            least[label] = np.quantile(counts[labels == label], 0.02)
    return np.maximum(least, 1)  # a few light rows are no sign of sampling
