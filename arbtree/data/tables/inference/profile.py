"""The first pass over a table. Every row is seen before any column's kind is decided."""

from collections import Counter
from collections.abc import Callable, Iterator, Mapping, Sequence
from dataclasses import dataclass, replace
from itertools import islice

import pyarrow as pa
import pyarrow.compute as pc

from arbtree.data.tables import dates
from arbtree.data.tables.cells import normal_form
from arbtree.data.tables.inference.column_statistics import (
    DateStatistics,
    LetterStatistics,
    NucleotideStatistics,
    TextStatistics,
)
from arbtree.data.tables.inference.number_statistics import GuessedNumberStatistics, NumberStatistics
from arbtree.data.tables.inference.roles import Roles, usable
from arbtree.data.tables.inference.spill import SpillFile
from arbtree.data.tables.number_reader import OtherMark
from arbtree.data.tables.table import Chunk, Table, chunks
from arbtree.errors import UserError

ColumnStatistics = NumberStatistics | DateStatistics | LetterStatistics | TextStatistics

_TOTALS = ("total", "totals", "grand total", "sum")
_SAMPLE_NUMBERS = 2**18  # at most, from one column
_SAMPLE_CELLS = 2**24  # from all columns together


@dataclass(frozen=True)
class Profile:
    table: Table  # the first
    roles: Roles
    left_out: Counter[str]  # rows, by reason
    statistics: Mapping[str, ColumnStatistics]  # of the attributes, and of the time column
    labels: TextStatistics
    faults: Mapping[str, UserError]  # by column, about the cell that kept it from being numbers

    @property
    def rows(self) -> int:
        return self.labels.filled


def profile_tables(
    tables: Sequence[Table], roles: Roles, spill: SpillFile, advance: Callable[[float], None]
) -> Profile:
    """Leaves the usable rows in `spill`.

    A column is profiled as the kind that its first cells show. If later ones differ, the pass starts again.
    """
    ruled_out: Counter[str] = Counter()  # how many of its kinds, by column
    faults: dict[str, UserError] = {}
    names = [*roles.attributes, *roles.numeric & {roles.time}]
    while True:
        columns = [_Column(name, _kinds(tables[0], roles, name), ruled_out, faults) for name in names]
        labels, left_out = TextStatistics(), Counter[str]()
        spill.clear()
        for whole in chunks(tables):
            if chunk := usable(whole, roles.label, roles.weight, left_out):
                _refuse_totals(chunk)
                cells = {name: chunk.cells[name] for name in (roles.id, roles.weight, roles.group) if name}
                cells |= {column.name: column.add(chunk) for column in columns}
                spill.add(replace(chunk, cells=cells | {roles.label: labels.add(chunk, roles.label)}))
            advance(len(whole))
        if not any(column.is_stale for column in columns):
            statistics = {column.name: column.settled() for column in columns}
            return Profile(tables[0], roles, left_out, statistics, labels, faults)


def _kinds(table: Table, roles: Roles, name: str) -> Iterator[ColumnStatistics]:
    """What a column may be, in order. The last takes anything."""
    size = max(4096, min(_SAMPLE_NUMBERS, _SAMPLE_CELLS // len(roles.attributes)))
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


def _refuse_totals(chunk: Chunk) -> None:
    """Where labels are numbers, a row of sums below the data would be learned as a class."""
    name, cells = next(iter(chunk.cells.items()))
    last = cells[-1].as_py()
    if normal_form(str(last)).rstrip(":") in _TOTALS and pc.index(cells, last).as_py() == len(cells) - 1:
        raise chunk.fault(name, len(chunk) - 1, "starts a row of totals, it seems. Delete that row.")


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
