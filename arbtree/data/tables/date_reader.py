"""New cells as the dates of a model's column. Each is read on its own, so other rows have no say."""

from collections.abc import Iterator, Sequence

import numpy as np
import pyarrow as pa

from arbtree.data.schema import DateColumn
from arbtree.data.tables import dates
from arbtree.data.tables.cells import flags
from arbtree.data.tables.number_reader import AS_CATEGORIES
from arbtree.data.tables.table import Chunk
from arbtree.errors import UserError


def read_dates(chunk: Chunk, column: DateColumn, formats: Sequence[str]) -> np.ndarray:
    """[row] days: in the stated format, else the model's, else any of `formats` that leaves no doubt."""
    table, name = chunk.table, column.name
    texts = dates.date_texts(chunk.cells[name], table.notation.missing)
    stated = dates.stated_format(table.date_formats.get(name), table.notation.date_format)
    is_typed = name in table.types and pa.types.is_temporal(table.types[name])
    format = dates.ISO if is_typed else stated or column.format
    days, invalid = dates.days(texts, format)
    if format != table.notation.date_format:
        _check_century(chunk, column, format, np.arange(len(days)), days)
    if len(invalid):
        others = [dates.ISO, column.format, *dates.formats_beside(stated or column.format, formats)]
        others = [other for other in others if other == format or other != dates.swapped(format)]
        for other, places, numbers in _days_in_any(texts.take(invalid), others):
            _check_century(chunk, column, other, invalid[places], numbers)
            days[invalid[places]] = numbers
        if (unread := np.isnan(days[invalid])).any():
            raise no_date(chunk, name, invalid[unread.argmax()], format)
    return days


def no_date(chunk: Chunk, name: str, row: int, format: str) -> UserError:
    example = "2024-01-31" if format == dates.ISO else format
    fitting = dates.readings(dates.date_texts(chunk.cells[name][row : row + 1], ()), dates.FORMATS)
    options = " or ".join(f"--date-format {other!r}" for other in fitting if other != dates.ISO)
    remedy = f"Mend it, or add {options or '--date-format FORMAT'} or --missing TEXT. {AS_CATEGORIES}"
    return chunk.fault(name, row, f"is no date like {example}. {remedy}")


def _check_century(chunk: Chunk, column: DateColumn, format: str, rows: np.ndarray, days: np.ndarray) -> None:
    """Refuse a year of two digits that would be as near to the training data's in another century."""
    if dates.lacks_century(format) and len(edges := column.edges):
        shifted = days + np.c_[[0, -dates.CENTURY, dates.CENTURY]]
        own, earlier, later = np.abs(shifted - shifted.clip(edges[0], edges[-1]))
        if len(doubtful := rows[np.minimum(earlier, later) <= own]):
            complaint = f"has a year whose century is in doubt. {dates.century_remedy(format)}"
            raise chunk.fault(column.name, doubtful[0], complaint)


def _days_in_any(texts: pa.Array, formats: Sequence[str]) -> Iterator[tuple[str, np.ndarray, np.ndarray]]:
    """Formats, each with the places and the days of texts that have no other reading among `formats`.

    It stops at the first text that has none, or two.
    """
    left = np.flatnonzero(flags(texts.is_valid()))
    while len(left) and (format := next(iter(dates.readings(texts.take(left[:1]), formats)), None)):
        numbers, _ = dates.days(rest := texts.take(left), format)
        if dates.swapped(format) in set(formats) - {format}:
            numbers[np.abs(dates.days(rest, dates.swapped(format))[0] - numbers) > 0] = np.nan
        if (unread := np.isnan(numbers))[0]:
            return
        yield format, left[~unread], numbers[~unread]
        left = left[unread]
