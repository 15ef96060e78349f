"""From a survey to a schema: what kind each column is, and which are no attributes at all."""

import re
from collections import Counter
from collections.abc import Iterator
from dataclasses import dataclass, field
from itertools import groupby
from typing import cast

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from arbtree.data.schema import (
    BASES,
    MAX_ATTRIBUTES,
    MAX_CATEGORIES,
    CategoryColumn,
    Column,
    DateColumn,
    NumberColumn,
    Schema,
    SequenceColumn,
)
from arbtree.data.space import bin_edges
from arbtree.data.tables import dates
from arbtree.data.tables.cells import by_gist, gist, listed, natural_order, quoted
from arbtree.data.tables.labels import FEW_VALUES, LABEL_NAMES, find_classes
from arbtree.data.tables.numbers import reads_two_ways
from arbtree.data.tables.survey import Survey
from arbtree.data.tables.tallies import (
    AMBIGUOUS_BASES,
    NEARLY_ALL,
    NUCLEOTIDES,
    DateTally,
    NumberTally,
    SequenceTally,
    Tally,
    TextTally,
)
from arbtree.errors import UserError

_SHORTEST_RUN = 8  # of columns with one base each
_ID_NAME = re.compile(r"(?i:^|[ _.]|^row)(?i:id|index)$|[a-z]I[dD]$|^column1$|^Unnamed: 0$")


@dataclass
class Findings:
    """What was decided about columns, beyond the schema."""

    ids: list[str] = field(default_factory=list)
    empty: list[str] = field(default_factory=list)
    notes: list[str] = field(default_factory=list)


def infer_schema(survey: Survey) -> tuple[Schema, Findings]:
    table, roles, findings = survey.table, survey.roles, Findings()
    if not survey.rows:
        reason = f"with a label in the column {quoted(roles.label)}" if survey.left_out else "of data"
        raise UserError(f"{table.source} has no rows {reason}. Check the file, and --label.")
    _check_header(survey)
    classes = find_classes(survey)
    findings.notes += _spellings(roles.label, classes)
    columns = []
    for name, tally in survey.tallies.items():
        if not tally.filled:
            findings.empty.append(name)
        elif isinstance(column := _column(survey, name, tally, findings.notes), Column):
            columns.append(column)
        else:
            findings.ids.append(name)
    _check_columns(survey, columns, findings)
    identity = roles.id or next(iter(findings.ids), None)
    described = (roles.label, identity, roles.weight, roles.group, table.names, table.header)
    return Schema(tuple(_with_bases(survey, columns)), classes, *described, table.notation.missing), findings


def _column(survey: Survey, name: str, tally: Tally, notes: list[str]) -> Column | None:
    """None for an id."""
    match tally:
        case NumberTally():
            is_id = name not in survey.roles.numeric and _numbers_rows(name, tally)
            return None if is_id else NumberColumn(name, bin_edges(tally.sample.numbers()))
        case DateTally():
            return _date_column(survey, name, tally)
        case SequenceTally():
            letters = tally.letters
            if max(letters) > 127:
                raise UserError(
                    f"{survey.table.source}: the sequence {quoted(name)} must be in ASCII letters."
                )
            alphabet = BASES if tally.is_nucleotides else bytes(sorted(letters)).decode()
            return SequenceColumn(name, min(tally.length, MAX_ATTRIBUTES), alphabet)
    if name not in survey.roles.categorical:
        if name not in survey.table.categorical and (column := _spoilt_column(survey, name, tally, notes)):
            return column
        if tally.filled >= FEW_VALUES and tally.nearly_all_differ:
            return None
    return _category_column(name, tally, notes)


def _numbers_rows(name: str, tally: NumberTally) -> bool:
    """Whether it counts the rows, or is called an id and has a whole number of its own in nearly each."""
    if tally.filled < FEW_VALUES or not _ID_NAME.search(name):
        return tally.filled >= FEW_VALUES and tally.is_running
    numbers = tally.sample.numbers()[2:]
    return bool((numbers == np.round(numbers)).all()) and len(np.unique(numbers)) >= NEARLY_ALL * len(numbers)


def _date_column(survey: Survey, name: str, tally: DateTally) -> DateColumn:
    (format, sample), *others = tally.samples.items()
    for other, other_sample in others:
        if not np.array_equal(sample.numbers(), other_sample.numbers()):
            raise dates.unclear(survey.table.source, name, [format, other])
    return DateColumn(name, bin_edges(sample.numbers()), format)


def _spoilt_column(survey: Survey, name: str, tally: TextTally, notes: list[str]) -> Column | None:
    """Numbers, dates or sequences with stray words among them. Encoding them will name the first of those."""
    texts, counts = tally.counted()
    numbers, strays = survey.table.notation.numbers(texts)
    valid = ~np.isnan(numbers)
    if name in survey.roles.numeric or valid.sum() > 4 * len(strays) or _are_few(counts, strays, valid):
        return NumberColumn(name, np.empty(0))
    if counts[valid].sum() > counts[strays].sum():
        words = listed(texts.take(strays).to_pylist(), 3)
        notes.append(f"{quoted(name)} is read as categories, since beside numbers it holds {words}")
    frequent = dates.date_texts(texts.take(np.argsort(-counts, kind="stable")[:200]), ())
    if any(map(reads_two_ways, frequent.drop_null().to_pylist()[:3])) and len(texts) > FEW_VALUES:
        return NumberColumn(name, np.empty(0))
    if format := dates.likeliest_format(frequent):
        return DateColumn(name, np.empty(0), format)
    bases = pc.match_substring_regex(frequent, f"^[{NUCLEOTIDES.decode()}]{{12,}}$")
    if 2 * pc.sum(bases, min_count=0).as_py() > len(frequent):
        return SequenceColumn(name, min(len(frequent.filter(bases)[0].as_py()), MAX_ATTRIBUTES))
    return None


