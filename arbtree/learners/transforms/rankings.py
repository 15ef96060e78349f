"""How much each attribute, taken alone, tells of the class."""

from dataclasses import dataclass

import numpy as np

from arbtree.data.rows import Rows
from arbtree.learners.counting import class_counts
from arbtree.learners.moments import mean_and_deviation
from arbtree.learners.transform import Ranking


@dataclass(frozen=True)
class FScore(Ranking):
    """The variance between classes over that within them."""

    name = "f_score"

    def merits(self, rows: Rows) -> np.ndarray:
        sizes, sums, squares = _class_sums(rows)
        overall = sums.sum(axis=1) ** 2 / sizes.sum()
        between = (sums[:, sizes > 0] ** 2 / sizes[sizes > 0]).sum(axis=1) - overall
        between, total = (_by_attribute(rows, np.add, part) for part in (between, squares - overall))
        return between / (np.maximum(total - between, 0) + 1e-9)


def _class_sums(rows: Rows) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
    """[class] rows, [bin, class] sums and [bin] sums of squares, of a column for each bin.

    A category's column is 1 on its rows. A number stands in its first bin, standardised, with gaps at 0.
    """
    space, counts, sums = rows.space, rows.counts(), class_counts(rows)
    sums[np.repeat(space.ordered, space.sizes)] = 0
    squares = sums.sum(axis=1)
    mean, deviation = mean_and_deviation(rows.numbers, counts)
    known = np.isfinite(rows.numbers) & (deviation > 0)
    scaled = np.divide(rows.numbers - mean, deviation, out=np.zeros(known.shape), where=known).clip(-1e6, 1e6)
    for first, column in zip(space.packing.first_bin[:-1][list(space.ordered)], scaled.T, strict=True):
        sums[first] = np.bincount(rows.labels, column * counts, space.classes)
        squares[first] = (column * column * counts).sum()
    return np.bincount(rows.labels, counts, space.classes), sums, squares


def _by_attribute(rows: Rows, combine: np.ufunc, by_bin: np.ndarray) -> np.ndarray:
    return combine.reduceat(by_bin, rows.space.packing.first_bin[:-1])
