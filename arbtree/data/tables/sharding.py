"""Tables to a shard folder, in two passes: one for the schema, and one to encode and partition the rows."""

from collections.abc import Callable, Iterator, Sequence
from contextlib import AbstractContextManager
from dataclasses import dataclass, replace
from itertools import chain
from pathlib import Path

import numpy as np
import pyarrow as pa

from arbtree.data.rows import MANY_GROUPS
from arbtree.data.schema import BUNDLED, Schema
from arbtree.data.shard_writer import AssignedRows, Spool, read_spools, write_spool
from arbtree.data.splits.partition import Partitioner
from arbtree.data.store import Manifest, ShardEntry, write_shard
from arbtree.data.tables.cells import listed
from arbtree.data.tables.encoding import Encoder
from arbtree.data.tables.inference.assembly import Assumptions, infer_schema
from arbtree.data.tables.inference.id_leaks import IdSample, id_sample, leak_notes
from arbtree.data.tables.inference.inferred import InferredColumn, InferredTable
from arbtree.data.tables.inference.kinds import infer_column
from arbtree.data.tables.inference.profile import profile_columns
from arbtree.data.tables.inference.roles import Roles, assign_roles
from arbtree.data.tables.inference.spill import SpillFile
from arbtree.data.tables.inference.transposition import ColumnSource
from arbtree.data.tables.readers.formats import local_files, open_table
from arbtree.data.tables.readers.gathering import gathered, rare_features
from arbtree.data.tables.readers.parts import with_features_of
from arbtree.data.tables.reading import Reading, Sharding
from arbtree.data.tables.summary import Summary, summarise
from arbtree.data.tables.table import Chunk, Table, unnamed
from arbtree.data.tables.vocabulary import UNKNOWN, Vocabulary
from arbtree.data.worker_pool import WorkerPool
from arbtree.errors import UserError

Advance = Callable[[float], None]
Progress = Callable[[str, float | None], AbstractContextManager[Advance]]

_WORKER_BYTES = 4 * 2**20  # of input, that are worth another worker
_MOST_WORKERS = 32  # each has every other's file open


