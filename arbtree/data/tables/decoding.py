"""Shards back to cells, so that they can be encoded in a model's schema as their table would be."""

from collections.abc import Iterator, Mapping
from contextlib import suppress
from dataclasses import replace

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from arbtree import codec
from arbtree.data.rows import Rows
from arbtree.data.schema import (
    ROW_WEIGHT,
    CategoryColumn,
    Column,
    DateColumn,
    ManyValuedColumn,
    NumberColumn,
    Schema,
    SequenceColumn,
)
from arbtree.data.store import ShardFolder
from arbtree.data.tables import dates
from arbtree.data.tables.cells import NO_TEXT, text_hashes
from arbtree.data.tables.losses import left_out, losses, taken_for_missing
from arbtree.data.tables.numbers import Notation
from arbtree.data.tables.table import Chunk, Table
from arbtree.errors import UserError

_UNKNOWN = "\x7f"  # stands for a letter that is missing, and for a value of which only the hash is known


class Decoder:
    """Refuses shards that have lost something which would change the model's answers."""

    def __init__(self, folder: ShardFolder, model: Schema) -> None:
        own = folder.schema
        self.folder, self._model = folder, model
        if (own.bundled or model.bundled) and not has_coding(own, model):
            raise UserError(
                f"{folder.path} and the model bundle rare features differently. Name the table itself."
            )
        empty = [NumberColumn(name, np.empty(0)) for name in folder.manifest.empty]
        held = {column.name: column for column in (*own.columns, *empty)}
        names = dict.fromkeys(filter(None, [*held, own.label, own.id, own.weight or ROW_WEIGHT]))
        # Its cells come from `chunk`, which needs no earlier shard.
        self.table = Table(
            str(folder.path),
            tuple(names),
            lambda _: iter(()),
            Notation(model.missing),
            types=_id_type(folder),
        )
        source = replace(self.table, names=tuple(names | dict.fromkeys(own.column_order)))
        found = source.find([column.name for column in model.columns])
        self._wanted = {found[column.name]: column for column in model.columns if column.name in found}
        only_here = [text for text in own.missing if text not in model.missing]
        self._losses = []
        for name, wanted in self._wanted.items():
            if name not in names:
                raise left_out(name, wanted).error(source.source, name)
            if name in held:
                _check_width(folder, held[name], wanted)
                lost = *losses(held[name], wanted), *taken_for_missing(only_here, wanted)
                self._losses += [(name, loss) for loss in lost]

    def chunk(self, shard: int, columns: Mapping[str, str]) -> Chunk:
        """The shard's columns that are the values of `columns`, with its keys as their names."""
        schema, rows, names = self.folder.schema, self.folder.read(shard), self.folder.names(shard)
        cells = {
            **dict.fromkeys([schema.id or "", *self.folder.manifest.empty], pa.nulls(len(rows), pa.string())),
            **({schema.id or "": names.to_arrow().cast(pa.string())} if names else {}),
            schema.weight or ROW_WEIGHT: pa.array(rows.weights),
            schema.label: pa.array(schema.classes).take(rows.labels),
            **dict(self._attributes(rows)),
        }
        for name, loss in self._losses:
            if loss.touches(cells[name]):
                raise loss.error(self.table.source, name)
        return Chunk(self.table, {key: cells[name] for key, name in columns.items()}, rows.ids + 1, rows.ids)

    def with_hashes(self, shard: int, rows: Rows) -> Rows:
        """`rows`, which were encoded from the shard's `chunk`, with the hashes of its unlisted values."""
        if rows.hashes is None or (own := self.folder.read(shard)).hashes is None:
            return rows
        hashes, unknown = rows.hashes.copy(), text_hashes(pa.array([_UNKNOWN]))[0]
        own_hashes = own.hashes[np.isin(own.ids, rows.ids)]
        places = {name: place for place, name in enumerate(_many_valued(self._model))}
        for name, column in zip(_many_valued(self.folder.schema), own_hashes.T, strict=True):
            if name in self._wanted and (place := places.get(self._wanted[name].name)) is not None:
                np.copyto(hashes[:, place], column, where=hashes[:, place] == unknown)
        return replace(rows, hashes=hashes)

    def _attributes(self, rows: Rows) -> Iterator[tuple[str, pa.Array]]:
        columns = self.folder.schema.columns
        bounds = np.cumsum([len(column.sizes) for column in columns])
        numbers, hashes = iter(rows.numbers.T), iter(() if rows.hashes is None else rows.hashes.T)
        for column, codes in zip(columns, np.split(rows.layout.unpack(rows.packed), bounds), strict=False):
            match column:
                case DateColumn():
                    cells = _dates(column, next(numbers), self._model.missing)
                case NumberColumn():
                    cells = pa.array(next(numbers), from_pandas=True)
                case ManyValuedColumn():
                    known = column.categories + getattr(self._wanted.get(column.name), "categories", ())
                    cells = _hashed(pa.array(known, pa.string()), next(hashes))
                case CategoryColumn():
                    places = column.places(codes)
                    cells = pa.array(column.categories, pa.string()).take(pa.array(places, mask=places < 0))
                case SequenceColumn():
                    cells = _letters(column, codes)
            yield column.name, cells


def has_coding(own: Schema, other: Schema) -> bool:
    """Whether two schemas agree in all that decides a row's codes, so that shards of one serve the other."""
    first, second = (
        codec.encode((each.columns, each.classes, tuple(sorted(set(each.missing))))) for each in (own, other)
    )
    return first == second


def _id_type(folder: ShardFolder) -> dict[str, pa.DataType]:
    """A type that has no short name, such as a decimal, comes out as text."""
    if not (folder.schema.id and folder.manifest.id_type):
        return {}
    with suppress(ValueError):
        return {folder.schema.id: pa.type_for_alias(folder.manifest.id_type)}
    return {folder.schema.id: pa.string()}


def _check_width(folder: ShardFolder, own: Column, wanted: Column) -> None:
    if isinstance(own, SequenceColumn) and isinstance(wanted, SequenceColumn) and own.length != wanted.length:
        raise UserError(
            f"{folder.path} holds {own.length:,} letters a row, and the model takes {wanted.length:,}. "
            f"For a genome, run `arbtree sites` with --width {wanted.length}."
        )


def _many_valued(schema: Schema) -> list[str]:
    return [column.name for column in schema.columns if isinstance(column, ManyValuedColumn)]


def _dates(column: DateColumn, days: np.ndarray, missing: tuple[str, ...]) -> pa.Array:
    """They come back in another spelling, so those that the model takes for missing are known by value."""
    if missing:
        days = np.where(np.isin(days, dates.days(pa.array(missing), column.format)[0]), np.nan, days)
    return dates.as_iso(days)


def _hashed(texts: pa.Array, hashes: np.ndarray) -> pa.Array:
    found = texts.take(pc.index_in(hashes, pa.array(text_hashes(texts))))
    return pc.if_else(hashes == 0, NO_TEXT, found.fill_null(_UNKNOWN))


def _letters(column: SequenceColumn, codes: np.ndarray) -> pa.Array:
    letters = np.frombuffer((_UNKNOWN + column.alphabet).encode(), np.uint8)[codes.T]
    texts = np.ascontiguousarray(letters).view(f"S{column.length}").ravel()
    return pa.array(texts, mask=~codes.any(axis=0)).cast(pa.string())
