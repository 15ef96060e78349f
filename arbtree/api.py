"""The Python interface: a scikit-learn estimator, on the same code as the command line."""

import os
import warnings
from collections.abc import Iterator, Mapping, Sequence
from contextlib import contextmanager
from dataclasses import replace
from numbers import Integral
from pathlib import Path
from typing import Any, Self

import numpy as np
from sklearn.base import BaseEstimator, ClassifierMixin
from sklearn.utils import (
    Tags,
    check_array,
    check_consistent_length,
    check_random_state,
    check_scalar,
    column_or_1d,
)
from sklearn.utils.multiclass import check_classification_targets
from sklearn.utils.validation import check_is_fitted

from arbtree import codec
from arbtree.cluster.communicator import Communicator
from arbtree.cluster.resources import core_share
from arbtree.data.outputs import atomic
from arbtree.data.schema import ROW_WEIGHT
from arbtree.data.tables.cells import listed
from arbtree.data.tables.inference.roles import NO_LABEL
from arbtree.data.tables.readers import gathering
from arbtree.data.tables.readers.frames import as_arrow, named_columns
from arbtree.data.tables.reading import MAX_SHARDS, Reading, Sharding
from arbtree.data.tables.summary import Summary
from arbtree.errors import UserError as UserError
from arbtree.learners.notation import parse_recipe
from arbtree.serving.arrays import as_array, dense, is_array, is_sparse
from arbtree.serving.predictor import Predictor
from arbtree.splicing.thresholds import SiteHoldOut
from arbtree.training.checkpoints import Checkpoints
from arbtree.training.frames import shard_frame
from arbtree.training.job import TrainingJob
from arbtree.tree.grow import leaf_a_shard
from arbtree.tree.settings import AUTO, MERGES, TreeSettings
from arbtree.tree.trained import load_tree


class InputError(UserError, ValueError):
    """scikit-learn's tools expect bad data and bad parameters to raise a ValueError."""


class Classifier(ClassifierMixin, BaseEstimator):
    """An arbiter tree, fitted in this process. It is the model that `arbtree train` makes of the same rows.

    Parameters
    ----------
    learner : str
        A recipe, such as "boost(leaves=63)" or "standardize | knn". `arbtree recipes` lists them.
    merge : str
        How a node merges its children, as for `arbtree train --merge`.
    shards : int or None
        The tree's leaves; by default up to 32.
    random_state : int, RandomState or None
        Decides every random draw.
    n_jobs : int or None
        Threads, which never change the model. None and -1 use all of this process's cores, -2 all but one.

    Attributes
    ----------
    classes_ : ndarray
        The labels, sorted.
    n_features_in_ : int
    feature_names_in_ : ndarray
        Only where the training data named its columns.
    """

    def __init__(
        self,
        learner: str = "boost",
        merge: str = AUTO,
        shards: int | None = None,
        random_state: int | np.random.RandomState | None = 0,
        n_jobs: int | None = None,
    ) -> None:
        self.learner = learner
        self.merge = merge
        self.shards = shards
        self.random_state = random_state
        self.n_jobs = n_jobs

    def fit(self, X: Any, y: Any, sample_weight: Any = None, groups: Any = None) -> Self:
        """Learn `y` from a data frame, an Arrow table, a dict of columns, an array or a sparse matrix.

        Rows that share one of `groups` are never split between learning and validation.
        """
        with _as_input_error():
            settings, comm = self._settings(), Communicator(cores=self._cores())
            features, reading, matrix = _features(X)
            columns, reading = _with_targets(features, reading, y, sample_weight, groups)
            check_consistent_length(matrix, columns[str(reading.label)])
            shards, summary = shard_frame(columns, reading, Sharding(self.shards, seed=settings.seed), matrix)
            for note in _notes(summary):
                warnings.warn(note, stacklevel=2)
            job = TrainingJob(shards, leaf_a_shard, settings, Checkpoints(), False, tuner_of=SiteHoldOut.of)
            result = job.run(comm, lambda *_: None)
        assert result
        return self._fitted(Predictor(result.tree), list(features), has_names=not is_array(X))

    def predict(self, data: Any) -> np.ndarray:
        """Each row's most probable class."""
        probabilities = self._score(data)
        return self._predictor.labels[probabilities.argmax(axis=1)]

    def predict_proba(self, data: Any) -> np.ndarray:
        """[row, class] probabilities, in the order of `classes_`, as `arbtree predict` gives them.

        `data` may be all that `fit` takes, one row as a dict, a list of those, or a file's name.
        """
        return self._score(data).take(self._class_order, axis=1)

    def save(self, path: str | os.PathLike[str], *, force: bool = False) -> None:
        """Write a model file. It replaces an earlier model, but a file of another kind only with `force`."""
        check_is_fitted(self)
        with atomic.new_file(Path(path), atomic.MODEL, force=force) as temporary:
            temporary.write_bytes(codec.encode(self._predictor.tree))

    @property
    def classes(self) -> tuple[Any, ...]:
        """`classes_` as Python's own values."""
        return tuple(self.classes_.tolist())

    @property
    def columns(self) -> tuple[str, ...]:
        """Those that the model reads."""
        check_is_fitted(self)
        return self._predictor.columns

    def _settings(self) -> TreeSettings:
        if not isinstance(self.learner, str):
            raise UserError(f"learner is a recipe's text, such as 'boost(leaves=63)', not {self.learner!r}.")
        if self.merge not in list(MERGES):
            raise UserError(f"merge is one of {', '.join(MERGES)}, not {self.merge!r}.")
        if self.shards is not None:
            check_scalar(self.shards, "shards", Integral, min_val=1, max_val=MAX_SHARDS)
        seed = self.random_state
        seed = seed if isinstance(seed, Integral) else check_random_state(seed).randint(2**31)
        check_scalar(seed, "random_state", Integral, min_val=0, max_val=2**63 - 1)
        return TreeSettings(parse_recipe(self.learner), merge=self.merge, seed=int(seed))

    def _cores(self) -> int:
        jobs = -1 if self.n_jobs is None else check_scalar(self.n_jobs, "n_jobs", Integral)
        if jobs == 0:
            raise UserError("n_jobs cannot be 0. Give a number of threads, or -1 for all cores.")
        return int(min(jobs, core_share()) if jobs > 0 else max(1, core_share() + 1 + jobs))

    def _fitted(self, predictor: Predictor, features: Sequence[str], has_names: bool) -> Self:
        self._predictor = predictor
        self._class_order = np.argsort(self._predictor.labels)
        self.classes_ = self._predictor.labels[self._class_order]
        self.n_features_in_ = len(features)
        self.__dict__.pop("feature_names_in_", None)
        if has_names:
            self.feature_names_in_ = np.array(features, object)
        return self

    def _score(self, data: Any) -> np.ndarray:
        if not hasattr(self, "_predictor"):  # which is far quicker than scikit-learn's test
            check_is_fitted(self)
        if hasattr(data, "columns") and not hasattr(self, "feature_names_in_"):
            data = np.asarray(data)
        try:
            probabilities, notes = self._predictor.score(data)
        except UserError as error:
            raise InputError(error) from None
        for note in notes:
            warnings.warn(note, stacklevel=3)
        return probabilities

    def __sklearn_tags__(self) -> Tags:
        tags = super().__sklearn_tags__()
        tags.input_tags.allow_nan = tags.input_tags.sparse = tags.input_tags.string = True
        return tags


