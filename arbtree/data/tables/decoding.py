"""Shards back to cells, so that they can be encoded in another schema."""

from collections.abc import Iterator, Mapping

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from arbtree.data.rows import Rows
from arbtree.data.schema import ROW_WEIGHT, CategoryColumn, DateColumn, ManyValuedColumn, NumberColumn, Schema
from arbtree.data.store import ShardFolder
from arbtree.data.tables import dates
from arbtree.data.tables.cells import text_hashes
from arbtree.data.tables.numbers import Notation
from arbtree.data.tables.table import Chunk, Table


def shard_table(folder: ShardFolder) -> Table:
    """The folder's columns. Their cells come from `shard_chunk`, which needs no earlier shard."""
    schema = folder.schema
    names = [
        *(column.name for column in schema.columns),
        schema.label,
        schema.id,
        schema.weight or ROW_WEIGHT,
    ]
    return Table(str(folder.path), tuple(dict.fromkeys(filter(None, names))), lambda: iter(()), Notation())


def shard_chunk(folder: ShardFolder, shard: int, table: Table, columns: Mapping[str, str]) -> Chunk:
    """The shard's columns that are the values of `columns`, with its keys as their names."""
    schema, rows, names = folder.schema, folder.read(shard), folder.names(shard)
    cells = {
        schema.id or "": names.to_arrow() if names else pa.nulls(len(rows), pa.string()),
        schema.weight or ROW_WEIGHT: pa.array(rows.weights),
        schema.label: pa.array(schema.classes).take(rows.labels),
        **dict(_attributes(schema, rows)),
    }
    return Chunk(table, {key: cells[name] for key, name in columns.items()}, rows.ids + 1, rows.ids)


def _attributes(schema: Schema, rows: Rows) -> Iterator[tuple[str, pa.Array]]:
    bounds = np.cumsum([len(column.sizes) for column in schema.columns])
    numbers, hashes = iter(rows.numbers.T), iter(() if rows.hashes is None else rows.hashes.T)
    for column, codes in zip(schema.columns, np.split(rows.space.unpack(rows.packed), bounds), strict=False):
        if isinstance(column, DateColumn):
            yield column.name, dates.as_iso(next(numbers))
        elif isinstance(column, NumberColumn):
            yield column.name, pa.array(next(numbers))
        elif isinstance(column, ManyValuedColumn):
            texts = pa.array(column.categories, pa.string())
            yield column.name, texts.take(pc.index_in(next(hashes), pa.array(text_hashes(texts))))
        elif isinstance(column, CategoryColumn):
            places = column.places(codes)
            yield (
                column.name,
                pa.array(column.categories, pa.string()).take(pa.array(places, mask=places < 0)),
            )
        else:
            blank = b"?" if column.length == 1 else b"\x7f"  # for a letter that is missing
            letters = np.frombuffer(blank + column.alphabet.encode(), np.uint8)[codes.T]
            texts = np.ascontiguousarray(letters).view(f"S{column.length}").ravel()
            yield column.name, pa.array(texts).cast(pa.string())
