"""A column's cells as numbers, under one decimal mark. Other columns have no say in it.

Most cells can be read in only one way. The mark matters to the likes of `1.250`, which is a fraction to some
and thousands to others. These follow the model, or else the column's other cells.
"""

import functools

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from arbtree.data.tables.cells import Factorised, bytes_of, declared_kind, factorise, flags, quoted, tidy
from arbtree.data.tables.numbers import NOT_AVAILABLE, OTHER_MARK, ParsedNumbers, parse_numbers
from arbtree.data.tables.table import Chunk, Table
from arbtree.errors import UserError

AS_CATEGORIES = "When training, --categorical takes a column as it is."
_SAY_WHICH = "Add --decimal . or --decimal , to say which mark starts a fraction."
_PROBED_ROWS = 4096

Units = dict[str, int]  # the first row that has each, with the commonest first


class OtherMark(UserError):
    """A cell was read under one mark, and its column then showed the other."""


class NumberReader:
    """Reads one column of one table, chunk by chunk. A cell that does not fit raises a UserError."""

    def __init__(self, table: Table, name: str, mark: str | None = None) -> None:
        is_typed = name in table.types and declared_kind(table.types[name]) != "text"  # and spelled by Arrow
        self._name, self._given = name, "." if is_typed else table.notation.decimal
        self._settled = self._given or mark
        self._is_typed = is_typed
        self._shown: str | None = None  # by a cell that can be read under no other
        self._used: str | None = None  # on a cell that can be read under both
        self._misread: UserError | None = None  # about that cell, should the column show the other mark
        self.doubt: UserError | None = None  # while nothing vouches for the mark that is used

    @property
    def mark(self) -> str | None:
        """The column's, as far as it has one."""
        return None if self._is_typed else self._used or self._shown or self._given

    def read(self, chunk: Chunk) -> tuple[np.ndarray, Units]:
        """[row] numbers, NaN where missing, and their units."""
        cells, missing = chunk.cells[self._name], chunk.table.notation.missing
        if isinstance(cells, pa.NumericArray):
            numbers = cells.to_numpy(zero_copy_only=False).astype(float, copy=False)
        else:
            numbers = self._as_programs_write(chunk)
        numbers, units = self._as_people_write(chunk) if numbers is None else (numbers, {"": 0})
        return without_missing(numbers, missing, self.mark or "."), units

    def _as_programs_write(self, chunk: Chunk) -> np.ndarray | None:
        """The fast path, for digits with at most a decimal mark. None if any cell is something else."""
        texts, mark = chunk.cells[self._name], self._shown or self._settled or "."
        if isinstance(texts, pa.DictionaryArray):
            return None
        if (numbers := _cast(texts, mark)) is None:
            texts = tidy(texts, chunk.table.notation.missing + NOT_AVAILABLE)
            if (numbers := _cast(texts, mark)) is None or np.isnan(numbers).all():
                return None
        if self._shown or self._given:
            return numbers
        letters, offsets = bytes_of(texts)
        if marks := np.count_nonzero(letters == ord(mark)):
            sizes = np.abs(numbers)
            has_three_places = letters.take(offsets[1:] - 4, mode="clip") == ord(mark)
            two_ways = has_three_places & (np.diff(offsets) > 4) & (sizes >= 1) & (sizes < 1000)
            if marks > np.count_nonzero(two_ways):
                self._shown = mark
            self._use(chunk, mark, np.flatnonzero(two_ways))
        return numbers

    def _as_people_write(self, chunk: Chunk) -> tuple[np.ndarray, Units]:
        cells, missing = chunk.cells[self._name], chunk.table.notation.missing
        for part in cells[:8], cells:  # words show at once, and a million of them take long
            found = parse_numbers((distinct := factorise(part, missing)).texts)
            if len(invalid := _rows(distinct, found.invalid)):
                raise no_number(chunk, self._name, invalid[0])
        point, comma = (~np.isnan(found.under[mark]) for mark in ".,")
        shown = {".": _rows(distinct, point & ~comma), ",": _rows(distinct, comma & ~point)}
        for mark in sorted(shown, key=lambda mark: -len(shown[mark])):
            if len(shown[mark]) and (self._given or self._shown or mark) != mark:
                complaint = f"has a decimal mark unlike the other numbers'. Mend it. {_SAY_WHICH}"
                raise chunk.fault(self._name, shown[mark][0], f"{complaint} {AS_CATEGORIES}")
            self._shown = mark if len(shown[mark]) else self._shown
        two_ways = point & comma & (found.under["."] != found.under[","])
        are_plain = flags(pc.match_substring_regex(distinct.texts, _plain(chunk.table)))
        has_point = (two_ways & are_plain).any()
        mark = self._settled or self._used or ("." if has_point else self._shown or ".")
        self._use(chunk, mark, _rows(distinct, two_ways))
        return found.numbers(mark).take(distinct.places), _units(distinct, found)

    def _use(self, chunk: Chunk, mark: str, rows: np.ndarray) -> None:
        """Record that the mark decided these rows."""
        complaint = f"may be a fraction or have a mark between its thousands. {_SAY_WHICH} {AS_CATEGORIES}"
        if len(rows) and not self._used:
            self._used, self._misread = mark, chunk.fault(self._name, rows[0], complaint)
        if self._misread and self._shown == OTHER_MARK.get(self._used or ""):
            raise OtherMark(str(self._misread))
        if self._shown or self._settled:
            self.doubt = None
        elif len(rows) and not self.doubt:
            plain = flags(pc.match_substring_regex(chunk.cells[self._name].take(rows), _plain(chunk.table)))
            self.doubt = None if plain.all() else chunk.fault(self._name, rows[plain.argmin()], complaint)


