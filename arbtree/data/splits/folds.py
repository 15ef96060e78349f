"""Stratified folds. A row's fold depends on the data and the seed, and never on how the data is sharded.

Folds are made of units, which are never split: the groups, or else lots of rows of one class, in which
a row lies with its copies. Units can be counted shard by shard, so no process needs all rows at once.
"""

from dataclasses import dataclass

import numpy as np

import native_kernels as kernels
from arbtree.codec import Bytes, Longs, stored
from arbtree.data.rows import Rows
from arbtree.data.seeds import derive_seed, uniform_hashes
from arbtree.errors import UserError

MAX_FOLDS = 255
_LOTS = 1 << 16  # of each class; in a table of no more rows, a lot is one row


@stored("census")
@dataclass(frozen=True, eq=False)
class Census:
    """How many rows each unit has of each class: an entry a pair, in order of unit."""

    units: Longs
    labels: Longs
    counts: Longs

    @classmethod
    def of(cls, rows: Rows) -> "Census":
        return _summed(_units(rows), rows.labels, np.ones(len(rows), np.int64))

    def class_counts(self, classes: int) -> np.ndarray:
        return np.bincount(self.labels, self.counts, classes).astype(np.int64)

    def __add__(self, other: "Census") -> "Census":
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
        """The fold of each row, which must be one that the census counted."""
        return self.folds[self.units.searchsorted(_units(rows))]


def fold_of_each(rows: Rows, count: int, seed: int, repeat: int = 0) -> np.ndarray:
    """For rows that are all in memory. Where the units are fewer than `count`, each is a fold."""
    census = Census.of(rows)
    return census.folds(min(count, len(np.unique(census.units))), seed, repeat).of(rows)


def _units(rows: Rows) -> np.ndarray:
    """Each stretch of ids goes round the lots from a random start, lest a period line up with them."""
    if rows.groups is not None:
        return rows.groups
    starts = (uniform_hashes(0, rows.units // _LOTS) * _LOTS).astype(np.int64)
    return rows.labels.astype(np.int64) * _LOTS + (starts + rows.units % _LOTS) % _LOTS


def _summed(units: np.ndarray, labels: np.ndarray, counts: np.ndarray) -> Census:
    order = np.lexsort((labels, units))
    units, labels = units[order], labels[order].astype(np.int64)
    is_first = np.ones(len(order), bool)
    is_first[1:] = (units[1:] != units[:-1]) | (labels[1:] != labels[:-1])
    firsts = np.flatnonzero(is_first)
    return Census(units[firsts], labels[firsts], np.add.reduceat(counts[order], firsts))
