"""Fitting times on one core, side by side with scikit-learn and LightGBM, on a million chr19 windows."""

import time
from collections.abc import Callable
from typing import Any

import lightgbm
import numpy as np
from sklearn.metrics import average_precision_score
from sklearn.tree import DecisionTreeClassifier

from arbtree.data.rows import Rows
from arbtree.learners.notation import parse_recipe
from experiments.chr19 import windows


def timed(call: Callable[[], Any]) -> tuple[Any, float]:
    start = time.perf_counter()
    return call(), time.perf_counter() - start


def ours(text: str, train: Rows, test: Rows) -> tuple[float, np.ndarray]:
    """Packing the bases is counted, as binning is for the peers."""
    recipe, codes = parse_recipe(text), train.space.unpack(train.packed)
    recipe.fit(train[:1000], 0)
    model, seconds = timed(lambda: (train.space.pack(codes), recipe.fit(train, 0))[1])
    return seconds, model.probabilities(test)[:, 1]


def lightgbm_peer(train: Rows, test: Rows, **mode: Any) -> tuple[float, np.ndarray]:
    known, asked = (
        np.ascontiguousarray(rows.space.unpack(rows.packed).T, np.float32) for rows in (train, test)
    )
    peer = lightgbm.LGBMClassifier(reg_lambda=1, min_child_weight=1, n_jobs=1, verbose=-1, **mode)
    _, seconds = timed(lambda: peer.fit(known, train.labels, categorical_feature=list(range(60))))
    return seconds, peer.booster_.predict(asked)


def scikit_learn_peer(train: Rows, test: Rows) -> tuple[float, np.ndarray]:
    one_hot = np.eye(5, dtype=np.float32)[:, 1:]
    known, asked = (
        one_hot[rows.space.unpack(rows.packed).T].reshape(len(rows), -1) for rows in (train, test)
    )
    peer = DecisionTreeClassifier(min_samples_leaf=50, random_state=0)
    _, seconds = timed(lambda: peer.fit(known, train.labels))
    return seconds, peer.predict_proba(asked)[:, 1]


def main() -> None:
    train, test = windows(1_000_000, 100, 40_000_000), windows(500_000, 40_000_000, 58_600_000)
    contenders: dict[str, Callable[[], tuple[float, np.ndarray]]] = {
        "cart(folds=0, min_leaf=50)": lambda: ours("cart(folds=0, min_leaf=50)", train, test),
        "scikit-learn tree": lambda: scikit_learn_peer(train, test),
        "boost(rounds=100, leaves=31)": lambda: ours("boost(rounds=100, leaves=31)", train, test),
        "LightGBM": lambda: lightgbm_peer(train, test),
        "LightGBM GOSS": lambda: lightgbm_peer(train, test, data_sample_strategy="goss"),
    }
    print("learner\tseconds\taverage_precision")
    for name, contender in contenders.items():
        seconds, scores = contender()
        print(f"{name}\t{seconds:.2f}\t{average_precision_score(test.labels, scores):.4f}", flush=True)


if __name__ == "__main__":
    main()
