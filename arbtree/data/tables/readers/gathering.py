"""A table with its rare features gathered into one column of lists, which is later bundled.

Work and memory then follow the values that are stored, and not the number of features.
"""

from collections.abc import Iterator, Sequence
from dataclasses import replace

import numpy as np
import pyarrow as pa

from arbtree.data.schema import BUNDLE_DENSITY, BUNDLED
from arbtree.data.tables.number_reader import NumberReader, without_missing
from arbtree.data.tables.sparse import Entries, SparseCells
from arbtree.data.tables.table import Block, Chunk, Scan, Table

FEW_FEATURES = 1000  # so few rare ones stay columns of their own


def rare_features(table: Table, candidates: Sequence[str]) -> list[str]:
    """The candidates that are seldom other than 0 in the table's first block, if they are many."""
    if not table.sparse or len(candidates) <= FEW_FEATURES:
        return []
    cells, lines = next(table.blocks(Scan(columns=frozenset())), ((), ()))
    if not isinstance(cells, SparseCells):
        return []
    places = table.places(candidates)
    counts = np.bincount(cells.entries_of(places).columns, minlength=len(places))
    rare = np.flatnonzero((counts < BUNDLE_DENSITY * len(lines)) & ~cells.are_dense()[places])
    return [candidates[place] for place in rare.tolist()] if len(rare) > FEW_FEATURES else []


def gathered(table: Table, features: Sequence[str], kept: Sequence[str]) -> Table:
    """The table of the columns `kept`, and of the column BUNDLED, which holds `Entries` of the features."""
    places, kept_places = table.places(features), table.places(kept)

    def entries(cells: Sequence[pa.Array], lines: np.ndarray) -> Iterator[Entries]:
        dense = np.arange(len(places))
        if isinstance(cells, SparseCells):
            dense, held = np.flatnonzero(cells.are_dense()[places]), cells.entries_of(places)
            yield held._replace(values=without_missing(held.values, table.notation.missing, "."))
        for feature in dense.tolist():
            chunk = Chunk(table, {features[feature]: cells[places[feature]]}, lines, lines)
            values, _ = NumberReader(table, features[feature], ".").read(chunk)
            rows = np.flatnonzero(values)
            yield Entries(rows, np.full(len(rows), feature), values[rows])

    def blocks(scan: Scan) -> Iterator[Block]:
        needed = frozenset([*filter(scan.needs, kept), *(() if table.sparse else features)])
        for cells, lines in table.blocks(replace(scan, columns=needed)):
            found = Entries(*map(np.concatenate, zip(*entries(cells, lines), strict=True)))
            lists = found.where(np.abs(found.values) > 0).as_lists(len(lines))  # which leaves out NaN too
            yield [*(cells[place] for place in kept_places), lists], lines

    return replace(table, names=(*kept, BUNDLED), blocks=blocks, features=tuple(features), columnar=False)
