"""Scores data of any form and size: a single row by the quick path, and all else as a stream of batches."""

import os
from collections.abc import Mapping, Sequence
from contextlib import AbstractContextManager, nullcontext
from functools import cached_property
from pathlib import Path
from typing import Any

import numpy as np

from arbtree.data.store import is_shard_folder
from arbtree.data.tables.reading import Reading
from arbtree.data.tables.stream import Stream, open_stream
from arbtree.errors import UserError
from arbtree.serving.one_row import RowScorer, is_cell
from arbtree.serving.reading import frame_stream, stream_warnings
from arbtree.splicing.thresholds import confined_probabilities
from arbtree.tree.trained import TrainedTree


class Predictor:
    def __init__(self, tree: TrainedTree) -> None:
        self.tree = tree
        self.columns = tuple(column.name for column in tree.schema.columns)

    def score(self, data: Any) -> tuple[np.ndarray, Sequence[str]]:
        """Double [row, class] probabilities, and warnings for the user."""
        if _is_row(data) and (scored := self._row_scorer.score(data)):
            return scored
        # Taking a cell out of a table can change its type, and so its text. A warning may be due to that.
        if (row := self._only_row(data)) and (scored := self._row_scorer.score(row)) and not scored[1]:
            return scored
        with self._open(data) as stream:
            parts = [confined_probabilities(self.tree, batch.rows) for batch in stream.unlabelled()]
        no_rows = np.empty((0, len(self.tree.schema.classes)))
        return np.concatenate([no_rows, *parts]), [*stream_warnings(stream)]

    @cached_property
    def _row_scorer(self) -> RowScorer:
        return RowScorer(self.tree)

    def _only_row(self, data: Any) -> Mapping[Any, Any] | None:
        """The cells of a table that has just one row."""
        match data:
            case [Mapping() as row]:
                return row
            case [[*cells]] if len(cells) == len(self.columns):
                return dict(zip(self.columns, cells, strict=True))
            case np.ndarray(shape=(1, width)) if width == len(self.columns):
                return dict(zip(self.columns, data[0], strict=True))
            case object(shape=(1, _), iloc=_, columns=names, to_numpy=to_numpy) if names.is_unique:  # pandas
                return dict(zip(names.tolist(), to_numpy(object)[0], strict=True))
        return None

    def _open(self, data: Any) -> AbstractContextManager[Stream]:
        if not isinstance(data, str | os.PathLike):
            return nullcontext(frame_stream(data, self.tree.schema))
        if is_shard_folder(Path(data)):  # whose rows would come in no order that the caller knows
            raise UserError(f"{data} is a shard folder. Name its table, or use `arbtree predict`.")
        return open_stream(Path(data), self.tree.schema, Reading())


def _is_row(data: Any) -> bool:
    """By its first cell, so that a dict of columns does not pay for setting up the quick path."""
    return isinstance(data, Mapping) and is_cell(next(iter(data.values()), None))
