"""The Python interface beside LightGBM's, on one core and in CPU time.

python -m experiments.benchmarks.serving [frames] [one_row] [export]
"""

import time
import warnings
from collections.abc import Callable, Sequence
from functools import cache, partial
from pathlib import Path
from typing import Any

import numpy as np
import onnxruntime
import pandas
from lightgbm import LGBMClassifier

import arbtree
from experiments.commands import ask, run_parts
from experiments.datasets.tables import path_of
from experiments.report import print_row
from experiments.timing import best_timed, timed

FOLDER = Path("build/serving")
TABLES = ("adult", "electricity", "flights", "shuttle")
ROUNDS = 100
_SINGLE_ROWS, _TESTED = 300, 5000


@cache
def table(name: str) -> tuple[Any, Any]:
    """Shuffled, with its texts as pandas categories, which LightGBM needs. The second is the labels."""
    frame = pandas.read_csv(path_of(name), sep="\t" if ".tsv" in path_of(name).name else ",", na_values="?")
    frame = frame.sample(frac=1, random_state=0, ignore_index=True)
    labels = frame.pop(frame.columns[-1])
    return frame.astype(dict.fromkeys(frame.select_dtypes(exclude="number"), "category")), labels


def ours(learner: str = f"boost(rounds={ROUNDS})") -> Any:
    return arbtree.Classifier(learner, n_jobs=1)


def peer() -> Any:
    return LGBMClassifier(n_estimators=ROUNDS, reg_lambda=1, n_jobs=1, verbose=-1)


def cpu_seconds(call: Callable[..., Any], *arguments: Any) -> float:
    return best_timed(lambda: call(*arguments), time.process_time)[1]


def microseconds_each(predict: Callable[[Any], Any], rows: Sequence[Any]) -> float:
    predict(rows[0])
    return 1e6 * cpu_seconds(lambda: [*map(predict, rows)]) / len(rows)


def frames() -> None:
    """Seconds to fit a pandas frame in 100 rounds, and to predict it. The accuracy is on 5,000 other rows."""
    print_row("table", "rows", "contender", "fit", "predict", "accuracy")
    for name in TABLES:
        frame, labels = table(name)
        ours().fit(frame[:500], labels[:500]).predict(frame[:2])  # loads the kernels
        for rows in (10_000, len(frame) - _TESTED):
            X, y, seconds = frame[:rows], labels[:rows], []
            for contender, model in (("arbtree", ours()), ("LightGBM", peer())):
                seconds.append([cpu_seconds(model.fit, X, y), cpu_seconds(model.predict_proba, X)])
                print_row(
                    name, rows, contender, *seconds[-1], model.score(frame[-_TESTED:], labels[-_TESTED:])
                )
            print_row(name, rows, "ratio", *np.divide(seconds[1], seconds[0]))


def one_row() -> None:
    """Microseconds for each of 300 different rows. LightGBM's array is ready, and goes to its Booster."""
    print_row("table", "dict", "frame", "lightgbm_array", "lightgbm_frame")
    for name in TABLES:
        frame, labels = table(name)
        model, theirs = ours().fit(frame, labels), peer().fit(frame, labels).booster_
        asked = frame[:_SINGLE_ROWS]
        frames = [asked[row : row + 1] for row in range(len(asked))]
        codes = asked.apply(lambda cells: cells.cat.codes if cells.dtype == "category" else cells)
        arrays = [row[None].copy() for row in codes.to_numpy(float)]
        print_row(
            name,
            *(microseconds_each(model.predict_proba, rows) for rows in (asked.to_dict("records"), frames)),
            *(microseconds_each(partial(theirs.predict, num_threads=1), rows) for rows in (arrays, frames)),
        )


def export() -> None:
    """Default models in onnxruntime, on 20,000 rows. A tenth of the cells are gaps, or new categories."""
    print_row("table", "megabytes", "load_seconds", "microseconds_a_row", "largest_difference")
    options, rng = onnxruntime.SessionOptions(), np.random.default_rng(0)
    options.intra_op_num_threads = 1
    for name in TABLES:
        model, asked = ours("boost").fit(*table(name)), table(name)[0][:20_000]
        model.save(FOLDER / "model.arb")
        facts, inputs = ask("python -m arbtree export model.arb", FOLDER), {}
        for column, kind in facts["inputs"].items():
            cells = asked[column].astype(float if kind == "double" else object)
            cells = cells if kind == "double" else cells.fillna("").astype(str)
            odd = np.array([np.nan]) if kind == "double" else np.array(["", "new"], object)
            inputs[column] = cells.mask(rng.random(len(cells)) < 0.1, rng.choice(odd, len(cells))).to_numpy()
        load = partial(onnxruntime.InferenceSession, FOLDER / "model.onnx", options)
        session, loading = timed(load, time.process_time)
        run = partial(session.run, ["probabilities"], {key: each[:, None] for key, each in inputs.items()})
        (probabilities,), seconds = timed(run, time.process_time)
        with warnings.catch_warnings(action="ignore"):
            difference = float(np.abs(probabilities - model.predict_proba(inputs)).max())
        print_row(name, facts["bytes"] / 1e6, loading, 1e6 * seconds / len(asked), difference)


if __name__ == "__main__":
    run_parts([frames, one_row, export], FOLDER)
