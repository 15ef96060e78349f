"""`shard` and `predict` on large CSV files, on one core, beside the time that Arrow needs to parse them.

python -m experiments.streaming FOLDER [--megabytes 1000] [TABLE...]
"""

import argparse
import os
import shutil
import subprocess
import sys
import time
from collections.abc import Callable
from concurrent.futures import ProcessPoolExecutor
from pathlib import Path

import numpy as np
import pyarrow as pa
from pyarrow import csv

Columns = dict[str, np.ndarray]
_PART_BYTES = 20 * 10**6
_PARSE = """
import sys
from pyarrow import csv
options = csv.ReadOptions(use_threads=False, block_size=2**22)
known = csv.ConvertOptions(column_types=csv.open_csv(sys.argv[1], options).schema)
for batch in csv.open_csv(sys.argv[1], options, convert_options=known): pass
"""


def numbers(rng: np.random.Generator, rows: int, count: int = 20) -> Columns:
    return {f"x{place}": rng.normal(size=rows).round(5) for place in range(count)}


def categories(rng: np.random.Generator, rows: int, count: int, values: int) -> Columns:
    words = np.array([f"value-{place}" for place in range(values)])
    return {f"c{place}": rng.choice(words, rows) for place in range(count)}


def windows(rng: np.random.Generator, rows: int) -> Columns:
    letters = rng.choice(np.frombuffer(b"ACGT", np.uint8), (rows, 60))
    return {
        "site": rng.integers(2**40, size=rows).astype(str).astype(object) + "+",
        "dna": letters.view("S60")[:, 0],
    }


TABLES: dict[str, Callable[[np.random.Generator, int], Columns]] = {
    "numbers": numbers,
    "mixed": lambda rng, rows: numbers(rng, rows, 6) | categories(rng, rows, 8, 20),
    "dna": windows,
    "5000-columns": lambda rng, rows: numbers(rng, rows, 5000),
    "100000-categories": lambda rng, rows: numbers(rng, rows, 6) | categories(rng, rows, 1, 100_000),
}


def write_table(path: Path, name: str, size: int) -> None:
    """The label is the sign of the first column, where that is a number, with a tenth flipped."""
    rng, rows = np.random.default_rng(0), 100
    with path.open("wb") as file:
        while (start := file.tell()) < size:
            columns = TABLES[name](rng, rows)
            labels = (columns.get("x0", np.ones(rows)) > 0) ^ (rng.random(rows) < 0.1)
            style = csv.WriteOptions(include_header=not start, quoting_style="none")
            csv.write_csv(pa.table(columns | {"class": np.where(labels, "yes", "no")}), file, style)
            rows = rows * min(_PART_BYTES, size) // (file.tell() - start)


def measure(*arguments: object) -> tuple[float, int]:
    """Seconds and peak megabytes of a Python command on one core."""
    start = time.perf_counter()
    quiet = {"stdout": subprocess.DEVNULL, "stderr": subprocess.DEVNULL}
    process = subprocess.Popen([sys.executable, *map(str, arguments)], **quiet)  # type: ignore[call-overload]
    _, status, usage = os.wait4(process.pid, 0)
    if status:
        raise SystemExit(f"{process.args} failed")
    return time.perf_counter() - start, usage.ru_maxrss // 1024


def run(name: str, folder: Path, megabytes: int, shards: int) -> None:
    """The files stay in `folder`, so a second run times nothing but the commands."""
    table, small, model = (
        folder / f"{name}{ending}" for ending in (f"-{megabytes}.csv", "-small.csv", ".arb")
    )
    with ProcessPoolExecutor(1) as apart:  # a command's peak memory would count this process's
        for path, size in (table, megabytes * 10**6), (small, _PART_BYTES):
            if not path.exists():
                apart.submit(write_table, path, name, size).result()
    if not model.exists():
        measure("-m", "arbtree", "baseline", small, "--learner", "cart(folds=0, min_leaf=200)", "-o", model)
        measure("-m", "arbtree", "predict", model, small)
    parse, _ = measure("-c", _PARSE, table)
    commands = {
        "shard": ("shard", table, "--shards", shards, "-o", folder / "shards"),
        "predict": ("predict", model, table, "-o", folder / "predictions.csv"),
    }
    for command, arguments in commands.items():
        seconds, peak = measure("-m", "arbtree", *arguments)
        print(
            f"{name}\t{megabytes}\t{command}\t{parse:.1f}\t{seconds:.1f}\t{seconds / parse:.1f}\t{peak}",
            flush=True,
        )
    shutil.rmtree(folder / "shards")
    (folder / "predictions.csv").unlink()


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("folder", type=Path)
    parser.add_argument("tables", nargs="*", default=list(TABLES))
    parser.add_argument("--megabytes", type=int, default=1000)
    parser.add_argument("--shards", type=int, default=32)
    given = parser.parse_intermixed_args()
    given.folder.mkdir(exist_ok=True)
    os.sched_setaffinity(0, [min(os.sched_getaffinity(0))])
    print("table\tmegabytes\tcommand\tparse_seconds\tseconds\tratio\tpeak_mb")
    for name in given.tables:
        run(name, given.folder, given.megabytes, given.shards)


if __name__ == "__main__":
    main()
