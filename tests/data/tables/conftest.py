from dataclasses import dataclass
from pathlib import Path

import numpy as np
import pytest

from arbtree import codec
from arbtree.data.rows import Rows, concatenate
from arbtree.data.schema import Schema
from arbtree.data.store import ShardFolder
from arbtree.data.tables.readers import files
from arbtree.data.tables.reading import Reading
from arbtree.data.tables.stream import open_stream


@dataclass
class Sharded:
    schema: Schema
    rows: Rows  # in the file's order
    summary: dict

    @property
    def content(self):
        """All that a learner sees."""
        return codec.encode((self.rows, self.schema.classes))

    @property
    def labels(self):
        return [self.schema.classes[label] for label in self.rows.labels]

    def batches(self, path, shards=None):
        with open_stream(Path(path), self.schema, Reading()) as stream:
            stream.shards = shards or stream.shards
            return list(stream.unlabelled())

    def stream(self, path, kind="labelled", **reading):
        """The rows of another file in this schema, and the stream with its counts."""
        with open_stream(Path(path), self.schema, Reading(**reading)) as stream:
            return concatenate([batch.rows for batch in getattr(stream, kind)()]), stream


@pytest.fixture
def write(tmp_path):
    """Saves text, in which ` / ` ends a line, or bytes."""

    def save(content, name="table.csv"):
        data = content.replace(" / ", "\n").encode() if isinstance(content, str) else content
        (tmp_path / name).write_bytes(data)
        return tmp_path / name

    return save


@pytest.fixture
def sharded(arbtree):
    def shard(*arguments):
        summary = arbtree("shard", "--json", "--shards", 2, *arguments).json
        folder = ShardFolder(Path("shards"))
        rows = concatenate([folder.read(shard) for shard in range(len(folder.sizes))])
        return Sharded(folder.schema, rows[np.argsort(rows.ids)], summary)

    return shard


@pytest.fixture
def columns(write):
    """Saves a table of these columns, by default with an attribute `z` and a label `y` after them."""

    def save(**cells):
        count = len(next(iter(cells.values())))
        cells = {**cells, "z": [row % 3 for row in range(count)]}
        cells["y"] = cells.pop("y", ["ab"[row % 2] for row in range(count)])
        rows = [cells, *zip(*cells.values(), strict=True)]
        return write("\n".join(",".join(map(str, row)) for row in rows))

    return save


@pytest.fixture
def small_chunks(monkeypatch):
    monkeypatch.setattr(files, "_CHUNK_BYTES", 64)
