"""Rows as columns of finite floats, for the learners that do arithmetic on them."""

from dataclasses import dataclass, replace

import numpy as np

from arbtree.codec import Doubles, Ints, stored
from arbtree.data.feature_layout import MISSING, FeatureLayout
from arbtree.data.rows import Rows
from arbtree.errors import require
from arbtree.learners.checks import are_rising_places
from arbtree.learners.numerics.counting import attribute_of_bins, class_counts
from arbtree.learners.numerics.moments import finite_range, mean_and_deviation
from arbtree.learners.numerics.tiles import tiled

_FARTHEST = 1e11  # from a column's centre; no sum of squares of such values overflows a float32


@stored("features")
@dataclass(frozen=True, eq=False)
class Features:
    """A column for each number, then a flag of 0 or 1 for each category and each number's gaps.

    A gap counts as the mean, and an infinity as the farthest value that training saw on its side.
    """

    means: Doubles  # [number]
    units: Doubles
    lows: Doubles
    highs: Doubles
    flagged: Ints  # the bins that have a flag, rising

    @classmethod
    def standardised(cls, rows: Rows) -> "Features":
        means, deviations = mean_and_deviation(rows.numbers, rows.counts())
        units = np.where(deviations > 0, deviations, 1)
        return cls(means, units, *finite_range(rows.numbers), _flagged_bins(rows))

    @classmethod
    def centred(cls, rows: Rows) -> "Features":
        """Numbers keep their scale."""
        return replace(cls.standardised(rows), units=np.ones(rows.numbers.shape[1]))

    @property
    def width(self) -> int:
        return len(self.means) + len(self.flagged)

    def columns(self, rows: Rows) -> np.ndarray:
        """float32 [column, row]."""
        return np.concatenate([self.numbers(rows).T, self.flags(rows)], dtype=np.float32)

    def tiles(self, rows: Rows) -> np.ndarray:
        return tiled(self.columns(rows))

    def filled(self, rows: Rows) -> np.ndarray:
        """[row, number] the exact numbers, with gaps and infinities replaced."""
        numbers = rows.numbers
        if np.isfinite(numbers).all():
            return numbers
        ends = np.where(np.isnan(numbers), self.means, np.where(numbers > 0, self.highs, self.lows))
        return np.where(np.isfinite(numbers), numbers, ends)

    def numbers(self, rows: Rows) -> np.ndarray:
        """float32 [row, number]."""
        with np.errstate(over="ignore"):
            scaled = ((self.filled(rows) - self.means) / self.units).astype(np.float32)
        return scaled.clip(-_FARTHEST, _FARTHEST)

    def flags(self, rows: Rows) -> np.ndarray:
        """Boolean [flag, row]."""
        if len(self.flagged) == 0:
            return np.empty((0, len(rows)), bool)
        attributes = attribute_of_bins(rows.layout)[self.flagged]
        codes = (self.flagged - rows.layout.packing.first_bin[attributes]).astype(np.uint8)
        return rows.layout.unpack(rows.packed)[attributes] == codes[:, None]

    def check(self, layout: FeatureLayout) -> None:
        arrays, fault = (self.means, self.units, self.lows, self.highs), "a table of features is malformed"
        require(
            all(len(array) == sum(layout.ordered) and np.isfinite(array).all() for array in arrays), fault
        )
        require((self.units > 0).all() and are_rising_places(self.flagged, layout.bins), fault)


def _flagged_bins(rows: Rows) -> np.ndarray:
    """Those that the rows use; where they are very many, the commonest."""
    layout, counts = rows.layout, class_counts(rows).sum(axis=1)
    is_value = np.repeat(layout.ordered, layout.sizes)
    is_value[layout.packing.first_bin[:-1] + MISSING] = False
    used = np.flatnonzero((counts > 0) & ~is_value)
    commonest = np.argsort(-counts[used], kind="stable")[: _most_flags(layout)]
    return np.sort(used[commonest]).astype(np.int32)


def _most_flags(layout: FeatureLayout) -> int:
    return 1024 + 4 * len(layout.sizes)


def likely_width(layout: FeatureLayout) -> int:
    """Of the features of rows that have not been seen."""
    flags = sum(size - 1 for size, ordered in zip(layout.sizes, layout.ordered, strict=True) if not ordered)
    return sum(layout.ordered) + min(flags, _most_flags(layout))
