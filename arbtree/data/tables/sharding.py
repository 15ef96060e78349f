"""Tables to a shard folder, in two readings: one for the schema, and one to encode and deal the rows."""

from collections import Counter
from collections.abc import Callable, Iterator, Sequence
from contextlib import AbstractContextManager
from pathlib import Path

import numpy as np

from arbtree.data.partition import Dealer
from arbtree.data.schema import Schema
from arbtree.data.spool import Dealt, write_shards
from arbtree.data.store import Manifest
from arbtree.data.tables.encoding import UNKNOWN, Encoder, Vocabulary
from arbtree.data.tables.formats import local_files, open_table
from arbtree.data.tables.inference import infer_schema
from arbtree.data.tables.reading import Reading, Sharding
from arbtree.data.tables.roles import NO_LABEL, Roles, assign_roles
from arbtree.data.tables.summary import Summary
from arbtree.data.tables.survey import Survey, survey, usable_chunks
from arbtree.data.tables.table import Table, unnamed

Progress = Callable[[str, float | None], AbstractContextManager[Callable[[float], None]]]


def shard_tables(
    paths: Sequence[Path], folder: Path, reading: Reading, sharding: Sharding, progress: Progress
) -> Summary:
    """Fills `folder`, which is empty."""
    with local_files(paths, reading.encoding) as files:
        tables = [open_table(file, reading) for file in files]
        roles = assign_roles(tables[0], reading)
        tables[1:] = [_as_first(table, tables[0], roles) for table in tables[1:]]
        with progress("Reading rows", None) as advance:
            surveyed = survey(tables, roles, advance)
        schema, findings = infer_schema(surveyed)
        class_counts = _class_counts(surveyed, schema)
        dealer = Dealer(sharding, schema.space, class_counts)
        with progress("Sharding", surveyed.rows) as advance:
            batches = _dealt(tables, roles, Encoder(schema, Counter(), Counter()), dealer, advance)
            entries = write_shards(folder, dealer.shards, schema.space, batches)
    manifest = Manifest(schema, dealer.partition, entries)
    manifest.write(folder)
    gaps = {column.name: surveyed.rows - surveyed.tallies[column.name].filled for column in schema.columns}
    ids = [name for name in findings.ids if name != schema.id]
    left_out = {"ignored": list(roles.ignored), "ids": ids, "empty": findings.empty}
    return Summary(
        manifest,
        dict(zip(schema.classes, class_counts.tolist(), strict=True)),
        {name: int(count) for name, count in gaps.items() if count},
        dict(surveyed.left_out + Counter({NO_LABEL: surveyed.rows - int(class_counts.sum())})),
        {reason: names for reason, names in left_out.items() if names},
        [*(note for table in tables for note in table.notes), *findings.notes],
    )


def _as_first(table: Table, first: Table, roles: Roles) -> Table:
    """A later file, with the first one's names for its columns."""
    optional = {*roles.ignored, unnamed(len(first.names) - 1)} - {roles.label}
    wanted = [name for name in first.names if name not in optional]
    return table.select(table.require(wanted, f"{first.source} has"))


def _class_counts(surveyed: Survey, schema: Schema) -> np.ndarray:
    texts, counts = surveyed.labels.counted()
    places = Vocabulary(schema.classes).places(texts)
    return np.bincount(places[places != UNKNOWN], counts[places != UNKNOWN]).astype(np.int64)


def _dealt(
    tables: Sequence[Table], roles: Roles, encoder: Encoder, dealer: Dealer, advance: Callable[[float], None]
) -> Iterator[Dealt]:
    for chunk in usable_chunks(tables, roles, Counter()):
        rows, names = encoder.rows(chunk), encoder.names(chunk)
        if not (known := rows.labels != UNKNOWN).all():
            rows, names = rows[known], None if names is None else names.filter(known)
        yield Dealt(rows, names, dealer.deal(rows))
        advance(len(chunk))
