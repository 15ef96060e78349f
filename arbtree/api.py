"""A trained model in a notebook or a program."""

import os
import warnings
from dataclasses import dataclass
from functools import cached_property
from pathlib import Path
from typing import Any

import numpy as np

from arbtree.data.outputs.typed import TEXT, typed_labels
from arbtree.errors import UserError as UserError
from arbtree.serving.predictor import Predictor
from arbtree.tree.trained import TrainedTree, load_tree


@dataclass(frozen=True, repr=False)
class Classifier:
    """Its methods take a data frame, an Arrow table, a dict of columns, rows as dicts or a file's name, and
    match columns by name; or a two-dimensional array in the order of `columns`.
    A row gets the answer that `arbtree predict` gives it.
    """

    _tree: TrainedTree

    @property
    def classes(self) -> tuple[Any, ...]:
        """In the type that the training data declared, else as the booleans or numbers that they spell."""
        return tuple(self._labels.tolist())

    @cached_property
    def _labels(self) -> np.ndarray:
        labels = typed_labels(self._tree.schema.classes, self._tree.schema.label_type)
        return np.array(labels.to_pylist()) if labels.type == TEXT else labels.to_numpy(zero_copy_only=False)

    @property
    def columns(self) -> tuple[str, ...]:
        return tuple(column.name for column in self._tree.schema.columns)

    def predict(self, data: Any) -> np.ndarray:
        """Each row's most probable class, out of `classes`."""
        return self._labels[self.predict_proba(data).argmax(axis=1)]

    def predict_proba(self, data: Any) -> np.ndarray:
        """[row, class] probabilities, in the order of `classes`."""
        probabilities, notes = self._scorer.score(data)
        for note in notes:
            warnings.warn(note, stacklevel=2)
        return probabilities

    @cached_property
    def _scorer(self) -> Predictor:
        return Predictor(self._tree)

    def __repr__(self) -> str:
        return f"<arbtree {self._tree.learner}: {len(self.columns)} columns, {len(self.classes)} classes>"


def load(path: str | os.PathLike[str], *, trust: bool = False) -> Classifier:
    """Open a model file. One that holds a `sklearn(...)` learner can run code, and so needs `trust`."""
    return Classifier(load_tree(Path(path), trust))
