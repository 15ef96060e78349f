"""Predictions as CSV, TSV or Parquet. Any rank encodes a batch; the leader joins the pieces."""

import csv
import io
import itertools
from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import BinaryIO, ClassVar

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
from xopen import xopen

from arbtree.data.outputs import Kind
from arbtree.data.store import Names

_FORMULA = r"^[=+\-@\t\r]"
_NUMBER_OR_SIGN = r"^[+-]((\d+\.?\d*|\.\d+)([eE][+-]?\d+)?)?$"
_LONGEST_HEADER = 1 << 20  # characters
_TEXT = pa.large_string()


@dataclass(frozen=True)
class Layout:
    """The columns of the predictions."""

    classes: Sequence[str]
    id: str | None  # the name of the id column, where the input has one
    numbered: bool  # whether each row gives its place in its source

    def table(self, probabilities: np.ndarray, places: np.ndarray, names: Names | None) -> pa.Table:
        columns = {"row": pa.array(places + 1)} if self.numbered else {}
        columns["prediction"] = pa.DictionaryArray.from_arrays(
            probabilities.argmax(axis=1).astype(np.int32), pa.array(self.classes, _TEXT)
        )
        columns |= {
            f"p_{label}": pa.array(shares)
            for label, shares in zip(self.classes, probabilities.T, strict=True)
        }
        if self.id is None or names is None:
            return pa.table(columns)
        ids = pa.LargeStringArray.from_buffers(len(places), *map(pa.py_buffer, (names.offsets, names.text)))
        return pa.table({f"id_{self.id}" if self.id in columns else self.id: ids, **columns})


Piece = tuple[np.ndarray, np.ndarray]  # the bytes of a batch's header and of its rows


@dataclass(frozen=True)
class Tsv:
    separator: ClassVar[str] = "\t"

    def encode(self, table: pa.Table) -> Piece:
        header = [pa.array([name], _TEXT) for name in table.column_names]
        return self._lines(header), self._lines([column.combine_chunks() for column in table.columns])

    def write(self, pieces: Iterable[Piece], file: BinaryIO) -> None:
        for number, (header, rows) in enumerate(pieces):
            file.writelines([rows.data] if number else [header.data, rows.data])

    def column_names(self, path: Path) -> list[str]:
        with xopen(path, encoding="utf-8", newline="", threads=0) as file:
            return next(csv.reader(io.StringIO(file.read(_LONGEST_HEADER)), delimiter=self.separator), [])

    def _lines(self, columns: Sequence[pa.Array]) -> np.ndarray:
        """Arrow's own writer would put every text in quotes, which `cut` and `awk` then hand on."""
        rows = pc.binary_join_element_wise(*map(self._cells, columns), _text(self.separator))
        lines = _wrapped("", rows, "\n")
        _, offsets, text = lines.buffers()
        return np.frombuffer(text, np.uint8, np.frombuffer(offsets, np.int64)[len(lines)])

    def _cells(self, column: pa.Array) -> pa.Array:
        if pa.types.is_dictionary(column.type):
            return self._cells(column.dictionary).take(column.indices)
        return self._escaped(column) if column.type == _TEXT else column.cast(_TEXT)

    def _escaped(self, texts: pa.Array) -> pa.Array:
        awkward = pc.match_substring_regex(texts, f'[{self.separator}"\r\n]')
        if not awkward.true_count:
            return texts
        return pc.if_else(awkward, _wrapped('"', pc.replace_substring(texts, '"', '""'), '"'), texts)


@dataclass(frozen=True)
class Csv(Tsv):
    """Spreadsheets open it, so a text that they would run as a formula gets a leading apostrophe."""

    separator: ClassVar[str] = ","

    def _escaped(self, texts: pa.Array) -> pa.Array:
        if (suspect := pc.match_substring_regex(texts, _FORMULA)).true_count:
            formula = pc.and_not(suspect, pc.match_substring_regex(texts, _NUMBER_OR_SIGN))
            texts = pc.if_else(formula, _wrapped("'", texts, ""), texts)
        return super()._escaped(texts)


@dataclass(frozen=True)
class Parquet:
    def encode(self, table: pa.Table) -> Piece:
        with pa.ipc.new_stream(stream := pa.BufferOutputStream(), table.schema) as writer:
            writer.write(table)
        return np.empty(0, np.uint8), np.frombuffer(stream.getvalue(), np.uint8)

    def write(self, pieces: Iterable[Piece], file: BinaryIO) -> None:
        from pyarrow import parquet

        tables = (pa.ipc.open_stream(pa.py_buffer(rows)).read_all() for _, rows in pieces)
        first = next(tables)
        with parquet.ParquetWriter(
            file, first.schema, use_dictionary=["prediction"], store_schema=False
        ) as writer:
            for table in itertools.chain([first], tables):
                writer.write(table)

    def column_names(self, path: Path) -> list[str]:
        from pyarrow import parquet

        with path.open("rb") as file:
            return parquet.read_schema(file).names


def format_of(path: Path) -> Tsv | Parquet:
    """By the ending, behind which that of a compression may stand."""
    endings = path.name.lower().split(".")[1:]
    return Parquet() if endings[-1:] == ["parquet"] else Tsv() if "tsv" in endings[-2:] else Csv()


def _holds_predictions(path: Path) -> bool:
    try:
        names = format_of(path).column_names(path)
    except (OSError, EOFError, ValueError, csv.Error):
        return False
    shares = list(itertools.dropwhile(lambda name: name != "prediction", names))[1:]
    return bool(shares) and len(names) - len(shares) <= 3 and all(name.startswith("p_") for name in shares)


PREDICTIONS = Kind("a table of predictions", _holds_predictions)


def _text(text: str) -> pa.Scalar:
    return pa.scalar(text, _TEXT)


def _wrapped(before: str, texts: pa.Array, after: str) -> pa.Array:
    return pc.binary_join_element_wise(_text(before), texts, _text(after), _text(""))
