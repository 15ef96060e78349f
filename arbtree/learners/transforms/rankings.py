"""How much each attribute, taken alone, tells of the class."""

from dataclasses import dataclass

import numpy as np

from arbtree.data.feature_layout import FeatureLayout
from arbtree.data.rows import Rows
from arbtree.learners.numerics.counting import class_counts, pool_bins
from arbtree.learners.numerics.moments import LARGEST, mean_and_deviation
from arbtree.learners.numerics.scores import logs
from arbtree.learners.recipe import parameter, several
from arbtree.learners.transform import Ranking

_ORDERING_CLASSES = 4  # by whose shares categories are put in order


@dataclass(frozen=True)
class FScore(Ranking):
    """ANOVA's F: the variance between classes over that within them."""

    name = "f_score"

    def merits(self, rows: Rows) -> np.ndarray:
        sizes, sums, squares = _class_sums(rows)
        overall = sums.sum(axis=1) ** 2 / sizes.sum()
        between = (sums[:, sizes > 0] ** 2 / sizes[sizes > 0]).sum(axis=1) - overall
        between, total = (_by_attribute(rows, np.add, part) for part in (between, squares - overall))
        return between / (np.maximum(total - between, 0) + 1e-9)


@dataclass(frozen=True)
class Correlation(Ranking):
    """The strongest correlation with being of any one class."""

    name = "correlation"

    def merits(self, rows: Rows) -> np.ndarray:
        sizes, sums, squares = _class_sums(rows)
        shares, totals = sizes / sizes.sum(), sums.sum(axis=1, keepdims=True)
        spreads = (squares[:, None] - totals**2 / sizes.sum()) * sizes * (1 - shares)
        strengths = np.abs(sums - totals * shares) / np.sqrt(np.where(spreads > 1e-9, spreads, np.inf))
        return _by_attribute(rows, np.maximum, strengths.max(axis=1))


@dataclass(frozen=True)
class MutualInformation(Ranking):
    """The mutual information with the class, less what chance alone would give (Miller and Madow)."""

    name = "mutual_information"

    bins: int = parameter(8, "bins of a number", int, (2, 255), (3, 20))

    def merits(self, rows: Rows) -> np.ndarray:
        pool, counts = pool_bins(rows.layout, class_counts(rows), self.bins)
        firsts, sizes = pool[rows.layout.packing.first_bin[:-1]], np.bincount(rows.labels, rows.counts())
        by_chance = counts.sum(axis=1, keepdims=True) * (rows.class_weights() / rows.weights.sum())
        terms = (counts * logs(counts / np.where(counts > 0, by_chance, 1))).sum(axis=1)
        freedom = (np.add.reduceat(counts.any(axis=1), firsts, dtype=int) - 1) * (np.count_nonzero(sizes) - 1)
        return np.where(freedom > 0, np.add.reduceat(terms, firsts) - freedom / 2, -np.inf) / sizes.sum()


@dataclass(frozen=True)
class SsvScore(Ranking):
    """The separability of the best cut, with categories in order of a class's share."""

    name = "ssv_score"

    def merits(self, rows: Rows) -> np.ndarray:
        def best(counts: np.ndarray, ordered: bool) -> float:
            shares = counts[:, heaviest] / np.maximum(counts.sum(axis=1, keepdims=True), 1e-300)
            orders = [slice(None)] if ordered else np.argsort(shares.T, kind="stable")
            return max(separabilities(counts[order]).max(initial=0) for order in orders)

        heaviest = np.argsort(-rows.class_weights(), kind="stable")[:_ORDERING_CLASSES]
        blocks = np.split(class_counts(rows), rows.layout.packing.first_bin[1:-1])
        return np.array([*map(best, blocks, rows.layout.ordered)])


@dataclass(frozen=True)
class MeanRank(Ranking):
    """A committee of rankings: the mean of the places that they give."""

    name = "mean_rank"

    members: tuple[Ranking, ...] = several("the rankings", Ranking)

    def merits(self, rows: Rows) -> np.ndarray:
        merits = [member.merits(rows) for member in self.members]
        return np.mean([np.searchsorted(np.sort(own), own) for own in merits], axis=0)

    def cost(self, layout: FeatureLayout, rows: int) -> float:
        return sum(member.cost(layout, rows) for member in self.members)


def separabilities(counts: np.ndarray) -> np.ndarray:
    """For [bin, class] counts, the SSV criterion of the cut after each bin but the last."""
    left = np.cumsum(counts, axis=0)[:-1]
    right = counts.sum(axis=0) - left
    return (2 * left * (right.sum(axis=1, keepdims=True) - right) - np.minimum(left, right)).sum(axis=1)


def _class_sums(rows: Rows) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
    """[class] rows, [bin, class] sums and [bin] sums of squares, of a column for each bin.

    A category's column is 1 on its rows. A number stands in its first bin, standardised, with gaps at 0.
    """
    layout, counts, sums = rows.layout, rows.counts(), class_counts(rows)
    sums[np.repeat(layout.ordered, layout.sizes)] = 0
    squares = sums.sum(axis=1)
    mean, deviation = mean_and_deviation(rows.numbers, counts)
    known = np.isfinite(rows.numbers) & (deviation > 0)
    centred = rows.numbers.clip(-LARGEST, LARGEST) - mean
    scaled = np.divide(centred, deviation, out=np.zeros(known.shape), where=known)
    for first, column in zip(layout.packing.first_bin[:-1][list(layout.ordered)], scaled.T, strict=True):
        sums[first] = np.bincount(rows.labels, column * counts, layout.classes)
        squares[first] = (column * column * counts).sum()
    return np.bincount(rows.labels, counts, layout.classes), sums, squares


def _by_attribute(rows: Rows, combine: np.ufunc, by_bin: np.ndarray) -> np.ndarray:
    return combine.reduceat(by_bin, rows.layout.packing.first_bin[:-1])
