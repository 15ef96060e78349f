"""CSV, TSV and their kin. The text is cut into whole rows, Arrow splits those, and all cells stay text."""

from collections.abc import Iterable, Iterator
from functools import partial

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
from pyarrow import csv

from arbtree.data.tables.cells import bytes_of, flags, quoted
from arbtree.data.tables.numbers import Notation
from arbtree.data.tables.readers.dialect import LINE_END, Dialect, matched
from arbtree.data.tables.readers.files import File
from arbtree.data.tables.readers.layout import FileLayout, find_layout
from arbtree.data.tables.readers.quotes import ESCAPED, MergedRows, unclosed
from arbtree.data.tables.reading import Reading
from arbtree.data.tables.table import MAX_LINE_BYTES, Block, Scan, Table, unnamed
from arbtree.errors import UserError

_COLUMNS_A_CHUNK = 256  # a wider file is read in larger blocks, since each column of a block costs calls
_MOST_CHUNKS = 12
_Batch = tuple[pa.RecordBatch, np.ndarray]  # rows, and their numbers in the file


def open_delimited(file: File, reading: Reading) -> Table:
    layout = find_layout(file, reading)
    if reading.quoting is None:
        MergedRows(file.source, layout.dialect.separator, layout.names).refuse_in_header()
    notes = [f"{file.source}: lines skipped above the table: {layout.titles}"] * bool(layout.titles)
    return Table(
        file.source,
        layout.names,
        partial(_blocks, file, layout, reading),
        Notation(reading.missing, reading.decimal, reading.date_format),
        header=not reading.no_header,
        header_guessed=not reading.no_header and reading.skip is None,
        separator=layout.dialect.separator,
        notes=notes,
    )


def _blocks(file: File, layout: FileLayout, reading: Reading, scan: Scan) -> Iterator[Block]:
    merged_rows = MergedRows(file.source, layout.dialect.separator, layout.names)
    for batch, lines in _batches(file, layout, scan):
        if reading.quoting is None:
            merged_rows.refuse(batch, lines)
        if not reading.no_header and (headers := _headers(batch, layout.names)).any():
            batch, lines = batch.filter(~headers), lines[~headers]
            scan.repeated_headers[file.source] += int(headers.sum())
        yield batch.columns, lines


def _batches(file: File, layout: FileLayout, scan: Scan) -> Iterator[_Batch]:
    number = layout.above + 1  # of the next row
    try:
        for place, text in enumerate(_pieces(file, layout)):
            if place % scan.workers != scan.worker:
                number += layout.dialect.count_rows(text)
                continue
            batch, places, count = _parse(layout.dialect.standard(text), layout)
            if len(batch):
                yield batch, number + places
            number += count
    except _UnclosedError as error:
        position, cell = layout.dialect.broken_cell(error.args[0])
        column = "".join(f", column {quoted(name)}" for name in layout.names[position : position + 1])
        raise unclosed(f"{file.source}, row {number}{column}", layout.dialect, cell) from None
    except _MisfitError as error:
        row = error.args[0]
        raise _misfit(f"{file.source}, row {number + row.number - 1}", layout.dialect, row) from None
    except (pa.ArrowInvalid, UnicodeError) as error:
        if isinstance(error, UnicodeError) or "UTF8" in str(error):
            raise file.not_text() from error
        raise UserError(f"{file.source} cannot be read as a table: {error}.") from error


class _UnclosedError(Exception):
    """Holds the text from the start of a row whose quoted cell does not end."""


class _MisfitError(Exception):
    """Holds a row with the wrong number of cells."""


