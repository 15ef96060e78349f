"""The first reading of a table: every row is seen before any column's kind is settled."""

from collections import Counter
from collections.abc import Callable, Iterator, Mapping, Sequence
from dataclasses import dataclass

from arbtree.data.tables import dates
from arbtree.data.tables.roles import Roles, usable
from arbtree.data.tables.table import Chunk, Table, chunks
from arbtree.data.tables.tallies import DateTally, NumberTally, SequenceTally, Tally, TextTally

_SAMPLE_NUMBERS = 2**18  # at most, from one column
_SAMPLE_CELLS = 2**24  # from all columns together


@dataclass(frozen=True)
class Survey:
    table: Table  # the first
    roles: Roles
    rows: int
    left_out: Counter[str]  # rows, by reason
    tallies: Mapping[str, Tally]  # of the attributes
    labels: TextTally


def survey(tables: Sequence[Table], roles: Roles, advance: Callable[[float], None]) -> Survey:
    """A column is tallied as the kind that its first rows show. If later ones differ, it is read again."""
    size = max(4096, min(_SAMPLE_NUMBERS, _SAMPLE_CELLS // max(1, len(roles.attributes))))
    date_format = tables[0].notation.date_format
    formats = [date_format, dates.ISO] if date_format else dates.FORMATS
    texts = (roles.categorical | tables[0].categorical) - roles.numeric

    def kinds(name: str) -> Iterator[Tally]:
        if name in roles.sequence:
            yield SequenceTally()
        if name not in texts:
            yield NumberTally(size)
            yield DateTally(size, formats)
        if name not in roles.categorical:
            yield SequenceTally()
        yield TextTally()

    columns = [_Column(name, kinds(name), name in roles.sequence) for name in roles.attributes]
    labels, left_out = TextTally(), Counter[str]()
    for chunk in usable_chunks(tables, roles, left_out):
        labels.add(chunk, roles.label)
        for column in columns:
            column.add(chunk)
        advance(len(chunk))
    while unsettled := [column.restarted() for column in columns if column.refuted]:
        for chunk in usable_chunks(tables, roles, Counter()):
            for column in unsettled:
                column.add(chunk)
    tallies = {column.name: column.tally for column in columns}
    return Survey(tables[0], roles, labels.filled, left_out, tallies, labels)


def usable_chunks(tables: Sequence[Table], roles: Roles, left_out: Counter[str]) -> Iterator[Chunk]:
    return filter(len, (usable(chunk, roles.label, roles.weight, left_out) for chunk in chunks(tables)))


class _Column:
    """Goes through the kinds that a column may be, of which the last takes anything."""

    def __init__(self, name: str, kinds: Iterator[Tally], vouched_for: bool) -> None:
        self.name, self._kinds, self._vouched_for = name, kinds, vouched_for
        self.restarted()

    def restarted(self) -> "_Column":
        self.tally = next(self._kinds)
        self.refuted = self._begun = False
        return self

    def add(self, chunk: Chunk) -> None:
        while not (self.refuted or self.tally.add(chunk, self.name) or self._vouched_for):
            if self._begun:
                self.refuted = True
            else:
                self.restarted()
        self._begun = True
