"""From a profile to a schema: what kind each column is, and which are no attributes at all."""

from collections import Counter
from collections.abc import Iterator
from dataclasses import dataclass, field
from itertools import groupby
from typing import cast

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
    Schema,
    SequenceColumn,
)
from arbtree.data.tables import dates
from arbtree.data.tables.cells import (
    by_normal_form,
    declared_kind,
    listed,
    natural_order,
    normal_form,
    quoted,
)
from arbtree.data.tables.inference.column_statistics import (
    AMBIGUOUS_BASES,
    FEW_VALUES,
    NUCLEOTIDES,
    DateStatistics,
    LetterStatistics,
    TextStatistics,
)
from arbtree.data.tables.inference.invalid_cells import intended_column
from arbtree.data.tables.inference.labels import LABEL_NAMES, check_header, find_classes
from arbtree.data.tables.inference.number_statistics import ID_NAME, GuessedNumberStatistics, NumberStatistics
from arbtree.data.tables.inference.profile import ColumnStatistics, Profile
from arbtree.data.tables.table import Table
from arbtree.errors import UserError, abridged

_FEWEST_CODED = 32  # rows, for a value of a many-valued column to have a code of its own
_SHORTEST_RUN = 8  # of columns with one base each


@dataclass
class Assumptions:
    """What was decided about columns, beyond the schema."""

    ids: list[str] = field(default_factory=list)
    empty: list[str] = field(default_factory=list)
    notes: list[str] = field(default_factory=list)
    time: NumberColumn | None = None  # how to read the column of --time


def infer_schema(profile: Profile) -> tuple[Schema, Assumptions]:
    table, roles, assumptions = profile.table, profile.roles, Assumptions()
    if not profile.rows:
        reason = f"with a label in the column {quoted(roles.label)}" if profile.left_out else "of data"
        raise UserError(f"{table.source} has no rows {reason}. Check the file, and --label.")
    check_header(profile)
    classes = find_classes(profile, assumptions.notes)
    assumptions.notes += _spellings(roles.label, classes)
    columns = []
    for name, stats in profile.statistics.items():
        if name == roles.time:
            assumptions.time = _time_column(profile, name, stats, assumptions.notes)
        elif not stats.filled:
            assumptions.empty.append(name)
        elif isinstance(column := _column(profile, name, stats, assumptions.notes), Column):
            columns.append(column)
        else:
            assumptions.ids.append(name)
    _check_columns(profile, columns, assumptions)
    identity = roles.id or _identity(table, assumptions.ids)
    described = (roles.label, identity, roles.weight, roles.group, table.names, table.header)
    typed = (table.notation.missing, declared_kind(table.types.get(roles.label)))
    return Schema(tuple(_with_bases(profile, columns)), classes, *described, *typed, roles.time), assumptions


def _identity(table: Table, ids: list[str]) -> str | None:
    """The first id column, but one like `customer_id` before a frame's index, since new data has it too."""
    if ids and table.is_index(ids[0]):
        return next(filter(ID_NAME.search, ids), ids[0])
    return next(iter(ids), None)


def _column(profile: Profile, name: str, stats: ColumnStatistics, notes: list[str]) -> Column | None:
    """None for an id."""
    match stats:
        case GuessedNumberStatistics() if stats.is_id:
            return None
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
    notes += _spellings(name, column.categories)
    return column


def _spellings(name: str, texts: tuple[str, ...]) -> list[str]:
    alike = [" and ".join(map(quoted, group)) for group in by_normal_form(texts).values() if len(group) > 1]
    note = f"{quoted(name)} has spellings that may mean the same, and are kept apart"
    return [f"{note}: {abridged(alike, 3, '; ')}"] * bool(alike)


def _with_bases(profile: Profile, columns: list[Column]) -> Iterator[Column]:
    """A run of columns that hold a base each is a sequence, and is coded as one."""
    known = set((NUCLEOTIDES + AMBIGUOUS_BASES).decode())

    def holds_bases(column: Column) -> bool:
        is_free = isinstance(column, CategoryColumn) and column.name not in profile.roles.categorical
        return is_free and known.issuperset(getattr(column, "categories", ()))

    for are_bases, group in groupby(columns, holds_bases):
        run = list(group)
        if are_bases and len(run) >= _SHORTEST_RUN and _are_nucleotides(profile, run):
            run = [SequenceColumn(column.name, 1) for column in run]
        yield from run


def _are_nucleotides(profile: Profile, run: list[Column]) -> bool:
    """Answers of Y and N, or grades from A to D, are letters of the code too."""
    totals: Counter[str] = Counter()
    for column in run:
        texts, counts = cast(TextStatistics, profile.statistics[column.name]).counted()
        totals.update(dict(zip(texts.to_pylist(), counts.tolist(), strict=True)))
    bases = [sum(totals[letter] for letter in spellings) for spellings in ("Aa", "Cc", "Gg", "TtUu")]
    return min(bases) > 0 and sum(bases) >= 0.9 * totals.total()


def _check_columns(profile: Profile, columns: list[Column], assumptions: Assumptions) -> None:
    source, label = profile.table.source, profile.roles.label
    if not columns:
        ids = f" {listed(assumptions.ids)} looks like an id; --numeric or --categorical keeps it."
        raise UserError(
            f"{source} has nothing to learn {quoted(label)} from.{ids if assumptions.ids else ''}"
        )
    if (count := sum(len(column.sizes) for column in columns)) > MAX_ATTRIBUTES:
        raise UserError(
            f"{source} gives {count:,} attributes, and the limit is {MAX_ATTRIBUTES:,}. Use fewer."
        )
    named = [column.name for column in columns if normal_form(column.name) in LABEL_NAMES[:3]]
    if named and normal_form(label) not in LABEL_NAMES:
        assumptions.notes.append(
            f"the label is {quoted(label)}; if it should be {quoted(named[0])}, add --label"
        )
