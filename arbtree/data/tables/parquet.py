"""Parquet. Its columns keep their types."""

import os
from collections.abc import Iterator
from contextlib import contextmanager

import numpy as np
import pyarrow as pa
from pyarrow import parquet

from arbtree.data.tables.cells import listed
from arbtree.data.tables.files import File
from arbtree.data.tables.numbers import Notation
from arbtree.data.tables.reading import Reading
from arbtree.data.tables.table import Block, Table, block_rows
from arbtree.errors import UserError

_PANDAS_INDEX = "__index_level_"  # comes last, where the label is expected


def open_parquet(file: File, reading: Reading) -> Table:
    with _opened(file) as opened:
        fields = [field for field in opened.schema_arrow if not field.name.startswith(_PANDAS_INDEX)]
    nested = [field.name for field in fields if pa.types.is_nested(field.type)]
    names = [field.name for field in fields if field.name not in nested]

    def blocks() -> Iterator[Block]:
        line = 1
        with _opened(file) as opened:
            for batch in opened.iter_batches(block_rows(len(names)), columns=names, use_threads=False):
                yield [plain(batch[name]) for name in names], np.arange(line, line := line + len(batch))

    return Table(
        file.source,
        tuple(names),
        blocks,
        Notation(reading.missing, reading.decimal, reading.date_format),
        categorical=frozenset(field.name for field in fields if pa.types.is_dictionary(field.type)),
        notes=(f"{file.source}: columns of lists or records are left out: {listed(nested)}",) * bool(nested),
    )


@contextmanager
def _opened(file: File) -> Iterator[parquet.ParquetFile]:
    try:
        with (
            pa.OSFile(os.fsencode(file.path)) as stream,  # a name alone could be taken for a URL
            parquet.ParquetFile(
                stream, pre_buffer=False, buffer_size=2**16, page_checksum_verification=True
            ) as opened,
        ):
            yield opened
    except (pa.ArrowException, OSError) as error:
        raise UserError(f"{file.source} cannot be read as Parquet: {error} Export it again.") from error


def plain(cells: pa.Array) -> pa.Array:
    """Numbers or text, which is all that other readers give."""
    if pa.types.is_dictionary(cells.type):
        cells = cells.dictionary_decode()
    if pa.types.is_duration(cells.type):
        return cells.cast(pa.int64())
    is_number = pa.types.is_integer(cells.type) or pa.types.is_floating(cells.type)
    return cells if is_number else cells.cast(pa.string())
