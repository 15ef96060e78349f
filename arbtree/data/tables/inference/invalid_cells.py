"""Columns of numbers, dates or sequences with a few invalid cells. The error names one of those cells.

Dates and sequences get their intended kind, so that the encoder then fails on the first invalid cell.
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
from arbtree.data.tables.numbers import parse_numbers

_MOST_UNITS = 3  # that most cells of one measurement are written in


def intended_column(profile: Profile, name: str, stats: TextStatistics, notes: list[str]) -> Column | None:
    """None for words, and for a few numbers among words, such as doors of `2`, `3`, `4` or `5more`."""
    texts, counts = stats.counted()
    typical = texts.take(np.searchsorted(counts.cumsum(), np.linspace(1, counts.sum(), 200)))
    if name not in profile.faults:
        if declared_kind(profile.table.types.get(name)) != "text" and not stats.is_id:
            notes += _as_codes(name, texts)
        return None
    if _are_mostly_numbers(profile, name, stats, notes) or _has_units(name, stats, typical, notes):
        raise profile.faults[name]
    if format := dates.likeliest_format(typical, profile.table.notation.date_format):
        return DateColumn(name, np.empty(0), format)
    if _are_many(stats) and dates.has_clocks(typical):
        return DateColumn(name, np.empty(0), dates.ISO)
    sequences = typical.filter(pc.match_substring_regex(typical, SEQUENCE_PATTERN))
    if 2 * len(sequences) > len(typical):
        return SequenceColumn(name, min(len(sequences[0].as_py()), MAX_ATTRIBUTES))
    return None


def _as_codes(name: str, texts: pa.Array) -> list[str]:
    padded = texts.filter(pc.match_substring_regex(texts, r"^0\d"))[:1].to_pylist()
    note = f"{quoted(name)} is read as categories, for codes such as {listed(padded)}; else add --numeric"
    return [note] * len(padded)


def _are_mostly_numbers(profile: Profile, name: str, stats: TextStatistics, notes: list[str]) -> bool:
    texts, counts = stats.counted()
    found = parse_numbers(texts)
    are_numbers = found.are_plain
    are_words = found.invalid | ~are_numbers & ~np.isnan(found.numbers())
    if declared_kind(profile.table.types.get(name)) == "text":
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


def _has_units(name: str, stats: TextStatistics, typical: pa.Array, notes: list[str]) -> bool:
    """Whether it is a measurement with too many values to serve as categories. Seats such as 12A are none."""
    if len(stats.counted()[0]) <= FEW_VALUES and not stats.is_id:
        return False
    found = parse_numbers(typical)
    are_codes = flags(pc.match_substring_regex(typical, r"^\d+[A-Za-z]?$"))
    units = dict(Counter(found.units[~np.isnan(found.numbers()) & ~are_codes]).most_common(_MOST_UNITS))
    if 2 * sum(units.values()) <= len(typical) or not any(units) or ID_NAME.search(name):
        return False
    if not _are_many(stats):
        notes.append(f"{quoted(name)} is read as categories, since not all its cells are numbers in one unit")
    return _are_many(stats)


def _are_many(stats: TextStatistics) -> bool:
    return len(stats.counted()[0]) > PAGE or stats.is_id
