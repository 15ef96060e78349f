"""Mappings that work out new numbers, and so must bin them anew."""

from abc import abstractmethod
from dataclasses import dataclass, replace
from typing import Self

import numpy as np

from arbtree.codec import Doubles
from arbtree.data.feature_layout import BYTE_VALUES, FeatureLayout, bin_edges, bin_numbers
from arbtree.data.rows import Rows
from arbtree.errors import require
from arbtree.learners.transform import Mapping

_BINNED_ROWS = 50_000  # that settle the edges


@dataclass(frozen=True, eq=False)
class Derived(Mapping):
    """Its rows have the attributes that it keeps, and then its new numbers."""

    edges: tuple[Doubles, ...]  # of each new number

    @abstractmethod
    def derive(self, rows: Rows) -> np.ndarray:
        """[row, new number]."""

    @abstractmethod
    def count(self, layout: FeatureLayout) -> int:
        """How many numbers it derives. Raises DamagedError unless it suits `layout`."""

    def keeps(self, layout: FeatureLayout) -> np.ndarray:
        """[attribute] whether it stays."""
        return np.zeros(len(layout.sizes), bool)

    def fitted(self, rows: Rows, numbers: np.ndarray) -> tuple[Self, Rows]:
        """With edges that suit the training rows' new numbers."""
        sample = numbers[:: len(numbers) // _BINNED_ROWS + 1].astype(float)
        mapping = replace(self, edges=tuple(map(bin_edges, sample.T)))
        return mapping, mapping.with_numbers(rows, numbers)

    def apply(self, rows: Rows) -> Rows:
        return self.with_numbers(rows, self.derive(rows))

    def check(self, layout: FeatureLayout) -> FeatureLayout:
        require(len(self.edges) == self.count(layout), "a transform has the wrong number of results")
        return self._layout(layout)

    def cost(self, layout: FeatureLayout) -> float:
        return 10.0 * (len(layout.sizes) + len(self.edges))

    def _layout(self, layout: FeatureLayout) -> FeatureLayout:
        kept = np.flatnonzero(self.keeps(layout))
        sizes = (*(layout.sizes[k] for k in kept), *(len(edges) + 2 for edges in self.edges))
        return FeatureLayout(
            sizes, (*(layout.ordered[k] for k in kept), *[True] * len(self.edges)), layout.classes
        )

    def with_numbers(self, rows: Rows, numbers: np.ndarray) -> Rows:
        layout, kept = self._layout(rows.layout), self.keeps(rows.layout)
        codes = [*rows.layout.unpack(rows.packed)[kept], *map(bin_numbers, self.edges, numbers.T)]
        exact = np.hstack([rows.numbers[:, kept[list(rows.layout.ordered)]], numbers], dtype=float)
        return replace(
            rows, layout=layout, packed=layout.pack(np.array(codes)), numbers=np.ascontiguousarray(exact)
        )


def of_numbers(count: int, classes: int) -> FeatureLayout:
    """The largest layout of so many derived numbers."""
    return FeatureLayout((BYTE_VALUES,) * max(count, 1), (True,) * max(count, 1), classes)
