"""A table or a shard folder, as batches of rows in a model's schema."""

from collections import Counter
from collections.abc import Iterator, Mapping, Sequence
from contextlib import contextmanager
from dataclasses import dataclass, replace
from itertools import islice
from pathlib import Path

import pyarrow as pa
import pyarrow.compute as pc

from arbtree.data.outputs.typed import UNDECLARED
from arbtree.data.rows import Rows, by_id, concatenate
from arbtree.data.schema import MAX_CATEGORIES, ROW_WEIGHT, Schema
from arbtree.data.store import ShardFolder, is_shard_folder
from arbtree.data.tables import dates
from arbtree.data.tables.cells import NO_TEXT, as_text
from arbtree.data.tables.decoding import Decoder, has_coding
from arbtree.data.tables.encoding import Encoder
from arbtree.data.tables.inference.roles import usable
from arbtree.data.tables.numbers import NOT_AVAILABLE, are_numbers
from arbtree.data.tables.readers.files import File
from arbtree.data.tables.readers.formats import local_files, open_table
from arbtree.data.tables.readers.gathering import gathered
from arbtree.data.tables.reading import Reading
from arbtree.data.tables.table import Chunk, Scan, Table, chunks
from arbtree.errors import UserError

TOO_RARE = (
    f"this model keeps only a column's {MAX_CATEGORIES:,} most frequent categories, and one trained again "
    "would keep all. Those that were too rare, or are new, count as missing"
)


@dataclass(frozen=True)
class Batch:
    rows: Rows  # a label that the model does not know is encoding.UNKNOWN
    names: pa.Table  # the id columns, as text


class Stream:
    """Batches come in the file's order, or one for each shard. The counts cover the batches taken so far."""

    def __init__(self, source: Table | Decoder, schema: Schema, reading: Reading) -> None:
        table, folder = (source, None) if isinstance(source, Table) else (source.table, source.folder)
        self._source, self._table, self._schema, self._reading = source, table, schema, reading
        self.folder = folder
        self._is_encoded = bool(folder and has_coding(folder.schema, schema))
        self._attributes = table.require(() if self._is_encoded else schema.inputs, "the model needs")
        own = folder.schema if folder else schema  # a folder knows its columns' roles
        self._label, self._weight = table.label or own.label, own.weight
        ids = [self._column(given, "--id", [own.id]) for given in [*reading.id] or (None,)]
        self.ids = pa.schema({name: table.types.get(name, UNDECLARED) for name in ids if name})
        self.shards: Sequence[int] = range(len(folder.sizes) if folder else 0)  # those to be read
        self.notes = list(table.notes)
        self.unseen: Counter[str] = Counter()  # cells whose category the model has not met, by column
        self.too_rare: Counter[str] = Counter()  # the same, where the model lists only frequent categories
        self.unknown_labels: Counter[str] = Counter()  # rows, by label
        self.left_out: Counter[str] = Counter()  # rows, by reason
        self.rows_without_values = 0

    def unlabelled(self) -> Iterator[Batch]:
        return self._batches("", None)

    def labelled(self) -> Iterator[Batch]:
        """As `unlabelled`, with labels and weights, and without the rows that lack either."""
        label = self._column(self._reading.label, "--label", [self._label])
        if label is None:
            raise UserError(
                f"{self._table.source} lacks the label column {self._label!r}. Name its own with --label."
            )
        weight = self._column(self._reading.weight, "--weight", [self._weight, ROW_WEIGHT])
        return self._batches(label, weight)

    def rows_of_known_classes(self) -> Rows:
        """All the `labelled` rows at once, without those whose label the schema lacks."""
        parts = [batch.rows[batch.rows.labels >= 0] for batch in self.labelled()]
        if not any(parts):
            raise UserError(
                f"{self._table.source} has no row with a label that the data has. Spell them alike."
            )
        return by_id(concatenate(parts))

    def _column(self, given: str | None, option: str, usual: Sequence[str | None]) -> str | None:
        if given is not None:
            return self._table.column(given, option)
        found = self._table.find([name for name in usual if name])
        return next((found[name] for name in usual if name in found), None)

    def _batches(self, label: str, weight: str | None) -> Iterator[Batch]:
        if self.folder and self._is_encoded:
            for shard in self.shards:
                names = self.folder.names(shard)
                cells = {name: names.to_arrow() for name in self.ids.names if names}
                yield Batch(self.folder.read(shard), self._names(cells))
            return
        schema = replace(self._schema, label=label, id=None, weight=weight, group=None, time=None)
        encoder = Encoder(schema, dates.FORMATS, self.unseen, self.unknown_labels, self.too_rare)
        columns = {name: name for name in (label, weight, *self.ids.names) if name} | self._attributes
        is_numeric = bool(label) and are_numbers(pa.array(schema.classes), self._table.notation)
        no_labels = NOT_AVAILABLE if is_numeric else ()

        def encoded(chunk: Chunk) -> Batch:
            kept = usable(chunk, label, weight, self.left_out, no_labels) if label else chunk
            rows = encoder.rows(kept)
            self.rows_without_values += int((~rows.packed[rows.packed[:, 0] == 0].any(axis=1)).sum())
            return Batch(rows, self._names(kept.cells))

        if isinstance(self._source, Table):
            table = self._source.select(columns)
            if schema.bundled:
                rare = set(schema.bundled) - {label, weight, *self.ids.names}
                table = gathered(table, schema.bundled, [name for name in columns if name not in rare])
            yield from map(encoded, chunks([table], scan := Scan()))
            self.notes += scan.notes()
            return
        for shard in self.shards:
            batch = encoded(self._source.chunk(shard, columns))
            yield replace(batch, rows=self._source.with_hashes(shard, batch.rows))

    def _names(self, cells: Mapping[str, pa.Array]) -> pa.Table:
        """Text files and shards know no padding, and no other way to say "missing" than an empty cell."""
        names = {}
        for field in self.ids:
            texts = as_text(cells[field.name])
            if self.folder or field.type == UNDECLARED:
                texts = pc.ascii_trim_whitespace(texts)
                texts = pc.if_else(pc.equal(texts, ""), NO_TEXT, texts)
            names[field.name] = texts
        return pa.table(names)


@contextmanager
def open_stream(data: Path, schema: Schema, reading: Reading) -> Iterator[Stream]:
    if is_shard_folder(data):
        yield Stream(Decoder(ShardFolder(data), schema), schema, reading)
        return
    with local_files([data], reading.encoding) as (file,):
        reading = replace(reading, missing=schema.missing + reading.missing)
        yield Stream(_open_like(file, schema, reading), schema, reading)


def _open_like(file: File, schema: Schema, reading: Reading) -> Table:
    """Without a header, a file has the training data's columns in their order, or those less the label."""
    attributes = list(schema.inputs)
    table = open_table(file, reading if schema.header else replace(reading, no_header=True))
    if table.header:
        return table
    if not reading.no_header and _first_row(table) >= set(attributes):
        return open_table(file, reading)
    order = schema.column_order or (*filter(None, [schema.id]), *attributes, schema.label)
    for names in (order, [name for name in order if name != schema.label], attributes):
        if len(names) == len(table.names):
            return replace(table, names=tuple(names))
    raise UserError(
        f"{file.source} has {len(table.names):,} columns and no header, and the training data had "
        f"{len(order):,}. Give it the same columns in the same order, with or without the label."
    )


def _first_row(table: Table) -> set[str]:
    return {cells[0].as_py() for chunk in islice(chunks([table]), 1) for cells in chunk.cells.values()}
