"""Contenders on the 30 tables of $ARBTREE_DATA, each on one core, scored on a quarter of the rows.

    python -m experiments.benchmarks.accuracy boost catboost [--tables iris,adult]
    python -m experiments.benchmarks.accuracy search:30 medium_quality:30 best_quality:30

The first is compared with the best of the others on each table. `run_classifier` lists the contenders.
AutoGluon's presets run in the Python that AUTOGLUON_PYTHON names. Results are appended to
build/accuracy.jsonl, so a run that was stopped goes on; delete a contender's lines to measure it again.
"""

import json
import os
import sys
from collections.abc import Mapping, Sequence
from pathlib import Path
from statistics import fmean, geometric_mean, median

import click

from arbtree.cluster.resources import allowed_cores
from experiments.datasets.frames import write_fold
from experiments.datasets.tables import TABLES, path_of, small_sets
from experiments.report import print_row
from experiments.timing import timed_command

FOLDER, RESULTS = Path("build/accuracy"), Path("build/accuracy.jsonl")
Result = Mapping[str, float]


def result_of(name: str, table: Path, contender: str) -> Result:
    for known in map(json.loads, RESULTS.read_text().splitlines() if RESULTS.exists() else []):
        if (known["table"], known["contender"]) == (name, contender):
            return known
    if not (FOLDER / name).exists():
        write_fold(table, FOLDER / name)
    python = os.environ["AUTOGLUON_PYTHON"] if "quality" in contender else sys.executable
    command = f"{python} -m experiments.benchmarks.peers.run_classifier {FOLDER / name} {contender}"
    output = timed_command(f"taskset -c {max(allowed_cores())} {command}").output
    result = {"table": name, "contender": contender, **json.loads(output.splitlines()[-1])}
    with RESULTS.open("a") as file:
        print(json.dumps(result), file=file)
    return result


def summarise(pairs: Sequence[tuple[Result, Result]]) -> None:
    ratios = [ours["log_loss"] / theirs["log_loss"] for ours, theirs in pairs]
    print_row("lower log loss on", sum(ratio < 1 for ratio in ratios), "of", len(ratios))
    print_row("log loss over theirs, geometric mean and median", geometric_mean(ratios), median(ratios))
    print_row(
        "mean accuracy",
        *(100 * fmean(each["accuracy"] for each in side) for side in zip(*pairs, strict=True)),
    )
    speeds = [theirs["seconds"] / ours["seconds"] for ours, theirs in pairs]
    print_row("times as fast, geometric mean and least", geometric_mean(speeds), min(speeds))


@click.command(help=__doc__)
@click.argument("first")
@click.argument("others", nargs=-1, required=True)
@click.option("--tables", default="")
def main(first: str, others: Sequence[str], tables: str) -> None:
    os.environ.update(OMP_NUM_THREADS="1", OPENBLAS_NUM_THREADS="1")
    paths = {path.name.partition(".")[0]: path for path in (*small_sets(), *map(path_of, TABLES))}
    pairs = []
    print_row("table", "log_loss", "theirs", "accuracy", "theirs", "seconds", "theirs")
    for name in tables.split(",") if tables else paths:
        ours, *rivals = (result_of(name, paths[name], contender) for contender in (first, *others))
        pairs.append((ours, min(rivals, key=lambda rival: rival["log_loss"])))
        print_row(name, *(side[key] for key in ("log_loss", "accuracy", "seconds") for side in pairs[-1]))
    summarise(pairs)


if __name__ == "__main__":
    main()
