"""Rows in memory, as every learner takes them."""

from collections.abc import Callable, Iterable, Iterator, Sequence
from dataclasses import dataclass, replace
from functools import cached_property
from typing import Protocol

import numpy as np

from arbtree.codec import ByteTable, Doubles, DoubleTable, Ints, Longs, LongTable, stored
from arbtree.data.feature_layout import FeatureLayout

MANY_GROUPS = 30  # of fewer, a random tenth would often be none, or far more than a tenth
_TINY_SHARD, _BATCH = 500, 4000  # rows
_BLOCK = 1 << 16  # rows; a whole number of tiles
_MOST_COUNT = 1e9  # that one row stands for; sums and products of such counts still fit a float32


@stored("rows", layout="space")
@dataclass(frozen=True, eq=False)
class Rows:
    layout: FeatureLayout
    packed: ByteTable  # [row, byte], see FeatureLayout.pack
    numbers: DoubleTable | ByteTable  # [row, ordered attribute], exact; NaN is missing; bytes for counts
    labels: Ints  # zeros where the rows have no labels
    weights: Doubles  # above 0
    ids: Longs  # the row's place in its source, from 0; samples are drawn by it
    groups: Longs | None = None  # rows that share one are never split between training and testing
    hashes: LongTable | None = None  # [row, many-valued column] of each value's text; 0 is missing
    originals: Longs | None = None  # shared by a row and its copies, see `copies`
    times: Doubles | None = None  # where given, the latest rows are the ones held out

    @classmethod
    def unlabelled(cls, layout: FeatureLayout, packed: np.ndarray, ids: np.ndarray) -> "Rows":
        """Rows to score, in a layout with no numbers."""
        return cls(
            layout, packed, np.empty((len(ids), 0)), np.zeros(len(ids), np.int32), np.ones(len(ids)), ids
        )

    def __len__(self) -> int:
        return len(self.packed)

    def __getitem__(self, which: np.ndarray | slice) -> "Rows":
        """The rows that a slice, a mask or a list of places picks."""
        if isinstance(which, slice):
            return self._mapped(lambda column: np.ascontiguousarray(column[which]))
        places = np.flatnonzero(which) if which.dtype == bool else which
        return self._mapped(lambda column: column.take(places, axis=0))

    def _mapped(self, change: Callable[[np.ndarray], np.ndarray]) -> "Rows":
        return Rows(self.layout, **{name: change(column) for name, column in self.columns().items()})

    def columns(self) -> dict[str, np.ndarray]:
        """The fields that have an entry for each row."""
        return {name: field for name, field in vars(self).items() if isinstance(field, np.ndarray)}

    @property
    def units(self) -> np.ndarray:
        """[row] the unit that a hold-out keeps together: the group, else the row with its copies."""
        return next(units for units in (self.groups, self.originals, self.ids) if units is not None)

    def weighted(self, weights: np.ndarray) -> "Rows":
        return replace(self, weights=weights)

    def binned(self) -> "Rows":
        """Without the exact numbers, which take eight times the memory of their bins."""
        return replace(self, numbers=np.empty((len(self), 0)))

    def ungrouped(self) -> "Rows":
        return replace(self, groups=None)

    def class_weights(self) -> np.ndarray:
        return np.bincount(self.labels, self.weights, self.layout.classes)

    def counts(self) -> np.ndarray:
        """The weights as numbers of rows, which is what priors and penalties are measured against.

        The lightest class averages 1, so the weights' scale does not matter, and a rare class that was
        kept whole counts as it is beside a common one that was sampled and weighted up.
        """
        if self.weights.min() == self.weights.max():
            return np.ones(len(self))
        rows = np.bincount(self.labels, minlength=self.layout.classes)
        return self.weights / weight_of_one_row(rows, self.class_weights(), self.weights.max())


def weight_of_one_row(rows: np.ndarray, totals: np.ndarray, heaviest: float) -> float:
    """Given each class's number of rows and total weight. See `Rows.counts`."""
    return max((totals[rows > 0] / rows[rows > 0]).min(), heaviest / _MOST_COUNT)


def blocks(rows: Rows) -> Iterator[Rows]:
    """Views, so that what is worked out for each row takes little memory. There is at least one."""
    return (rows[first : first + _BLOCK] for first in range(0, len(rows) or 1, _BLOCK))


def concatenate(parts: Sequence[Rows]) -> Rows:
    """One or more sets of rows, end to end."""
    if len(parts) == 1:
        return parts[0]
    columns = {name: np.concatenate([getattr(part, name) for part in parts]) for name in parts[0].columns()}
    return Rows(parts[0].layout, **columns)


def by_id(rows: Rows) -> Rows:
    return rows if (rows.ids[:-1] <= rows.ids[1:]).all() else rows[np.argsort(rows.ids)]


class Shards(Protocol):
    """Rows in numbered parts, of which a rank reads only its own."""

    @property
    def sizes(self) -> Sequence[int]:
        """The rows in each shard, known without reading it."""

    def read(self, shard: int) -> Rows: ...


@dataclass(frozen=True)
class ShardsInMemory:
    parts: Sequence[Rows]

    @cached_property
    def sizes(self) -> Sequence[int]:
        return [len(part) for part in self.parts]

    def read(self, shard: int) -> Rows:
        return self.parts[shard]


@dataclass(frozen=True)
class ChangedShards:
    """The same rows, each shard put through `change` as it is read."""

    whole: Shards
    change: Callable[[Rows], Rows]

    @property
    def sizes(self) -> Sequence[int]:
        return self.whole.sizes

    def read(self, shard: int) -> Rows:
        return self.change(self.whole.read(shard))


def batches(shards: Shards, chosen: Iterable[int]) -> Iterator[list[int]]:
    """Shards to classify in one go. On a tiny shard, calling a model costs more than running it."""
    batch: list[int] = []
    sizes, held = shards.sizes, 0
    for shard in chosen:
        share = sizes[shard] if sizes[shard] < _TINY_SHARD else _BATCH
        if held + share > _BATCH:
            yield batch
            batch, held = [], 0
        batch.append(shard)
        held += share
    if batch:
        yield batch
