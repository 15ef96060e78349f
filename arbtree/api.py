"""The Python interface: a scikit-learn estimator, on the same code as the command line."""

import os
import re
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
    check_random_state,
    check_scalar,
)
from sklearn.utils.class_weight import compute_class_weight
from sklearn.utils.validation import check_is_fitted

from arbtree import codec
from arbtree.cluster.communicator import Communicator
from arbtree.cluster.resources import core_share
from arbtree.data.outputs import atomic
from arbtree.data.outputs.typed import typed_labels
from arbtree.data.rows import Rows
from arbtree.data.schema import Schema
from arbtree.data.tables.cells import listed
from arbtree.data.tables.readers.arrays import is_array
from arbtree.data.tables.reading import MAX_SHARDS, Sharding
from arbtree.errors import UserError as UserError
from arbtree.inspection.importance import gain_shares
from arbtree.inspection.trees import NoTreesError
from arbtree.learners.notation import parse_recipe
from arbtree.serving.predictor import Predictor
from arbtree.serving.reading import stream_warnings
from arbtree.splicing.thresholds import SiteHoldOut
from arbtree.training.checkpoints import Checkpoints
from arbtree.training.class_weights import BALANCED, ClassWeight
from arbtree.training.frames import Frame
from arbtree.training.job import TrainingJob
from arbtree.tree.grow import leaf_a_shard
from arbtree.tree.settings import AUTO, MERGES, TreeSettings
from arbtree.tree.trained import load_tree

_TYPE_OPTION = re.compile(r" --(missing|categorical|numeric|decimal|date-format)\b")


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
    class_weight : "balanced", dict or None
        Multiplies the weights of each class's rows.

    Attributes
    ----------
    classes_ : ndarray
        The labels, sorted.
    n_features_in_ : int
    feature_names_in_ : ndarray
        Only where the training data named its columns.
    feature_importances_ : ndarray
        Only for tree models.
    """

    def __init__(
        self,
        learner: str = "boost",
        merge: str = AUTO,
        shards: int | None = None,
        random_state: int | np.random.RandomState | None = 0,
        n_jobs: int | None = None,
        class_weight: str | Mapping[Any, float] | None = None,
    ) -> None:
        self.learner = learner
        self.merge = merge
        self.shards = shards
        self.random_state = random_state
        self.n_jobs = n_jobs
        self.class_weight = class_weight

    def fit(
        self, X: Any, y: Any, sample_weight: Any = None, groups: Any = None, validation: Any = None
    ) -> Self:
        """Learn `y` from a data frame, an Arrow table, a dict of columns, an array or a sparse matrix.

        Rows that share one of `groups` are never split between learning and validation. `validation` is
        `(X, y)` or `(X, y, sample_weight)`: rows that stop boosting, and are never learned from.
        """
        with _as_input_error():
            if isinstance(X, str | os.PathLike) or isinstance(y, str):
                raise UserError(
                    "fit takes data, and no name of a file or a column. Read the table, as with "
                    "frame = pandas.read_csv(path), and take the labels out with y = frame.pop(column)."
                )
            settings, comm = self._settings(), Communicator(cores=self._cores())
            frame = Frame.of(X).labelled(y, sample_weight, groups)
            shards, notes = frame.sharded(Sharding(self.shards, seed=settings.seed), comm.cores)
            held_out = (
                None if validation is None else _validation_rows(validation, frame, shards.schema, notes)
            )
            if isinstance(name := getattr(y, "name", None), str) and name in frame.features:
                notes.append(
                    f"X has a column {name!r}, which is y's name too. If it is the label, drop it from X"
                )
            for note in notes:
                warnings.warn(note, stacklevel=2)
            job = TrainingJob(shards, leaf_a_shard, settings, Checkpoints(), False, tuner_of=SiteHoldOut.of)
            job = replace(job, validation=held_out, class_weight=self._class_weight(shards.schema))
            result = job.run(comm, lambda *_: None)
        assert result
        return self._fitted(Predictor(result.tree), frame.features, has_names=not is_array(X))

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

    @property
    def feature_importances_(self) -> np.ndarray:
        """Each feature's share of the gain of all splits, as `arbtree explain` gives it. 0 if left out."""
        check_is_fitted(self)
        tree = self._predictor.tree
        try:
            if tree.schema.bundled:
                raise NoTreesError("its rare features are bundled")
            shares = dict(zip(tree.schema.inputs, gain_shares(tree.model, tree.schema), strict=True))
        except NoTreesError as reason:
            raise AttributeError(
                f"The model has no feature_importances_: {reason}. Use scikit-learn's permutation_importance."
            ) from None
        return np.array([shares.get(name, 0.0) for name in self._features])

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

    def _class_weight(self, schema: Schema) -> ClassWeight:
        if self.class_weight is None or self.class_weight == BALANCED:
            return BALANCED if self.class_weight else ()
        labels = np.array(typed_labels(schema.classes, schema.label_type).to_pylist())
        weights = compute_class_weight(self.class_weight, classes=labels, y=labels)
        if not ((weights >= 1e-9) & (weights <= 1e9)).all():
            raise UserError("A class_weight is from 1e-09 to 1e+09. To leave a class out, drop its rows.")
        return tuple(zip(schema.classes, weights.tolist(), strict=True))

    def _cores(self) -> int:
        jobs = -1 if self.n_jobs is None else check_scalar(self.n_jobs, "n_jobs", Integral)
        if jobs == 0:
            raise UserError("n_jobs cannot be 0. Give a number of threads, or -1 for all cores.")
        return int(min(jobs, core_share()) if jobs > 0 else max(1, core_share() + 1 + jobs))

    def _fitted(self, predictor: Predictor, features: Sequence[str], has_names: bool) -> Self:
        self._predictor, self._features = predictor, features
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
            probabilities, notes = self._predictor.score(data, self._cores)
        except UserError as error:
            raise _input_error(error) from None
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
        raise _input_error(error) from None


def _input_error(error: UserError) -> InputError:
    """The readers' messages name options, which Python does not have."""
    remedy = (
        " Such options are the command line's. In Python, convert the column first, as with "
        "pandas.to_numeric, pandas.to_datetime or astype('category')."
    )
    return InputError(f"{error}{remedy if _TYPE_OPTION.search(str(error)) else ''}")


def _validation_rows(given: Any, training: Frame, schema: Schema, notes: list[str]) -> Rows:
    """Adds its warnings to `notes`."""
    if not (isinstance(given, tuple) and len(given) in (2, 3)):
        raise UserError("validation is one tuple: (X, y) or (X, y, sample_weight).")
    X, *targets = given
    frame = Frame.of(X)
    if is_array(X) and len(frame.features) != len(training.features):
        raise UserError(f"validation has {len(frame.features)} features, and X has {len(training.features)}.")
    stream = frame.labelled(*targets).validation_stream(schema)
    rows = stream.rows_of_known_classes()
    notes += [f"In validation, {note}" for note in stream_warnings(stream)]
    if unknown := stream.unknown_labels:
        notes.append(f"In validation, rows whose labels y lacks are left out: {listed([*unknown])}")
    return rows
