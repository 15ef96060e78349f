"""Data frames and arrays in memory. Their columns keep their types, as Parquet's do."""

from collections.abc import Iterator, Sequence
from typing import Any

import numpy as np
import pyarrow as pa

from arbtree.data.tables.numbers import Notation
from arbtree.data.tables.parquet import plain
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
        line = 1
        for batch in frame.to_batches(block_rows(len(kept))):
            yield [plain(cells) for cells in batch.columns], np.arange(line, line := line + len(batch))

    return Table("The data", tuple(frame.column_names), blocks, Notation(missing, None, None))
