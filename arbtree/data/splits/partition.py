"""Which shard each row goes to. The answer depends on the seed and on the rows' order, ids and labels."""

import copy
import math

import numpy as np

from arbtree.data.feature_layout import FeatureLayout
from arbtree.data.rows import Rows
from arbtree.data.seeds import derive_seed, uniform_hashes
from arbtree.data.tables.reading import MAX_SHARDS, PARTITIONS, Sharding

USUAL_SHARDS = 32
MIN_SHARD_ROWS = 50
MAX_SHARD_BYTES = 256 * 10**6


def default_shards(rows: int, layout: FeatureLayout) -> int:
    row_bytes = layout.width + 8 * sum(layout.ordered) + 8  # the last 8 for a label and an id
    needed = math.ceil(rows * row_bytes / MAX_SHARD_BYTES)
    return max(1, min(USUAL_SHARDS, rows // MIN_SHARD_ROWS), min(needed, MAX_SHARDS))


class Partitioner:
    """Assigns rows to shards, a batch at a time. How they are cut into batches makes no difference."""

    def __init__(self, sharding: Sharding, layout: FeatureLayout, class_counts: np.ndarray) -> None:
        self.shards = sharding.shards or default_shards(int(class_counts.sum()), layout)
        self.partition = sharding.partition or PARTITIONS[0]
        self._seed = derive_seed(sharding.seed, "partition")
        self._counts = class_counts
        self._assigned = np.zeros_like(class_counts)

    def after(self, class_counts: np.ndarray) -> "Partitioner":
        """A partitioner for the rows that follow so many of each class."""
        later = copy.copy(self)
        later._assigned = class_counts.copy()
        return later

    def assign(self, rows: Rows) -> np.ndarray:
        """The shard of each of the next rows."""
        counts = np.bincount(rows.labels, minlength=len(self._counts))
        match self.partition:
            case "proportional":
                shards = self._in_rounds(rows.labels, counts)
            case "random":
                shards = uniform_hashes(self._seed, rows.ids) * self.shards
            case _:
                shards = (self._assigned.sum() + np.arange(len(rows))) * self.shards // self._counts.sum()
        self._assigned += counts
        return shards.astype(np.uint16)

    def _in_rounds(self, labels: np.ndarray, counts: np.ndarray) -> np.ndarray:
        """Round robin within each class, so that shards differ by at most a row, in all and by class.

        A full round starts at a random shard, so that a period in the file cannot line up with the shards.
        A class's last, incomplete round starts where that of the class before it ended.
        """
        turns = np.empty(len(labels), np.int64)  # how many rows of its class came before each row
        turns[np.argsort(labels.astype(np.uint16), kind="stable")] = np.arange(len(labels))
        turns += (self._assigned - (counts.cumsum() - counts))[labels]
        full_rounds, left_over = np.divmod(self._counts, self.shards)
        rounds = turns // self.shards
        at_random = (uniform_hashes(self._seed, rounds * len(counts) + labels) * self.shards).astype(np.int64)
        starts = np.where(rounds < full_rounds[labels], at_random, (left_over.cumsum() - left_over)[labels])
        return (starts + turns) % self.shards


def by_shard(shards: np.ndarray, count: int) -> tuple[np.ndarray, np.ndarray]:
    """The order that sorts rows by shard, and the [count + 1] bounds of the shards in that order."""
    return np.argsort(shards, kind="stable"), np.r_[0, np.bincount(shards, minlength=count).cumsum()]


def partitioned(rows: Rows, sharding: Sharding) -> list[Rows]:
    """The shards that `arbtree shard` would make of these rows, were they in this order in a file."""
    partitioner = Partitioner(sharding, rows.layout, np.bincount(rows.labels, minlength=rows.layout.classes))
    order, bounds = by_shard(partitioner.assign(rows), partitioner.shards)
    return [rows[places] for places in np.split(order, bounds[1:-1])]
