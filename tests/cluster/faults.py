"""Faults that a job meets on a cluster, and what must hold after each."""

import os
import shutil
import time
from contextlib import suppress
from pathlib import Path

import numpy as np

FAULTY = [Path(__file__).with_name("faulty.py")]
ON_OWN_DISKS = "-c", "import os; os.chdir('disk' + os.environ['PMI_RANK']); import arbtree.__main__"
TRAIN = "train", "--learner", "bayes", "--merge", "different"
SHARD = Path("shards/shard-00005.h5")


def write_table(path, rows=2000, seed=0):
    rng = np.random.default_rng(seed)
    x, y, noise = rng.normal(size=(3, rows)).round(2)
    lines = (f"{a},{b},{a * b + a > c / 2}\n" for a, b, c in zip(x, y, noise, strict=True))
    Path(path).write_text("x,y,class\n" + "".join(lines))
    return path


def trained(arbtree):
    """Makes 8 shards and model.arb in the current folder, and returns the model's bytes."""
    assert arbtree("shard", write_table("table.csv"), "--shards", 8).status == 0
    assert arbtree(*TRAIN).output
    return Path("model.arb").read_bytes()


def cut_short(arbtree):
    os.truncate(SHARD, 100)


def missing(arbtree):
    SHARD.unlink()


def from_another_folder(arbtree):
    assert arbtree("shard", write_table("other.csv", seed=1), "--shards", 8, "-o", "other").status == 0
    shutil.copy(Path("other", SHARD.name), SHARD)


def bit_flipped(arbtree):
    image = bytearray(SHARD.read_bytes())
    image[len(image) // 2] ^= 1
    SHARD.write_bytes(image)


SHARD_FAULTS = [cut_short, missing, from_another_folder, bit_flipped]


def processes_here():
    """Other processes that work in the current folder."""
    found = []
    for process in Path("/proc").glob("[0-9]*"):
        with suppress(OSError):
            if (process / "cwd").readlink() == Path.cwd() and int(process.name) != os.getpid():
                found.append(int(process.name))
    return found


def all_have_ended(seconds=3):
    deadline = time.monotonic() + seconds
    while processes_here() and time.monotonic() < deadline:
        time.sleep(0.05)
    return not processes_here()


def nodes_made():
    """Since the last call."""
    Path("made.txt").touch()
    names = Path("made.txt").read_text().split()
    Path("made.txt").unlink()
    return names


def nodes_saved():
    return {path.name for path in Path().glob(".arbtree-saved-*/*") if path.stat().st_size}
