"""Data frames and sparse matrices in memory. Their columns keep their types, as Parquet's do."""

from collections.abc import Iterable, Iterator, Mapping, Sequence
from contextlib import suppress
from typing import Any
from uuid import UUID

import numpy as np
import pyarrow as pa

from arbtree.data.tables.cells import normal_form
from arbtree.data.tables.numbers import SECONDS_A_DAY, Notation
from arbtree.data.tables.sparse import Entries, SparseCells
from arbtree.data.tables.table import SPARSE_BLOCK_ROWS, Block, Scan, Table, block_rows
from arbtree.errors import UserError

_NO_VALUES = ("None", "nan", "<NA>", "NaT")  # as they print
_TICKS = {"s": 1, "ms": 1e3, "us": 1e6, "ns": 1e9}  # in a second


def open_frame(data: Any, names: Sequence[str], missing: tuple[str, ...]) -> Table:
    """Columns that are not among `names` are left empty."""
    wanted = set(map(normal_form, names))
    columns = [(str(name), cells) for name, cells in named_columns(data)]
    if len(lengths := {len(cells) for _, cells in columns}) > 1:
        raise UserError(f"The columns have from {min(lengths):,} to {max(lengths):,} rows. Make them equal.")
    arrays = [
        as_arrow(cells) if normal_form(name) in wanted else pa.nulls(len(cells)) for name, cells in columns
    ]
    frame = pa.table(arrays, [name for name, _ in columns])

    def blocks(scan: Scan) -> Iterator[Block]:
        needed = frame.select(list(filter(scan.needs, frame.column_names)))
        rows = block_rows(len(names))
        return scan.own(typed_blocks(needed.to_batches(rows), frame.column_names, rows))

    types = {field.name: declared_type(field.type) for field in frame.schema}
    return Table("The data", tuple(frame.column_names), blocks, Notation(missing), types=types, columnar=True)


def open_matrix(
    matrix: Any, names: Sequence[str], missing: tuple[str, ...], later: Mapping[str, Any]
) -> Table:
    """A SciPy matrix in CSR form, whose columns have these names, and then the columns `later`."""
    frame = pa.table({name: as_arrow(cells) for name, cells in later.items()})
    keys = np.arange(len(names) + len(later))

    def blocks(scan: Scan) -> Iterator[Block]:
        rows = min(block_rows(len(names if scan.columns is None else scan.columns)), SPARSE_BLOCK_ROWS)
        for start in scan.own(range(0, matrix.shape[0], rows)):
            (part := matrix[start : start + rows].tocoo(copy=True)).sum_duplicates()
            dense = [_plain(cells[start : start + rows].combine_chunks()) for cells in frame.columns]
            entries, height = Entries(part.row, part.col, part.data.astype(float)), part.shape[0]
            cells = SparseCells(height, entries, dict(enumerate(dense, len(names))), keys)
            yield cells, start + 1 + np.arange(height)

    types = {field.name: declared_type(field.type) for field in frame.schema}
    return Table("The data", (*names, *later), blocks, Notation(missing), types=types, sparse=True)


def named_columns(data: Any) -> Iterable[tuple[Any, Any]]:
    match data:
        case [Mapping(), *_]:
            keys = dict.fromkeys(key for row in data for key in row)
            return [(key, [row.get(key) for row in data]) for key in keys]
        case object(index=index, columns=columns, items=items):  # pandas
            levels = [name for name in index.names if name and name not in columns]
            return [*items(), *((name, index.get_level_values(name)) for name in levels)]
        case object(items=items):  # of columns, or of one row's cells
            is_row = all(isinstance(cells, str) or not hasattr(cells, "__len__") for _, cells in items())
            return [(name, [cells] if is_row else cells) for name, cells in items()]
        case object(__arrow_c_stream__=_):
            frame = pa.table(data)
            return zip(frame.column_names, frame.columns, strict=True)
    raise UserError(
        f"A {type(data).__name__} is no table. Pass a data frame, a dict of columns, rows or a file's name."
    )


