"""The first pass over a table. Every row is seen before any column's kind is decided."""

from collections import Counter
from collections.abc import Iterator, Mapping
from dataclasses import dataclass, replace
from itertools import islice
from pathlib import Path

import pyarrow as pa

from arbtree.data.schema import BUNDLED
from arbtree.data.tables import dates
from arbtree.data.tables.inference.bundling import SparseStatistics
from arbtree.data.tables.inference.column_statistics import (
    DateStatistics,
    LetterStatistics,
    NucleotideStatistics,
    TextStatistics,
)
from arbtree.data.tables.inference.number_statistics import GuessedNumberStatistics, NumberStatistics
from arbtree.data.tables.inference.roles import Roles
from arbtree.data.tables.inference.spill import SpillFile
from arbtree.data.tables.inference.transposition import ColumnSource
from arbtree.data.tables.number_reader import OtherMark
from arbtree.data.tables.table import Chunk, Table
from arbtree.errors import UserError

ColumnStatistics = NumberStatistics | DateStatistics | LetterStatistics | TextStatistics | SparseStatistics

_SAMPLE_NUMBERS = 2**18  # at most, from one column
_SAMPLE_CELLS = 2**24  # from all columns together


@dataclass(frozen=True)
class Profile:
    """Of one worker's columns."""

    table: Table  # the first
    roles: Roles
    statistics: Mapping[str, ColumnStatistics]  # of attributes, the time column and the label
    faults: Mapping[str, UserError]  # by column, about the cell that kept it from being numbers


def profile_columns(source: ColumnSource, worker: int, path: Path) -> tuple[Profile, SpillFile]:
    """Spills the worker's columns to `path`, in the form that is quickest to encode.

    A column is profiled as the kind that its first cells show. If later ones differ, the pass starts again.
    """
    table, roles, names = source.tables[0], source.roles, source.own_names(worker)
    profiled = {roles.label, *roles.attributes, *roles.numeric}
    ruled_out: Counter[str] = Counter()  # how many of its kinds, by column
    faults: dict[str, UserError] = {}

    def compact(chunk: Chunk, columns: Mapping[str, _Column]) -> Chunk:
        cells = {name: columns[name].add(chunk) if name in columns else chunk.cells[name] for name in names}
        return replace(chunk, cells=cells)

    while True:
        columns = {
            name: _Column(name, _kinds(table, roles, name), ruled_out, faults)
            for name in names
            if name in profiled
        }
        spill = SpillFile.write(path, source.tables, (compact(c, columns) for c in source.own_chunks(worker)))
        if not any(column.is_stale for column in columns.values()):
            return Profile(
                table, roles, {name: each.settled() for name, each in columns.items()}, faults
            ), spill


def _kinds(table: Table, roles: Roles, name: str) -> Iterator[ColumnStatistics]:
    """What a column may be, in order. The last takes anything."""
    size = max(4096, min(_SAMPLE_NUMBERS, _SAMPLE_CELLS // len(roles.attributes)))
    if name == BUNDLED and table.features:
        yield SparseStatistics(table.features)
    if name == roles.label:
        yield TextStatistics()
    if name in roles.sequence:
        yield LetterStatistics()
    if name not in roles.categorical:
        if name in roles.numeric or name not in table.categorical:
            if given := dates.stated_format(table.date_formats.get(name), table.notation.date_format):
                yield DateStatistics(size, [given])  # ahead of numbers, for the sake of %Y%m%d
            for mark in (None, ","):
                yield (NumberStatistics if name in roles.numeric else GuessedNumberStatistics)(size, mark)
            yield DateStatistics(size, [dates.ISO])
            yield DateStatistics(size, dates.formats_beside(table.notation.date_format, dates.FORMATS[1:]))
        yield NucleotideStatistics()
    yield TextStatistics()


class _Column:
    def __init__(
        self,
        name: str,
        kinds: Iterator[ColumnStatistics],
        ruled_out: Counter[str],
        faults: dict[str, UserError],
    ) -> None:
        self.name, self._kinds, self._ruled_out = name, islice(kinds, ruled_out[name], None), ruled_out
        self.stats = next(self._kinds)
        self.is_stale = False  # whether its kind changed after the first chunk
        self._begun, self._faults = False, faults

    def add(self, chunk: Chunk) -> pa.Array:
        """The column's cells, in the form that is quickest to encode."""
        cells = chunk.cells[self.name]
        if cells.null_count == len(cells):
            return cells
        while (compact := self.stats.add(chunk, self.name)) is None:
            fault, earlier = getattr(self.stats, "fault", None), self._faults.get(self.name)
            if fault and isinstance(earlier, OtherMark | None):  # a second try with a comma mends only that
                self._faults[self.name] = fault
            self.stats, self.is_stale = next(self._kinds), self._begun
            self._ruled_out[self.name] += 1
        self._begun = True
        return compact

    def settled(self) -> ColumnStatistics:
        return (isinstance(self.stats, GuessedNumberStatistics) and self.stats.as_categories()) or self.stats
