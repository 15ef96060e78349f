"""Stored rows, and the search for those nearest to others."""

from __future__ import annotations

from abc import ABC, abstractmethod
from dataclasses import dataclass
from typing import TYPE_CHECKING

import numpy as np

import native_kernels as kernels
from arbtree.codec import ByteTable, FloatTable, stored
from arbtree.data.feature_layout import FeatureLayout
from arbtree.data.rows import Rows
from arbtree.errors import require
from arbtree.learners.attributes import categories, keeping, narrowed
from arbtree.learners.checks import bounded
from arbtree.learners.neighbours.value_differences import ValueDifferences
from arbtree.learners.numerics.counting import attribute_of_bins
from arbtree.learners.numerics.features import Features
from arbtree.learners.numerics.tiles import LANES, tiled

if TYPE_CHECKING:
    from native_kernels.distances.nearest import Metric

_PAIRS = 1 << 28  # in a kernel call, which cannot be interrupted
_Points = tuple[np.ndarray, np.ndarray]  # [row, byte] codes and float32 [row, number]


class Distance(ABC):
    """It compares codes by a table, and numbers by their differences."""

    squared = True  # whether it gives the square of the distance

    @abstractmethod
    def points(self, rows: Rows) -> _Points: ...

    @abstractmethod
    def table(self, layout: FeatureLayout) -> tuple[FeatureLayout, Metric]:
        """The layout of the points' codes, and the distances between codes."""

    @abstractmethod
    def check(self, layout: FeatureLayout, points: _Points) -> None: ...


@stored("euclidean")
@dataclass(frozen=True, eq=False)
class Euclidean(Distance):
    """Categories count as one-hot, so two that differ add 2 to the sum."""

    features: Features

    def points(self, rows: Rows) -> _Points:
        kept = categories(rows.layout)
        packed = keeping(rows, kept).packed if len(kept) else np.empty((len(rows), 0), np.uint8)
        return packed, self.features.numbers(rows)

    def table(self, layout: FeatureLayout) -> tuple[FeatureLayout, Metric]:
        layout = (
            narrowed(layout, kept) if len(kept := categories(layout)) else FeatureLayout((1,), (False,), 1)
        )
        codes = (np.arange(layout.bins) - layout.packing.first_bin[attribute_of_bins(layout)]).astype(
            np.uint32
        )
        apart = np.where(np.arange(511) == 255, np.float32(0), np.float32(2))  # by the codes' difference
        return layout, kernels.distances.nearest.Metric(codes, 255 - codes, apart)

    def check(self, layout: FeatureLayout, points: _Points) -> None:
        self.features.check(layout)
        packed, numbers = points
        require(numbers.shape[1] == sum(layout.ordered), "the stored rows have the wrong numbers")
        if len(kept := categories(layout)):
            narrowed(layout, kept).check(packed)
        else:
            require(packed.shape[1] == 0, "the stored rows have the wrong codes")


@stored("manhattan")
@dataclass(frozen=True, eq=False)
class Manhattan(Euclidean):
    squared = False


@stored("by value differences")
@dataclass(frozen=True, eq=False)
class ByValueDifferences(Distance):
    differences: ValueDifferences

    def points(self, rows: Rows) -> _Points:
        return rows.packed, np.empty((len(rows), 0), np.float32)

    def table(self, layout: FeatureLayout) -> tuple[FeatureLayout, Metric]:
        return layout, self.differences.metric(layout)

    def check(self, layout: FeatureLayout, points: _Points) -> None:
        self.differences.check(layout)
        layout.check(points[0])
        require(points[1].shape[1] == 0, "the stored rows have the wrong numbers")


@stored("neighbourhood")
@dataclass(frozen=True, eq=False)
class Neighbourhood:
    distance: Distance
    packed: ByteTable
    numbers: FloatTable

    @classmethod
    def of(cls, rows: Rows, distance: Distance) -> Neighbourhood:
        return cls(distance, *distance.points(rows))

    def __len__(self) -> int:
        return len(self.packed)

    def nearest(self, rows: Rows, count: int) -> tuple[np.ndarray, np.ndarray]:
        """[row, neighbour] places and distances of up to `count` stored rows, the nearest first."""
        (layout, metric), find = self.distance.table(rows.layout), kernels.distances.neighbours.nearest
        known = kernels.distances.neighbours.Known(self.packed, self.numbers, self.distance.squared)
        step, found = max(_PAIRS // len(self) // LANES, 1) * LANES, []
        for first in range(0, len(rows) or 1, step):
            packed, numbers = self.distance.points(rows[first : first + step])
            found.append(find(layout.packing, metric, known, packed, tiled(numbers.T), min(count, len(self))))
        places, distances = map(np.concatenate, zip(*found, strict=True))
        return places, np.sqrt(distances) if self.distance.squared else distances

    def check(self, layout: FeatureLayout) -> None:
        require(
            len(self.packed) == len(self.numbers) > 0 and bounded(self.numbers),
            "the stored rows are malformed",
        )
        self.distance.check(layout, (self.packed, self.numbers))

    def cost(self) -> float:
        """Rough nanoseconds for a query."""
        return 300 + 0.04 * len(self) * (2 + self.packed.shape[1] + self.numbers.shape[1])


def scanning_cost(layout: FeatureLayout, known: int, asked: int) -> float:
    """Rough seconds to find the neighbours of `asked` rows."""
    return 3e-4 + 4e-11 * known * asked * (2 + layout.width) + 5e-7 * asked