def without_missing(numbers: np.ndarray, missing: tuple[str, ...], mark: str) -> np.ndarray:
    """With NaN for those that were given as --missing."""
    return np.where(np.isin(numbers, _numbers(missing, mark)), np.nan, numbers) if missing else numbers


def no_number(chunk: Chunk, name: str, row: int) -> UserError:
    if chunk.ids[row] == 0 and chunk.table.header_guessed:
        fault = "is no number. If this row is the header, add --skip N; else mend it, or add --missing TEXT"
    else:
        text = str(chunk.cells[name][row].as_py()).strip()
        fault = f"is no number, in a column of numbers. Mend it, or add --missing {quoted(text)}"
    return chunk.fault(name, row, f"{fault}. {AS_CATEGORIES}")


def other_unit(chunk: Chunk, name: str, row: int, unit: str) -> UserError:
    """About a cell that lacks its column's unit."""
    if not unit:
        return no_number(chunk, name, row)
    remedy = f"Write the column in one unit. {AS_CATEGORIES}"
    return chunk.fault(name, row, f"is not in {quoted(unit)}, as the column's numbers are. {remedy}")


def _plain(table: Table) -> str:
    """Matches a number whose point needs no proof. Semicolons suggest a decimal comma."""
    return r"^\W*\$" if table.separator == ";" else r"\d\.\d|^\W*[$£]"


def _cast(texts: pa.Array, mark: str) -> np.ndarray | None:
    if mark == ",":
        if pc.match_substring(texts := texts.cast(pa.string()), ".").true_count:
            return None
        texts = pc.replace_substring(texts, ",", ".")
    try:
        if len(texts) > _PROBED_ROWS:  # Arrow goes on past a failure, and slowly
            texts[:8].cast(pa.float64())
        return texts.cast(pa.float64()).to_numpy(zero_copy_only=False)
    except pa.ArrowInvalid:
        return None


def _rows(distinct: Factorised, chosen: np.ndarray) -> np.ndarray:
    return np.flatnonzero(chosen.take(distinct.places))


def _units(distinct: Factorised, found: ParsedNumbers) -> Units:
    filled = ~np.isnan(found.numbers())
    units = pc.dictionary_encode(pa.array(found.units, pa.string(), mask=~filled))
    codes = units.indices.fill_null(-1).to_numpy().take(distinct.places)
    kinds, first_rows, counts = np.unique(codes, return_index=True, return_counts=True)
    order = np.argsort(-counts, kind="stable")
    return {units.dictionary[kinds[kind]].as_py(): first_rows[kind] for kind in order if kinds[kind] >= 0}


@functools.cache
def _numbers(texts: tuple[str, ...], mark: str) -> np.ndarray:
    return parse_numbers(pa.array(texts)).numbers(mark)
