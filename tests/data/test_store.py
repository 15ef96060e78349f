import fcntl
import random
import zlib
from dataclasses import replace
from pathlib import Path

import h5py
import numpy as np
import pytest

from arbtree import codec
from arbtree.data.store import MANIFEST, ShardEntry, ShardFolder
from arbtree.errors import UserError
from arbtree.tree.trained import load_tree

SHARD = Path("shards/shard-00000.h5")


@pytest.fixture(autouse=True)
def shards(arbtree):
    rows = [f"r{row},{row % 7},{'pq'[row % 2]},{row % 3 + 1},{'ab'[row % 7 > 3]}" for row in range(60)]
    Path("table.csv").write_text("\n".join(["name,x,kind,row_weight,y", *rows]))
    assert arbtree("shard", "table.csv", "--shards", 1).status == 0


def contents():
    folder = ShardFolder(Path("shards"))
    return codec.encode((folder.schema, folder.read(0))), folder.names(0).to_arrow().to_pylist()


def corrupted(data, rng):
    """A flipped bit, or a run of bytes overwritten, dropped or added, or the end cut off."""
    at, run = rng.randrange(len(data)), rng.randbytes(rng.randint(1, 64))
    flipped = bytes([data[at] ^ 1 << rng.randrange(8)])
    endings = [
        flipped + data[at + 1 :],
        run + data[at + len(run) :],
        data[at + len(run) :],
        run + data[at:],
        b"",
    ]
    return data[:at] + rng.choice(endings)


def forge():
    """Make the manifest vouch for whatever the shard now holds."""
    data = SHARD.read_bytes()
    manifest = ShardFolder(Path("shards")).manifest
    replace(manifest, entries=(ShardEntry(60, len(data), zlib.crc32(data)),)).write(Path("shards"))


@pytest.mark.parametrize("path", [SHARD, Path("shards", MANIFEST), Path("model.arb")], ids=str)
def test_each_of_1000_corruptions_is_refused_by_name_or_has_no_effect(arbtree, path):
    assert arbtree("train", "--learner", "bayes").status == 0
    read = (lambda: codec.encode(load_tree(path))) if path.name == "model.arb" else contents
    data, expected, rng = path.read_bytes(), read(), random.Random(0)
    for _ in range(1000):
        path.write_bytes(corrupted(data, rng))
        try:
            assert read() == expected
        except UserError as error:
            assert str(path) in str(error)


@pytest.mark.parametrize(
    ("name", "made_up", "reason"),
    [
        ("labels", np.full(60, 2, np.uint8), "a label is out of range"),
        ("packed", np.full((60, 1), 255, np.uint8), "a code is out of range"),
        ("weights", np.zeros(60), "a weight is not positive"),
        ("numbers", np.zeros((59, 1)), "numbers has the wrong type or shape"),
        ("name_offsets", np.arange(61) * 99, "its ids are malformed"),
        ("labels", h5py.ExternalLink("other.h5", "labels"), "labels is a link"),
        ("labels", {"shape": (60,), "dtype": "u1", "external": "table.csv"}, "not stored in one piece"),
        ("labels", {"shape": (2**40,), "dtype": "u1", "chunks": True}, "not stored in one piece"),
    ],
)
def test_a_made_up_shard_is_refused_despite_a_right_checksum(name, made_up, reason):
    with h5py.File(SHARD, "a") as file:
        del file[name]
        if isinstance(made_up, dict):
            file.create_dataset(name, **made_up)
        else:
            file[name] = made_up
    forge()
    with pytest.raises(UserError, match=reason):
        contents()


def test_a_newer_shard_asks_for_an_upgrade():
    with h5py.File(SHARD, "a") as file:
        file.attrs["arbtree_shard_version"] = 99
    forge()
    with pytest.raises(UserError, match="upgrade arbtree"):
        contents()


def test_a_shard_is_read_without_taking_a_lock():
    expected = contents()
    with SHARD.open("rb") as file:
        fcntl.flock(file, fcntl.LOCK_EX)  # any other attempt now fails, as on a file system without locks
        assert contents() == expected


def open_files():
    return len(list(Path("/dev/fd").iterdir()))


def test_holding_many_shards_keeps_few_files_open(arbtree):
    assert arbtree("shard", "table.csv", "--shards", 300).status == 0
    folder, before = ShardFolder(Path("shards")), open_files()
    held = [folder.read(shard) for shard in reversed(range(300))]
    assert open_files() - before < 200
    assert sorted(np.concatenate([rows.numbers[:, 0] for rows in held])) == sorted(np.arange(60) % 7)
