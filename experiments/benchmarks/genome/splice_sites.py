"""Average precision for splice sites: trained on the first 40 Mb of chr19, and tested on the rest."""

import shlex
import time
from collections.abc import Iterator, Sequence
from pathlib import Path

import click
import lightgbm
import numpy as np
from sklearn.metrics import average_precision_score

from arbtree.data.rows import Rows
from arbtree.splicing.windows import ACCEPTOR, CLASSES, CODES, DONOR, bases_before
from experiments.commands import ask
from experiments.datasets import chr19
from experiments.datasets.frames import all_rows
from experiments.report import print_row
from experiments.timing import timed

FOLDER = Path("build/splice_sites")
FIRST_BASE = {DONOR: CODES[ord("G")], ACCEPTOR: CODES[ord("A")]}
PEER = {
    "objective": "binary",
    "data_sample_strategy": "goss",
    "learning_rate": 0.1,
    "num_leaves": 31,
    "reg_lambda": 1,
    "min_child_weight": 1,
    "early_stopping_round": 30,
    "verbose": -1,
}


def ours(recipe: str) -> tuple[float, ...]:
    fit = ask(f"arbtree baseline train --learner {shlex.quote(recipe)}", FOLDER)
    return *precisions("baseline.arb", FOLDER), fit["seconds"]["critical_path"]


def peer() -> tuple[float, ...]:
    inputs = peer_inputs(FOLDER)
    boosters, seconds = timed(lambda: [fit_peer(*pair, threads=1) for pair in inputs], time.process_time)
    return *peer_precisions(boosters, FOLDER), seconds


def precisions(model: str, folder: Path) -> list[float]:
    scores = ask(f"arbtree evaluate {model} test", folder)["per_class"]
    return [scores[CLASSES[label]]["average_precision"] for label in FIRST_BASE]


def peer_inputs(folder: Path) -> list[tuple[np.ndarray, np.ndarray]]:
    """For a model of the GT windows and one of the AG windows, which spares each the other kind's rows."""
    return [of_kind(all_rows(folder / "train"), label)[:2] for label in FIRST_BASE]


def peer_precisions(boosters: Sequence[lightgbm.Booster], folder: Path) -> Iterator[float]:
    for booster, label in zip(boosters, FIRST_BASE, strict=True):
        codes, true, weights = of_kind(all_rows(folder / "test"), label)
        yield float(average_precision_score(true, booster.predict(codes), sample_weight=weights))


def of_kind(rows: Rows, label: int) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
    """The codes, labels and weights of the windows whose dinucleotide suits this class."""
    codes = rows.layout.unpack(rows.packed)
    suited = codes[bases_before(len(codes))] == FIRST_BASE[label]
    return np.ascontiguousarray(codes.T[suited]), rows.labels[suited] == label, rows.weights[suited]


def fit_peer(codes: np.ndarray, true: np.ndarray, threads: int) -> lightgbm.Booster:
    """Sampled rows are not weighted up. Ranking does not need it, and it makes LightGBM stop at once."""
    held = np.random.default_rng(0).random(len(true)) < 0.05
    learned, stopping = (
        lightgbm.Dataset(codes[part], true[part], categorical_feature=list(range(codes.shape[1])))
        for part in (~held, held)
    )
    return lightgbm.train({**PEER, "num_threads": threads}, learned, 3000, [stopping])


@click.command(help=__doc__)
@click.option("--width", default=60)
@click.option("--negatives", default=1.0, help="The share of false sites to keep, in both parts.")
@click.argument("learners", nargs=-1)
def main(width: int, negatives: float, learners: tuple[str, ...]) -> None:
    chr19.shards(FOLDER / "train", f"--region {chr19.TRAINING} --width {width} --negatives {negatives}")
    chr19.shards(FOLDER / "test", f"--region {chr19.TESTING} --width {width} --negatives {negatives}")
    print_row("learner", "donor", "acceptor", "cpu_seconds")
    for name in learners or ("bayes", "boost", "lightgbm"):
        print_row(name, *(peer() if name == "lightgbm" else ours(name)))


if __name__ == "__main__":
    main()
