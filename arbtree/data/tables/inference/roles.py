"""Each column's role (label, id, weight, group or attribute), as far as the user and the file have said."""

from collections import Counter
from collections.abc import Container, Iterable
from dataclasses import dataclass

import numpy as np

from arbtree.data.schema import ROW_WEIGHT
from arbtree.data.tables.cells import flags, quoted, tidy
from arbtree.data.tables.number_reader import NumberReader
from arbtree.data.tables.numbers import parse_numbers
from arbtree.data.tables.reading import FILE_ORDER, Reading
from arbtree.data.tables.table import Chunk, Scan, Table, unnamed
from arbtree.errors import UserError

MAX_WEIGHT = 1e30
NO_LABEL = "no label"
NO_WEIGHT = "a weight of 0"


@dataclass(frozen=True)
class Roles:
    label: str
    id: str | None
    other_ids: tuple[str, ...]  # shards carry only one
    weight: str | None
    group: str | None
    attributes: tuple[str, ...]  # the rest, in the file's order; some may turn out to be ids
    ignored: tuple[str, ...]
    sequence: frozenset[str]
    categorical: frozenset[str]
    numeric: frozenset[str]
    time: str | None  # a column among `numeric`, or else FILE_ORDER


def assign_roles(table: Table, reading: Reading) -> Roles:
    parts: dict[str, str] = {}  # a column's option

    def columns(option: str, given: Iterable[str | None]) -> list[str]:
        names = [table.column(name, option) for name in given if name is not None]
        for name in names:
            if parts.setdefault(name, option) != option:
                raise UserError(
                    f"The column {quoted(name)} is given to {parts[name]} and {option}. Pick one."
                )
        return names

    def column(option: str, given: str | None) -> str | None:
        return next(iter(columns(option, [given])), None)

    label, ids = column("--label", reading.label), list(dict.fromkeys(columns("--id", reading.id)))
    weight, ignored = column("--weight", reading.weight), columns("--ignore", reading.ignore)
    if not weight and ROW_WEIGHT in table.names and ROW_WEIGHT not in parts:
        weight = column("--weight", ROW_WEIGHT)
    group = reading.group and table.column(reading.group, "--group")
    group = group if group in ids else column("--group", reading.group)
    if group and reading.time:
        raise UserError("--time splits the rows at a time, and that may cut through a --group. Pick one.")
    is_file_order = reading.time == FILE_ORDER and FILE_ORDER not in table.names
    time = columns("--time", [None if is_file_order else reading.time])
    label = label or _default_label(table, parts)
    attributes = tuple(name for name in table.names if name not in parts and name != label)
    parts.pop(label, None)  # --categorical may vouch for it
    return Roles(
        label,
        next(iter(ids), None),
        tuple(ids[1:]),
        weight,
        group,
        attributes,
        tuple(ignored),
        frozenset(columns("--sequence", reading.sequence)),
        frozenset(columns("--categorical", reading.categorical)),
        frozenset(columns("--numeric", reading.numeric) + time),
        next(iter(time), reading.time),
    )


def _default_label(table: Table, taken: Container[str]) -> str:
    """The last column that has no other part, and is more than a separator at the end of each row."""
    free = [name for name in table.names if name not in taken]
    if len(free) < 2:
        raise UserError(
            f"{table.source} needs a label and an attribute, and has {len(free)} column for them. "
            "Separate its columns with commas, semicolons, tabs or bars, and close each quotation mark."
        )
    if free[-1] == unnamed(len(table.names) - 1):
        cells, lines = next(table.blocks(Scan()), ([], []))
        for position in range(len(cells) - 1, 1, -1):
            if free[-1] == unnamed(position) and tidy(cells[position], ()).null_count == len(lines):
                free.pop()
    return table.label if table.label in free else free[-1]


def weights(chunk: Chunk, name: str | None) -> np.ndarray:
    if name is None:
        return np.ones(len(chunk))
    reader = NumberReader(chunk.table, name)
    try:
        numbers, _ = reader.read(chunk)
    except UserError:
        if not np.isnan(numbers := parse_numbers(chunk.cells[name]).numbers()).any():
            raise
    if len(faults := np.flatnonzero(~((numbers >= 0) & (numbers <= MAX_WEIGHT)))):
        raise chunk.fault(name, faults[0], f"is no weight. Give each row a number from 0 to {MAX_WEIGHT:g}.")
    if reader.doubt:
        raise reader.doubt
    return numbers.copy()


def usable(
    chunk: Chunk, label: str, weight: str | None, left_out: Counter[str], no_labels: tuple[str, ...] = ()
) -> Chunk:
    """The rows that have a label and some weight. The others are counted in `left_out`, by reason."""
    labels = tidy(chunk.cells[label], chunk.table.notation.missing + no_labels)
    labelled = chunk.where(flags(labels.is_valid()))
    weighty = labelled.where(weights(labelled, weight) > 0) if weight else labelled
    left_out += Counter({NO_LABEL: len(chunk) - len(labelled), NO_WEIGHT: len(labelled) - len(weighty)})
    return weighty
