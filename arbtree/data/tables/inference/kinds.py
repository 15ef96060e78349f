"""What kind each column is, from its own statistics alone."""

from dataclasses import replace

import numpy as np
import pyarrow.compute as pc

from arbtree.data.feature_layout import bin_edges
from arbtree.data.schema import (
    BASES,
    MAX_ATTRIBUTES,
    MAX_CATEGORIES,
    PAGE,
    CategoryColumn,
    Column,
    DateColumn,
    ManyValuedColumn,
    NumberColumn,
    SequenceColumn,
)
from arbtree.data.tables import dates
from arbtree.data.tables.cells import (
    by_normal_form,
    natural_order,
    quoted,
)
from arbtree.data.tables.inference.bundling import SparseStatistics
from arbtree.data.tables.inference.column_statistics import (
    FEW_VALUES,
    DateStatistics,
    LetterStatistics,
    TextStatistics,
)
from arbtree.data.tables.inference.inferred import InferredColumn
from arbtree.data.tables.inference.invalid_cells import intended_column
from arbtree.data.tables.inference.labels import is_like_cells
from arbtree.data.tables.inference.number_statistics import GuessedNumberStatistics, NumberStatistics
from arbtree.data.tables.inference.profile import ColumnStatistics, Profile
from arbtree.errors import UserError, abridged

_FEWEST_CODED = 32  # rows, for a value of a many-valued column to have a code of its own


def infer_column(profile: Profile, name: str) -> InferredColumn:
    stats, is_label = profile.statistics[name], name == profile.roles.label
    inferred = InferredColumn(name, stats.filled, is_like_cells(name, stats), (), np.empty(0, np.int64))
    if isinstance(stats, TextStatistics) and (is_label or len(stats.counted()[0]) <= PAGE):
        texts, counts = stats.counted()
        inferred = replace(inferred, texts=tuple(texts.to_pylist()), counts=counts)
    if is_label or not (stats.filled or name == profile.roles.time):
        return inferred
    notes: list[str] = []
    try:
        column = (_time_column if name == profile.roles.time else _column)(profile, name, stats, notes)
    except UserError as error:
        return replace(inferred, error=str(error))
    is_empty = column is None and isinstance(stats, SparseStatistics)
    return replace(inferred, column=column, notes=tuple(notes), filled=0 if is_empty else stats.filled)


def _column(profile: Profile, name: str, stats: ColumnStatistics, notes: list[str]) -> Column | None:
    """None for an id."""
    match stats:
        case GuessedNumberStatistics() if stats.is_id:
            return None
        case SparseStatistics():
            return stats.column(name, notes)
        case NumberStatistics():
            return _number_column(name, stats, notes)
        case DateStatistics():
            return _date_column(profile, name, stats, notes)
        case LetterStatistics():
            return _sequence_column(profile, name, stats)
    if name in profile.roles.numeric:
        raise profile.faults[name]
    if name not in profile.roles.categorical:
        if name not in profile.table.categorical and (column := intended_column(profile, name, stats, notes)):
            return column
        if stats.is_id:
            return None
    return _category_column(name, stats, notes)


def _time_column(profile: Profile, name: str, stats: ColumnStatistics, notes: list[str]) -> NumberColumn:
    if isinstance(stats, DateStatistics) and stats.filled:
        return _date_column(profile, name, stats, notes)
    if isinstance(stats, NumberStatistics) and stats.filled:
        return _number_column(name, stats, notes)
    raise UserError(
        f"{profile.table.source}: --time takes numbers or dates, and {quoted(name)} holds something else. "
        "Name its --date-format, or sort the table by time and give --time row."
    )


def _number_column(name: str, stats: NumberStatistics, notes: list[str]) -> NumberColumn:
    for table, doubt in stats.doubts().items():
        if getattr(table, "separator", None) != "," or stats.filled < FEW_VALUES:
            raise doubt
    if stats.doubts():  # where commas separate the cells, they seldom start fractions
        notes.append(f"commas in {quoted(name)} are taken to separate thousands; if not, add --decimal ,")
    if isinstance(stats, GuessedNumberStatistics) and stats.counts_rows and stats.filled >= FEW_VALUES:
        notes.append(
            f"{quoted(name)} rises by one a row, and is kept as a time; "
            f"if it only numbers the rows, add --id {quoted(name)}"
        )
    return NumberColumn(name, bin_edges(stats.sample.numbers()), decimal=stats.mark, unit=stats.unit)


def _sequence_column(profile: Profile, name: str, stats: LetterStatistics) -> SequenceColumn:
    if max(stats.letters) > 127 or stats.length > MAX_ATTRIBUTES:
        limit = f"at most {MAX_ATTRIBUTES:,} letters, all ASCII"
        raise UserError(
            f"{profile.table.source}: {quoted(name)} is no sequence, which has {limit}. Ignore it."
        )
    alphabet = BASES if stats.is_nucleotides else bytes(sorted(stats.letters)).decode()
    return SequenceColumn(name, stats.length, alphabet)


def _date_column(profile: Profile, name: str, stats: DateStatistics, notes: list[str]) -> DateColumn:
    (format, sample), *others = stats.samples.items()
    for other, other_sample in others:
        if not np.array_equal(sample.numbers(), other_sample.numbers()):
            raise dates.unclear(profile.table.source, name, [format, other])
    if dates.lacks_century(format) and dates.is_far_ahead(sample.high):
        if format != profile.table.notation.date_format:
            doubt = f"the century of the years in {quoted(name)} is in doubt"
            raise UserError(f"{profile.table.source}: {doubt}. {dates.century_remedy(format)}")
        notes.append(f"years in {quoted(name)} are read as 1969 to 2068; %y[1930] for %y starts them in 1930")
    return DateColumn(name, bin_edges(sample.numbers()), format)


def _category_column(name: str, stats: TextStatistics, notes: list[str]) -> CategoryColumn:
    texts, counts = stats.counted()
    if len(texts) <= PAGE:
        column = CategoryColumn(name, natural_order(texts.to_pylist()))
    else:
        by_text = pc.sort_indices(texts).to_numpy()
        kept = by_text[np.argsort(-counts[by_text], kind="stable")[:MAX_CATEGORIES]]
        coded = int(np.count_nonzero(counts[kept] >= _FEWEST_CODED))
        column = ManyValuedColumn(name, tuple(texts.take(kept).to_pylist()), coded)
    notes += spelling_notes(name, column.categories)
    return column


def spelling_notes(name: str, texts: tuple[str, ...]) -> list[str]:
    alike = [" and ".join(map(quoted, group)) for group in by_normal_form(texts).values() if len(group) > 1]
    note = f"{quoted(name)} has spellings that may mean the same, and are kept apart"
    return [f"{note}: {abridged(alike, 3, '; ')}"] * bool(alike)
