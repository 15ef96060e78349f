"""Any number of threads or ranks writes the shards, and gives the summary, of one worker alone."""

from contextlib import nullcontext
from pathlib import Path

import numpy as np
import pyarrow as pa
import pytest
from hypothesis import given
from hypothesis import strategies as st
from pyarrow import parquet

from arbtree.data.tables import sharding
from arbtree.data.tables.readers import files
from arbtree.data.tables.readers import parquet as parquet_reader
from arbtree.data.tables.readers.dialect import Dialect
from arbtree.data.tables.reading import Reading, Sharding
from arbtree.data.worker_pool import WorkerPool
from arbtree.errors import UserError

HEADER = "ticket,dose,doors,home,ward,w,y\n"


def lines(rows):
    """With an id that gives the label away, a late word among numbers, line breaks and unusable rows."""
    for row in rows:
        home = '"1 High St\nBath"' if row % 17 == 0 else f"town {row % 5}"
        label = "" if row % 41 == 0 or 100 <= row < 150 else "ab"[row // 90 % 2] * (1 + (row % 7 == 0))
        doors = row % 3 if row < 250 else "many"
        yield f"t{row},{row * 37 % 101 / 8},{doors},{home},{row % 11},{row % 4},{label}\n" + "\n" * (
            row == 60
        )


@pytest.fixture
def shard(monkeypatch, tmp_path_factory):
    monkeypatch.setattr(sharding, "_WORKER_BYTES", 1)
    monkeypatch.setattr(files, "_CHUNK_BYTES", 900)
    monkeypatch.setattr(parquet_reader, "block_rows", lambda columns: 70)

    def run(workers, paths, partition=None, **reading):
        folder, quiet = tmp_path_factory.mktemp("shards"), lambda *_: nullcontext(lambda _: None)
        summary = sharding.shard_tables(
            paths, folder, Reading(**reading), Sharding(3, partition), quiet, WorkerPool(workers)
        )
        return summary.as_json(), {path.name: path.read_bytes() for path in folder.iterdir()}

    return run


@pytest.mark.parametrize(("parts", "partition"), [(1, "proportional"), (2, "contiguous"), (5, "random")])
def test_workers_share_text_by_blocks_or_by_parts(shard, tmp_path, parts, partition):
    for place, rows in enumerate(np.array_split(np.arange(300), parts)):
        (tmp_path / f"part-{place}.csv").write_text(HEADER + "".join(lines(rows.tolist())) + HEADER)
    summary, written = alone = shard(1, [tmp_path], partition, weight="w", group="ward")
    assert len(written) == 4 and summary["rows"] + sum(summary["rows_left_out"].values()) == 300
    assert "doors" in summary["categories"] and "label follows it" in summary["notes"][-1]
    assert sum("repeat the header" in note for note in summary["notes"]) == parts
    assert shard(4, [tmp_path], partition, weight="w", group="ward") == alone


def test_workers_share_parquet_by_columns_even_if_they_outnumber_them(shard, tmp_path):
    random = np.random.default_rng(0)
    town = pa.array(random.choice(list("pqr"), 500)).dictionary_encode()
    labels = pa.array(random.integers(3, size=500), mask=random.random(500) < 0.1)
    table = pa.table({"x": random.normal(size=500), "town": town, "y": labels})
    parquet.write_table(table, tmp_path / "t.parquet", row_group_size=45)
    assert shard(4, [tmp_path / "t.parquet"]) == shard(1, [tmp_path / "t.parquet"])


def test_a_worker_names_the_row_though_others_parsed_those_above(shard, write):
    path = write(HEADER + "".join(lines(range(200))) + "short,row\n" + "".join(lines(range(200, 300))))
    for workers in 1, 3:
        with pytest.raises(UserError, match="row 203: it has 2 cells"):
            shard(workers, [path])


@given(
    st.lists(st.lists(st.sampled_from(["", "a", '5"', '"x,y"', '"x\ny"', '"x\r\n"""']), min_size=2)),
    st.sampled_from(["\n", "\r\n", "\r"]),
)
def test_rows_are_counted_without_parsing_them(rows, ending):
    assert Dialect(",").count_rows("".join(",".join(row) + ending for row in rows).encode()) == len(rows)


def test_ranks_write_the_shards_of_one_process(arbtree, mpirun):
    Path("t.csv").write_text(HEADER + "".join(lines(range(300))))
    program = (
        "from arbtree.data.tables import sharding; from arbtree.data.tables.readers import files\n"
        "sharding._WORKER_BYTES, files._CHUNK_BYTES = 1, 900; import arbtree.__main__"
    )
    together = mpirun(2, "shard", "t.csv", "--json", "-o", "two", program=("-c", program)).json
    assert together == arbtree("shard", "t.csv", "--json", "-o", "one").json
    one, two = ({path.name: path.read_bytes() for path in Path(name).iterdir()} for name in ("one", "two"))
    assert one == two
