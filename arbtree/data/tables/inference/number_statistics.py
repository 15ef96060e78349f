"""What a column of numbers has shown: its decimal mark and unit, and whether it measures, codes or counts."""

import re

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from arbtree.data.tables.cells import bytes_of, declared_kind, tidy
from arbtree.data.tables.inference.column_statistics import FEW_VALUES, NEARLY_ALL, Reservoir, TextStatistics
from arbtree.data.tables.number_reader import NumberReader, Units, other_unit
from arbtree.data.tables.numbers import NOT_AVAILABLE, is_optional
from arbtree.data.tables.table import Chunk, Table
from arbtree.errors import UserError

ID_NAME = re.compile(r"(?i:(^|[ _.]|^row)id)$|[a-z]I[dD]$")
_ROW_NAME = re.compile(r"(?i)index|idx|#|row[ _.]?(no|nr|num|number)?")
_TIME_NAME = re.compile(
    r"(^|[^a-z])(t|(time|second|minute|hour|day|week|month|quarter|year|date|period|step|epoch|cycle|age)s?"
    r"|timestamp|timestep|elapsed)($|[^a-z])"
)
_EXACT_DIGITS, _EXACT_WHOLE = 15, 2.0**53  # that a double holds


class NumberStatistics:
    """Of a column that is numbers if it can be."""

    def __init__(self, size: int, mark: str | None) -> None:
        self.sample = Reservoir(size)
        self.fault: UserError | None = None  # about the cell that showed it to be no such column
        self._mark = mark
        self._readers: dict[Table, NumberReader] = {}
        self._units: list[str] = []  # as they came

    @property
    def filled(self) -> int:
        return self.sample.filled

    @property
    def mark(self) -> str | None:
        return next((reader.mark for reader in self._readers.values() if reader.mark), None)

    @property
    def unit(self) -> str:
        return next(filter(None, self._units), "")

    def doubts(self) -> dict[Table, UserError]:
        """About cells that read two ways, where no other cell of the column has vouched for their reading."""
        doubts = {table: reader.doubt for table, reader in self._readers.items() if reader.doubt}
        marks = {reader.mark for reader in self._readers.values() if not reader.doubt} - {None}
        return {} if marks == {"."} else doubts

    def add(self, chunk: Chunk, name: str) -> pa.Array | None:
        numbers = self._read(chunk, name)
        return None if numbers is None else _compact(chunk.cells[name], numbers)

    def _read(self, chunk: Chunk, name: str) -> np.ndarray | None:
        if chunk.table not in self._readers:
            self._readers[chunk.table] = NumberReader(chunk.table, name, self._mark)
        try:
            numbers, units = self._readers[chunk.table].read(chunk)
            self._add_units(chunk, name, units)
        except UserError as fault:
            self.fault = fault.with_traceback(None)  # which would keep the chunk in memory
            return None
        self.sample.add(numbers, chunk.uniform_hashes)
        return numbers

    def _add_units(self, chunk: Chunk, name: str, units: Units) -> None:
        for unit, row in units.items():
            if unit in self._units:
                continue
            if self._units and not (is_optional(unit + self.unit) and not (unit and self.unit)):
                raise other_unit(chunk, name, row, self.unit)
            self._units.append(unit)


