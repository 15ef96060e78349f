"""A trained model in a notebook or a program."""

import os
import warnings
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import numpy as np

from arbtree.data.tables.cells import listed
from arbtree.data.tables.frames import open_frame
from arbtree.data.tables.reading import Reading
from arbtree.data.tables.stream import Stream
from arbtree.errors import UserError as UserError
from arbtree.tree.trained import TrainedTree, load_tree


@dataclass(frozen=True, repr=False)
class Classifier:
    """Its methods take a data frame, an Arrow table or a dict of columns, matched by name; or a
    two-dimensional array in the order of `columns`. A row gets the answer that `arbtree predict` gives it.
    """

    _tree: TrainedTree

    @property
    def classes(self) -> tuple[str, ...]:
        return self._tree.schema.classes

    @property
    def columns(self) -> tuple[str, ...]:
        return tuple(column.name for column in self._tree.schema.columns)

    def predict(self, data: Any) -> np.ndarray:
        """Each row's most probable class, as text."""
        return np.array(self.classes)[self.predict_proba(data).argmax(axis=1)]

    def predict_proba(self, data: Any) -> np.ndarray:
        """[row, class] probabilities, in the order of `classes`."""
        schema = self._tree.schema
        stream = Stream(open_frame(data, self.columns, schema.missing), schema, Reading(), None)
        parts = [self._tree.model.probabilities(batch.rows) for batch in stream.unlabelled()]
        if stream.unseen:
            cells, columns = stream.unseen.total(), listed(list(stream.unseen))
            warnings.warn(
                f"{cells:,} cells of {columns} hold a category that is new to the model", stacklevel=2
            )
        return np.concatenate([np.empty((0, len(self.classes))), *parts])

    def __repr__(self) -> str:
        return f"<arbtree {self._tree.learner}: {len(self.columns)} columns, {len(self.classes)} classes>"


def load(path: str | os.PathLike[str], *, trust: bool = False) -> Classifier:
    """Open a model file. One that holds a `sklearn(...)` learner can run code, and so needs `trust`."""
    return Classifier(load_tree(Path(path), trust))