def as_arrow(cells: Any) -> pa.Array | pa.ChunkedArray:
    """What has no plain type, such as intervals or numbers among texts, is spelled as in a CSV file."""
    with suppress(pa.ArrowException, TypeError, OverflowError):
        array = cells if isinstance(cells, pa.Array | pa.ChunkedArray) else pa.array(cells, from_pandas=True)
        kind = array.type.value_type if pa.types.is_dictionary(array.type) else array.type
        if not (pa.types.is_nested(kind) or isinstance(kind, pa.BaseExtensionType)):
            return array
    texts = [None if str(cell) in _NO_VALUES and not isinstance(cell, str) else str(cell) for cell in cells]
    return pa.array(texts, pa.string())


def declared_type(kind: pa.DataType) -> pa.DataType:
    """Bytes and UUIDs count as the texts that spell them, and other extensions as what they are stored as."""
    if isinstance(kind, pa.BaseExtensionType):
        return declared_type(kind.storage_type)
    return pa.string() if _is_bytes(kind) else kind


def _is_bytes(kind: pa.DataType) -> bool:
    return kind in (pa.binary(), pa.large_binary(), pa.binary_view()) or pa.types.is_fixed_size_binary(kind)


def typed_blocks(batches: Iterable[pa.RecordBatch], names: Sequence[str], rows: int) -> Iterator[Block]:
    """Blocks of `rows` rows in the columns `names`, of which those that the batches lack are nulls."""
    line = 1
    plain = (pa.record_batch([*map(_plain, batch.columns)], batch.schema.names) for batch in batches)
    for batch in _of_equal_length(plain, rows):
        cells, nulls = dict(zip(batch.schema.names, batch.columns, strict=True)), pa.nulls(len(batch))
        yield [cells.get(name, nulls) for name in names], np.arange(line, line := line + len(batch))


def _of_equal_length(batches: Iterable[pa.RecordBatch], rows: int) -> Iterator[pa.RecordBatch]:
    """Where Arrow ends a batch depends on the columns in it, and scans of different columns must agree."""
    pending: list[pa.RecordBatch] = []
    wanted = rows
    for batch in batches:
        while len(batch) >= wanted:
            yield pa.concat_batches([*pending, batch[:wanted]]) if pending else batch[:wanted]
            batch, pending, wanted = batch[wanted:], [], rows
        pending += [batch] * bool(len(batch))
        wanted -= len(batch)
    if pending:
        yield pa.concat_batches(pending)


def _plain(cells: pa.Array) -> pa.Array:
    """Numbers or text, which is all that other readers give."""
    if pa.types.is_dictionary(cells.type):
        return _plain(cells.dictionary).take(cells.indices)  # Arrow cannot take from Polars' string views
    if isinstance(cells, pa.ExtensionArray):
        if cells.type != pa.uuid():
            return _plain(cells.storage)
        return pa.array([cell and str(cell) for cell in cells.to_pylist()], pa.string())
    if _is_bytes(cells.type):
        with suppress(pa.ArrowInvalid):
            return cells.cast(pa.string())
        return pa.array([None if cell is None else _spelled(cell) for cell in cells.to_pylist()], pa.string())
    if pa.types.is_duration(cells.type):
        ticks = cells.cast(pa.int64()).to_numpy(zero_copy_only=False)
        return pa.array(ticks / _TICKS[cells.type.unit] / SECONDS_A_DAY, from_pandas=True)
    is_number = pa.types.is_integer(cells.type) or pa.types.is_floating(cells.type)
    return cells if is_number else cells.cast(pa.string())


def _spelled(cell: bytes) -> str:
    """Older programs store text as bytes, and a UUID as 16 of them."""
    with suppress(UnicodeError):
        return cell.decode()
    return str(UUID(bytes=cell)) if len(cell) == 16 else cell.hex()
