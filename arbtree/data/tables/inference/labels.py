"""The classes of a table, and the signs that its label column or its header is the wrong one."""

import re

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from arbtree.data.feature_layout import MAX_CLASSES
from arbtree.data.tables.cells import declared_kind, gist, listed, natural_order, quoted
from arbtree.data.tables.inference.column_statistics import (
    FEW_VALUES,
    SEQUENCE_PATTERN,
    LetterStatistics,
    TextStatistics,
)
from arbtree.data.tables.inference.number_statistics import NumberStatistics
from arbtree.data.tables.inference.profile import Profile, Tally
from arbtree.data.tables.numbers import NOT_AVAILABLE, amounts, are_numbers
from arbtree.errors import UserError, abridged

LABEL_NAMES = ("class", "label", "target", "outcome", "y")


def check_header(survey: Profile) -> None:
    """Refuse a first row that is data. pandas numbers its columns from 0, and that is a header."""
    table, tallies = survey.table, {**survey.tallies, survey.roles.label: survey.labels}
    if not table.header_guessed or table.names == tuple(map(str, range(len(table.names)))):
        return
    signs = {
        name: sign for name, tally in tallies.items() if (sign := _is_like_cells(name, tally)) is not None
    }
    if signs.get(survey.roles.label, True) and sum(signs.values()) > 0.8 * len(signs):
        raise UserError(
            f"{table.source}: its first row looks like data: {listed(table.names, 4)}. If the file has no "
            "header, add --no-header; if that row is the header, add --skip 0."
        )


def _is_like_cells(name: str, tally: Tally) -> bool | None:
    """None where the column cannot tell."""
    match tally:
        case NumberStatistics() if tally.filled:
            return bool(re.fullmatch(r"[-+]?[\d.,]+([eE][-+]?\d+)?|\?|NA", name))
        case LetterStatistics():
            return bool(re.match(SEQUENCE_PATTERN, name))
        case TextStatistics() if 2 * len(tally.counted()[0]) <= tally.filled:
            return pc.index(tally.counted()[0], name).as_py() >= 0
    return None


def find_classes(survey: Profile, notes: list[str]) -> tuple[str, ...]:
    """Where labels are numbers, `NA` is none of them, and `1.0` is `1` unless they are codes."""
    texts = survey.labels.counted()[0]
    if len(texts) > MAX_CLASSES:
        raise _refusal(survey, f"has over {MAX_CLASSES:,} different values, which is the limit")
    spellings = set(texts.to_pylist())
    label, merged = survey.roles.label, ""
    if are_numbers(texts, survey.table.notation):
        spellings -= set(NOT_AVAILABLE)
        alike = natural_order(text for text in spellings if text != gist(text) and gist(text) in spellings)
        if alike and not _are_codes(survey):
            spellings -= set(alike)
            pairs = abridged([f"{quoted(text)} as {quoted(gist(text))}" for text in alike], 3)
            merged = f"counts {pairs}; if these are different classes, add --categorical {quoted(label)}"
            notes.append(f"the label {quoted(label)} {merged}")
    classes = natural_order(spellings)
    if broken := [text for text in classes if text.count("\n") > 1]:
        raise UserError(
            f"{survey.table.source}: the label {quoted(broken[0])} runs over several lines. "
            "Close the quotation mark before it."
        )
    if len(classes) < 2:
        raise _refusal(
            survey,
            f"has only the value {listed(classes)}, so there is nothing to learn",
            merged and f"It {merged}.",
        )
    if survey.roles.label not in survey.roles.categorical and (likeness := _likeness(survey, classes)):
        vouch = f"If these are classes, add --categorical {quoted(survey.roles.label)}."
        raise _refusal(survey, f"looks like {likeness}: {listed(classes, 3)}", vouch)
    return classes


def _are_codes(survey: Profile) -> bool:
    label, table = survey.roles.label, survey.table
    return (
        label in survey.roles.categorical | table.categorical
        or declared_kind(table.types.get(label)) == "text"
    )


def _likeness(survey: Profile, classes: tuple[str, ...]) -> str | None:
    if all(re.match(SEQUENCE_PATTERN, text) for text in classes[:3]):
        return "a sequence"
    if len(classes) <= FEW_VALUES:
        return None
    found = amounts(pa.array(classes))
    numbers, strays = found.numbers(), np.flatnonzero(~found.are_plain)
    if not len(strays) and (numbers != np.round(numbers)).any():
        return "a measurement"
    if 2 * len(classes) > survey.rows:
        return "an id" if len(strays) else "an id or a measurement"
    is_sparse = not len(strays) and np.ptp(numbers) > 10 * len(classes)
    return "a measurement" if is_sparse and np.median(survey.labels.counted()[1]) <= 2 else None


def _refusal(survey: Profile, fault: str, remedy: str = "") -> UserError:
    distinct = {name: _distinct(tally) for name, tally in survey.tallies.items()}
    fitting = [name for name, count in distinct.items() if 2 <= count <= max(FEW_VALUES, survey.rows**0.5)]
    likely = min(fitting, key=lambda name: (gist(name) not in LABEL_NAMES, distinct[name]), default=None)
    advice = f"Did you mean --label {quoted(likely)}?" if likely else "Name the class column with --label."
    subject = f"{survey.table.source}: the label column {quoted(survey.roles.label)}"
    return UserError(f"{subject} {fault}. {advice} {remedy}".rstrip())


def _distinct(tally: Tally) -> int:
    if isinstance(tally, NumberStatistics):
        return len(np.unique(tally.sample.numbers()))
    return len(tally.counted()[0]) if isinstance(tally, TextStatistics) else 0
