"""Average precision for splice sites: trained on the first 40 Mb of chr19, and tested on the rest.

LightGBM takes long, so its result is kept in build/splice_sites, and reused until its file is deleted.
"""

import json
import shlex
import time
from collections.abc import Sequence
from pathlib import Path
from typing import Any

import click
import lightgbm
import numpy as np
from sklearn.metrics import average_precision_score

from arbtree.data.genome.windows import ACCEPTOR, CLASSES, CODES, DONOR, bases_before
from arbtree.data.rows import Rows
from experiments import chr19
from experiments.commands import ask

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


def ours(recipe: str) -> dict[str, float]:
    fit = ask(f"arbtree baseline train --learner {shlex.quote(recipe)}", FOLDER)
    scores = ask("arbtree evaluate baseline.arb test", FOLDER)["per_class"]
    precisions = {CLASSES[label]: scores[CLASSES[label]]["average_precision"] for label in FIRST_BASE}
    return {**precisions, "cpu_seconds": fit["seconds"]["critical_path"]}


def peer(saved: Path) -> dict[str, float]:
    """A model for the GT windows and one for the AG windows, which spares it the other kind's rows."""
    result = json.loads(saved.read_text()) if saved.exists() else {"cpu_seconds": 0.0}
    for label in FIRST_BASE:
        if CLASSES[label] not in result:
            start = time.process_time()
            booster = fit_peer(*of_kind(chr19.all_rows(FOLDER / "train"), label)[:2])
            result["cpu_seconds"] += time.process_time() - start
            codes, true, weights = of_kind(chr19.all_rows(FOLDER / "test"), label)
            scores = booster.predict(codes, num_threads=1)
            result[CLASSES[label]] = average_precision_score(true, scores, sample_weight=weights)
            result[f"{CLASSES[label]}_rounds"] = booster.best_iteration
            saved.write_text(json.dumps(result))
    return result


def of_kind(rows: Rows, label: int) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
    """The codes, labels and weights of the windows whose dinucleotide suits this class."""
    codes = rows.space.unpack(rows.packed)
    suited = codes[bases_before(len(codes))] == FIRST_BASE[label]
    return np.ascontiguousarray(codes.T[suited]), rows.labels[suited] == label, rows.weights[suited]


def fit_peer(
    codes: np.ndarray, true: np.ndarray, threads: int = 1, watchers: Sequence[Any] = ()
) -> lightgbm.Booster:
    """Sampled rows are not weighted up. Ranking does not need it, and it makes LightGBM stop at once."""
    held = np.random.default_rng(0).random(len(true)) < 0.05
    learned, stopping = (
        lightgbm.Dataset(codes[part], true[part], categorical_feature=list(range(codes.shape[1])))
        for part in (~held, held)
    )
    return lightgbm.train({**PEER, "num_threads": threads}, learned, 3000, [stopping], callbacks=[*watchers])


@click.command(help=__doc__)
@click.option("--width", default=60)
@click.option("--negatives", default=1.0, help="The share of false sites to keep, in both parts.")
@click.argument("learners", nargs=-1)
def main(width: int, negatives: float, learners: tuple[str, ...]) -> None:
    chr19.shards(FOLDER / "train", f"--region {chr19.TRAINING} --width {width} --negatives {negatives}")
    chr19.shards(FOLDER / "test", f"--region {chr19.TESTING} --width {width} --negatives {negatives}")
    print("learner\tdonor\tacceptor\tcpu_seconds")
    for name in learners or ("bayes", "boost", "lightgbm"):
        result = peer(FOLDER / f"lightgbm-{width}-{negatives}.json") if name == "lightgbm" else ours(name)
        print("{}\t{donor:.4f}\t{acceptor:.4f}\t{cpu_seconds:.0f}".format(name, **result), flush=True)


if __name__ == "__main__":
    main()