def shard_tables(
    paths: Sequence[Path],
    folder: Path,
    reading: Reading,
    sharding: Sharding,
    progress: Progress,
    pool: WorkerPool | None = None,
) -> Summary:
    """Fills `folder`, which is empty. Its bytes are the same for any pool."""
    with local_files(paths, reading.encoding) as files:
        size = sum(part.path.stat().st_size for file in files for part in file.parts or [file])
        pool = (pool or WorkerPool()).at_most(min(1 + size // _WORKER_BYTES, _MOST_WORKERS))
        return shard_opened(
            [open_table(file, reading) for file in files], folder, reading, sharding, progress, pool
        )


def shard_opened(
    tables: Sequence[Table],
    folder: Path,
    reading: Reading,
    sharding: Sharding,
    progress: Progress,
    pool: WorkerPool,
) -> Summary:
    tables, roles = _as_one(tables, reading)
    column_order = tables[0].names
    if not reading.dense:
        tables, roles = _with_rare_features_gathered(tables, roles)
    with progress("reading rows", None) as advance:
        inferred, spills, notes = _first_pass(tables, roles, folder, pool, advance)
    schema, assumptions = infer_schema(inferred, column_order)
    class_counts = _class_counts(schema, inferred.label_texts, inferred.label.counts)
    partitioner = Partitioner(sharding, schema.layout, class_counts)
    with progress("sharding", inferred.rows) as advance:
        second = _SecondPass(tables, spills, schema, assumptions, partitioner, inferred.rows, pool)
        entries, groups, samples = second.run(folder, advance)
    counted = entries, tuple(class_counts.tolist()), 0 < len(groups) < MANY_GROUPS
    id_type = str(inferred.table.types.get(schema.id or "", "")) or None
    manifest = Manifest(schema, partitioner.partition, *counted, tuple(assumptions.empty), id_type)
    if pool.rank == 0:
        manifest.write(folder)
    assumptions.notes = [*notes, *assumptions.notes, *leak_notes(assumptions.ids, samples)]
    return summarise(manifest, inferred, assumptions)


def _as_one(tables: Sequence[Table], reading: Reading) -> tuple[list[Table], Roles]:
    """The tables with the same names for the same columns, and those columns' roles."""
    first, later = with_features_of(tables[0], tables), tables[1:]
    roles = assign_roles(first, reading)
    optional = {*roles.ignored, unnamed(len(first.names) - 1)} - {roles.label}
    needed = [name for name in first.names if name not in optional]
    for table in later:
        known = {*table.find(first.names).values(), unnamed(len(table.names) - 1)}
        if extra := [name for name in table.names if name not in known]:
            raise UserError(
                f"{table.source} has the column {listed(extra)}, which {first.source} lacks. Give the files "
                "the same columns, or name this one first and --ignore what the others lack."
            )
    return [first, *(table.select(table.require(needed, f"{first.source} has")) for table in later)], roles


def _with_rare_features_gathered(tables: Sequence[Table], roles: Roles) -> tuple[Sequence[Table], Roles]:
    """A column whose kind the user has named stays apart."""
    named = roles.numeric | roles.categorical | roles.sequence
    features = rare_features(tables[0], [name for name in roles.attributes if name not in named])
    if not features or BUNDLED in tables[0].names:
        return tables, roles
    rare = set(features)
    tables = [
        gathered(table, features, [name for name in table.names if name not in rare]) for table in tables
    ]
    return tables, replace(
        roles, attributes=(*(name for name in roles.attributes if name not in rare), BUNDLED)
    )


def _first_pass(
    tables: Sequence[Table], roles: Roles, folder: Path, pool: WorkerPool, advance: Advance
) -> tuple[InferredTable, Sequence[SpillFile], list[str]]:
    """Workers divide the columns. Each leaves a spill file of its own. The notes are the readers'."""
    profiled = [*roles.attributes, *roles.numeric & {roles.time}]
    names = dict.fromkeys(filter(None, [*profiled, roles.label, roles.id, roles.weight, roles.group]))
    source = ColumnSource(tables, roles, list(names), pool, advance)

    def work(worker: int) -> tuple[tuple[InferredColumn, ...], SpillFile]:
        profile, spill = profile_columns(source, worker, folder / f"columns-{worker}")
        return tuple(infer_column(profile, name) for name in profile.statistics), spill

    with source.transposed(folder):
        parts, spills = zip(*pool.run(work), strict=True)
    found, (left_out, notes) = {column.name: column for column in chain(*parts)}, source.losses()
    columns = {name: found[name] for name in profiled}
    return InferredTable(tables[0], roles, left_out, columns, found[roles.label]), spills, notes


def _class_counts(schema: Schema, texts: pa.Array, counts: np.ndarray) -> np.ndarray:
    known = (places := Vocabulary(schema.classes).places(texts)) != UNKNOWN
    return np.bincount(places[known], counts[known], len(schema.classes)).astype(np.int64)


@dataclass(frozen=True)
class _SecondPass:
    """Each worker encodes a run of the chunks into a spool, and then writes a run of the shards."""

    tables: Sequence[Table]
    spills: Sequence[SpillFile]  # with the same chunks, in different columns
    schema: Schema
    assumptions: Assumptions
    partitioner: Partitioner
    rows: int
    pool: WorkerPool

    def run(self, folder: Path, advance: Advance) -> tuple[tuple[ShardEntry, ...], set[int], list[IdSample]]:
        """The shards' entries, the rows' groups unless they are many, and a sample of the id columns."""
        before = np.cumsum([np.zeros(len(self.schema.classes), int), *self.pool.run(self._count_classes)], 0)
        encoded = self.pool.run(lambda worker: self._encode(worker, before[worker], folder, advance))
        spools, groups, samples = zip(*encoded, strict=True)
        self.pool.run(lambda worker: Path(self.spills[worker].path).unlink())
        entries = self.pool.run(lambda worker: self._write(worker, spools, folder))
        self.pool.run(lambda worker: Path(spools[worker].path).unlink())
        return tuple(chain(*entries)), set(chain(*groups)), list(chain(*samples))

    def _chunks(self, worker: int) -> Iterator[Chunk]:
        for place in self.pool.until_failure(worker, self.pool.share(worker, len(self.spills[0]))):
            yield SpillFile.read(self.spills, place, self.tables)

    def _count_classes(self, worker: int) -> np.ndarray:
        """In the worker's rows, so that later workers know where the partitioner stands."""
        counts = np.zeros(len(self.schema.classes), np.int64)
        for chunk in self._chunks(worker) if worker + 1 < self.pool.size else ():
            labels = chunk.factorised(self.schema.label)
            counts += _class_counts(self.schema, labels.texts, labels.counts())
        return counts

    def _encode(
        self, worker: int, before: np.ndarray, folder: Path, advance: Advance
    ) -> tuple[Spool, tuple[int, ...], tuple[IdSample, ...]]:
        encoder, partitioner = (
            Encoder(self.schema, time=self.assumptions.time),
            self.partitioner.after(before),
        )
        groups: set[int] = set()
        samples = []

        def batches() -> Iterator[AssignedRows]:
            for chunk in self._chunks(worker):
                rows, names = encoder.rows(chunk), encoder.names(chunk)
                if self.assumptions.ids:
                    samples.append(id_sample(chunk, rows.labels, self.assumptions.ids, self.rows))
                if not (known := rows.labels != UNKNOWN).all():
                    rows, names = rows[known], None if names is None else names.filter(known)
                if rows.groups is not None and len(groups) < MANY_GROUPS:
                    groups.update(np.unique(rows.groups)[:MANY_GROUPS].tolist())
                yield AssignedRows(rows, names, partitioner.assign(rows))
                if worker == 0:
                    advance(len(chunk) * self.pool.size)

        spool = write_spool(folder / f"rows-{worker}", partitioner.shards, batches())
        return spool, tuple(groups), tuple(samples)

    def _write(self, worker: int, spools: Sequence[Spool], folder: Path) -> tuple[ShardEntry, ...]:
        own = self.pool.share(worker, self.partitioner.shards)
        shards = read_spools(spools, self.schema.layout, self.pool.until_failure(worker, own))
        return tuple(write_shard(folder, number, *shard) for number, shard in zip(own, shards, strict=True))
