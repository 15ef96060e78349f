"""Columns of numbers, dates or sequences that a few other cells have spoilt.

Such a column is given the kind that it was meant to be, and encoding it then names the first stray cell.
"""

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from arbtree.data.schema import MAX_ATTRIBUTES, Column, DateColumn, NumberColumn, SequenceColumn
from arbtree.data.tables import dates
from arbtree.data.tables.cells import flags, listed, quoted
from arbtree.data.tables.numbers import NOT_AVAILABLE, look_like_numbers
from arbtree.data.tables.tallies import NEARLY_ALL, SEQUENCE_PATTERN, TextTally


def meant_column(name: str, tally: TextTally, notes: list[str]) -> Column | None:
    """None for words, and for a few numbers among words, such as doors of `2`, `3`, `4` or `5more`."""
    texts, counts = tally.counted()
    are_numbers = look_like_numbers(texts)
    are_words = ~are_numbers & ~flags(pc.is_in(texts, pa.array(NOT_AVAILABLE)))
    numbers, words = counts[are_numbers].sum(), counts[are_words].sum()
    if numbers >= NEARLY_ALL * (numbers + words) or are_numbers.sum() > 4 * are_words.sum():
        return NumberColumn(name, np.empty(0))
    if numbers >= words:
        examples = listed(texts.filter(are_words).to_pylist(), 3)
        notes.append(f"{quoted(name)} is read as categories, since beside numbers it holds {examples}")
    texts = texts.take(np.searchsorted(counts.cumsum(), np.linspace(1, counts.sum(), 200)))  # typical cells
    if format := dates.likeliest_format(texts):
        return DateColumn(name, np.empty(0), format)
    sequences = texts.filter(pc.match_substring_regex(texts, SEQUENCE_PATTERN))
    if 2 * len(sequences) > len(texts):
        return SequenceColumn(name, min(len(sequences[0].as_py()), MAX_ATTRIBUTES))
    return None
