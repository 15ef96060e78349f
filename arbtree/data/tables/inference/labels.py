"""The classes of a table, and the signs that its label column or its header is the wrong one."""

import re
from shlex import quote

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from arbtree.data.feature_layout import MAX_CLASSES
from arbtree.data.schema import CategoryColumn, NumberColumn
from arbtree.data.tables.cells import declared_kind, listed, natural_order, normal_form, quoted
from arbtree.data.tables.inference.column_statistics import (
    FEW_VALUES,
    SEQUENCE_PATTERN,
    LetterStatistics,
    TextStatistics,
)
from arbtree.data.tables.inference.inferred import InferredColumn, InferredTable
from arbtree.data.tables.inference.number_statistics import NumberStatistics
from arbtree.data.tables.inference.profile import ColumnStatistics
from arbtree.data.tables.numbers import NOT_AVAILABLE, are_numbers, parse_numbers
from arbtree.errors import UserError, abridged

LABEL_NAMES = ("class", "label", "target", "outcome", "y")
_NULLS = set(NOT_AVAILABLE) - {"None", "-", "--", "."}  # those are often meant as classes
_MOST_SUGGESTED = 200  # classes; a measurement has more bins than that


def check_header(inferred: InferredTable) -> None:
    """Refuse a first row that is data. pandas numbers its columns from 0, and that is a header."""
    table, columns = inferred.table, [*inferred.columns.values(), inferred.label]
    if not table.header_guessed or table.names == tuple(map(str, range(len(table.names)))):
        return
    signs = {each.name: each.name_is_like_cells for each in columns if each.name_is_like_cells is not None}
    if signs.get(inferred.roles.label, True) and sum(signs.values()) > 0.8 * len(signs):
        raise UserError(
            f"{table.source}: its first row looks like data: {listed(table.names, 4)}. If the file has no "
            "header, add --no-header; if that row is the header, add --skip 0."
        )


def is_like_cells(name: str, stats: ColumnStatistics) -> bool | None:
    """Whether a column's name could be one of its cells. None where the column cannot tell."""
    match stats:
        case NumberStatistics() if stats.filled:
            return bool(re.fullmatch(r"[-+]?[\d.,]+([eE][-+]?\d+)?|\?|NA", name))
        case LetterStatistics():
            return bool(re.match(SEQUENCE_PATTERN, name))
        case TextStatistics() if 2 * len(stats.counted()[0]) <= stats.filled:
            return pc.index(stats.counted()[0], name).as_py() >= 0
    return None


def find_classes(inferred: InferredTable, notes: list[str]) -> tuple[str, ...]:
    """Where labels are numbers, `NA` is none of them, and `1.0` is `1` unless they are codes."""
    texts = inferred.label_texts
    if len(texts) > MAX_CLASSES:
        raise _refusal(inferred, f"has over {MAX_CLASSES:,} different values, which is the limit")
    spellings = set(texts.to_pylist())
    label, merged = inferred.roles.label, ""
    if are_numbers(texts, inferred.table.notation):
        spellings -= set(NOT_AVAILABLE)
        alike = natural_order(
            text for text in spellings if text != normal_form(text) and normal_form(text) in spellings
        )
        if alike and not _are_codes(inferred):
            spellings -= set(alike)
            pairs = abridged([f"{quoted(text)} as {quoted(normal_form(text))}" for text in alike], 3)
            merged = f"counts {pairs}; if these are different classes, add --categorical {quoted(label)}"
            notes.append(f"the label {quoted(label)} {merged}")
    classes = natural_order(spellings)
    for text in natural_order(spellings & _NULLS):
        notes.append(
            f"{quoted(text)} counts as a class; if it stands for no label, add --missing {quote(text)}"
        )
    if broken := [text for text in classes if text.count("\n") > 1]:
        raise UserError(
            f"{inferred.table.source}: the label {quoted(broken[0])} runs over several lines. "
            "Close the quotation mark before it."
        )
    if len(classes) < 2:
        raise _refusal(
            inferred,
            f"has only the value {listed(classes)}, so there is nothing to learn",
            merged and f"It {merged}.",
        )
    if inferred.roles.label not in inferred.roles.categorical and (likeness := _likeness(inferred, classes)):
        vouch = f"If these are classes, add --categorical {quoted(inferred.roles.label)}."
        raise _refusal(inferred, f"looks like {likeness}: {listed(classes, 3)}", vouch)
    return classes


def _are_codes(inferred: InferredTable) -> bool:
    label, table = inferred.roles.label, inferred.table
    return (
        label in inferred.roles.categorical | table.categorical
        or declared_kind(table.types.get(label)) == "text"
    )


def _likeness(inferred: InferredTable, classes: tuple[str, ...]) -> str | None:
    if all(re.match(SEQUENCE_PATTERN, text) for text in classes[:3]):
        return "a sequence"
    if len(classes) <= FEW_VALUES:
        return None
    found = parse_numbers(pa.array(classes))
    numbers, invalid = found.numbers(), np.flatnonzero(~found.are_plain)
    if not len(invalid) and (numbers != np.round(numbers)).any():
        return "a measurement"
    if 2 * len(classes) > inferred.rows:
        return "an id" if len(invalid) else "an id or a measurement"
    is_sparse = not len(invalid) and np.ptp(numbers) > 10 * len(classes)
    return "a measurement" if is_sparse and np.median(inferred.label.counts) <= 2 else None


def _refusal(inferred: InferredTable, fault: str, remedy: str = "") -> UserError:
    distinct = {name: _distinct(column) for name, column in inferred.columns.items()}
    most = np.clip(inferred.rows**0.5, FEW_VALUES, _MOST_SUGGESTED)
    fitting = [name for name, count in distinct.items() if 2 <= count <= most]
    likely = min(
        fitting, key=lambda name: (normal_form(name) not in LABEL_NAMES, distinct[name]), default=None
    )
    advice = f"Did you mean --label {quoted(likely)}?" if likely else "Name the class column with --label."
    subject = f"{inferred.table.source}: the label column {quoted(inferred.roles.label)}"
    return UserError(f"{subject} {fault}. {advice} {remedy}".rstrip())


def _distinct(inferred: InferredColumn) -> int:
    column = inferred.column
    if type(column) is NumberColumn:
        return len(column.edges) + 1
    return len(column.categories) if isinstance(column, CategoryColumn) else 0