def _pieces(file: File, layout: FileLayout) -> Iterator[bytes]:
    """The data in runs of whole rows, without the blank lines at its end."""
    chunks = file.utf8_chunks(min(1 + len(layout.names) // _COLUMNS_A_CHUNK, _MOST_CHUNKS))
    text = _below(file, layout.above, chunks)
    for chunk in chunks:
        # The last line waits for the next chunk, which may hold the rest of it, or of its line end.
        end = _last_line_start(text)
        whole = layout.dialect.whole_rows(piece := text[:end])
        if whole:
            yield piece[:whole]
        elif len(text) > MAX_LINE_BYTES:
            raise _UnclosedError(text) if end else file.line_too_long()
        text = text[whole:] + chunk
    if text := text.rstrip(b"\r\n \x1a"):  # \x1a ends a DOS file
        text += b"\n"
        if whole := layout.dialect.whole_rows(text):
            yield text[:whole]
        if whole < len(text):
            raise _UnclosedError(text[whole:])


def _last_line_start(text: bytes) -> int:
    """Blank lines do not count. It looks at no more of the text than it must."""
    filled = len(text)
    while filled and text[filled - 1] in b"\r\n":
        filled -= 1
    newline = text.rfind(b"\n", 0, filled)
    return max(newline, text.rfind(b"\r", newline + 1, filled)) + 1


def _below(file: File, lines: int, chunks: Iterator[bytes]) -> bytes:
    """The first chunk, less its first lines."""
    text = next(chunks, b"")
    start = matched(rb"(?>[^\r\n]*+%s){%d}" % (LINE_END, lines), text)
    if start or not lines:
        return text[start:]
    if any(chunks):
        limit = f"over {MAX_LINE_BYTES >> 20} MB above its data, which is the limit"
        raise UserError(f"{file.source} has {limit}. Delete those lines.")
    return b""


def _parse(text: bytes, layout: FileLayout) -> tuple[pa.RecordBatch, np.ndarray, int]:
    """The rows of a piece, their places among its rows and blank lines, and the number of those."""
    separator, quoting = layout.dialect.separator, layout.dialect.quoting
    skipped: list[int] = []
    misfits: list[csv.InvalidRow] = []

    def on_misfit(row: csv.InvalidRow) -> str:
        if row.text.strip(f"{separator} \t\xa0`"):  # ``` ends a pasted table
            misfits.append(row)
            return "error"
        skipped.append(row.number - 1)
        return "skip"

    keys = [str(position) for position in range(len(layout.names))]
    # With threads, Arrow does not count the rows.
    read = csv.ReadOptions(use_threads=False, block_size=len(text) + 1, column_names=keys)
    parse = csv.ParseOptions(
        delimiter=separator,
        quote_char=quoting != "none" and '"',
        newlines_in_values=True,
        ignore_empty_lines=False,
        invalid_row_handler=on_misfit,
    )
    convert = csv.ConvertOptions(
        column_types=dict.fromkeys(keys, pa.string()),
        null_values=["", "NA"] if layout.quotes_texts else [""],
        strings_can_be_null=True,
        quoted_strings_can_be_null=not layout.quotes_texts,
    )
    try:
        table = csv.read_csv(pa.BufferReader(text), read, parse, convert)
    except pa.ArrowInvalid:
        if misfits:
            raise _MisfitError(misfits[0]) from None
        raise
    columns = [cells.chunk(0) if cells.num_chunks == 1 else cells.combine_chunks() for cells in table.columns]
    batch, count = pa.record_batch(columns, keys), len(table) + len(skipped)
    places = np.delete(np.arange(count), skipped)
    if len(keys) > 1 and len(empty := _empty_rows(batch)):  # Arrow fills a blank line with nulls
        lines = text.splitlines()
        if len(lines) > count:
            lines = Dialect(separator, "none" if quoting == "none" else "standard").outline(text).splitlines()
        keep = np.ones(len(batch), bool)
        keep[empty] = [bool(lines[place]) for place in places[empty]]
        batch, places = batch.filter(keep), places[keep]
    return batch, places, count


def _misfit(place: str, dialect: Dialect, row: csv.InvalidRow) -> UserError:
    remedy = "--skip N passes over lines above the header"
    if dialect.quoting == "standard" and '\\"' in row.text:
        remedy = ESCAPED
    elif dialect.quoting != "none" and '"' in row.text:
        remedy = "--quoting none takes quotation marks for plain text"
    return UserError(
        f"{place}: it has {row.actual_columns} cells where the table has {row.expected_columns}. Look there "
        f"for a stray {dialect.separator!r} or quotation mark, or a line that is no data. {remedy}."
    )


def _empty_rows(batch: pa.RecordBatch) -> np.ndarray:
    if not all(cells.null_count for cells in batch.columns):
        return np.empty(0, np.int64)
    return np.flatnonzero(_in_all(cells.is_null() for cells in batch.columns))


def _headers(batch: pa.RecordBatch, names: tuple[str, ...]) -> np.ndarray:
    """[row] whether it is the header again, as joining files with `cat` leaves it."""
    # Where there is one column, or they are numbered as pandas does, a row of data may well equal the header.
    if len(names) == 1 or all(name.isdecimal() or name == unnamed(place) for place, name in enumerate(names)):
        return np.zeros(len(batch), bool)
    if names[0] != unnamed(0) and names[0].encode() not in bytes_of(batch.column(0))[0].tobytes():
        return np.zeros(len(batch), bool)  # far quicker than a look at each cell

    def is_name(position: int, name: str) -> pa.Array:
        spellings = ["", None] if name == unnamed(position) else [f"\ufeff{name}", f'\ufeff"{name}"']
        return pc.is_in(pc.ascii_trim_whitespace(batch.column(position)), pa.array([name, *spellings]))

    return _in_all(is_name(position, name) for position, name in enumerate(names))


def _in_all(columns: Iterable[pa.Array]) -> np.ndarray:
    """[row] whether each column of booleans is true. It takes no more of them than it must."""
    rows = np.ones(1, bool)
    for column in columns:
        if not (rows := rows & flags(column)).any():
            break
    return rows