def load(path: str | os.PathLike[str], *, trust: bool = False) -> Classifier:
    """Open a model file. One that holds a `sklearn(...)` learner can run code, and so needs `trust`."""
    tree = load_tree(Path(path), trust)
    model = Classifier(tree.learner, tree.merge if tree.merge in MERGES else AUTO, random_state=tree.seed)
    return model._fitted(predictor := Predictor(tree), predictor.columns, has_names=True)


@contextmanager
def _as_input_error() -> Iterator[None]:
    try:
        yield
    except UserError as error:
        raise InputError(error) from None


def _features(X: Any) -> tuple[dict[str, Any], Reading, Any]:
    """The columns by name, and how to read them. A wide sparse matrix comes apart, and stays sparse."""
    if is_sparse(X) and (matrix := as_array(X)).shape[1] > gathering.FEW_FEATURES:
        return dict.fromkeys(f"x{place}" for place in range(matrix.shape[1])), Reading(), matrix
    if is_array(X):
        array = dense(as_array(X))
        array = check_array(array, dtype=None, ensure_all_finite=False)
        columns = {f"x{place}": cells for place, cells in enumerate(array.T)}
        is_numeric = array.dtype.kind in "fiu"  # and then no column is taken for an id
        return columns, Reading(numeric=tuple(columns) if is_numeric else ()), None
    pairs = list(named_columns(X.reset_index(drop=True) if hasattr(X, "reset_index") else X))
    if len(columns := {str(name): cells for name, cells in pairs}) < len(pairs):
        raise UserError("X has two columns of one name. Rename one.")
    return columns, Reading(), None


def _with_targets(
    features: Mapping[str, Any], reading: Reading, y: Any, weights: Any, groups: Any
) -> tuple[dict[str, Any], Reading]:
    """The table that the command line would be given. A series gives its name to its column."""
    columns = dict(features)

    def added(given: Any, cells: Any, default: str) -> str:
        name = given.name if isinstance(getattr(given, "name", None), str) and given.name else default
        while name in columns:
            name = f"{name}_"
        columns[name] = cells
        return name

    if y is None:
        raise UserError("Classifier requires y to be passed, but the target y is None.")
    cells = y if hasattr(y, "__arrow_c_stream__") and np.ndim(y) == 1 else column_or_1d(y, warn=True)
    label = added(y, cells, "y")
    weight = None if weights is None else added(weights, column_or_1d(weights, dtype=float), ROW_WEIGHT)
    group = None if groups is None else added(groups, column_or_1d(groups), "group")
    check_consistent_length(*columns.values())
    _check_classes(cells, columns[weight] if weight else None)
    return columns, replace(reading, label=label, categorical=(label,), weight=weight, group=group)


def _check_classes(y: Any, weights: np.ndarray | None) -> None:
    if weights is not None and not weights.any():
        raise UserError("sample_weight is zero for every row. Give some rows a weight above zero.")
    labels = as_arrow(y)
    distinct = (labels if weights is None else labels.filter(weights != 0)).unique()
    if labels.null_count:
        raise UserError(f"y contains NaN or None in {labels.null_count:,} rows. Leave those rows out.")
    check_classification_targets(np.tile(distinct.to_numpy(zero_copy_only=False), 2))
    if len(distinct) == 1:
        raise UserError("y has only one class, so there is nothing to learn.")


def _notes(summary: Summary) -> Iterator[str]:
    """What the command line would print of the data, as far as the caller would not expect it."""
    identity = summary.manifest.schema.id
    if ids := [*filter(None, [identity]), *summary.columns_left_out.get("ids", ())]:
        yield f"Columns that look like ids are left out: {listed(ids)}"
    if rows := summary.rows_left_out.get(NO_LABEL):
        yield f"Rows whose label is blank or '?' are left out: {rows:,}"
    yield from (note for note in summary.notes if "--label" not in note)  # here the label is never a guess
