"""Data frames and arrays in memory. Their columns keep their types, as Parquet's do."""

from collections.abc import Iterable, Iterator, Sequence
from typing import Any

import numpy as np
import pyarrow as pa

from arbtree.data.tables.numbers import Notation
from arbtree.data.tables.table import Block, Table, block_rows
from arbtree.errors import UserError


def open_frame(data: Any, names: Sequence[str], missing: tuple[str, ...]) -> Table:
    """`names` are for an array, which has none of its own."""
    if isinstance(data, np.ndarray | list):
        cells = np.asarray(data, object if isinstance(data, list) else None)
        if cells.shape[1:] != (len(names),):
            raise UserError(
                f"The array has the shape {cells.shape}, and the model takes (rows, {len(names)})."
            )
        data = {name: pa.array(column, from_pandas=True) for name, column in zip(names, cells.T, strict=True)}
    frame = pa.table(data)
    kept = [place for place, field in enumerate(frame.schema) if not pa.types.is_nested(field.type)]
    frame = frame.select(kept)

    def blocks() -> Iterator[Block]:
        return typed_blocks(frame.to_batches(block_rows(len(kept))))

    return Table("The data", tuple(frame.column_names), blocks, Notation(missing, None, None))


def typed_blocks(batches: Iterable[pa.RecordBatch]) -> Iterator[Block]:
    line = 1
    for batch in batches:
        yield [_plain(cells) for cells in batch.columns], np.arange(line, line := line + len(batch))


def _plain(cells: pa.Array) -> pa.Array:
    """Numbers or text, which is all that other readers give."""
    if pa.types.is_dictionary(cells.type):
        cells = cells.dictionary_decode()
    if pa.types.is_duration(cells.type):
        return cells.cast(pa.int64())
    is_number = pa.types.is_integer(cells.type) or pa.types.is_floating(cells.type)
    return cells if is_number else cells.cast(pa.string())
