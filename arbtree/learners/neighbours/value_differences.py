"""The modified value difference metric: two values are close where they say the same of the class."""

from __future__ import annotations

from dataclasses import dataclass
from typing import TYPE_CHECKING

import numpy as np

import native_kernels as kernels
from arbtree.codec import FloatTable, Ints, stored
from arbtree.data.feature_layout import FeatureLayout
from arbtree.data.rows import Rows
from arbtree.errors import require
from arbtree.learners.checks import are_shares
from arbtree.learners.numerics.counting import attribute_of_bins, class_counts, pool_bins

if TYPE_CHECKING:
    from native_kernels.distances.nearest import Metric


@stored("value differences")
@dataclass(frozen=True, eq=False)
class ValueDifferences:
    pool: Ints  # [bin], see pool_bins
    shares: FloatTable  # [pool, class] P(class | value)

    @classmethod
    def learn(cls, rows: Rows, bins: int) -> ValueDifferences:
        """A value that no row has is given the classes' overall shares."""
        pool, counts = pool_bins(rows.layout, class_counts(rows), bins)
        counts[counts.sum(axis=1) == 0] = rows.class_weights()
        return cls(pool, (counts / counts.sum(axis=1, keepdims=True)).astype(np.float32))

    def metric(self, layout: FeatureLayout) -> Metric:
        firsts = self.pool[layout.packing.first_bin[:-1]]
        sizes = np.diff(firsts, append=len(self.shares))
        squares = kernels.distances.differences.squared(self.shares, firsts, sizes)
        attribute = attribute_of_bins(layout)
        group = self.pool - firsts[attribute]
        row = (np.cumsum(sizes**2) - sizes**2)[attribute] + group * sizes[attribute]
        return kernels.distances.nearest.Metric(group.astype(np.uint32), row.astype(np.uint32), squares)

    def check(self, layout: FeatureLayout) -> None:
        fault = "a table of value differences is malformed"
        require(len(self.pool) == layout.bins and are_shares(self.shares), fault)
        require(self.shares.shape == (self.pool[-1] + 1, layout.classes), fault)
        steps = np.diff(self.pool, prepend=-1)
        require(np.isin(steps, (0, 1)).all() and steps[layout.packing.first_bin[:-1]].all(), fault)
