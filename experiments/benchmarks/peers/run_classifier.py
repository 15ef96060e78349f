"""One contender on one core: it learns FOLDER/train.parquet, and is scored on FOLDER/test.parquet.

    python -m experiments.benchmarks.peers.run_classifier FOLDER NAME[:SECONDS]

Reading and importing are not timed. Each library is imported where it is used, since AutoGluon needs an
environment of its own.
"""

import json
import subprocess
import sys
import tempfile
import time
from collections.abc import Callable
from contextlib import chdir
from functools import partial
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd

from experiments.timing import timed

Predict = Callable[[Any], Any]  # from a frame to a frame of probabilities, with a column for each label
Fit = Callable[[], Predict]


def boost(train: Any, _: float) -> Fit:
    import arbtree

    model = arbtree.Classifier(n_jobs=1)
    first_rows = train.groupby("label").head(8)
    model.fit(first_rows.drop(columns="label"), first_rows.label)  # loads the kernels
    return lambda: _answers(model.fit(train.drop(columns="label"), train.label))


def search(train: Any, seconds: float) -> Fit:
    import arbtree

    def fit() -> Predict:
        train.to_parquet("train.parquet")
        command = [sys.executable, "-m", "arbtree", "search", "train.parquet", "--budget", f"{seconds}s"]
        subprocess.run(
            [*command, "--criterion", "log-loss", "-o", "model.arb"], check=True, capture_output=True
        )
        return lambda frame: _answers(arbtree.load("model.arb"))(frame)

    return fit


def catboost(train: Any, _: float, **settings: Any) -> Fit:
    from catboost import CatBoostClassifier

    categories = list(train.select_dtypes("category"))

    def filled(frame: Any) -> Any:
        return frame.assign(**{name: frame[name].cat.codes for name in categories})

    def fit() -> Predict:
        model = CatBoostClassifier(thread_count=1, verbose=0, cat_features=categories, **settings)
        predict = _answers(model.fit(filled(train.drop(columns="label")), train.label))
        return lambda frame: predict(filled(frame))

    return fit


def autogluon(preset: str, train: Any, seconds: float) -> Fit:
    import torch  # noqa: F401  (or its import would use up part of the budget)
    from autogluon.tabular import TabularPredictor

    model = TabularPredictor("label", eval_metric="log_loss", verbosity=0)
    return lambda: model.fit(train, time_limit=seconds, presets=preset, num_cpus=1).predict_proba


def _answers(model: Any) -> Predict:
    return lambda frame: pd.DataFrame(model.predict_proba(frame), columns=model.classes_)


CONTENDERS: dict[str, Callable[[Any, float], Fit]] = {
    "boost": boost,
    "search": search,
    "catboost": catboost,
    "catboost_one_hot": partial(
        catboost, one_hot_max_size=255
    ),  # far quicker with categories and many classes
    "medium_quality": partial(autogluon, "medium_quality"),
    "best_quality": partial(autogluon, "best_quality"),
}


def main(folder: Path, contender: str) -> None:
    name, _, budget = contender.partition(":")
    train, test = (pd.read_parquet(folder / f"{part}.parquet") for part in ("train", "test"))
    truth = test.pop("label").to_numpy()
    with tempfile.TemporaryDirectory() as scratch, chdir(scratch):
        predict, seconds = timed(
            CONTENDERS[name](train, float(budget or 0)), time.perf_counter if budget else time.process_time
        )
        shares = predict(test)
    own = (shares.to_numpy() * (shares.columns.to_numpy() == truth[:, None])).sum(axis=1)
    losses, are_right = -np.log(own.clip(1e-7)), shares.idxmax(axis=1).to_numpy() == truth
    scores = {"log_loss": float(losses.mean()), "accuracy": float(are_right.mean()), "rows": len(test)}
    print(json.dumps({**scores, "seconds": seconds}))


if __name__ == "__main__":
    main(Path(sys.argv[1]).resolve(), sys.argv[2])
