"""Reads data in memory as a model's rows, by the rules that `arbtree predict` applies to a file."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace
from typing import Any

import numpy as np
import pyarrow as pa

from arbtree.data.feature_layout import FeatureLayout
from arbtree.data.rows import concatenate
from arbtree.data.schema import Column, ManyValuedColumn, Schema
from arbtree.data.tables.cells import listed
from arbtree.data.tables.numbers import parse_numbers
from arbtree.data.tables.readers.frames import open_frame
from arbtree.data.tables.reading import Reading
from arbtree.data.tables.stream import TOO_RARE, Stream
from arbtree.data.tables.table import Table, chunks
from arbtree.learners.pipeline import Piped
from arbtree.learners.recipe import Model
from arbtree.learners.transforms.target_statistics import ValueStatistics
from arbtree.tree.trained import TrainedTree

_MISSING_TO_PANDAS = {"NA", "N/A", "n/a", "#N/A", "<NA>", "NaN", "nan", "NULL", "null", "None"}


def frame_stream(data: Any, schema: Schema) -> Stream:
    """`data` is a Table, or anything that `open_frame` takes."""
    table = data if isinstance(data, Table) else open_frame(data, schema.inputs, schema.missing)
    return Stream(replace(table, notes=[*_lost_categories(table, schema)]), schema, Reading())


def stream_warnings(stream: Stream) -> Iterator[str]:
    """What the user should know about the rows that were read."""
    if unseen := stream.unseen:
        yield f"{unseen.total():,} cells of {listed(list(unseen))} hold a category that is new to the model"
    if too_rare := stream.too_rare:
        yield f"{TOO_RARE}: {too_rare.total():,} cells of {listed(list(too_rare))}"
    yield from stream.notes


def _lost_categories(table: Table, schema: Schema) -> Iterator[str]:
    """A warning for each category such as `NA` that seems to have become a missing value on the way here."""
    for column in schema.columns:
        words = [word for word in getattr(column, "categories", ()) if word in _MISSING_TO_PANDAS]
        if words and (found := table.find([column.name])):
            parts = chunks([table.select(found)])
            texts = {text for part in parts for text in part.factorised(column.name).texts.to_pylist()}
            yield from (
                f"{column.name!r} has missing cells and no {word!r}, which is a category of the model. If "
                "pandas.read_csv took it for a missing value, give that keep_default_na=False"
                for word in words
                if None in texts and word not in texts
            )


@dataclass(frozen=True, eq=False)
class EncodedColumn:
    codes: np.ndarray  # [cell, attribute]
    numbers: np.ndarray  # [cell, 1] for a column of numbers or dates, else [cell, 0]
    hashes: np.ndarray  # [cell, 1] for a many-valued column, else [cell, 0]
    statistics: np.ndarray  # [cell, target statistic]
    warnings: tuple[str, ...]


@dataclass(frozen=True, eq=False)
class ColumnReader:
    """Encodes one column apart from the others, so that the results can be kept in a lookup table."""

    schema: Schema  # of this column alone
    statistics: ValueStatistics | None

    @property
    def column(self) -> Column:
        return self.schema.columns[0]

    @property
    def statistics_edges(self) -> tuple[np.ndarray, ...]:
        return self.statistics.edges if self.statistics else ()

    @property
    def missing_numbers(self) -> list[float]:
        """Those given as --missing, such as -999."""
        numbers = parse_numbers(pa.array(texts)).numbers() if (texts := self.schema.missing) else np.empty(0)
        return [float(number) for number in numbers if not np.isnan(number)]

    def read(self, cells: Sequence[Any]) -> EncodedColumn:
        stream = frame_stream({self.column.name: cells}, self.schema)
        rows = concatenate([batch.rows for batch in stream.unlabelled()])
        nothing = np.empty((len(rows), 0), np.int64)
        return EncodedColumn(
            rows.layout.unpack(rows.packed).T,
            rows.numbers,
            nothing if rows.hashes is None else rows.hashes,
            self.statistics.derive(rows) if self.statistics else nothing,
            tuple(stream_warnings(stream)),
        )


def readers_and_model(tree: TrainedTree) -> tuple[list[ColumnReader], Model, FeatureLayout]:
    """A reader for each column, the model that takes what they give, and that model's layout.

    Target statistics depend on one cell each, so the readers take them over from the model. Their
    attributes follow those of all columns.
    """
    schema, model, layout, statistics = tree.schema, tree.model, tree.schema.layout, {}
    if isinstance(model, Piped) and isinstance(mapping := model.mapping, ValueStatistics):
        names = (column.name for column in schema.columns if isinstance(column, ManyValuedColumn))
        edges = iter(mapping.edges)
        for name, counts in zip(names, mapping.columns, strict=True):
            if own_edges := tuple(next(edges) for _ in counts.told):
                statistics[name] = ValueStatistics(own_edges, (counts,))
        model, layout = model.model, mapping.check(layout)
    alone = Schema(schema.columns[:1], schema.classes[:1], schema.label, missing=schema.missing)
    readers = [
        ColumnReader(replace(alone, columns=(column,)), statistics.get(column.name))
        for column in schema.columns
    ]
    return readers, model, layout
