"""Columns of numbers, dates or sequences that a few other cells have spoilt. They are refused by such a cell.

Dates and sequences are given the kind that they were meant to be, and encoding them then names the first.
"""

from collections import Counter

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from arbtree.data.schema import MAX_ATTRIBUTES, PAGE, Column, DateColumn, SequenceColumn
from arbtree.data.tables import dates
from arbtree.data.tables.cells import declared_kind, flags, listed, quoted
from arbtree.data.tables.inference.column_statistics import (
    FEW_VALUES,
    NEARLY_ALL,
    SEQUENCE_PATTERN,
    TextStatistics,
)
from arbtree.data.tables.inference.number_statistics import ID_NAME
from arbtree.data.tables.inference.profile import Profile
from arbtree.data.tables.numbers import amounts

_MOST_UNITS = 3  # that most cells of one measurement are written in


def meant_column(survey: Profile, name: str, tally: TextStatistics, notes: list[str]) -> Column | None:
    """None for words, and for a few numbers among words, such as doors of `2`, `3`, `4` or `5more`."""
    texts, counts = tally.counted()
    typical = texts.take(np.searchsorted(counts.cumsum(), np.linspace(1, counts.sum(), 200)))
    if name not in survey.faults:
        if declared_kind(survey.table.types.get(name)) != "text" and not tally.is_id:
            notes += _as_codes(name, texts)
        return None
    if _are_spoilt_numbers(survey, name, tally, notes) or _has_units(name, tally, typical, notes):
        raise survey.faults[name]
    if format := dates.likeliest_format(typical, survey.table.notation.date_format):
        return DateColumn(name, np.empty(0), format)
    if _are_many(tally) and dates.has_clocks(typical):
        return DateColumn(name, np.empty(0), dates.ISO)
    sequences = typical.filter(pc.match_substring_regex(typical, SEQUENCE_PATTERN))
    if 2 * len(sequences) > len(typical):
        return SequenceColumn(name, min(len(sequences[0].as_py()), MAX_ATTRIBUTES))
    return None


def _as_codes(name: str, texts: pa.Array) -> list[str]:
    padded = texts.filter(pc.match_substring_regex(texts, r"^0\d"))[:1].to_pylist()
    note = f"{quoted(name)} is read as categories, for codes such as {listed(padded)}; else add --numeric"
    return [note] * len(padded)


def _are_spoilt_numbers(survey: Profile, name: str, tally: TextStatistics, notes: list[str]) -> bool:
    texts, counts = tally.counted()
    found = amounts(texts)
    are_numbers = found.are_plain
    are_words = found.strays | ~are_numbers & ~np.isnan(found.numbers())
    if declared_kind(survey.table.types.get(name)) == "text":
        are_padded = flags(pc.match_substring_regex(texts, r"^0\d+$"))
        if are_padded.any() or are_numbers.sum() < FEW_VALUES:
            return False
    numbers, words = counts[are_numbers].sum(), counts[are_words].sum()
    if numbers >= NEARLY_ALL * (numbers + words) or are_numbers.sum() > 4 * are_words.sum():
        return True
    if numbers >= words:
        examples = listed(texts.filter(are_words).to_pylist(), 3)
        notes.append(f"{quoted(name)} is read as categories, since beside numbers it holds {examples}")
    return False


def _has_units(name: str, tally: TextStatistics, typical: pa.Array, notes: list[str]) -> bool:
    """Whether it is a measurement with too many values to serve as categories. Seats such as 12A are none."""
    if len(tally.counted()[0]) <= FEW_VALUES and not tally.is_id:
        return False
    found = amounts(typical)
    are_codes = flags(pc.match_substring_regex(typical, r"^\d+[A-Za-z]?$"))
    units = dict(Counter(found.units[~np.isnan(found.numbers()) & ~are_codes]).most_common(_MOST_UNITS))
    if 2 * sum(units.values()) <= len(typical) or not any(units) or ID_NAME.search(name):
        return False
    if not _are_many(tally):
        notes.append(f"{quoted(name)} is read as categories, since not all its cells are numbers in one unit")
    return _are_many(tally)


def _are_many(tally: TextStatistics) -> bool:
    return len(tally.counted()[0]) > PAGE or tally.is_id
