"""A sweep's rows, in whichever shards a setting asks for."""

from collections.abc import Callable, Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from functools import partial

from arbtree.cluster.communicator import Communicator
from arbtree.data.rows import ChangedShards, Rows, Shards, ShardsInMemory, by_id, concatenate
from arbtree.data.splits.copies import Copies
from arbtree.data.splits.folds import Folds, UnitCounts
from arbtree.data.splits.partition import partitioned
from arbtree.data.splits.timeline import ForwardFolds, Timeline
from arbtree.data.store import ShardFolder
from arbtree.data.tables.reading import Sharding
from arbtree.training.class_weights import ClassWeight, class_weighting
from arbtree.training.local_shards import on_each_host, write_resharded
from arbtree.tree.filtered import RowFilter, copies_in, filtered, for_learning, parts_of, tied
from arbtree.validation.autocorrelation import autocorrelated_order

SMALL_BYTES = 16 * 2**20  # a sixteenth of the largest default shard: every rank can hold that


@dataclass(frozen=True)
class Source:
    """Rows that stay on disk, of which a rank holds one shard at a time. All ranks make each call."""

    folder: ShardFolder
    seed: int | None  # of the folder's partition; None for the user's own folder, which serves every seed
    comm: Communicator
    counts: UnitCounts | Timeline  # what the folds are made from
    copies: Copies | None
    suspected_time: str | None  # see `autocorrelated_order`
    weighting: Callable[[Rows], Rows]  # of the rows that are learned from

    def most_subcomms(self) -> int:
        """How many trees can grow side by side."""
        return 1

    @contextmanager
    def sharded(self, sharding: Sharding) -> Iterator[Shards]:
        """The shards that `arbtree shard` would make."""
        if self._is_sharded_as(sharding):
            yield tied(self.folder, self.copies)
            return
        with on_each_host(self.comm, partial(write_resharded, self.folder, sharding)) as folder:
            yield tied(folder, self.copies)

    def split(
        self, shards: Shards, folds: Folds | ForwardFolds, fold: int, comm: Communicator
    ) -> tuple[Shards, Shards]:
        """The rows to learn from, and those to test on."""
        training = self._part(shards, lambda rows: folds.is_training(rows, fold), comm)
        test = self._part(shards, lambda rows: folds.of(rows) == fold, comm)
        return for_learning(ChangedShards(training, self.weighting), self.folder.manifest), test

    def folds(self, count: int, seed: int, repeat: int) -> Folds | ForwardFolds:
        if isinstance(self.counts, Timeline):
            return self.counts.folds(count)
        return self.counts.folds(count, seed, repeat)

    def _part(self, shards: Shards, keep: RowFilter, comm: Communicator) -> Shards:
        return filtered(shards, keep, comm)

    def _is_sharded_as(self, sharding: Sharding) -> bool:
        seed = sharding.seed if self.seed is None else self.seed
        return sharding == Sharding(len(self.folder.sizes), self.folder.manifest.partition, seed)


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

    def _part(self, shards: Shards, keep: RowFilter, comm: Communicator) -> Shards:
        return ShardsInMemory([rows[keep(rows)] for rows in map(shards.read, range(len(shards.sizes)))])


def open_source(
    folder: ShardFolder, seed: int | None, class_weight: ClassWeight, comm: Communicator
) -> Source:
    """Each rank reads only its own files."""
    copies = copies_in(folder, comm)
    parts = parts_of(tied(folder, copies), comm)
    counts = Timeline.of(parts) or parts.reduce(UnitCounts.of)
    suspected_time = None if folder.schema.time else autocorrelated_order(parts, folder.schema)
    fields = (
        folder,
        seed,
        comm,
        counts,
        copies,
        suspected_time,
        class_weighting(class_weight, parts, folder.schema),
    )
    if sum(entry.size for entry in folder.manifest.entries) > SMALL_BYTES:
        return Source(*fields)
    return SmallSource(*fields, parts.gather(lambda rows: rows))
