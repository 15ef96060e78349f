"""arbtree and its peers behind one interface, each on one core and with the same settings.

`prepare` turns a data frame into the input that the library takes fastest, and is not timed. `fit` includes
binning, and returns a function from such input to probabilities.
"""

from collections.abc import Callable
from dataclasses import dataclass
from functools import partial
from typing import Any

import numpy as np

Frame = Any  # of pandas, with float and category columns
Predict = Callable[[Any], np.ndarray]
MIN_LEAF = 20


@dataclass(frozen=True)
class Competitor:
    prepare: Callable[[Frame], Any]
    fit: Callable[[Any, np.ndarray], Predict]


@dataclass(frozen=True)
class Matrix:
    cells: np.ndarray  # [row, column] float32; a category is its code
    categorical: list[int]


def _matrix(frame: Frame) -> Matrix:
    categorical = [place for place, kind in enumerate(frame.dtypes) if kind == "category"]
    columns = [
        frame[name].cat.codes if place in categorical else frame[name] for place, name in enumerate(frame)
    ]
    return Matrix(np.stack(columns, axis=1, dtype=np.float32), categorical)


def _one_hot(frame: Frame) -> np.ndarray:
    import pandas

    return np.ascontiguousarray(pandas.get_dummies(frame).fillna(0), np.float32)


def ours(recipe: str) -> Competitor:
    from arbtree.data.feature_layout import bin_edges
    from arbtree.data.rows import Rows
    from arbtree.data.schema import CategoryColumn, NumberColumn, Schema
    from arbtree.learners.notation import parse_recipe

    def prepare(frame: Frame) -> list[tuple[np.ndarray, Any]]:
        return [
            (cells.cat.codes.to_numpy(), tuple(cells.cat.categories))
            if cells.dtype == "category"
            else (cells.to_numpy(), None)
            for _, cells in frame.items()
        ]

    def fit(columns: list[tuple[np.ndarray, Any]], labels: np.ndarray) -> Predict:
        kinds = (
            CategoryColumn("", names) if names else NumberColumn("", bin_edges(cells))
            for cells, names in columns
        )
        schema = Schema(tuple(kinds), tuple(map(str, range(labels.max() + 1))), "")

        def rows(columns: list[tuple[np.ndarray, Any]], labels: np.ndarray) -> Rows:
            encoded = schema.encode([cells for cells, _ in columns])
            return Rows(schema.layout, *encoded, labels, np.ones(len(labels)), np.arange(len(labels)))

        model = parse_recipe(recipe).fit(rows(columns, labels), 0)
        return lambda columns: model.probabilities(rows(columns, np.zeros(len(columns[0][0]), np.int32)))

    return Competitor(prepare, fit)


def lightgbm(**mode: Any) -> Competitor:
    import lightgbm

    def fit(matrix: Matrix, labels: np.ndarray) -> Predict:
        weight = 1 if np.bincount(labels).max() > 0.98 * len(labels) else 1e-3
        settings = {"reg_lambda": 1, "min_child_weight": weight, "force_row_wise": True, **mode}
        peer = lightgbm.LGBMClassifier(n_jobs=1, verbose=-1, **settings)
        peer.fit(matrix.cells, labels, categorical_feature=matrix.categorical)
        return lambda matrix: peer.predict_proba(matrix.cells)

    return Competitor(_matrix, fit)


def xgboost() -> Competitor:
    import xgboost

    def fit(matrix: Matrix, labels: np.ndarray) -> Predict:
        kinds = ["c" if place in matrix.categorical else "q" for place in range(matrix.cells.shape[1])]
        shape = {"max_leaves": 31, "max_depth": 0, "grow_policy": "lossguide", "tree_method": "hist"}
        peer = xgboost.XGBClassifier(
            n_estimators=100,
            learning_rate=0.1,
            n_jobs=1,
            enable_categorical=True,
            feature_types=kinds,
            **shape,
        )
        peer.fit(matrix.cells, labels)
        return lambda matrix: peer.predict_proba(matrix.cells)

    return Competitor(_matrix, fit)


