"""Each learner beside scikit-learn's, on one core: the time to fit and then score, and the accuracy.

python -m experiments.learners LEARNER,... TABLE...
"""

import shlex
import sys
import tempfile
import time
from collections.abc import Callable
from pathlib import Path
from typing import Any

import numpy as np
from sklearn.ensemble import ExtraTreesClassifier, RandomForestClassifier
from sklearn.linear_model import LogisticRegression
from sklearn.neighbors import KNeighborsClassifier
from sklearn.svm import SVC
from sklearn.tree import DecisionTreeClassifier
from threadpoolctl import threadpool_limits

from arbtree.data.draws import draws
from arbtree.data.rows import Rows
from arbtree.data.store import ShardFolder
from arbtree.learners.features import Features
from arbtree.learners.notation import parse_recipe
from arbtree.learners.sampling import shuffled
from experiments.commands import ask

# A learner's recipe, its peer, and the most rows that the two are given.
CONTESTS: dict[str, tuple[str, Any, int | None]] = {
    "cart": ("cart(folds=0)", DecisionTreeClassifier(), None),
    "id3": ("id3", DecisionTreeClassifier(criterion="entropy"), None),
    "forest": ("forest(trees=20, share=0.3)", RandomForestClassifier(20, max_features=0.3), 10_000),
    "extra": ("forest(trees=20, share=0.3, cuts=random)", ExtraTreesClassifier(20, max_features=0.3), 10_000),
    "linear": ("linear", LogisticRegression(max_iter=200), 50_000),
    "knn": ("standardize | knn", KNeighborsClassifier(), 20_000),
    "svm": ("standardize | svm(c=5, width=1)", SVC(C=5), 5000),
}


def read(table: Path) -> Rows:
    with tempfile.TemporaryDirectory() as folder:
        ask(f"arbtree shard {shlex.quote(str(table.resolve()))} --shards 1", Path(folder))
        return shuffled(ShardFolder(Path(folder, "shards")).read(0), 0)


def timed(answer: Callable[[], np.ndarray], tested: Rows) -> tuple[float, float]:
    start = time.process_time()
    accuracy = (answer() == tested.labels).mean()
    return time.process_time() - start, accuracy


def contest(text: str, peer: Any, rows: Rows) -> tuple[float, ...]:
    """The peer gets standardised numbers and flags for the categories, made before its clock starts."""
    held = draws(0, rows.ids) < 0.2
    learned, tested, recipe = rows[~held], rows[held], parse_recipe(text)
    features = Features.standardised(learned)
    known, asked = (features.columns(part).T.copy() for part in (learned, tested))
    peer.set_params(**{key: 0 for key in peer.get_params() if key == "random_state"})
    recipe.fit(learned[:200], 0).classify(tested[:1])
    ours = timed(lambda: recipe.fit(learned, 0).classify(tested), tested)
    theirs = timed(lambda: peer.fit(known, learned.labels).predict(asked), tested)
    return ours[0], theirs[0], theirs[0] / ours[0], ours[1], theirs[1]


def main(learners: str, *tables: str) -> None:
    print("table\tlearner\tseconds\tpeer_seconds\tratio\taccuracy\tpeer_accuracy")
    for table in map(Path, tables):
        rows = read(table)
        for name in learners.split(","):
            text, peer, most = CONTESTS[name]
            figures = (f"{figure:.3f}" for figure in contest(text, peer, rows[:most]))
            print(table.name.partition(".")[0], name, *figures, sep="\t", flush=True)


if __name__ == "__main__":
    with threadpool_limits(1):
        main(*sys.argv[1:])
