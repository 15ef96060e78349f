"""Scores data of any form and size: a single row by the quick path, and all else as a stream of batches."""

import os
from collections.abc import Callable, Mapping, Sequence
from contextlib import AbstractContextManager, nullcontext
from functools import cached_property, partial
from pathlib import Path
from typing import Any

import numpy as np

from arbtree import codec
from arbtree.cluster.communicator import Communicator
from arbtree.cluster.ordered_map import ordered_map
from arbtree.cluster.resources import core_share
from arbtree.data.outputs.typed import TEXT, typed_labels
from arbtree.data.store import is_shard_folder
from arbtree.data.tables.readers.arrays import as_array, dense, is_array, is_sparse
from arbtree.data.tables.readers.frames import open_matrix
from arbtree.data.tables.reading import Reading
from arbtree.data.tables.stream import Stream, open_stream
from arbtree.errors import UserError
from arbtree.serving.one_row import RowScorer, is_cell
from arbtree.serving.pieces import pieces
from arbtree.serving.reading import frame_stream, stream_warnings
from arbtree.splicing.thresholds import confined_probabilities
from arbtree.tree.trained import TrainedTree

Scored = tuple[np.ndarray, Sequence[str]]  # float32 [row, class] probabilities, and warnings for the user


class Predictor:
    def __init__(self, tree: TrainedTree) -> None:
        self.tree = tree
        places = {name: place for place, name in enumerate(tree.schema.column_order)}
        self.columns = tuple(sorted(tree.schema.inputs, key=lambda name: places.get(name, 0)))
        labels = typed_labels(tree.schema.classes, tree.schema.label_type)
        is_text = labels.type == TEXT
        self.labels = np.array(labels.to_pylist()) if is_text else labels.to_numpy(zero_copy_only=False)

    def __reduce__(self) -> tuple[Any, ...]:
        """For `copy.deepcopy` and for joblib's workers. The model travels in the form of its file."""
        return _decoded, (codec.encode(self.tree),)

    def score(self, data: Any, cores: Callable[[], int] = core_share) -> Scored:
        """`cores` is asked only for a table, since counting them takes longer than scoring a row."""
        if _is_row(data) and self._row_scorer and (scored := self._row_scorer.score(data)):
            return scored
        if not is_array(data):
            return self._score_row(_only_row(data)) or self._score_table(data, cores())
        array = as_array(data)
        names = self._array_columns(array.shape[1])
        row = dict(zip(names, dense(array)[0], strict=True)) if array.shape[0] == 1 else None
        if answer := self._score_row(row):
            return answer
        if is_sparse(array):
            return self._score_table(open_matrix(array, names, self.tree.schema.missing, {}), cores())
        return self._score_table(dict(zip(names, array.T, strict=True)), cores())

    def _score_row(self, row: Mapping[Any, Any] | None) -> Scored | None:
        """Taking a cell out of a table can change its type, and so its text. So a warning is not trusted."""
        scored = self._row_scorer.score(row) if row and self._row_scorer else None
        return None if scored is None or scored[1] else scored

    def _score_table(self, table: Any, cores: int) -> Scored:
        with self._open(table) as stream:
            rows = (piece.rows for piece in pieces(stream.unlabelled(), self.tree))
            parts = [
                *ordered_map(Communicator(cores=cores), partial(confined_probabilities, self.tree), rows)
            ]
        no_rows = np.empty((0, len(self.labels)), np.float32)
        return np.concatenate([no_rows, *parts]), [*stream_warnings(stream)]

    @cached_property
    def _row_scorer(self) -> RowScorer | None:
        """It encodes each column apart, which a bundle does not allow."""
        return None if self.tree.schema.bundled else RowScorer(self.tree)

    def _array_columns(self, width: int) -> Sequence[str]:
        """The model's own, or all of the training data's features, with those that it left out."""
        if width == len(self.columns):
            return self.columns
        schema = self.tree.schema
        features = [
            name for name in schema.column_order if name not in (schema.label, schema.weight, schema.group)
        ]
        if width == len(features):
            return features
        count = len(self.columns)
        raise UserError(
            f"X has {width} features, but Classifier is expecting {count} features as input. "
            f"Pass an array of the shape (rows, {count}), in the order of `columns`."
        )

    def _open(self, data: Any) -> AbstractContextManager[Stream]:
        if not isinstance(data, str | os.PathLike):
            return nullcontext(frame_stream(data, self.tree.schema))
        if is_shard_folder(Path(data)):  # whose rows would come in no order that the caller knows
            raise UserError(f"{data} is a shard folder. Name its table, or use `arbtree predict`.")
        return open_stream(Path(data), self.tree.schema, Reading())


def _is_row(data: Any) -> bool:
    """By its first cell, so that a dict of columns does not pay for setting up the quick path."""
    return isinstance(data, Mapping) and is_cell(next(iter(data.values()), None))


def _only_row(data: Any) -> Mapping[Any, Any] | None:
    """The cells of a table that has just one row."""
    match data:
        case [Mapping() as row]:
            return row
        case object(shape=(1, _), iloc=_, columns=names, to_numpy=to_numpy) if names.is_unique:  # pandas
            return dict(zip(names.tolist(), to_numpy(object)[0], strict=True))
    return None


def _decoded(encoded: bytes) -> Predictor:
    return Predictor(codec.decode(encoded))
