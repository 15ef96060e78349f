"""Each learner beside scikit-learn's, on one core: the time to fit and then score, and the accuracy.

python -m experiments.benchmarks.learners [LEARNER,...] [TABLE,...]
"""

import sys
import time
from collections.abc import Callable
from typing import Any

import numpy as np
from sklearn.ensemble import ExtraTreesClassifier, RandomForestClassifier
from sklearn.linear_model import LogisticRegression
from sklearn.neighbors import KNeighborsClassifier
from sklearn.svm import SVC
from threadpoolctl import threadpool_limits

from arbtree.data.rows import Rows
from arbtree.data.seeds import uniform_hashes
from arbtree.learners.notation import parse_recipe
from arbtree.learners.numerics.features import Features
from arbtree.learners.numerics.shuffle import shuffled
from experiments.datasets.frames import rows_of
from experiments.datasets.tables import TABLES, path_of
from experiments.report import print_row
from experiments.timing import timed

# A learner's recipe, its peer, and the most rows that the two are given.
CONTESTS: dict[str, tuple[str, Any, int]] = {
    "forest": ("forest(trees=20, share=0.3)", RandomForestClassifier(20, max_features=0.3), 10_000),
    "extra": ("forest(trees=20, share=0.3, cuts=random)", ExtraTreesClassifier(20, max_features=0.3), 10_000),
    "linear": ("linear", LogisticRegression(max_iter=200), 50_000),
    "knn": ("standardize | knn", KNeighborsClassifier(), 20_000),
    "svm": ("standardize | svm(c=5, width=1)", SVC(C=5), 5000),
}


def seconds_and_accuracy(classify: Callable[[], np.ndarray], tested: Rows) -> tuple[float, float]:
    labels, seconds = timed(classify, time.process_time)
    return seconds, (labels == tested.labels).mean()


def contest(text: str, peer: Any, rows: Rows) -> tuple[float, ...]:
    """The peer gets standardised numbers and flags for the categories, made before its clock starts."""
    held = uniform_hashes(0, rows.ids) < 0.2
    learned, tested, recipe = rows[~held], rows[held], parse_recipe(text)
    features = Features.standardised(learned)
    known, asked = (features.columns(part).T.copy() for part in (learned, tested))
    peer.set_params(**{key: 0 for key in peer.get_params() if key == "random_state"})
    recipe.fit(learned[:200], 0).classify(tested[:1])
    ours = seconds_and_accuracy(lambda: recipe.fit(learned, 0).classify(tested), tested)
    theirs = seconds_and_accuracy(lambda: peer.fit(known, learned.labels).predict(asked), tested)
    return ours[0], theirs[0], theirs[0] / ours[0], ours[1], theirs[1]


def main(learners: str = ",".join(CONTESTS), names: str = ",".join(TABLES)) -> None:
    print_row("table", "learner", "seconds", "peer_seconds", "ratio", "accuracy", "peer_accuracy")
    for table in names.split(","):
        rows = shuffled(rows_of(path_of(table)), 0)
        for name in learners.split(","):
            text, peer, most = CONTESTS[name]
            print_row(table, name, *contest(text, peer, rows[:most]))


if __name__ == "__main__":
    with threadpool_limits(1):
        main(*sys.argv[1:])
