"""Chunks spilled to disk, so that their text is parsed only once. Any worker of the host can read them."""

import mmap
from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from pathlib import Path

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from arbtree.codec import LongTable, stored
from arbtree.data.tables.table import Chunk, Table


@stored("spill file")
@dataclass(frozen=True, eq=False)
class SpillFile:
    path: str
    entries: LongTable  # [chunk, 3] its table's place, and its offset and size in the file

    @classmethod
    def write(cls, path: Path, tables: Sequence[Table], chunks: Iterable[Chunk]) -> "SpillFile":
        """Each is an Arrow stream of its own, since a column's type can differ between chunks."""
        entries, place_of = [], {table: place for place, table in enumerate(tables)}
        with path.open("wb") as file:
            for chunk in chunks:
                columns = [_as_runs(chunk.lines), _as_runs(chunk.ids), *chunk.cells.values()]
                batch = pa.record_batch(columns, ["", "", *chunk.cells])
                start = file.seek(-file.tell() % mmap.ALLOCATIONGRANULARITY, 1)
                with pa.ipc.new_stream(file, batch.schema) as stream:
                    stream.write(batch)
                entries.append((place_of[chunk.table], start, file.tell() - start))
        return cls(str(path), np.array(entries, np.int64).reshape(-1, 3))

    def __len__(self) -> int:
        return len(self.entries)

    @staticmethod
    def read(files: Sequence["SpillFile"], place: int, tables: Sequence[Table]) -> Chunk:
        """One chunk, from files that hold different columns of it."""
        batches = [file._batch(place) for file in files]
        cells = {
            name: column
            for batch in batches
            for name, column in zip(batch.schema.names[2:], batch.columns[2:], strict=True)
        }
        table = tables[files[0].entries[place, 0]]
        return Chunk(table, cells, _from_runs(batches[0][0]), _from_runs(batches[0][1]))

    def _batch(self, place: int) -> pa.RecordBatch:
        """It is mapped into memory, so a column that is not used is not read."""
        _, offset, size = self.entries[place].tolist()
        with Path(self.path).open("rb") as file:
            image = mmap.mmap(file.fileno(), size, access=mmap.ACCESS_READ, offset=offset)
        return pa.ipc.open_stream(pa.py_buffer(image)).read_next_batch()


def _as_runs(rising: np.ndarray) -> pa.Array:
    """Numbers that mostly rise by one take next to no space in this form."""
    if rising[-1] - rising[0] == len(rising) - 1:
        return pa.RunEndEncodedArray.from_arrays(pa.array([len(rising)], pa.int32()), rising[:1])
    return pc.run_end_encode(rising - np.arange(len(rising)))


def _from_runs(runs: pa.Array) -> np.ndarray:
    lengths = np.diff(runs.run_ends.to_numpy(), prepend=0)
    return runs.values.to_numpy().repeat(lengths) + np.arange(len(runs))
