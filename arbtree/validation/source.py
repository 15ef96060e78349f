"""A sweep's rows, in whichever shards a setting asks for."""

from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass, replace
from itertools import pairwise
from pathlib import Path

import numpy as np

from arbtree.cluster.communicator import Communicator
from arbtree.data.rows import Rows, Shards, ShardsInMemory, by_id, concatenate
from arbtree.data.splits.copies import Copies
from arbtree.data.splits.folds import UnitCounts
from arbtree.data.splits.partition import Partitioner, partitioned
from arbtree.data.store import ShardFolder
from arbtree.data.tables.reading import Sharding
from arbtree.training.local_shards import on_each_host
from arbtree.tree.filtered import RowFilter, copies_in, filtered, parts_of, tied

SMALL_BYTES = 16 * 2**20  # a sixteenth of the largest default shard: every rank can hold that


@dataclass(frozen=True)
class Source:
    """Rows that stay on disk, of which a rank holds one shard at a time. All ranks make each call."""

    folder: ShardFolder
    seed: int | None  # of the folder's partition; None for the user's own folder, which serves every seed
    comm: Communicator
    unit_counts: UnitCounts
    copies: Copies | None

    def most_subcomms(self) -> int:
        """How many trees can grow side by side."""
        return 1

    @contextmanager
    def sharded(self, sharding: Sharding) -> Iterator[Shards]:
        """The shards that `arbtree shard` would make."""
        if self._is_sharded_as(sharding):
            yield tied(self.folder, self.copies)
            return
        with on_each_host(self.comm, lambda target: self._write(target, sharding)) as folder:
            yield tied(folder, self.copies)

    def part(self, shards: Shards, keep: RowFilter, comm: Communicator) -> Shards:
        return filtered(shards, keep, comm)

    def _is_sharded_as(self, sharding: Sharding) -> bool:
        seed = sharding.seed if self.seed is None else self.seed
        return sharding == Sharding(len(self.folder.sizes), self.folder.manifest.partition, seed)

    def _write(self, target: Path, sharding: Sharding) -> None:
        from arbtree.data.shard_writer import AssignedRows, write_shards

        schema = self.folder.schema
        partitioner = Partitioner(
            sharding, schema.layout, self.unit_counts.class_counts(schema.layout.classes)
        )
        batches = (
            AssignedRows(rows, None, partitioner.assign(rows)) for rows in _in_source_order(self.folder)
        )
        entries = write_shards(target, partitioner.shards, schema.layout, batches)
        replace(self.folder.manifest, partition=partitioner.partition, entries=entries).write(target)


@dataclass(frozen=True)
class SmallSource(Source):
    """Rows that every rank holds, so that ranks can grow whole trees on their own."""

    parts: tuple[Rows, ...]

    def most_subcomms(self) -> int:
        return self.comm.size

    @contextmanager
    def sharded(self, sharding: Sharding) -> Iterator[Shards]:
        yield ShardsInMemory(
            self.parts
            if self._is_sharded_as(sharding)
            else partitioned(by_id(concatenate(self.parts)), sharding)
        )

    def part(self, shards: Shards, keep: RowFilter, comm: Communicator) -> Shards:
        return ShardsInMemory([rows[keep(rows)] for rows in map(shards.read, range(len(shards.sizes)))])


def open_source(folder: ShardFolder, seed: int | None, comm: Communicator) -> Source:
    """Each rank reads only its own files."""
    copies = copies_in(folder, comm)
    parts = parts_of(tied(folder, copies), comm)
    unit_counts = parts.reduce(UnitCounts.of)
    if sum(entry.size for entry in folder.manifest.entries) > SMALL_BYTES:
        return Source(folder, seed, comm, unit_counts, copies)
    return SmallSource(folder, seed, comm, unit_counts, copies, parts.gather(lambda rows: rows))


def _in_source_order(shards: Shards) -> Iterator[Rows]:
    """Ranges of ids, each about a shard in size. Each reads all shards, so there are at most 32."""
    numbers = range(len(shards.sizes))
    end = 1 + max(shards.read(shard).ids.max(initial=0) for shard in numbers)
    for low, high in pairwise(np.linspace(0, end, min(len(numbers), 32) + 1)):
        parts = [rows[(low <= rows.ids) & (rows.ids < high)] for rows in map(shards.read, numbers)]
        yield by_id(concatenate(parts))
