"""Stratified folds. A row's fold depends on the data and the seed, and never on how the data is sharded.

Folds are made of units, which are never split: the groups, or else buckets of rows of one class. A row
and its copies share a bucket. Units can be counted shard by shard, so no process needs all rows at once.
"""

from dataclasses import dataclass

import numpy as np

import native_kernels as kernels
from arbtree.codec import Bytes, Longs, stored
from arbtree.data.rows import Rows
from arbtree.data.seeds import derive_seed, uniform_hashes
from arbtree.errors import UserError

MAX_FOLDS = 255
_BUCKETS = 1 << 16  # of each class; in a table of no more rows, a bucket holds one row


@stored("unit counts")
@dataclass(frozen=True, eq=False)
class UnitCounts:
    """The rows of each class in each unit, as a sparse table that is sorted by unit."""

    units: Longs
    labels: Longs
    counts: Longs

    @classmethod
    def of(cls, rows: Rows) -> "UnitCounts":
        return _summed(_units(rows), rows.labels, np.ones(len(rows), np.int64))

    def __add__(self, other: "UnitCounts") -> "UnitCounts":
        return _summed(*map(np.concatenate, zip(vars(self).values(), vars(other).values(), strict=True)))

    def folds(self, count: int, seed: int, repeat: int = 0) -> "Folds":
        """Large units are placed first, so that small ones can even out the folds."""
        units, starts = np.unique(self.units, return_index=True)
        if len(units) < count:
            raise UserError(
                f"{count} folds need as many rows, or groups where rows are grouped, and the data has "
                f"{len(units)}. Ask for fewer folds."
            )
        sizes = np.add.reduceat(self.counts, starts)
        order = np.argsort(
            -sizes * (1 + uniform_hashes(derive_seed(seed, "fold", repeat), units)), kind="stable"
        )
        bounds = np.append(starts, len(self.units))
        return Folds(units, kernels.folds.balance(order, bounds, self.labels, self.counts, count))


@stored("folds")
@dataclass(frozen=True, eq=False)
class Folds:
    units: Longs  # rising
    folds: Bytes  # of each unit, from 0

    def of(self, rows: Rows) -> np.ndarray:
        """The fold of each row, which must be among those that were counted."""
        return self.folds[self.units.searchsorted(_units(rows))]

    def is_training(self, rows: Rows, fold: int) -> np.ndarray:
        return self.of(rows) != fold


def fold_of_each(rows: Rows, count: int, seed: int, repeat: int = 0) -> np.ndarray:
    """For rows that are all in memory. Where the units are fewer than `count`, each is a fold."""
    unit_counts = UnitCounts.of(rows)
    return unit_counts.folds(min(count, len(np.unique(unit_counts.units))), seed, repeat).of(rows)


def _units(rows: Rows) -> np.ndarray:
    """Ids fill the buckets in turn. Each pass starts at random, to break any period in the file."""
    if rows.groups is not None:
        return rows.groups
    starts = (uniform_hashes(0, rows.units // _BUCKETS) * _BUCKETS).astype(np.int64)
    return rows.labels.astype(np.int64) * _BUCKETS + (starts + rows.units % _BUCKETS) % _BUCKETS


def _summed(units: np.ndarray, labels: np.ndarray, counts: np.ndarray) -> UnitCounts:
    order = np.lexsort((labels, units))
    units, labels = units[order], labels[order].astype(np.int64)
    is_first = np.ones(len(order), bool)
    is_first[1:] = (units[1:] != units[:-1]) | (labels[1:] != labels[:-1])
    firsts = np.flatnonzero(is_first)
    return UnitCounts(units[firsts], labels[firsts], np.add.reduceat(counts[order], firsts))
