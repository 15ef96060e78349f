"""A table as an Excel workbook of one sheet, in which every text is a text."""

import itertools
import math
import zipfile
import zlib
from collections.abc import Iterable, Iterator
from datetime import datetime
from pathlib import Path
from typing import IO, Any
from xml.etree import ElementTree

import pyarrow as pa
import pyarrow.compute as pc
import xlsxwriter
from xlsxwriter.exceptions import FileCreateError

from arbtree.data.outputs.typed import TEXT
from arbtree.data.outputs.writers import Piece, spooled, with_types
from arbtree.data.temporary import scratch_folder
from arbtree.errors import UserError

# Excel's limits. The header is one of the rows, and a cell's length is in UTF-16 units.
_MOST_ROWS, _MOST_COLUMNS, _LONGEST_CELL = 1_048_576, 16_384, 32_767
_LONG_NUMBER = r"^[-+]?\d{16}"  # Excel keeps 15 digits
_WIDTH = 18  # characters, so that 15 digits show
_CREATED = datetime(2000, 1, 1)  # the time of day would make each run's bytes differ


class Workbook:
    encode = staticmethod(Piece.of)

    def write(self, schema: pa.Schema, pieces: Iterable[Piece], file: IO[bytes]) -> int:
        """Writing cells is slow, so all are held against the limits before the first is written."""
        if len(schema) > _MOST_COLUMNS:
            raise _refusal(f"a sheet holds {_MOST_COLUMNS:,} columns, and there are {len(schema):,}")
        _check_lengths(pa.array(schema.names, TEXT), "the header")
        too_long: set[str] = set()
        with spooled(_checked(map(Piece.table, pieces), too_long)) as checked:
            kept = [pa.field(f.name, TEXT) if f.name in too_long or not _has_cell(f) else f for f in schema]
            with with_types(pa.schema(kept), checked) as (settled, tables):
                _write_sheet(settled, tables, file)
        return 0

    def column_names(self, path: Path) -> list[str]:
        """None where someone has added a sheet, or saved it from Excel, which moves the texts elsewhere."""
        try:
            with zipfile.ZipFile(path) as archive:
                (sheet,) = (name for name in archive.namelist() if "sheets/" in name)
                with archive.open(sheet) as xml:
                    header = next(node for _, node in ElementTree.iterparse(xml) if node.tag.endswith("}row"))
        except (zipfile.BadZipFile, zlib.error, ElementTree.ParseError, RuntimeError, StopIteration):
            return []
        return ["".join(cell.itertext()) for cell in header]


def _checked(tables: Iterable[pa.Table], too_long: set[str]) -> Iterator[pa.Table]:
    """Adds to `too_long` the columns that would lose digits as numbers."""
    rows = 1
    for table in tables:
        if (rows := rows + len(table)) > _MOST_ROWS:
            raise _refusal(f"a sheet holds {_MOST_ROWS - 1:,} rows below its header, and there are more")
        for name, column in zip(table.column_names, table.columns, strict=True):
            cells = column.combine_chunks()
            if (texts := getattr(cells, "dictionary", cells)).type == TEXT:
                _check_lengths(texts, f"the column {name!r}")
                if pc.match_substring_regex(texts, _LONG_NUMBER).true_count:
                    too_long.add(name)
        yield table


def _check_lengths(texts: pa.Array, place: str) -> None:
    for text in texts.filter(pc.greater(pc.binary_length(texts), _LONGEST_CELL)).to_pylist():
        if (length := len(text.encode("utf-16-le")) // 2) > _LONGEST_CELL:
            raise _refusal(f"a cell holds {_LONGEST_CELL:,} characters, and one in {place} has {length:,}")


def _refusal(reason: str) -> UserError:
    return UserError(f"Excel cannot take this table: {reason}. End the output's name in .csv or .parquet.")


def _has_cell(field: pa.Field) -> bool:
    """Excel's dates have no zone and start in 1900, and it has no exact decimals, so those stay text."""
    return not (pa.types.is_temporal(field.type) or pa.types.is_decimal(field.type))


def _write_sheet(schema: pa.Schema, tables: Iterable[pa.Table], file: IO[bytes]) -> None:
    with scratch_folder() as scratch:
        book = xlsxwriter.Workbook(file, {"constant_memory": True, "tmpdir": scratch, "use_zip64": True})
        book.set_properties({"created": _CREATED})
        sheet = book.add_worksheet()
        sheet.freeze_panes(1, 0)
        sheet.set_column(0, len(schema) - 1, _WIDTH)
        # A cell that is formatted as text stays one when it is edited.
        as_text, in_full = (book.add_format({"num_format": code}) for code in "@0")

        def put(row: int, values: Iterable[Any]) -> None:
            for column, value in enumerate(values):
                if isinstance(value, bool):
                    sheet.write_boolean(row, column, value)
                elif isinstance(value, int | float) and math.isfinite(value):
                    sheet.write_number(row, column, value, in_full if isinstance(value, int) else None)
                elif value is not None:
                    sheet.write_string(row, column, str(value), as_text)

        put(0, schema.names)
        rows = (zip(*table.to_pydict().values(), strict=True) for table in tables)
        for row, values in enumerate(itertools.chain.from_iterable(rows), 1):
            put(row, values)
        try:
            book.close()
        except FileCreateError as error:
            raise error.args[0] from None  # the OSError that it wraps
