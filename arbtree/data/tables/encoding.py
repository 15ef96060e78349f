"""Chunks of cells to rows in a schema. Sharding and predicting share this, and so code a row alike."""

from collections import Counter
from collections.abc import Sequence
from dataclasses import dataclass, field, replace
from functools import lru_cache

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from arbtree.data.rows import Rows
from arbtree.data.schema import (
    BundledColumn,
    CategoryColumn,
    Column,
    DateColumn,
    ManyValuedColumn,
    NumberColumn,
    Schema,
    SequenceColumn,
)
from arbtree.data.tables import dates
from arbtree.data.tables.cells import (
    TRUTHS,
    Factorised,
    as_text,
    bytes_of,
    flags,
    normal_form,
    text_hashes,
    tidy,
)
from arbtree.data.tables.date_reader import no_date, read_dates
from arbtree.data.tables.inference.roles import weights
from arbtree.data.tables.number_reader import NumberReader, other_unit
from arbtree.data.tables.numbers import TIME_UNITS, is_optional
from arbtree.data.tables.sparse import Entries
from arbtree.data.tables.table import Chunk, Table
from arbtree.data.tables.vocabulary import UNKNOWN, Vocabulary
from arbtree.errors import UserError

_shared_vocabulary = lru_cache(256)(Vocabulary)  # a service makes an Encoder for each request


