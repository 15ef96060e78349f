"""Training data in memory, as the shards that `arbtree shard` would make of the same table."""

from collections.abc import Iterator, Mapping, Sequence
from contextlib import nullcontext
from dataclasses import dataclass, field, replace
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import Any

import numpy as np
import pyarrow as pa
from sklearn.utils import check_array, check_consistent_length, column_or_1d
from sklearn.utils.multiclass import check_classification_targets

from arbtree.data.rows import Rows
from arbtree.data.schema import ROW_WEIGHT, Schema
from arbtree.data.splits.partition import partitioned
from arbtree.data.store import Manifest, ShardFolder
from arbtree.data.tables.cells import listed
from arbtree.data.tables.inference.roles import NO_LABEL
from arbtree.data.tables.readers import gathering
from arbtree.data.tables.readers.arrays import as_array, dense, is_array, is_sparse
from arbtree.data.tables.readers.frames import as_arrow, named_columns, open_frame, open_matrix
from arbtree.data.tables.reading import Reading, Sharding
from arbtree.data.tables.sharding import shard_opened
from arbtree.data.tables.stream import Stream
from arbtree.data.tables.summary import Summary
from arbtree.data.tables.table import Table
from arbtree.data.worker_pool import WorkerPool
from arbtree.errors import UserError

_WORKER_CELLS = 500_000  # that are worth another thread
_MOST_WORKERS = 8  # more would only wait for the interpreter's lock


class FrameShards(ShardFolder):
    """Stands in for a folder. Writing and opening a file for each shard would outlast a small fit."""

    def __init__(self, manifest: Manifest, parts: Sequence[Rows]) -> None:
        self.manifest, self.schema, self._parts = manifest, manifest.schema, parts
        self.sizes = [len(part) for part in parts]

    def has(self, shard: int) -> bool:
        return True

    def read(self, shard: int) -> Rows:
        return self._parts[shard]


@dataclass(frozen=True)
class Frame:
    """scikit-learn's `X` and `y`, as the table and the options that the command line would be given."""

    features: tuple[str, ...]
    columns: Mapping[str, Any]
    matrix: Any = None  # a wide sparse one holds the features, and `columns` then only the rest
    reading: Reading = field(default_factory=Reading)

    @classmethod
    def of(cls, X: Any) -> "Frame":
        if not is_array(X):
            pairs = list(named_columns(X.reset_index(drop=True) if hasattr(X, "reset_index") else X))
            if len(columns := {str(name): cells for name, cells in pairs}) < len(pairs):
                raise UserError("X has two columns of one name. Rename one.")
            return cls(tuple(columns), columns)
        array = as_array(X)
        names = tuple(f"x{place}" for place in range(array.shape[1]))
        if is_sparse(array) and len(names) > gathering.FEW_FEATURES:
            return cls(names, {}, array)
        array = check_array(dense(array), dtype=None, ensure_all_finite=False)
        numeric = names if array.dtype.kind in "fiu" else ()  # so that none is taken for an id
        return cls(names, dict(zip(names, array.T, strict=True)), reading=Reading(numeric=numeric))

    def labelled(self, y: Any, weights: Any = None, groups: Any = None) -> "Frame":
        """A series gives its name to its column."""
        columns = dict(self.columns)

        def added(given: Any, cells: Any, default: str) -> str:
            name = given.name if isinstance(getattr(given, "name", None), str) and given.name else default
            while name in columns or name in self.features:
                name = f"{name}_"
            columns[name] = cells
            return name

        if y is None:
            raise UserError("Classifier requires y to be passed, but the target y is None.")
        is_series = hasattr(y, "__arrow_c_stream__") and np.ndim(y) == 1  # whose type NumPy might lose
        label = added(y, y if is_series else column_or_1d(y, warn=True), "y")
        weight = None if weights is None else added(weights, column_or_1d(weights, dtype=float), ROW_WEIGHT)
        group = None if groups is None else added(groups, column_or_1d(groups), "group")
        check_consistent_length(self.matrix, *columns.values())
        reading = replace(self.reading, label=label, categorical=(label,), weight=weight, group=group)
        return replace(self, columns=columns, reading=reading)

    def sharded(self, sharding: Sharding, cores: int) -> tuple[FrameShards, list[str]]:
        """Also gives warnings for the user."""
        y, weight = self.columns[str(self.reading.label)], self.reading.weight
        _check_classes(y, self.columns[weight] if weight else None)
        cells = len(y) * len(self.columns) if self.matrix is None else self.matrix.nnz
        with TemporaryDirectory(prefix="arbtree-") as folder:
            summary = shard_opened(
                [self._table()],
                Path(folder),
                self.reading,
                replace(sharding, shards=1, partition="contiguous"),
                lambda *_: nullcontext(lambda _: None),
                WorkerPool(min(cores, 1 + cells // _WORKER_CELLS, _MOST_WORKERS)),
            )
            parts = partitioned(ShardFolder(Path(folder)).read(0), sharding)
        return FrameShards(summary.manifest, parts), [*_warnings(summary)]

    def validation_stream(self, schema: Schema) -> Stream:
        return Stream(replace(self._table(), source="validation"), schema, self.reading)

    def _table(self) -> Table:
        if self.matrix is None:
            table = open_frame(self.columns, list(self.columns), ())
        else:
            table = open_matrix(self.matrix, self.features, (), self.columns)
        categorical = frozenset(name for name, kind in table.types.items() if pa.types.is_dictionary(kind))
        return replace(table, categorical=categorical)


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


def _warnings(summary: Summary) -> Iterator[str]:
    """What the command line would print of the data, as far as the caller would not expect it."""
    identity = summary.manifest.schema.id
    if ids := [*filter(None, [identity]), *summary.columns_left_out.get("ids", ())]:
        yield f"Columns that look like ids are left out: {listed(ids)}"
    if rows := summary.rows_left_out.get(NO_LABEL):
        yield f"Rows whose label is blank or '?' are left out: {rows:,}"
    yield from (note for note in summary.notes if "--label" not in note)  # here the label is never a guess
