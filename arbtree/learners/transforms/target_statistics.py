"""Target statistics for many-valued columns: what each value's own rows say of the classes.

They stand in front of every learner. A training row's come from the other folds, or they would give its
class away.
"""

from collections.abc import Callable
from dataclasses import dataclass, replace

import numpy as np

import native_kernels as kernels
from arbtree.codec import Doubles, Ints, Longs, stored
from arbtree.data.feature_layout import FeatureLayout
from arbtree.data.parts import Parts
from arbtree.data.rows import Rows
from arbtree.data.seeds import derive_seed, uniform_hashes
from arbtree.data.splits.timeline import Timeline
from arbtree.errors import require
from arbtree.learners.checks import are_places
from arbtree.learners.transform import Mapping, Transform, Unchanged
from arbtree.learners.transforms.derived import Derived

_FOLDS = 10  # numbered from 1, so that a new row, of fold 0, is in none
_LABELS, _VALUE_STEP = 1 << 14, 1 << 18  # the parts of a key, see native_kernels.values
_MOST_CLASSES = 32  # that a column tells of
_JUDGED_CELLS = 1 << 23
_SIGNIFICANT = 2  # standard errors
_EDGES = (
    np.arange(-48, 48) + 0.5
) / 8  # of equal width, so that a few decisive values get a bin of their own

Counted = tuple[np.ndarray, np.ndarray]  # distinct keys, rising, and the rows of each


@stored("value counts")
@dataclass(frozen=True, eq=False)
class ValueCounts:
    """Of one column."""

    keys: Longs
    counts: Longs  # rows
    told: Ints  # the classes that get a number
    priors: Doubles  # their shares of all rows

    def log_odds(self, asked: np.ndarray) -> np.ndarray:
        order, firsts = np.argsort(asked), np.empty(len(asked), np.int64)  # in order, they stay in the cache
        firsts[order] = self.keys.searchsorted(asked[order] & -_VALUE_STEP)
        return kernels.values.log_odds(self.keys, self.counts, asked, firsts, self.told, self.priors)

    def significant(self) -> "ValueCounts":
        """For only the classes that the column predicts significantly, out of fold.

        That leaves out noise. It also leaves out the likes of a race's id, where the other runners' labels
        would give a row's away by elimination.
        """
        step = 1 + len(self.keys) * len(self.told) // _JUDGED_CELLS
        keys, counts = self.keys[::step].copy(), self.counts[::step, None]
        odds, errors = self.log_odds(keys), (keys[:, None] % _LABELS == self.told) - self.priors
        variances = (
            2 * (counts * odds**2).sum(axis=0) * self.priors * (1 - self.priors)
        )  # a pair counts twice
        scores = (counts * odds * errors).sum(axis=0) / np.sqrt(variances + 1e-300)
        best = np.argsort(-scores, kind="stable")[:_MOST_CLASSES]
        kept = np.sort(best[scores[best] > _SIGNIFICANT])
        size = len(self.keys) if len(kept) else 0
        return ValueCounts(self.keys[:size], self.counts[:size], self.told[kept], self.priors[kept])

    def without_folds(self) -> "ValueCounts":
        keys, counts = _summed(self.keys & -_VALUE_STEP | _LABELS | self.keys % _LABELS, self.counts)
        return replace(self, keys=keys, counts=counts)

    def check(self, layout: FeatureLayout) -> None:
        fault = "a column's counts by value are malformed"
        require(len(self.keys) == len(self.counts) and are_places(self.counts, 2**48), fault)
        require(len(self.told) == len(self.priors) and are_places(self.told, layout.classes), fault)
        require(((self.priors > 0) & (self.priors < 1)).all(), fault)


@stored("value statistics")
@dataclass(frozen=True, eq=False)
class ValueStatistics(Derived):
    columns: tuple[ValueCounts, ...]

    def keeps(self, layout: FeatureLayout) -> np.ndarray:
        return np.ones(len(layout.sizes), bool)

    def derive(self, rows: Rows, folds: np.ndarray | int = 0) -> np.ndarray:
        return np.hstack(
            [each.log_odds(keys) for each, keys in zip(self.columns, _keys(rows, folds), strict=True)]
        )

    def count(self, layout: FeatureLayout) -> int:
        require(len(self.columns) == layout.many_valued > 0, "its many-valued columns are miscounted")
        for column in self.columns:
            column.check(layout)
        return sum(len(column.told) for column in self.columns)


@dataclass(frozen=True, eq=False)
class FoldedStatistics:
    """Those of the training rows, by fold."""

    statistics: ValueStatistics
    folds: Callable[[Rows], np.ndarray]

    @classmethod
    def of(cls, data: Parts, seed: int) -> "FoldedStatistics | None":
        """None where no value tells anything. Rows count alike, whatever their weights."""
        folds = _folds(data, seed)

        def counted(rows: Rows) -> tuple[Counted, ...]:
            return tuple(np.unique(keys, return_counts=True) for keys in _keys(rows, folds(rows)))

        totals = data.reduce(counted, lambda one, other: tuple(map(_merged, one, other)))
        columns = tuple(_column(*total) for total in totals)
        count = sum(len(column.told) for column in columns)
        return cls(ValueStatistics((_EDGES,) * count, columns), folds) if count else None

    def out_of_fold(self, rows: Rows) -> Rows:
        return self.statistics.with_numbers(rows, self.statistics.derive(rows, self.folds(rows)))

    def for_new_rows(self) -> ValueStatistics:
        return replace(
            self.statistics, columns=tuple(map(ValueCounts.without_folds, self.statistics.columns))
        )


@dataclass(frozen=True)
class TargetStatistics(Transform):
    """The same as a step of a pipeline, for rows that are all in memory."""

    name = "target_statistics"

    def fit(self, rows: Rows, seed: int) -> tuple[Mapping, Rows]:
        folded = FoldedStatistics.of(Parts.of(rows), seed)
        return (folded.for_new_rows(), folded.out_of_fold(rows)) if folded else (Unchanged(), rows)


def _folds(data: Parts, seed: int) -> Callable[[Rows], np.ndarray]:
    """Periods where the rows have times, so that no row is told of others of its own time."""
    if (timeline := Timeline.of(data)) and len(timeline.times):
        periods = timeline.folds(min(_FOLDS - 1, len(timeline.times)))
        return lambda rows: 2 + periods.of(rows)
    return lambda rows: (
        1 + (uniform_hashes(derive_seed(seed, "values"), rows.units) * _FOLDS).astype(np.int64)
    )


def _keys(rows: Rows, folds: np.ndarray | int) -> np.ndarray:
    """[column, row]."""
    assert rows.hashes is not None
    return np.ascontiguousarray(rows.hashes.T & -_VALUE_STEP | folds * _LABELS | rows.labels % _LABELS)


def _column(keys: np.ndarray, counts: np.ndarray) -> ValueCounts:
    shares = np.bincount(keys % _LABELS, counts) / counts.sum()
    present = np.flatnonzero(shares).astype(np.int32)
    told = present if len(present) > 2 else present[1:]
    return ValueCounts(keys, counts, told, shares[told]).significant()


def _merged(one: Counted, other: Counted) -> Counted:
    return _summed(*map(np.concatenate, zip(one, other, strict=True)))


def _summed(keys: np.ndarray, counts: np.ndarray) -> Counted:
    order = np.argsort(keys, kind="stable")  # which merges runs that are already sorted
    firsts = np.flatnonzero(np.diff(keys[order], prepend=~keys[order[:1]]))
    return keys[order[firsts]], np.add.reduceat(counts[order], firsts)
