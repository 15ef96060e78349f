"""Rows on their way into a shard folder. They wait on disk, so memory holds a few batches or one shard."""

import os
from collections import defaultdict
from collections.abc import Iterable, Iterator, Sequence
from contextlib import ExitStack
from dataclasses import dataclass
from pathlib import Path
from typing import IO, NamedTuple

import numpy as np
import pyarrow as pa

from arbtree.codec import Longs, LongTable, stored
from arbtree.data.feature_layout import FeatureLayout
from arbtree.data.rows import Rows, concatenate
from arbtree.data.splits.partition import by_shard
from arbtree.data.store import Names, ShardEntry, write_shard
from arbtree.data.tables.cells import bytes_of
from arbtree.data.temporary import temporary_beside

_PIECE_BYTES = 32 * 2**10  # of one shard, worth a read of their own
_PENDING_BYTES = 32 * 2**20


class AssignedRows(NamedTuple):
    rows: Rows
    names: pa.Array | None  # the id column's cells, as strings
    shards: np.ndarray  # [row] see Partitioner.assign


@stored("spooled array")
@dataclass(frozen=True, eq=False)
class SpooledArray:
    name: str
    element: str
    row_shape: tuple[int, ...]
    offsets: Longs  # [batch] in the file
    bounds: LongTable  # [batch, shard + 1] rows


@stored("spool")
@dataclass(frozen=True, eq=False)
class Spool:
    """A file that holds each array of each batch, sorted by shard."""

    path: str
    arrays: tuple[SpooledArray, ...]


def write_shards(
    folder: Path, count: int, layout: FeatureLayout, batches: Iterable[AssignedRows], first: int = 0
) -> tuple[ShardEntry, ...]:
    """Write one or more batches as `count` shards, numbered from `first`. In each, rows keep their order."""
    with temporary_beside(folder / "spool") as path:
        shards = read_spools([write_spool(path, count, batches)], layout, range(count))
        return tuple(write_shard(folder, number, *shard) for number, shard in enumerate(shards, first))


def write_spool(path: Path, shards: int, batches: Iterable[AssignedRows]) -> Spool:
    kinds, offsets, all_bounds = {}, defaultdict(list), defaultdict(list)
    with path.open("wb") as file:
        for batch in _gathered(batches, min(shards * _PIECE_BYTES, _PENDING_BYTES)):
            for name, array, bounds in _sorted_arrays(batch, shards):
                kinds[name] = array.dtype.str, array.shape[1:]
                offsets[name].append(file.tell())
                all_bounds[name].append(bounds)
                file.write(array.ravel().data)
    arrays = (
        SpooledArray(name, *kind, np.array(offsets[name]), np.array(all_bounds[name], np.int64))
        for name, kind in kinds.items()
    )
    return Spool(str(path), tuple(arrays))


def read_spools(
    spools: Sequence[Spool], layout: FeatureLayout, shards: Iterable[int]
) -> Iterator[tuple[Rows, Names | None]]:
    """Each shard's rows from all the spools, one spool after another."""
    with ExitStack() as stack:
        sources = defaultdict(list)
        for spool in spools:
            file = stack.enter_context(Path(spool.path).open("rb"))
            for array in spool.arrays:
                sources[array.name].append((file, array))
        for shard in shards:
            arrays, names = {name: _read(parts, shard) for name, parts in sources.items()}, None
            if "text" in arrays:
                names = Names(arrays.pop("text"), np.r_[0, arrays.pop("lengths").cumsum(dtype=np.int64)])
            yield Rows(layout, **arrays), names


def _gathered(batches: Iterable[AssignedRows], size: int) -> Iterator[AssignedRows]:
    pending: list[AssignedRows] = []
    held = 0
    for batch in batches:
        pending.append(batch)
        held += sum(getattr(part, "nbytes", 0) for part in (*vars(batch.rows).values(), batch.names))
        if held >= size:
            yield _joined(pending)
            pending, held = [], 0
    if pending:
        yield _joined(pending)


def _joined(batches: list[AssignedRows]) -> AssignedRows:
    rows, names, shards = zip(*batches, strict=True)
    all_names = None if names[0] is None else pa.concat_arrays(names)
    return AssignedRows(concatenate(rows), all_names, np.hstack(shards))


def _sorted_arrays(batch: AssignedRows, shards: int) -> Iterator[tuple[str, np.ndarray, np.ndarray]]:
    """Each array's name, its rows sorted by shard, and the shards' bounds in it."""
    order, bounds = by_shard(batch.shards, shards)
    for name, array in batch.rows[order].columns().items():
        yield name, array, bounds
    if batch.names is not None:
        text, offsets = bytes_of(batch.names.take(order))
        yield "text", text, offsets[bounds]
        yield "lengths", np.diff(offsets), bounds


def _read(sources: Sequence[tuple[IO[bytes], SpooledArray]], shard: int) -> np.ndarray:
    pieces = [
        (file, offset, start, stop)
        for file, array in sources
        for offset, (start, stop) in zip(array.offsets, array.bounds[:, shard : shard + 2], strict=True)
    ]
    kind = sources[0][1]
    whole = np.empty((sum(stop - start for *_, start, stop in pieces), *kind.row_shape), kind.element)
    row_bytes, filled = whole[:1].nbytes, 0
    for file, offset, start, stop in pieces:
        piece = whole[filled : filled + stop - start]
        os.preadv(file.fileno(), [piece.ravel().data], offset + start * row_bytes)
        filled += len(piece)
    return whole
