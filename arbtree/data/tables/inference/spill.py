"""Chunks spilled to disk, so that their text is parsed only once."""

from collections.abc import Iterator
from typing import IO

import pyarrow as pa

from arbtree.data.tables.table import Chunk, Table


class SpillFile:
    def __init__(self, file: IO[bytes]) -> None:
        self._file = file
        self._entries: list[tuple[Table, int]] = []  # each chunk's table, and its size in the file

    def clear(self) -> None:
        self._file.seek(0)
        self._entries = []

    def add(self, chunk: Chunk) -> None:
        """Each is an Arrow stream of its own, since a column's type can differ between chunks."""
        batch = pa.record_batch([chunk.lines, chunk.ids, *chunk.cells.values()], ["", "", *chunk.cells])
        start = self._file.tell()
        with pa.ipc.new_stream(self._file, batch.schema) as stream:
            stream.write(batch)
        self._entries.append((chunk.table, self._file.tell() - start))

    def drain(self) -> Iterator[Chunk]:
        """The chunks in order. After the last, the file is emptied."""
        self._file.seek(0)
        for table, size in self._entries:
            batch = pa.ipc.open_stream(self._file.read(size)).read_next_batch()
            lines, ids, *columns = batch.columns
            cells = dict(zip(batch.schema.names[2:], columns, strict=True))
            yield Chunk(table, cells, lines.to_numpy().copy(), ids.to_numpy().copy())
        self._file.truncate(0)