class GuessedNumberStatistics(NumberStatistics):
    """Of a column that the user has not called numeric, so that its numbers may be ids or codes."""

    def __init__(self, size: int, mark: str | None) -> None:
        super().__init__(size, mark)
        self.texts: TextStatistics | None = (
            TextStatistics()
        )  # while it may be a few categories, such as 3G and 4G
        self._name, self._is_index = "", False
        self._offsets: set[float] = set()  # of the numbers from the rows' places, until there are two
        self._shortest, self._longest_padded = np.inf, 0  # cells, in letters

    @property
    def counts_rows(self) -> bool:
        return len(self._offsets) == 1 and min(self._offsets).is_integer() and self.sample.high < _EXACT_WHOLE

    @property
    def is_id(self) -> bool:
        """Whether it counts the rows, or is called an id and has a whole number of its own in nearly each.

        A frame's index may repeat, as after `concat`, and then often gives the label away.
        """
        if self._is_index:
            return bool((self.sample.numbers() % 1 == 0).all())
        if self.filled < FEW_VALUES:
            return False
        if not self._is_called_id:
            in_words = re.sub(r"(?<=[a-z])(?=[A-Z])", " ", self._name).lower()
            return self.counts_rows and not _TIME_NAME.search(in_words)
        numbers = self.sample.numbers()[2:]
        return len(np.unique(numbers[numbers == np.round(numbers)])) >= NEARLY_ALL * len(numbers)

    @property
    def _is_called_id(self) -> bool:
        return self._is_index or bool(_ROW_NAME.fullmatch(self._name) or ID_NAME.search(self._name))

    def add(self, chunk: Chunk, name: str) -> pa.Array | None:
        self._name, self._is_index = name, chunk.table.is_index(name)
        is_text = declared_kind(chunk.table.types.get(name)) == "text"
        if (numbers := self._read(chunk, name)) is None or self._are_codes(chunk, name, numbers, is_text):
            return None
        if len(self._offsets) < 2:
            offsets = numbers - chunk.ids
            self._offsets |= {float(offsets.min()), float(offsets.max())}
        if self.texts and (is_text or not is_optional(self.unit) or not self.filled):
            self.texts.add(chunk, name)
            self.texts = self.texts if len(self.texts.counted()[0]) < NEARLY_ALL * FEW_VALUES else None
        else:
            self.texts = None
        keeps_spelling = self.texts or self._is_called_id or self.counts_rows  # as an id must
        return chunk.cells[name] if keeps_spelling else _compact(chunk.cells[name], numbers)

    def as_categories(self) -> TextStatistics | None:
        """Its texts, where they are few, and are whole numbers or would fall together, as 1.1 and 1.10 do."""
        if self.texts is None or not self.filled:
            return None
        texts, numbers = set(self.texts.counted()[0].to_pylist()), np.unique(self.sample.numbers())
        is_lossy = len(texts - set(NOT_AVAILABLE)) > len(numbers)
        return self.texts if is_lossy or (numbers == np.round(numbers)).all() else None

    def _are_codes(self, chunk: Chunk, name: str, numbers: np.ndarray, is_text: bool) -> bool:
        """Whether digits mean more than their number. Zeros that pad all cells to one width do not."""
        cells = chunk.cells[name]
        if self.sample.high >= _EXACT_WHOLE and _fall_together(cells, numbers):
            return True
        if cells.type != pa.string() or self.unit or (numbers > np.floor(numbers)).any():
            return False
        letters, offsets = bytes_of(cells)
        if letters.min(initial=255) <= ord(" "):
            letters, offsets = bytes_of(tidy(cells, ()))
        lengths = np.diff(offsets)
        filled = np.flatnonzero(~np.isnan(numbers))
        if not len(filled) or (letters == ord(self.mark or ".")).any():
            return False
        starts, lengths = offsets[filled], lengths[filled]
        padded = lengths[(letters[starts] == ord("0")) & (lengths > 1)]
        self._shortest = min(self._shortest, lengths.min())
        self._longest_padded = max(self._longest_padded, padded.max(initial=0))
        if is_text:
            return bool(self._longest_padded or lengths.max() > _EXACT_DIGITS)
        return self._shortest < self._longest_padded


def _fall_together(cells: pa.Array, numbers: np.ndarray) -> bool:
    """Whether different whole numbers are often too long for their doubles to differ."""
    long = np.flatnonzero(np.isfinite(numbers) & (numbers >= _EXACT_WHOLE))
    texts = tidy(cells.take(long), ())
    are_digits = pc.ascii_is_decimal(texts).true_count == len(long)
    return are_digits and len(np.unique(numbers[long])) < NEARLY_ALL * len(texts.unique())


def _compact(cells: pa.Array, numbers: np.ndarray) -> pa.Array:
    return cells if isinstance(cells, pa.NumericArray) else pa.array(numbers)