def _are_few(counts: np.ndarray, strays: np.ndarray, valid: np.ndarray) -> bool:
    return bool(counts[strays].sum() < (1 - NEARLY_ALL) * counts[valid].sum())


def _category_column(name: str, tally: TextTally, notes: list[str]) -> CategoryColumn:
    texts, counts = tally.counted()
    if len(texts) > MAX_CATEGORIES:
        by_text = pc.sort_indices(texts).to_numpy()
        kept = by_text[np.argsort(-counts[by_text], kind="stable")[:MAX_CATEGORIES]]
        texts = texts.take(kept)
        notes.append(
            f"{quoted(name)} keeps its {MAX_CATEGORIES:,} most frequent categories; "
            f"the rest, in {1 - counts[kept].sum() / tally.filled:.1%} of its cells, count as missing"
        )
    categories = natural_order(texts.to_pylist())
    notes += _spellings(name, categories)
    return CategoryColumn(name, categories)


def _spellings(name: str, texts: tuple[str, ...]) -> list[str]:
    alike = [" and ".join(map(quoted, group)) for group in by_gist(texts).values() if len(group) > 1]
    more = f", and {len(alike) - 3:,} more like them" * (len(alike) > 3)
    note = f"{quoted(name)} has spellings that may mean the same, and are kept apart: {'; '.join(alike[:3])}"
    return [note + more] * bool(alike)


def _with_bases(survey: Survey, columns: list[Column]) -> Iterator[Column]:
    """A run of columns that hold a base each is a sequence, and is coded as one."""
    known = set((NUCLEOTIDES + AMBIGUOUS_BASES).decode())

    def holds_bases(column: Column) -> bool:
        is_free = isinstance(column, CategoryColumn) and column.name not in survey.roles.categorical
        return is_free and known.issuperset(getattr(column, "categories", ()))

    for are_bases, group in groupby(columns, holds_bases):
        run = list(group)
        if are_bases and len(run) >= _SHORTEST_RUN and _are_nucleotides(survey, run):
            run = [SequenceColumn(column.name, 1) for column in run]
        yield from run


def _are_nucleotides(survey: Survey, run: list[Column]) -> bool:
    """Answers of Y and N, or grades from A to D, are letters of the code too."""
    totals: Counter[str] = Counter()
    for column in run:
        texts, counts = cast(TextTally, survey.tallies[column.name]).counted()
        totals.update(dict(zip(texts.to_pylist(), counts.tolist(), strict=True)))
    bases = [sum(totals[letter] for letter in spellings) for spellings in ("Aa", "Cc", "Gg", "TtUu")]
    return min(bases) > 0 and sum(bases) >= 0.9 * totals.total()


def _check_header(survey: Survey) -> None:
    """Refuse a first row that is data: numbers stand over numbers, and categories over their like."""
    table = survey.table
    if not table.header_guessed or table.names[:3] in (("0", "1", "2"), ("1", "2", "3")):
        return
    names = pa.array([survey.roles.label, *survey.tallies])
    are_numbers = ~np.isnan(table.notation.numbers(names)[0])
    signs = []
    for name, is_number, tally in zip(
        names, are_numbers, [survey.labels, *survey.tallies.values()], strict=True
    ):
        if isinstance(tally, NumberTally) and tally.filled:
            signs.append(is_number)
        elif isinstance(tally, TextTally) and 2 * len(tally.counted()[1]) <= tally.filled:
            signs.append(pc.index(tally.counted()[0], name).as_py() >= 0)
        elif isinstance(tally, SequenceTally):
            signs.append(len(name.as_py()) == tally.length and not name.as_py().strip("ACGTUNacgtun"))
    if signs and signs[0] and np.mean(signs) > 0.8:
        raise UserError(
            f"{table.source}: its first row looks like data: {listed(table.names, 4)}. If the file has no "
            "header, add --no-header; if that row is the header, give --skip 0."
        )


def _check_columns(survey: Survey, columns: list[Column], findings: Findings) -> None:
    source, label = survey.table.source, survey.roles.label
    if not columns:
        ids = f" {listed(findings.ids)} is taken for an id; --numeric or --categorical keeps it." * bool(
            findings.ids
        )
        raise UserError(f"{source} has no column to learn from, beside the label {quoted(label)}.{ids}")
    if (count := sum(len(column.sizes) for column in columns)) > MAX_ATTRIBUTES:
        raise UserError(
            f"{source} gives {count:,} attributes, and the limit is {MAX_ATTRIBUTES:,}. Use fewer."
        )
    named = [column.name for column in columns if gist(column.name) in LABEL_NAMES[:3]]
    if named and gist(label) not in LABEL_NAMES:
        findings.notes.append(
            f"the label is {quoted(label)}; if it should be {quoted(named[0])}, add --label"
        )
