"""Numbers to categories."""

import bisect
from dataclasses import dataclass, replace

import numpy as np

from arbtree.codec import Doubles, stored
from arbtree.data.feature_layout import FeatureLayout, bin_edges, bin_numbers
from arbtree.data.rows import Rows
from arbtree.errors import require
from arbtree.learners.numerics.moments import finite_range
from arbtree.learners.recipe import parameter
from arbtree.learners.transform import Mapping, Transform
from arbtree.learners.transforms.rankings import separabilities

_WAYS = ("frequency", "width", "ssv")


@stored("discretised")
@dataclass(frozen=True, eq=False)
class Discretised(Mapping):
    edges: tuple[Doubles, ...]  # of each number

    def apply(self, rows: Rows) -> Rows:
        layout, codes = self.check(rows.layout), rows.layout.unpack(rows.packed)
        for attribute, edges, column in zip(
            np.flatnonzero(rows.layout.ordered), self.edges, rows.numbers.T, strict=True
        ):
            codes[attribute] = bin_numbers(edges, column)
        return replace(rows, layout=layout, packed=layout.pack(codes), numbers=np.empty((len(rows), 0)))

    def check(self, layout: FeatureLayout) -> FeatureLayout:
        require(len(self.edges) == sum(layout.ordered), "the intervals do not suit the numbers")
        return _with_intervals(layout, [len(edges) + 1 for edges in self.edges])


def _with_intervals(layout: FeatureLayout, intervals: list[int]) -> FeatureLayout:
    sizes = np.array(layout.sizes)
    sizes[list(layout.ordered)] = np.add(intervals, 1)
    return FeatureLayout(tuple(sizes.tolist()), (False,) * len(sizes), layout.classes)


@dataclass(frozen=True)
class Discretize(Transform):
    """Each number to a category for each of a few intervals."""

    name = "discretize"

    by: str = parameter(
        "frequency", "intervals of equal weight or width, or the SSV tree's cuts", str, _WAYS, _WAYS
    )
    bins: int = parameter(8, "the most intervals", int, (2, 255), (2, 20))

    def fit(self, rows: Rows, seed: int) -> tuple[Mapping, Rows]:
        counted = rows.weighted(rows.counts())
        mapping = Discretised(tuple(self._edges(column, counted) for column in rows.numbers.T))
        return mapping, mapping.apply(rows)

    def cost(self, layout: FeatureLayout, rows: int) -> float:
        return (3e-4 + 4e-8 * rows) * sum(layout.ordered)

    def outcome(self, layout: FeatureLayout, rows: int) -> tuple[FeatureLayout, int]:
        return _with_intervals(layout, [self.bins] * sum(layout.ordered)), rows

    def _edges(self, numbers: np.ndarray, rows: Rows) -> np.ndarray:
        if self.by == "width":
            return np.unique(np.linspace(*finite_range(numbers), self.bins + 1)[1:-1])
        if len(fine := bin_edges(numbers)) == 0:
            return fine
        classes = rows.layout.classes
        cells = bin_numbers(fine, numbers) * np.int64(classes) + rows.labels
        counts = np.bincount(cells, rows.weights, (len(fine) + 2) * classes).reshape(-1, classes)[1:]
        return fine[(_even_cuts if self.by == "frequency" else _separating_cuts)(counts, self.bins)]


def _even_cuts(counts: np.ndarray, bins: int) -> np.ndarray:
    """The places of [fine bin, class] counts after which to cut."""
    reached = np.cumsum(counts.sum(axis=1))
    marks = reached[-1] * np.arange(1, bins) / bins
    return np.unique(np.abs(reached[:-1] - marks[:, None]).argmin(axis=1))


def _separating_cuts(counts: np.ndarray, bins: int) -> np.ndarray:
    """Each is the best cut of any interval so far."""
    merits, ends = separabilities(counts), [0, len(counts)]
    while len(ends) <= bins and merits.max() > 0:
        cut = int(merits.argmax()) + 1
        bisect.insort(ends, cut)
        start, end = ends[ends.index(cut) - 1], ends[ends.index(cut) + 1]
        merits[start : end - 1] = np.r_[separabilities(counts[start:cut]), 0, separabilities(counts[cut:end])]
    return np.array(ends[1:-1], int) - 1
