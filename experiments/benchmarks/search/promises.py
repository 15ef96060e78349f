"""What `arbtree search` promises beside accuracy: its budget, a repeatable model, an honest score and speed.

    python -m experiments.benchmarks.search.promises [budget] [repeatable] [honest] [ranks]

It needs the machine to itself.
"""

import sys
import tempfile
from pathlib import Path
from statistics import fmean

import numpy as np

from experiments.commands import ask
from experiments.datasets.synthetic import categories_and_interactions, wide_noise
from experiments.datasets.tables import small_sets
from experiments.report import print_table
from experiments.timing import timed_command


def budget(folder: Path) -> None:
    """On more rows than a search holds. `train` goes first, and so warms the kernel cache."""
    for name, frame in zip(
        ("train", "test"), categories_and_interactions(np.random.default_rng(0), 1_500_000), strict=True
    ):
        frame.to_parquet(folder / f"{name}.parquet", index=False)
    ask("arbtree shard train.parquet", folder)
    rows = []
    for command in "train", "search --budget 60s":
        seconds = timed_command(f"arbtree {command} -o model.arb", folder).seconds
        scores = ask("arbtree evaluate model.arb test.parquet", folder)
        rows.append(
            [f"`{command}`", f"{seconds:.1f}", f"{100 * scores['accuracy']:.2f}", f"{scores['log_loss']:.4f}"]
        )
    print_table(["command", "seconds", "accuracy", "log loss"], rows)


def ranks(folder: Path) -> None:
    table = next(table for table in small_sets() if table.stem == "vehicle")
    for launcher in "taskset -c 0", "mpirun -n 2":
        trials = [
            ask(f"{launcher} arbtree search {table} --budget 30s --seed {seed}", folder)["trials"]
            for seed in (0, 1)
        ]
        print(f"Trials in 30 s under `{launcher}`, for two seeds: {trials}.", flush=True)


def repeatable(folder: Path) -> None:
    table = next(table for table in small_sets() if table.stem == "glass")
    search, models = f"arbtree search {table} --trials 30", set()
    runs = [search, f"mpirun -n 3 {search} --cache kept", f"taskset -c 0 {search} --cache kept"]
    for command in runs:
        ask(command, folder)
        models.add((folder / "best.arb").read_bytes())
    print(f"Distinct model files from one process, three ranks and a warm cache: {len(models)}.", flush=True)


def honest(folder: Path) -> None:
    """100 rows of 2,000 noise columns, with labels drawn at random."""
    results = []
    for seed in range(5):
        wide_noise(np.random.default_rng(seed), 100).to_csv(folder / "noise.csv", index=False)
        scheme = "--scheme 'select(rank=?ranking, keep=20) | knn'"
        one, many = (ask(f"arbtree search noise.csv {scheme} --trials {count}", folder) for count in (1, 60))
        results.append((one["leaderboard"][0]["mean"], many["leaderboard"][0]["mean"], many["score"]))
    names = "one trial, over the folds", "the winner of 60, over the folds", "the `score` reported for it"
    rows = (
        [name, f"{fmean(figures):.3f}", f"{min(figures):.3f} to {max(figures):.3f}"]
        for name, figures in zip(names, zip(*results, strict=True), strict=True)
    )
    print_table(["accuracy, over five draws", "mean", "range"], rows)


if __name__ == "__main__":
    for check in (budget, repeatable, honest, ranks):
        if check.__name__ in sys.argv[1:] or not sys.argv[1:]:
            with tempfile.TemporaryDirectory() as scratch:
                check(Path(scratch))
