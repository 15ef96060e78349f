"""Shards with some of their rows set aside, such as a fold that is tested on."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass

import numpy as np

from arbtree.cluster.communicator import Communicator
from arbtree.data.parts import Parts
from arbtree.data.rows import ChangedShards, Rows, Shards, batches, concatenate
from arbtree.data.splits.copies import Copies, find_copies
from arbtree.data.store import Manifest, ShardFolder
from arbtree.tree.plan import Placement

RowFilter = Callable[[Rows], np.ndarray]  # true for the rows to keep


@dataclass(frozen=True)
class FilteredShards:
    whole: Shards
    keep: RowFilter
    sizes: Sequence[int]

    def read(self, shard: int) -> Rows:
        rows = self.whole.read(shard)
        return rows[self.keep(rows)]


def for_learning(shards: Shards, manifest: Manifest) -> Shards:
    """Learners and nodes hold out whole groups, unless there are too few to spare a small share."""
    return ChangedShards(shards, Rows.ungrouped) if manifest.few_groups else shards


def own_shards(shards: Shards, comm: Communicator) -> list[int]:
    placement = Placement(len(shards.sizes), comm.size)
    return [shard for shard in range(len(shards.sizes)) if placement.rank_of(shard) == comm.place]


def parts_of(shards: Shards, comm: Communicator) -> Parts:
    return Parts(lambda: map(shards.read, own_shards(shards, comm)), comm.allreduce)


def copies_in(folder: ShardFolder, comm: Communicator) -> Copies | None:
    """Called by all ranks."""
    own = list(batches(folder, own_shards(folder, comm)))
    parts = Parts(lambda: (concatenate([*map(folder.read, batch)]) for batch in own), comm.allreduce)
    return find_copies(parts, np.array(folder.manifest.class_counts))


def tied(shards: Shards, copies: Copies | None) -> Shards:
    return ChangedShards(shards, copies.tied) if copies else shards


def filtered(shards: Shards, keep: RowFilter, comm: Communicator) -> FilteredShards:
    """Called by all ranks: each rank counts what is left of its own shards."""
    own = tuple(int(np.count_nonzero(keep(shards.read(shard)))) for shard in own_shards(shards, comm))
    return FilteredShards(shards, keep, comm.allreduce(own))