@dataclass
class Encoder:
    """Where the schema's label is an empty name, rows get no labels."""

    schema: Schema
    date_formats: Sequence[str] = ()  # to try where a column's own does not fit; with none, it must
    unseen: Counter[str] = field(default_factory=Counter)  # cells whose category the schema lacks, by column
    unknown_labels: Counter[str] = field(default_factory=Counter)  # rows, by label
    # As `unseen`, for a plain CategoryColumn that is full: these may only have been too rare to be listed.
    too_rare: Counter[str] = field(default_factory=Counter)
    time: NumberColumn | None = None  # without it, the schema's time is the file's order

    def __post_init__(self) -> None:
        self._classes = Vocabulary(self.schema.classes)
        self._vocabularies = {
            column.name: _shared_vocabulary(column.categories)
            for column in self.schema.columns
            if isinstance(column, CategoryColumn)
        }
        self._readers: dict[tuple[Table, str], NumberReader] = {}
        self._feature_places: dict[Table, np.ndarray] = {}

    def rows(self, chunk: Chunk) -> Rows:
        """A label that the schema lacks becomes UNKNOWN."""
        schema = self.schema
        hashes: list[np.ndarray] = []
        packed, numbers = schema.encode([self._values(chunk, column, hashes) for column in schema.columns])
        labels = self._labels(chunk) if schema.label else np.zeros(len(chunk), np.int32)
        groups = _groups(chunk.factorised(schema.group), chunk.ids) if schema.group else None
        described = labels, weights(chunk, schema.weight), chunk.ids, groups
        stacked, times = np.stack(hashes, axis=1) if hashes else None, self._times(chunk)
        return Rows(schema.layout, packed, numbers, *described, stacked, times=times)

    def names(self, chunk: Chunk) -> pa.Array | None:
        if self.schema.id is None:
            return None
        return pc.ascii_trim_whitespace(as_text(chunk.cells[self.schema.id])).fill_null("")

    def _times(self, chunk: Chunk) -> np.ndarray | None:
        if not self.time:
            return chunk.ids.astype(float) if self.schema.time else None
        times = np.array(self._values(chunk, self.time, []), float)
        if len(gaps := np.flatnonzero(~np.isfinite(times))):
            raise chunk.fault(self.time.name, gaps[0], "is no time. With --time, every row needs one.")
        return times

    def _labels(self, chunk: Chunk) -> np.ndarray:
        distinct = chunk.factorised(self.schema.label)
        places = self._classes.places(distinct.texts)
        if len(lost := np.flatnonzero(places == UNKNOWN)):
            for text, count in zip(
                distinct.texts.take(lost).to_pylist(), distinct.counts()[lost], strict=True
            ):
                self.unknown_labels[text] += int(count)
        return places.take(distinct.places)

    def _values(self, chunk: Chunk, column: Column, hashes: list[np.ndarray]) -> np.ndarray:
        """What the column's `codes` takes. A many-valued column also adds its [row] hashes to `hashes`."""
        match column:
            case DateColumn():
                return self._days(chunk, column)
            case NumberColumn():
                return self._numbers(chunk, column)
            case BundledColumn():
                return self._bundles(chunk, column)
            case SequenceColumn():
                return _letters(chunk, column)
        distinct, vocabulary = chunk.factorised(column.name), self._vocabularies[column.name]
        texts = vocabulary.respelled(distinct.texts)
        places = vocabulary.places(texts)
        unlisted = (places == UNKNOWN) & flags(distinct.texts.is_valid())
        if isinstance(column, ManyValuedColumn):
            hashes.append(vocabulary.hashes(texts, places).take(distinct.places))
            places[unlisted] = len(column.categories)
        if unlisted.any() and (column.is_complete or not isinstance(column, ManyValuedColumn)):
            counter = self.unseen if column.is_complete else self.too_rare
            counter[column.name] += int(distinct.counts()[unlisted].sum())
        return places.take(distinct.places)

    def _numbers(self, chunk: Chunk, column: NumberColumn) -> np.ndarray:
        name, key = column.name, (chunk.table, column.name)
        if key not in self._readers:
            self._readers[key] = NumberReader(chunk.table, name, column.decimal)
        reader = self._readers[key]
        try:
            numbers, units = reader.read(chunk)
        except UserError:
            if column.edges.tolist() not in ([], [0.5]):  # as for a column of 0 and 1
                raise
            numbers, units = reader.read(replace(chunk, cells={name: _as_digits(chunk.factorised(name))}))
        if reader.doubt:
            raise reader.doubt
        for unit, row in units.items():
            is_time = unit in TIME_UNITS and column.unit in TIME_UNITS
            if not (unit in ("", column.unit) or is_time or (is_optional(unit) and not column.unit)):
                raise other_unit(chunk, name, row, column.unit)
        return numbers

    def _bundles(self, chunk: Chunk, column: BundledColumn) -> np.ndarray:
        if (table := chunk.table) not in self._feature_places:
            found = pc.index_in(pa.array(table.features), pa.array(column.features))
            self._feature_places[table] = found.fill_null(-1).to_numpy()
        entries = Entries.of(chunk.cells[column.name]).renumbered(self._feature_places[table])
        return column.bundle(*entries, len(chunk))

    def _days(self, chunk: Chunk, column: DateColumn) -> np.ndarray:
        if self.date_formats:
            return read_dates(chunk, column, self.date_formats)
        days, invalid = dates.days(
            dates.date_texts(chunk.cells[column.name], chunk.table.notation.missing), column.format
        )
        if len(invalid):
            raise no_date(chunk, column.name, invalid[0], column.format)
        return days


def _as_digits(distinct: Factorised) -> pa.Array:
    """The cells with 1 for the likes of `true` and `yes`, and 0 for their opposites."""
    texts = [text and str(TRUTHS.get(normal_form(text), text)) for text in distinct.texts.to_pylist()]
    return pa.array(texts, pa.string()).take(distinct.places)


def _letters(chunk: Chunk, column: SequenceColumn) -> np.ndarray:
    texts = tidy(chunk.cells[column.name], chunk.table.notation.missing)
    letters, offsets = bytes_of(texts.fill_null("\0" * column.length) if texts.null_count else texts)
    if len(faults := np.flatnonzero((lengths := np.diff(offsets)) != column.length)):
        raise chunk.fault(
            column.name,
            faults[0],
            f"has {lengths[faults[0]]:,} letters, where the sequences have {column.length:,}. "
            "Cut them or pad them with N to one length, or name the text for no sequence with --missing.",
        )
    return letters.reshape(-1, column.length)


def _groups(distinct: Factorised, ids: np.ndarray) -> np.ndarray:
    """A hash of each name. A row without one is a group of its own."""
    hashes = text_hashes(distinct.texts).take(distinct.places)
    return np.where(hashes == 0, ids, hashes & np.iinfo(np.int64).max)
