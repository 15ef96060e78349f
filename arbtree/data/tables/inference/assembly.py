"""The schema of a table, from what was inferred about each of its columns."""

from collections import Counter
from collections.abc import Iterator
from dataclasses import dataclass, field
from itertools import groupby
from typing import cast

from arbtree.data.schema import (
    MAX_ATTRIBUTES,
    CategoryColumn,
    Column,
    NumberColumn,
    Schema,
    SequenceColumn,
)
from arbtree.data.tables.cells import (
    declared_kind,
    listed,
    normal_form,
    quoted,
)
from arbtree.data.tables.inference.column_statistics import (
    AMBIGUOUS_BASES,
    NUCLEOTIDES,
)
from arbtree.data.tables.inference.inferred import InferredTable
from arbtree.data.tables.inference.kinds import spelling_notes
from arbtree.data.tables.inference.labels import LABEL_NAMES, check_header, find_classes
from arbtree.data.tables.inference.number_statistics import ID_NAME
from arbtree.data.tables.inference.roles import NO_LABEL
from arbtree.data.tables.table import Table
from arbtree.errors import UserError

_SHORTEST_RUN = 8  # of columns with one base each


@dataclass
class Assumptions:
    """What was decided about columns, beyond the schema."""

    ids: list[str] = field(default_factory=list)
    empty: list[str] = field(default_factory=list)
    notes: list[str] = field(default_factory=list)
    time: NumberColumn | None = None  # how to read the column of --time


def infer_schema(inferred: InferredTable, column_order: tuple[str, ...]) -> tuple[Schema, Assumptions]:
    table, roles, assumptions = inferred.table, inferred.roles, Assumptions()
    if not inferred.rows:
        reason = f"with a label in the column {quoted(roles.label)}" if inferred.left_out else "of data"
        raise UserError(f"{table.source} has no rows {reason}. Check the file, and --label.")
    check_header(inferred)
    classes = find_classes(inferred, assumptions.notes)
    assumptions.notes += spelling_notes(roles.label, classes)
    columns = []
    for name, each in inferred.columns.items():
        if each.error:
            raise UserError(each.error)
        assumptions.notes += each.notes
        if name == roles.time:
            assumptions.time = cast(NumberColumn, each.column)
        elif each.column:
            columns.append(each.column)
        else:
            (assumptions.ids if each.filled else assumptions.empty).append(name)
    _check_columns(inferred, columns, assumptions)
    identity = roles.id or _identity(table, assumptions.ids)
    described = (roles.label, identity, roles.weight, roles.group, column_order, table.header)
    typed = (table.notation.missing, declared_kind(table.types.get(roles.label)))
    return Schema(tuple(_with_bases(inferred, columns)), classes, *described, *typed, roles.time), assumptions


def _identity(table: Table, ids: list[str]) -> str | None:
    """The first id column, but one like `customer_id` before a frame's index, since new data has it too."""
    if ids and table.is_index(ids[0]):
        return next(filter(ID_NAME.search, ids), ids[0])
    return next(iter(ids), None)


def _with_bases(inferred: InferredTable, columns: list[Column]) -> Iterator[Column]:
    """A run of columns that hold a base each is a sequence, and is coded as one."""
    known = set((NUCLEOTIDES + AMBIGUOUS_BASES).decode())

    def holds_bases(column: Column) -> bool:
        is_free = isinstance(column, CategoryColumn) and column.name not in inferred.roles.categorical
        return is_free and known.issuperset(getattr(column, "categories", ()))

    for are_bases, group in groupby(columns, holds_bases):
        run = list(group)
        if are_bases and len(run) >= _SHORTEST_RUN and _are_nucleotides(inferred, run):
            run = [SequenceColumn(column.name, 1) for column in run]
        yield from run


def _are_nucleotides(inferred: InferredTable, run: list[Column]) -> bool:
    """Answers of Y and N, or grades from A to D, are letters of the code too."""
    totals: Counter[str] = Counter()
    for column in run:
        each = inferred.columns[column.name]
        totals.update(dict(zip(each.texts, each.counts.tolist(), strict=True)))
    bases = [sum(totals[letter] for letter in spellings) for spellings in ("Aa", "Cc", "Gg", "TtUu")]
    return min(bases) > 0 and sum(bases) >= 0.9 * totals.total()


def _check_columns(inferred: InferredTable, columns: list[Column], assumptions: Assumptions) -> None:
    source, label = inferred.table.source, inferred.roles.label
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
    elif inferred.left_out[NO_LABEL] > inferred.rows:
        assumptions.notes.append(
            f"most rows have no {quoted(label)} and are left out; if the class is another column, add --label"
        )
