"""Parquet. Its columns keep their types."""

import os
from collections.abc import Iterator
from contextlib import contextmanager

import pyarrow as pa
from pyarrow import parquet

from arbtree.data.tables.cells import listed
from arbtree.data.tables.numbers import Notation
from arbtree.data.tables.readers.files import File
from arbtree.data.tables.readers.frames import declared_type, typed_blocks
from arbtree.data.tables.reading import Reading
from arbtree.data.tables.table import Block, Scan, Table, block_rows
from arbtree.errors import UserError

_UNNAMED_INDEX = "__index_level_"


def open_parquet(file: File, reading: Reading) -> Table:
    with _opened(file) as opened:
        fields = [field for field in opened.schema_arrow if not field.name.startswith(_UNNAMED_INDEX)]
        of_pandas = opened.schema_arrow.pandas_metadata or {}
    index = of_pandas.get("index_columns", [])
    # Arrow gives a dictionary back only for texts, and pandas remembers the other categorical columns.
    categorical = [
        each["name"] for each in of_pandas.get("columns", []) if each["pandas_type"] == "categorical"
    ]
    categorical += [field.name for field in fields if pa.types.is_dictionary(field.type)]
    fields.sort(key=lambda field: field.name not in index)  # pandas puts it last, where the label is expected
    types = {field.name: declared_type(field.type) for field in fields}
    nested = [name for name, kind in types.items() if pa.types.is_nested(kind)]
    names = [field.name for field in fields if field.name not in nested]

    def blocks(scan: Scan) -> Iterator[Block]:
        needed, rows = list(filter(scan.needs, names)) or names[:1], block_rows(len(names))
        with _opened(file) as opened:
            batches = opened.iter_batches(rows, columns=needed, use_threads=False)
            yield from scan.own(typed_blocks((batch.select(needed) for batch in batches), names, rows))

    return Table(
        file.source,
        tuple(names),
        blocks,
        Notation(reading.missing, reading.decimal, reading.date_format),
        categorical=frozenset(categorical),
        types={name: types[name] for name in names},
        left_out=frozenset(nested),
        columnar=True,
        notes=(f"{file.source}: columns of lists, tensors or records are left out: {listed(nested)}",)
        * bool(nested),
    )


@contextmanager
def _opened(file: File) -> Iterator[parquet.ParquetFile]:
    try:
        with (
            pa.OSFile(os.fsencode(file.path)) as stream,  # a name alone could be taken for a URL
            parquet.ParquetFile(
                stream,
                pre_buffer=False,
                buffer_size=2**16,
                page_checksum_verification=True,
                coerce_int96_timestamp_unit="us",  # nanoseconds reach only from 1677 to 2262
            ) as opened,
        ):
            yield opened
    except (pa.ArrowException, OSError) as error:
        raise UserError(f"{file.source} cannot be read as Parquet: {error} Export it again.") from error
