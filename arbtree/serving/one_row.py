"""Scores a single row in microseconds, and to the same bits as in a batch.

A table's reader takes milliseconds to set up. Here a plain number is binned directly, and any other cell is
looked up among the answers that the reader has already given.
"""

from bisect import bisect_left
from collections.abc import Callable, Hashable, Iterator, Mapping, Sequence
from dataclasses import replace
from datetime import date
from functools import lru_cache, partial
from operator import call
from typing import Any

import numpy as np

import native_kernels as kernels
from arbtree.data.feature_layout import BYTE_VALUES, FeatureLayout, bin_numbers
from arbtree.data.rows import Rows
from arbtree.data.schema import CategoryColumn, DateColumn, NumberColumn, SequenceColumn
from arbtree.data.tables import dates
from arbtree.learners.boost.model import BoostedTrees, Corrected
from arbtree.learners.ensembles.vote import Mean
from arbtree.learners.numerics.scores import scores_of, softmax
from arbtree.learners.recipe import Model
from arbtree.learners.trees.forest import ForestModel
from arbtree.serving.flat_trees import FlatTrees, boosted_trees, forest_trees
from arbtree.serving.reading import ColumnReader, EncodedColumn, readers_and_model
from arbtree.splicing.thresholds import confined_probabilities
from arbtree.tree.trained import TrainedTree

# A cell's codes, and those of its target statistics; its number, and those statistics; its hash; warnings.
# It is a plain tuple because a named one takes longer to make than the cell takes to encode.
Encoded = tuple[bytes, bytes, tuple[float, ...], tuple[float, ...], tuple[int, ...], tuple[str, ...]]
Encode = Callable[[Any], Encoded]

_NUMBER_TYPES = frozenset({float, int, np.float64, np.float32, np.int64, np.int32, np.int16, np.int8})
_BYTES = [bytes([code]) for code in range(BYTE_VALUES)]
_CACHED_CELLS = 4096  # of a column, beside its categories
_UNLABELLED = np.zeros(1, np.int32), np.ones(1), np.zeros(1, np.int64)  # a row's label, weight and id


class _NotACell(Exception):
    """The dict holds columns."""


class RowScorer:
    """Threads may share one."""

    def __init__(self, tree: TrainedTree) -> None:
        readers, model, self._layout = readers_and_model(tree)
        self._names = [reader.column.name for reader in readers]
        self._encoders = [_encoder(reader) for reader in readers]
        is_of_sites = bool(tree.thresholds)
        self._score = partial(confined_probabilities, tree) if is_of_sites else _scorer(model, self._layout)

    def score(self, row: Mapping[Any, Any]) -> tuple[np.ndarray, tuple[str, ...]] | None:
        """[1, class] probabilities, and warnings. None unless `row` has one cell under each column's name."""
        if not all(map(row.__contains__, self._names)):
            return None
        try:
            cells = map(call, self._encoders, map(row.__getitem__, self._names))
            codes, later_codes, numbers, later_numbers, hashes, warnings = zip(*cells, strict=True)
        except _NotACell:
            return None
        packed = self._layout.pack(np.frombuffer(bytearray().join(codes + later_codes), np.uint8)[:, None])
        exact = np.array([sum(numbers + later_numbers, ())], float)
        own_hashes = np.array([sum(hashes, ())], np.int64) if any(hashes) else None
        rows = Rows(self._layout, packed, exact, *_UNLABELLED, hashes=own_hashes)
        return self._score(rows), sum(warnings, ())


def is_cell(value: Any) -> bool:
    return isinstance(value, str) or (not hasattr(value, "__len__") and isinstance(value, Hashable))


def _encoder(reader: ColumnReader) -> Encode:
    column, otherwise = reader.column, _cached_reader(reader)
    match column:
        case DateColumn():
            return _date_encoder(column, reader.schema.missing, _number_encoder(reader, otherwise), otherwise)
        case NumberColumn():
            return _number_encoder(reader, otherwise)
        case SequenceColumn():
            return _sequence_encoder(column, reader.schema.missing, otherwise)
        case CategoryColumn():
            known = _cells(reader, reader.read(column.categories)) if column.categories else ()
            table = dict(zip(column.categories, known, strict=True))
            return lambda cell: (isinstance(cell, str) and table.get(cell)) or otherwise(cell)
    return otherwise


