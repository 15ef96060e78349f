"""`shard` and `predict` on large CSV files, on one core, beside the time that Arrow needs to parse them.

python -m experiments.benchmarks.streaming FOLDER [--megabytes 1000] [--ranks N] [TABLE...]

With --ranks, it instead shards a folder of 16 parts on one rank and on N, with a core each.
"""

import argparse
import os
import shlex
import shutil
import sys
from concurrent.futures import ProcessPoolExecutor
from pathlib import Path

from experiments.datasets.synthetic import CSV_KINDS, write_csv
from experiments.timing import CommandRun, timed_command

_SMALL_BYTES = 20 * 10**6
_PARTS = 16
_PARSE = """
import sys
from pyarrow import csv
options = csv.ReadOptions(use_threads=False, block_size=2**22)
known = csv.ConvertOptions(column_types=csv.open_csv(sys.argv[1], options).schema)
for batch in csv.open_csv(sys.argv[1], options, convert_options=known): pass
"""


def measure(*arguments: object) -> CommandRun:
    return timed_command(shlex.join([sys.executable, *map(str, arguments)]))


def run(name: str, folder: Path, megabytes: int, shards: int) -> None:
    """The files stay in `folder`, so a second run times nothing but the commands."""
    table, small, model = (
        folder / f"{name}{ending}" for ending in (f"-{megabytes}.csv", "-small.csv", ".arb")
    )
    with ProcessPoolExecutor(1) as apart:  # a command's peak memory would count this process's
        for path, size in (table, megabytes * 10**6), (small, _SMALL_BYTES):
            if not path.exists():
                apart.submit(write_csv, path, name, size).result()
    if not model.exists():
        measure("-m", "arbtree", "baseline", small, "--learner", "cart(folds=0, min_leaf=200)", "-o", model)
        measure("-m", "arbtree", "predict", model, small)
    parse = measure("-c", _PARSE, table).seconds
    commands = {
        "shard": ("shard", table, "--shards", shards, "-o", folder / "shards"),
        "predict": ("predict", model, table, "-o", folder / "predictions.csv"),
    }
    for command, arguments in commands.items():
        seconds, peak, *_ = measure("-m", "arbtree", *arguments)
        print(
            f"{name}\t{megabytes}\t{command}\t{parse:.1f}\t{seconds:.1f}\t{seconds / parse:.1f}\t{peak:.0f}",
            flush=True,
        )
    shutil.rmtree(folder / "shards")
    (folder / "predictions.csv").unlink()


def run_ranks(name: str, folder: Path, megabytes: int, ranks: int) -> None:
    parts, cores = folder / f"{name}-{megabytes}-parts", sorted(os.sched_getaffinity(0))
    if not parts.exists():
        parts.mkdir()
        write_csv(parts / "0.csv", name, megabytes * 10**6 // _PARTS)
        for part in range(1, _PARTS):
            (parts / f"{part}.csv").hardlink_to(parts / "0.csv")
    seconds = []
    for count in 1, ranks:
        os.sched_setaffinity(0, cores[:count])
        launch = [Path(sys.executable).with_name("mpirun"), "-n", count, sys.executable, "-m", "arbtree"]
        command = shlex.join(map(str, [*launch, "shard", parts, "-o", folder / "shards"]))
        seconds.append(timed_command(command).seconds)
        shutil.rmtree(folder / "shards")
    os.sched_setaffinity(0, cores)
    print(
        f"{name}\t{megabytes}\t{seconds[0]:.1f}\t{seconds[1]:.1f}\t{seconds[0] / seconds[1]:.2f}", flush=True
    )


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("folder", type=Path)
    parser.add_argument("tables", nargs="*", default=list(CSV_KINDS))
    parser.add_argument("--megabytes", type=int, default=1000)
    parser.add_argument("--shards", type=int, default=32)
    parser.add_argument("--ranks", type=int)
    given = parser.parse_intermixed_args()
    given.folder.mkdir(exist_ok=True)
    if given.ranks:
        print("table\tmegabytes\tone_rank_seconds\tseconds\tspeedup")
        for name in given.tables:
            run_ranks(name, given.folder, given.megabytes, given.ranks)
        return
    os.sched_setaffinity(0, [min(os.sched_getaffinity(0))])
    print("table\tmegabytes\tcommand\tparse_seconds\tseconds\tratio\tpeak_mb")
    for name in given.tables:
        run(name, given.folder, given.megabytes, given.shards)


if __name__ == "__main__":
    main()
