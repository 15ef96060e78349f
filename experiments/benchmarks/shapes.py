"""Wide, many-class and sparse data from file to model, beside LightGBM with early stopping.

taskset -c 0 python -m experiments.benchmarks.shapes [wide] [classes] [sparse]
"""

from collections.abc import Callable
from pathlib import Path

import numpy as np
from sklearn.datasets import dump_svmlight_file

from experiments.benchmarks.whole_job import COLUMNS, side_by_side
from experiments.commands import run_parts
from experiments.datasets import synthetic
from experiments.datasets.frames import write_pair
from experiments.report import print_row

FOLDER = Path("build/shapes")


def wide() -> None:
    """5,000 columns."""
    _compare(lambda rows: _parquet(synthetic.few_of_many_columns, rows), 2_000, 8_000)


def classes() -> None:
    """200 classes."""
    _compare(lambda rows: _parquet(synthetic.two_hundred_classes, rows), 4_000, 12_000)


def sparse() -> None:
    """100,000 features, in LIBSVM's format."""
    _compare(_libsvm, 20_000, 100_000)


def _compare(written: Callable[[int], tuple[Path, Path]], *sizes: int) -> None:
    print_row("rows", *COLUMNS)
    for rows in sizes:
        print_row(rows, *side_by_side(*written(rows), "plain"))


def _parquet(maker: Callable[[np.random.Generator, int], synthetic.Pair], rows: int) -> tuple[Path, Path]:
    return write_pair(f"{maker.__name__}-{rows}", *maker(np.random.default_rng(0), rows), FOLDER)


def _libsvm(rows: int) -> tuple[Path, Path]:
    matrix, labels = synthetic.word_counts(np.random.default_rng(0), rows)
    paths = FOLDER / f"words-{rows}-train.libsvm", FOLDER / f"words-{rows}-test.libsvm"
    for path, part in zip(paths, (slice(rows), slice(rows, None)), strict=True):
        dump_svmlight_file(matrix[part], labels[part], str(path), zero_based=False)
    return paths


if __name__ == "__main__":
    run_parts([wide, classes, sparse], FOLDER)
