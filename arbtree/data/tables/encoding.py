"""Chunks of cells to rows in a schema. Sharding and predicting share this, and so code a row alike."""

from collections import Counter
from collections.abc import Sequence
from dataclasses import dataclass, field
from functools import cached_property

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from arbtree.data.rows import Rows
from arbtree.data.schema import (
    MAX_CATEGORIES,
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
    Words,
    as_text,
    by_gist,
    bytes_of,
    flags,
    gist,
    quoted,
    text_hashes,
    tidy,
)
from arbtree.data.tables.numbers import look_like_numbers
from arbtree.data.tables.roles import weights
from arbtree.data.tables.table import Chunk, Table

UNKNOWN = -1  # the place of a text that is missing, or not in a vocabulary
_AS_CATEGORIES = "When training, --categorical takes a column as it is."


@dataclass(frozen=True)
class Vocabulary:
    texts: Sequence[str]

    def places(self, texts: pa.Array) -> np.ndarray:
        """A text that is spelled a little differently still finds its place, if just one fits."""
        places = (
            pc.index_in(texts, self._array).fill_null(UNKNOWN).to_numpy(zero_copy_only=False, writable=True)
        )
        if len(self.texts) != MAX_CATEGORIES:  # else there is no end of texts that were left out
            lost = np.flatnonzero(places == UNKNOWN)
            for place, text in zip(lost, texts.take(lost).to_pylist() if len(lost) else (), strict=True):
                places[place] = UNKNOWN if text is None else self._by_gist.get(gist(text), UNKNOWN)
        return places

    def hashes(self, texts: pa.Array, places: np.ndarray) -> np.ndarray:
        """Of the vocabulary's own spelling, for a text that has a place in it."""
        return np.where(places == UNKNOWN, text_hashes(texts), self._hashes[places])

    @cached_property
    def _hashes(self) -> np.ndarray:
        return text_hashes(self._array)

    @cached_property
    def _array(self) -> pa.Array:
        return pa.array(self.texts, pa.string())

    @cached_property
    def _by_gist(self) -> dict[str, int]:
        place_of = {text: place for place, text in enumerate(self.texts)}
        return {key: place_of[group[0]] for key, group in by_gist(self.texts).items() if len(group) == 1}


@dataclass
class Encoder:
    """Where the schema's label is an empty name, rows get no labels."""

    schema: Schema
    date_formats: Sequence[str] = ()  # to try where a column's own does not fit; with none, it must
    unseen: Counter[str] = field(default_factory=Counter)  # cells whose category the schema lacks, by column
    unknown_labels: Counter[str] = field(default_factory=Counter)  # rows, by label
    # As `unseen`, for a plain CategoryColumn that is full: these may only have been too rare to be listed.
    too_rare: Counter[str] = field(default_factory=Counter)

    def __post_init__(self) -> None:
        self._classes = Vocabulary(self.schema.classes)
        self._vocabularies = {
            column.name: Vocabulary(column.categories)
            for column in self.schema.columns
            if isinstance(column, CategoryColumn)
        }
        self._date_formats: dict[tuple[Table, str], str] = {}

    def rows(self, chunk: Chunk) -> Rows:
        """A label that the schema lacks becomes UNKNOWN."""
        schema = self.schema
        hashes: list[np.ndarray] = []
        packed, numbers = schema.encode([self._values(chunk, column, hashes) for column in schema.columns])
        labels = self._labels(chunk) if schema.label else np.zeros(len(chunk), np.int32)
        groups = _groups(chunk.words(schema.group), chunk.ids) if schema.group else None
        described = labels, weights(chunk, schema.weight), chunk.ids, groups
        return Rows(schema.space, packed, numbers, *described, np.stack(hashes, axis=1) if hashes else None)

    def names(self, chunk: Chunk) -> pa.Array | None:
        if self.schema.id is None:
            return None
        return pc.ascii_trim_whitespace(as_text(chunk.cells[self.schema.id])).fill_null("")

    def _labels(self, chunk: Chunk) -> np.ndarray:
        words = chunk.words(self.schema.label)
        places = self._classes.places(words.texts)
        if len(lost := np.flatnonzero(places == UNKNOWN)):
            for text, count in zip(words.texts.take(lost).to_pylist(), words.counts()[lost], strict=True):
                self.unknown_labels[text] += int(count)
        return places.take(words.places)

    def _values(self, chunk: Chunk, column: Column, hashes: list[np.ndarray]) -> np.ndarray:
        """What the column's `codes` takes. A many-valued column also adds its [row] hashes to `hashes`."""
        match column:
            case DateColumn():
                return self._days(chunk, column)
            case NumberColumn():
                return _numbers(chunk, column.name)
            case SequenceColumn():
                return _letters(chunk, column)
        words, vocabulary = chunk.words(column.name), self._vocabularies[column.name]
        places = vocabulary.places(words.texts)
        unlisted = (places == UNKNOWN) & flags(words.texts.is_valid())
        if isinstance(column, ManyValuedColumn):
            hashes.append(vocabulary.hashes(words.texts, places).take(words.places))
            places[unlisted] = len(column.categories)
        if unlisted.any() and (column.is_complete or not isinstance(column, ManyValuedColumn)):
            counter = self.unseen if column.is_complete else self.too_rare
            counter[column.name] += int(words.counts()[unlisted].sum())
        return places.take(words.places)

    def _days(self, chunk: Chunk, column: DateColumn) -> np.ndarray:
        texts = dates.date_texts(chunk.cells[column.name], chunk.table.notation.missing)
        key = chunk.table, column.name
        if self.date_formats and key not in self._date_formats and texts.null_count < len(texts):
            self._date_formats[key] = self._date_format(chunk.table, column, texts)
        days, strays = dates.days(texts, format := self._date_formats.get(key, column.format))
        if len(strays):
            example = "2024-01-31" if format == dates.ISO else format
            remedy = f"Mend it, or add --date-format FORMAT or --missing TEXT. {_AS_CATEGORIES}"
            raise chunk.fault(column.name, strays[0], f"is no date like {example}. {remedy}")
        return days

    def _date_format(self, table: Table, column: DateColumn, texts: pa.Array) -> str:
        """A file's first dates settle it."""
        usual = table.notation.date_format or column.format
        fitting = dates.readings(texts, [usual]) or dates.readings(texts, [column.format, *self.date_formats])
        if len(fitting) > 1:
            raise dates.unclear(table.source, column.name, fitting)
        return next(iter(fitting), usual)


def _numbers(chunk: Chunk, name: str) -> np.ndarray:
    numbers, strays = chunk.table.notation.numbers(chunk.cells[name])
    if not len(strays):
        return numbers
    row, text = strays[0], chunk.cells[name][strays[0]].as_py().strip()
    if look_like_numbers(pa.array([text]))[0]:
        fault = "has a mark that is unclear, or unlike other numbers'. Add --decimal '.' or --decimal ','"
    elif chunk.ids[row] == 0 and chunk.table.header_guessed:
        fault = "is no number. If this row is the header, add --skip N; else mend it, or add --missing TEXT"
    else:
        fault = f"is no number, in a column of numbers. Mend it, or add --missing {quoted(text)}"
    raise chunk.fault(name, row, f"{fault}. {_AS_CATEGORIES}")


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


def _groups(words: Words, ids: np.ndarray) -> np.ndarray:
    """A hash of each name. A row without one is a group of its own."""
    hashes = text_hashes(words.texts).take(words.places)
    return np.where(hashes == 0, ids, hashes & np.iinfo(np.int64).max)
