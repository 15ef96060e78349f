"""Rows on their way into a shard folder. They wait on disk, so memory holds a few batches or one shard."""

import os
import tempfile
from collections import defaultdict
from collections.abc import Iterable, Iterator
from pathlib import Path
from typing import IO, NamedTuple

import numpy as np
import pyarrow as pa

from arbtree.data.feature_layout import FeatureLayout
from arbtree.data.rows import Rows, concatenate
from arbtree.data.splits.partition import by_shard
from arbtree.data.store import Names, ShardEntry, write_shard
from arbtree.data.tables.cells import bytes_of

_PIECE_BYTES = 32 * 2**10  # of one shard, worth a read of their own
_PENDING_BYTES = 32 * 2**20


class AssignedRows(NamedTuple):
    rows: Rows
    names: pa.Array | None  # the id column's cells, as strings
    shards: np.ndarray  # [row] see Partitioner.assign


def write_shards(
    folder: Path, count: int, layout: FeatureLayout, batches: Iterable[AssignedRows], first: int = 0
) -> tuple[ShardEntry, ...]:
    """Write one or more batches as `count` shards, numbered from `first`. In each, rows keep their order."""
    with tempfile.TemporaryFile(dir=folder) as file:
        spool = _Spool(file)
        for rows, names, shards in _gathered(batches, min(count * _PIECE_BYTES, _PENDING_BYTES)):
            order, bounds = by_shard(shards, count)
            spool.add(rows[order], None if names is None else names.take(order), bounds)
        file.flush()
        return tuple(
            write_shard(folder, first + shard, *spool.collect(shard, layout)) for shard in range(count)
        )


def _gathered(batches: Iterable[AssignedRows], size: int) -> Iterator[AssignedRows]:
    pending: list[AssignedRows] = []
    held = 0
    for batch in batches:
        if held >= size:
            yield _joined(pending)
            pending, held = [], 0
        pending.append(batch)
        held += sum(getattr(part, "nbytes", 0) for part in (*vars(batch.rows).values(), batch.names))
    yield _joined(pending)


def _joined(batches: list[AssignedRows]) -> AssignedRows:
    rows, names, shards = zip(*batches, strict=True)
    return AssignedRows(
        concatenate(rows), None if names[0] is None else pa.concat_arrays(names), np.hstack(shards)
    )


class _Spool:
    """Holds each array of each batch, sorted by shard."""

    def __init__(self, file: IO[bytes]) -> None:
        self._file = file
        self._kinds: dict[str, tuple[np.dtype, tuple[int, ...]]] = {}  # an array's element and row shape
        self._runs: dict[str, list[tuple[int, np.ndarray]]] = defaultdict(list)  # offset, shards' bounds

    def add(self, rows: Rows, names: pa.Array | None, bounds: np.ndarray) -> None:
        for field, array in rows.columns().items():
            self._write(field, array, bounds)
        if names is not None:
            text, offsets = bytes_of(names)
            self._write("text", text, offsets[bounds])
            self._write("lengths", np.diff(offsets), bounds)

    def collect(self, shard: int, layout: FeatureLayout) -> tuple[Rows, Names | None]:
        arrays = {field: self._read(field, shard) for field in self._runs}
        if "text" not in arrays:
            return Rows(layout, **arrays), None
        names = Names(arrays.pop("text"), np.r_[0, arrays.pop("lengths").cumsum(dtype=np.int64)])
        return Rows(layout, **arrays), names

    def _write(self, field: str, array: np.ndarray, bounds: np.ndarray) -> None:
        self._kinds[field] = array.dtype, array.shape[1:]
        self._runs[field].append((self._file.tell(), bounds))
        self._file.write(array.ravel().data)

    def _read(self, field: str, shard: int) -> np.ndarray:
        element, shape = self._kinds[field]
        pieces = [(offset, *bounds[shard : shard + 2].tolist()) for offset, bounds in self._runs[field]]
        array = np.empty((sum(stop - start for _, start, stop in pieces), *shape), element)
        row_bytes, filled = array[:1].nbytes, 0
        for offset, start, stop in pieces:
            piece = array[filled : filled + stop - start]
            os.preadv(self._file.fileno(), [piece.ravel().data], offset + start * row_bytes)
            filled += len(piece)
        return array
