"""Training data in memory, as the shards that `arbtree shard` would make of the same table."""

from collections.abc import Mapping, Sequence
from contextlib import nullcontext
from dataclasses import replace
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import Any

import pyarrow as pa

from arbtree.data.rows import Rows
from arbtree.data.splits.partition import partitioned
from arbtree.data.store import Manifest, ShardFolder
from arbtree.data.tables.readers.frames import open_frame, open_matrix
from arbtree.data.tables.reading import Reading, Sharding
from arbtree.data.tables.sharding import shard_opened
from arbtree.data.tables.summary import Summary
from arbtree.data.worker_pool import WorkerPool


class FrameShards(ShardFolder):
    """Stands in for a folder. Writing and opening a file for each shard would outlast a small fit."""

    def __init__(self, manifest: Manifest, parts: Sequence[Rows]) -> None:
        self.manifest, self.schema, self._parts = manifest, manifest.schema, parts
        self.sizes = [len(part) for part in parts]

    def has(self, shard: int) -> bool:
        return True

    def read(self, shard: int) -> Rows:
        return self._parts[shard]


def shard_frame(
    columns: Mapping[str, Any], reading: Reading, sharding: Sharding, matrix: Any = None
) -> tuple[FrameShards, Summary]:
    """A sparse `matrix` holds the cells of the first columns, in place of their values in `columns`."""
    if matrix is None:
        table = open_frame(columns, list(columns), reading.missing)
    else:
        names, width = list(columns), matrix.shape[1]
        table = open_matrix(matrix, names[:width], reading.missing, {n: columns[n] for n in names[width:]})
    categorical = frozenset(name for name, kind in table.types.items() if pa.types.is_dictionary(kind))
    with TemporaryDirectory(prefix="arbtree-") as folder:
        summary = shard_opened(
            [replace(table, categorical=categorical)],
            Path(folder),
            reading,
            replace(sharding, shards=1, partition="contiguous"),
            lambda *_: nullcontext(lambda _: None),
            WorkerPool(),
        )
        parts = partitioned(ShardFolder(Path(folder)).read(0), sharding)
    return FrameShards(summary.manifest, parts), summary