def ydf() -> Competitor:
    import ydf

    def prepare(frame: Frame) -> dict[str, np.ndarray]:
        return {
            name: cells.to_numpy("S" if cells.dtype == "category" else np.float32)
            for name, cells in frame.items()
        }

    def fit(columns: dict[str, np.ndarray], labels: np.ndarray) -> Predict:
        shape = {
            "growing_strategy": "BEST_FIRST_GLOBAL",
            "max_num_nodes": 31,
            "max_depth": -1,
            "num_trees": 100,
        }
        loss = {
            "use_hessian_gain": True,
            "l2_regularization": 1.0,
            "min_examples": MIN_LEAF,
            "validation_ratio": 0.0,
        }
        learner = ydf.GradientBoostedTreesLearner(
            label="label",
            num_threads=1,
            discretize_numerical_columns=True,
            early_stopping="NONE",
            **shape,
            **loss,
        )
        model = learner.train({**columns, "label": labels}, verbose=0)
        order = np.argsort([int(name) for name in model.label_classes()])

        def predict(columns: dict[str, np.ndarray]) -> np.ndarray:
            shares = model.predict(columns, num_threads=1)
            return (np.c_[1 - shares, shares] if shares.ndim == 1 else shares)[:, order]

        return predict

    return Competitor(prepare, fit)


def scikit_boosting() -> Competitor:
    from sklearn.ensemble import HistGradientBoostingClassifier

    def fit(matrix: Matrix, labels: np.ndarray) -> Predict:
        categorical = matrix.categorical or None
        peer = HistGradientBoostingClassifier(
            l2_regularization=1, early_stopping=False, categorical_features=categorical
        )
        peer.fit(matrix.cells, labels)
        return lambda matrix: peer.predict_proba(matrix.cells)

    return Competitor(_matrix, fit)


def scikit(name: str, prepare: Callable[[Frame], np.ndarray] = _one_hot, **settings: Any) -> Competitor:
    from sklearn.utils import all_estimators

    kind = dict(all_estimators("classifier"))[name]
    return Competitor(prepare, lambda cells, labels: kind(**settings).fit(cells, labels).predict_proba)


def _codes(frame: Frame) -> np.ndarray:
    return _matrix(frame).cells.astype(np.int64)


_tree = partial(scikit, "DecisionTreeClassifier", min_samples_leaf=MIN_LEAF, random_state=0)
_quantized = partial(lightgbm, use_quantized_grad=True, num_grad_quant_bins=16)
_one_tree = partial(lightgbm, n_estimators=1, num_leaves=4096, learning_rate=1, min_child_weight=1e-3)

# For each job, our recipe and its peers.
JOBS: dict[str, tuple[str, dict[str, Callable[[], Competitor]]]] = {
    "boost": (
        "boost(rounds=100, leaves=31)",
        {
            "LightGBM": lightgbm,
            "LightGBM quantized": _quantized,
            "LightGBM GOSS": partial(lightgbm, data_sample_strategy="goss"),
            "XGBoost": xgboost,
            "scikit-learn": scikit_boosting,
            "YDF": ydf,
        },
    ),
    "unsampled": ("boost(rounds=100, leaves=31, sampling=0)", {"LightGBM quantized": _quantized}),
    "longer": ("boost(rounds=125, leaves=31)", {"LightGBM quantized": _quantized}),
    "cart": (f"cart(folds=0, min_leaf={MIN_LEAF})", {"scikit-learn": _tree, "LightGBM": _one_tree}),
    "id3": (f"id3(min_leaf={MIN_LEAF})", {"scikit-learn": partial(_tree, criterion="entropy")}),
    "pruned": ("cart", {}),
    "bayes": (
        "bayes",
        {
            "CategoricalNB": partial(scikit, "CategoricalNB", _codes),
            "MultinomialNB": partial(scikit, "MultinomialNB"),
        },
    ),
    "wpebls": (
        "wpebls",
        {"scikit-learn": partial(scikit, "KNeighborsClassifier", n_neighbors=1, algorithm="brute")},
    ),
}
