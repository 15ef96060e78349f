"""Tables to a shard folder, in two passes: one for the schema, and one to encode and partition the rows."""

import tempfile
from collections.abc import Callable, Iterator, Sequence
from contextlib import AbstractContextManager
from pathlib import Path

import numpy as np

from arbtree.data.rows import MANY_GROUPS
from arbtree.data.schema import Schema
from arbtree.data.shard_writer import AssignedRows, write_shards
from arbtree.data.splits.partition import Partitioner
from arbtree.data.store import Manifest
from arbtree.data.tables.cells import listed, natural_order
from arbtree.data.tables.encoding import Encoder
from arbtree.data.tables.inference.id_leaks import IdLeakCheck
from arbtree.data.tables.inference.kinds import infer_schema
from arbtree.data.tables.inference.profile import Profile, profile_tables
from arbtree.data.tables.inference.roles import Roles, assign_roles
from arbtree.data.tables.inference.spill import SpillFile
from arbtree.data.tables.readers.formats import local_files, open_table
from arbtree.data.tables.reading import Reading, Sharding
from arbtree.data.tables.summary import Summary, summarise
from arbtree.data.tables.table import Chunk, Table, unnamed
from arbtree.data.tables.vocabulary import UNKNOWN, Vocabulary
from arbtree.errors import UserError

Progress = Callable[[str, float | None], AbstractContextManager[Callable[[float], None]]]


def shard_tables(
    paths: Sequence[Path], folder: Path, reading: Reading, sharding: Sharding, progress: Progress
) -> Summary:
    """Fills `folder`, which is empty."""
    with tempfile.TemporaryFile(dir=folder) as file:
        spill = SpillFile(file)
        with local_files(paths, reading.encoding) as files, progress("reading rows", None) as advance:
            tables = [open_table(file, reading) for file in files]
            profile = profile_tables(*_as_one(tables, reading), spill, advance)
        schema, assumptions = infer_schema(profile)
        class_counts = _class_counts(profile, schema)
        partitioner = Partitioner(sharding, schema.layout, class_counts)
        leak_check = IdLeakCheck(assumptions.ids, profile.rows)
        with progress("sharding", profile.rows) as advance:
            groups: set[int] = set()
            batches = _assigned(
                spill.drain(),
                Encoder(schema, time=assumptions.time),
                partitioner,
                leak_check,
                groups,
                advance,
            )
            entries = write_shards(folder, partitioner.shards, schema.layout, batches)
    counted = entries, tuple(class_counts.tolist()), 0 < len(groups) < MANY_GROUPS
    id_type = str(profile.table.types.get(schema.id or "", "")) or None
    manifest = Manifest(schema, partitioner.partition, *counted, tuple(assumptions.empty), id_type)
    manifest.write(folder)
    assumptions.notes[:0] = [note for table in tables for note in table.notes]
    assumptions.notes += leak_check.notes()
    return summarise(manifest, profile, assumptions)


def _as_one(tables: Sequence[Table], reading: Reading) -> tuple[list[Table], Roles]:
    """The tables with the same names for the same columns, and those columns' roles."""
    first, *later = tables
    if later and all(table.sparse for table in tables):
        features = natural_order({name for table in tables for name in table.names[:-1]})
        first = first.select({name: name for name in (*features, first.names[-1])})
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


def _class_counts(profile: Profile, schema: Schema) -> np.ndarray:
    texts, counts = profile.labels.counted()
    places = Vocabulary(schema.classes).places(texts)
    return np.bincount(places[places != UNKNOWN], counts[places != UNKNOWN]).astype(np.int64)


def _assigned(
    chunks: Iterator[Chunk],
    encoder: Encoder,
    partitioner: Partitioner,
    leak_check: IdLeakCheck,
    groups: set[int],
    advance: Callable[[float], None],
) -> Iterator[AssignedRows]:
    """Adds the rows' groups to `groups`, until there are many."""
    for chunk in chunks:
        rows, names = encoder.rows(chunk), encoder.names(chunk)
        leak_check.add(chunk, rows.labels)
        if not (known := rows.labels != UNKNOWN).all():
            rows, names = rows[known], None if names is None else names.filter(known)
        if rows.groups is not None and len(groups) < MANY_GROUPS:
            groups.update(np.unique(rows.groups).tolist())
        yield AssignedRows(rows, names, partitioner.assign(rows))
        advance(len(chunk))