def _cached_reader(reader: ColumnReader) -> Encode:
    @lru_cache(_CACHED_CELLS, typed=True)
    def read(cell: Hashable) -> Encoded:
        return next(_cells(reader, reader.read([cell])))

    def encode(cell: Any) -> Encoded:
        if not is_cell(cell):
            raise _NotACell
        return read(None if isinstance(cell, float | np.floating) and cell != cell else cell)

    return encode


def _cells(reader: ColumnReader, column: EncodedColumn) -> Iterator[Encoded]:
    binned = [*map(bin_numbers, reader.statistics_edges, column.statistics.T)]
    later_codes = np.array(binned, np.uint8).reshape(-1, len(column.codes)).T
    lists = (map(tuple, part.tolist()) for part in (column.numbers, column.statistics, column.hashes))
    for codes, later, numbers, statistics, hashes in zip(column.codes, later_codes, *lists, strict=True):
        yield codes.tobytes(), later.tobytes(), numbers, statistics, hashes, column.warnings


def _number_encoder(reader: ColumnReader, otherwise: Encode) -> Encode:
    assert isinstance(reader.column, NumberColumn)
    edges, missing = reader.column.edges.tolist(), set(reader.missing_numbers)

    def encode(cell: Any) -> Encoded:
        if type(cell) in _NUMBER_TYPES and (number := float(cell)) == number and number not in missing:
            return _BYTES[bisect_left(edges, number) + 1], b"", (number,), (), (), ()
        return otherwise(cell)

    return encode


def _date_encoder(column: DateColumn, missing: Sequence[str], of_days: Encode, otherwise: Encode) -> Encode:
    def encode(cell: Any) -> Encoded:
        is_iso = isinstance(cell, date) or (isinstance(cell, str) and column.format == dates.ISO)
        if is_iso and (text := str(cell)) not in missing and (days := dates.iso_day(text)) == days:
            return of_days(days)
        return otherwise(cell)

    return encode


def _sequence_encoder(column: SequenceColumn, missing: Sequence[str], otherwise: Encode) -> Encode:
    codes = column.letter_codes.tobytes()

    def encode(cell: Any) -> Encoded:
        is_plain = isinstance(cell, str) and cell.isascii() and cell.isalpha()
        if is_plain and len(cell) == column.length and cell not in missing:
            return cell.encode().translate(codes), b"", (), (), (), ()
        return otherwise(cell)

    return encode


class _OneRowModel:
    """Stands in for a member of an ensemble."""

    def __init__(self, probabilities: Callable[[Rows], np.ndarray]) -> None:
        self.probabilities = probabilities


def _scorer(model: Model, layout: FeatureLayout) -> Callable[[Rows], np.ndarray]:
    """`model.probabilities` for one row."""
    zeros = partial(np.zeros, (1, layout.classes), np.float32)
    match model:
        case BoostedTrees():
            add = _adder(boosted_trees(model), layout)
            return lambda row: softmax(add(row.packed, zeros()))
        case Corrected():
            base, add = _scorer(model.base, layout), _adder(boosted_trees(model.trees), layout)
            return lambda row: softmax(add(row.packed, scores_of(base(row))))
        case ForestModel():
            trees, divisor = forest_trees(model)
            add = _adder(trees, layout)
            return lambda row: add(row.packed, zeros()) / np.float32(divisor)
        case Mean():
            members: Any = tuple(_OneRowModel(_scorer(member, layout)) for member in model.members)
            return replace(model, members=members).probabilities
    return model.probabilities


def _adder(trees: FlatTrees, layout: FeatureLayout) -> Callable[..., np.ndarray]:
    """The kernel `add_leaf_values`, given the trees."""
    roots, children = trees.links()
    splits = np.ascontiguousarray(np.c_[children, layout.packing.byte[trees.attribute]], np.int32)
    leaves = trees.firsts, trees.classes.astype(np.int32), trees.values
    return partial(kernels.one_row.add_leaf_values, roots.astype(np.int32), splits, trees.members, *leaves)
