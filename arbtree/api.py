"""A trained model in a notebook or a program."""

import os
import warnings
from collections.abc import Iterator
from contextlib import AbstractContextManager, nullcontext
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import numpy as np

from arbtree.data.outputs.typed import TEXT, typed_labels
from arbtree.data.schema import Schema
from arbtree.data.store import is_shard_folder
from arbtree.data.tables.cells import listed
from arbtree.data.tables.readers.frames import open_frame
from arbtree.data.tables.reading import Reading
from arbtree.data.tables.stream import TOO_RARE, Stream, open_stream
from arbtree.data.tables.table import Table, chunks
from arbtree.errors import UserError as UserError
from arbtree.splicing.thresholds import confined_probabilities
from arbtree.tree.trained import TrainedTree, load_tree

_MISSING_TO_PANDAS = {"NA", "N/A", "n/a", "#N/A", "<NA>", "NaN", "nan", "NULL", "null", "None"}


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

    @property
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
        with self._open(data) as stream:
            parts = [confined_probabilities(self._tree, batch.rows) for batch in stream.unlabelled()]
        if stream.unseen:
            cells, columns = stream.unseen.total(), listed(list(stream.unseen))
            warnings.warn(
                f"{cells:,} cells of {columns} hold a category that is new to the model", stacklevel=2
            )
        if stream.too_rare:
            cells, columns = stream.too_rare.total(), listed(list(stream.too_rare))
            warnings.warn(f"{TOO_RARE}: {cells:,} cells of {columns}", stacklevel=2)
        for note in stream.notes:
            warnings.warn(note, stacklevel=2)
        return np.concatenate([np.empty((0, len(self.classes))), *parts])

    def _open(self, data: Any) -> AbstractContextManager[Stream]:
        schema = self._tree.schema
        if isinstance(data, str | os.PathLike):
            if is_shard_folder(Path(data)):  # whose rows would come in no order that the caller knows
                raise UserError(f"{data} is a shard folder. Name its table, or use `arbtree predict`.")
            return open_stream(Path(data), schema, Reading())
        table = open_frame(data, self.columns, schema.missing)
        for name, word in _lost_categories(table, schema):
            warnings.warn(
                f"{name!r} has missing cells and no {word!r}, which is a category of the model. If "
                "pandas.read_csv took it for a missing value, give that keep_default_na=False",
                stacklevel=3,
            )
        return nullcontext(Stream(table, schema, Reading()))

    def __repr__(self) -> str:
        return f"<arbtree {self._tree.learner}: {len(self.columns)} columns, {len(self.classes)} classes>"


def load(path: str | os.PathLike[str], *, trust: bool = False) -> Classifier:
    """Open a model file. One that holds a `sklearn(...)` learner can run code, and so needs `trust`."""
    return Classifier(load_tree(Path(path), trust))


def _lost_categories(table: Table, schema: Schema) -> Iterator[tuple[str, str]]:
    """Each column and category such as `NA` that seems to have become a missing value on the way here."""
    for column in schema.columns:
        words = [word for word in getattr(column, "categories", ()) if word in _MISSING_TO_PANDAS]
        if words and (found := table.find([column.name])):
            parts = chunks([table.select(found)])
            texts = {text for part in parts for text in part.factorised(column.name).texts.to_pylist()}
            yield from ((column.name, word) for word in words if None in texts and word not in texts)
