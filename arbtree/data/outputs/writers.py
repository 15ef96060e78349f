"""A table as CSV, TSV or Parquet. Any rank encodes a batch; the leader joins the pieces.

Batches hold ids and labels as text. The schema that goes with them has the types that their source declared.
"""

import csv
import io
import itertools
import tempfile
from collections.abc import Iterable, Iterator, Mapping, Sequence
from contextlib import contextmanager
from dataclasses import dataclass
from pathlib import Path
from typing import IO, Protocol

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
from xopen import xopen

from arbtree.codec import Bytes, stored
from arbtree.data.outputs.typed import TEXT, holds_ids, id_types, typed

_FORMULA = r"^[=+\-@\t\r]"
_NUMBER = r"((\d+|\d{1,3}([.,]\d{3})+)([.,]\d*)?|[.,]\d+)([eE][+-]?\d+)?%?"
_HARMLESS = rf"^[+-]([\pL\pM\pN_]*|{_NUMBER})$"  # no operator or bracket, so it can call nothing
_LONGEST_HEADER = 1 << 20  # characters


@stored("encoded batch")
@dataclass(frozen=True, eq=False)
class Piece:
    data: Bytes
    escaped: int = 0  # cells that got a leading apostrophe

    @classmethod
    def of(cls, table: pa.Table) -> "Piece":
        """In Arrow's own stream format."""
        with pa.ipc.new_stream(stream := pa.BufferOutputStream(), table.schema) as writer:
            writer.write(table)
        return cls(np.frombuffer(stream.getvalue(), np.uint8))

    def table(self) -> pa.Table:
        return pa.ipc.open_stream(pa.py_buffer(self.data)).read_all()


class Format(Protocol):
    def encode(self, table: pa.Table) -> Piece: ...

    def write(self, schema: pa.Schema, pieces: Iterable[Piece], file: IO[bytes]) -> int:
        """Returns the number of cells that were escaped."""

    def column_names(self, path: Path) -> list[str]: ...


@dataclass(frozen=True)
class Delimited:
    """Spreadsheets open it, so a text that they would run as a formula gets a leading apostrophe."""

    separator: str

    def encode(self, table: pa.Table) -> Piece:
        return self._lines([column.combine_chunks() for column in table.columns])

    def write(self, schema: pa.Schema, pieces: Iterable[Piece], file: IO[bytes]) -> int:
        header, escaped = self._lines([pa.array([name], TEXT) for name in schema.names]), 0
        first = list(itertools.islice(pieces := iter(pieces), 1))  # a bad input then prints no header
        for piece in itertools.chain([header], first, pieces):
            file.write(piece.data.data)
            escaped += piece.escaped
        return escaped

    def column_names(self, path: Path) -> list[str]:
        with xopen(path, encoding="utf-8", newline="", threads=0) as file:
            return next(csv.reader(io.StringIO(file.read(_LONGEST_HEADER)), delimiter=self.separator), [])

    def _lines(self, columns: Sequence[pa.Array]) -> Piece:
        """Arrow's own writer would put every text in quotes, which `cut` and `awk` then hand on."""
        cells, formulas = zip(*map(self._cells, columns), strict=True)
        lines = pc.binary_join_element_wise(*cells, _text(""), _text(self.separator), null_handling="replace")
        _, offsets, text = lines.buffers()
        bounds = np.frombuffer(offsets, np.int64, len(lines) + 1)
        data = np.frombuffer(text, np.uint8, bounds[-1]).copy()
        data[bounds[1:] - 1] = ord("\n")  # in place of the separator before the added, empty cell
        return Piece(data, sum(flags.true_count for flags in formulas))

    def _cells(self, column: pa.Array) -> tuple[pa.Array, pa.Array]:
        """The cells as they are written, and which of them are escaped."""
        if pa.types.is_dictionary(column.type):
            cells, formulas = self._cells(column.dictionary)
            return cells.take(column.indices), formulas.take(column.indices)
        if column.type != TEXT:
            return column.cast(TEXT), pa.array([], pa.bool_())
        if (formulas := pc.match_substring_regex(column, _FORMULA)).true_count:
            formulas = pc.and_not(formulas, pc.match_substring_regex(column, _HARMLESS))
            column = pc.if_else(formulas, _wrapped("'", column, ""), column)
        return self._quoted(column), formulas

    def _quoted(self, texts: pa.Array) -> pa.Array:
        marks, letters = f'{self.separator}"\r\n', bytes(texts.buffers()[2] or b"")
        if not any(mark in letters for mark in marks.encode()):  # far quicker than a match for each cell
            return texts
        awkward = pc.match_substring_regex(texts, f"[{marks}]")
        return pc.if_else(awkward, _wrapped('"', pc.replace_substring(texts, '"', '""'), '"'), texts)


class Parquet:
    encode = staticmethod(Piece.of)

    def write(self, schema: pa.Schema, pieces: Iterable[Piece], file: IO[bytes]) -> int:
        from pyarrow import parquet

        with (
            with_types(schema, map(Piece.table, pieces)) as (schema, tables),
            parquet.ParquetWriter(file, schema, use_dictionary=["prediction"], store_schema=False) as writer,
        ):
            for table in tables:
                writer.write(table)
        return 0

    def column_names(self, path: Path) -> list[str]:
        from pyarrow import parquet

        with path.open("rb") as file:
            return parquet.read_schema(file).names


def id_field(name: str, declared: pa.DataType) -> pa.Field:
    """A column whose type `with_types` settles from its cells."""
    return pa.field(name, declared, metadata={"role": "id"})


@contextmanager
def with_types(
    schema: pa.Schema, tables: Iterable[pa.Table]
) -> Iterator[tuple[pa.Schema, Iterator[pa.Table]]]:
    """The last id can make its whole column text, so the batches wait on disk while a type is in doubt."""
    possible = {field.name: id_types(field.type) for field in schema if field.metadata}
    tables = iter(tables)

    def in_doubt() -> Iterator[pa.Table]:
        while any(possible.values()) and (table := next(tables, None)) is not None:
            for name, kinds in possible.items():
                texts, declared = table[name].combine_chunks(), schema.field(name).type
                kinds[:] = [kind for kind in kinds if holds_ids(kind, texts, declared)]
            yield table

    with spooled(in_doubt()) as waiting:
        types = {field.name: (*possible.get(field.name, [field.type]), TEXT)[0] for field in schema}
        yield pa.schema(types), (_cast(table, types) for table in itertools.chain(waiting, tables))


@contextmanager
def spooled(tables: Iterable[pa.Table]) -> Iterator[Iterator[pa.Table]]:
    """Takes all the tables, and gives them again from a temporary file."""
    with tempfile.TemporaryFile() as file:
        sizes = [file.write(Piece.of(table).data.data) for table in tables]
        file.seek(0)
        yield (Piece(np.frombuffer(file.read(size), np.uint8)).table() for size in sizes)


def _cast(table: pa.Table, types: Mapping[str, pa.DataType]) -> pa.Table:
    return pa.table({name: typed(table[name].combine_chunks(), kind) for name, kind in types.items()})


def _text(text: str) -> pa.Scalar:
    return pa.scalar(text, TEXT)


def _wrapped(before: str, texts: pa.Array, after: str) -> pa.Array:
    return pc.binary_join_element_wise(_text(before), texts, _text(after), _text(""))
