"""A folder of parts as one table, as Spark, Dask and pandas write it. `key=value` folders are columns."""

from collections.abc import Iterator, Mapping, Sequence
from dataclasses import replace
from pathlib import Path
from urllib.parse import unquote

import pyarrow as pa

from arbtree.data.tables.cells import listed, natural_order
from arbtree.data.tables.table import FEATURE, PART_ROWS, Block, Scan, Table
from arbtree.errors import UserError

Keys = Mapping[str, str | None]

_NO_VALUE = "__HIVE_DEFAULT_PARTITION__"
_LOGS = {"_delta_log": "Delta Lake", ".hoodie": "Hudi"}


def is_hidden(name: str) -> bool:
    """Whether a file or folder is no part, as `_SUCCESS` and the checksums are not."""
    return name.startswith(".") or (name.startswith("_") and "=" not in name)


def list_parts(folder: Path) -> Iterator[Path]:
    """With `part-2` before `part-10`, which is the order of the rows."""
    for name in natural_order([path.name for path in folder.iterdir()]):
        if name in _LOGS:
            fault = f"is a {_LOGS[name]} table, whose files also hold deleted rows"
            raise UserError(f"{folder} {fault}. Export it as Parquet.")
        if not is_hidden(name):
            yield from list_parts(folder / name) if (folder / name).is_dir() else [folder / name]


def keys_in(folder: Path) -> Keys:
    pairs = (name.split("=", 1) for name in folder.parts if "=" in name[1:])
    return {unquote(key): None if value == _NO_VALUE else unquote(value) for key, value in pairs}


def with_keys(table: Table, keys: Keys) -> Table:
    """The keys come first, since the last column is the label. A column of the table hides a key."""
    own = table.find(list(keys))
    if not (keys := {name: value for name, value in keys.items() if name not in own}):
        return table
    return replace(table, constants=keys).select({name: name for name in (*keys, *table.names)})


def joined(source: str, parts: Sequence[Table]) -> Table:
    """The rows of all, in the columns of the first that has any."""
    first = next(filter(_has_rows, parts), parts[0])
    first = with_features_of(first, parts)
    alike = [selected for part in parts if (selected := _in_columns_of(first, part))]
    remarks = {note.removeprefix(part.source): note for part in reversed(alike) for note in part.notes}

    def blocks(scan: Scan) -> Iterator[Block]:
        for place, part, own in scan.of_files(alike):
            for cells, lines in part.blocks(own):
                yield cells, lines + place * PART_ROWS

    types = {name: kind for name in first.types if (kind := _common_type(name, alike)) is not None}
    return replace(
        first,
        source=source,
        blocks=blocks,
        types=types,
        parts=tuple(part.source for part in alike),
        sparse=all(part.sparse for part in alike),
        columnar=all(part.columnar for part in alike),
        notes=list(remarks.values()),
    )


def with_features_of(table: Table, others: Sequence[Table]) -> Table:
    """LIBSVM files name only the features that they use, so together they have more than the first has."""
    if len(others) < 2 or not all(other.has_all_features for other in others):
        return table
    named = {name for other in others for name in other.names if FEATURE.fullmatch(name)}
    features = sorted(named, key=lambda name: (len(name), name))
    *keys, label = (name for name in table.names if name not in named)
    return table.select({name: name for name in (*keys, *features, label)})


def _has_rows(table: Table) -> bool:
    return any(len(lines) for _, lines in table.blocks(Scan(columns=frozenset(table.names[:1]))))


def _in_columns_of(first: Table, part: Table) -> Table | None:
    """None for an empty part that has other columns."""
    if part.has_all_features or len(part.find(first.names)) == len(first.names) == len(part.names):
        return part.select(part.require(first.names, f"{first.source} has"))
    if not _has_rows(part):
        return None
    found = part.find(first.names)
    theirs = [name for name in first.names if name not in found]
    own = natural_order({*part.names} - {*found.values()})
    differences = [f"has {listed(own)}"] * bool(own) + [f"lacks {listed(theirs)}"] * bool(theirs)
    raise UserError(
        f"{part.source} {' and '.join(differences)}, unlike {first.source}. If it is no part of the table, "
        f"move it out of the folder{'; if the parts have no header, add --no-header' * first.header_guessed}."
    )


def _common_type(name: str, parts: Sequence[Table]) -> pa.DataType | None:
    """A part with missing cells may have floats where the others have integers."""
    kinds = {part.types[name] for part in parts if name in part.types}
    try:
        return pa.unify_schemas([pa.schema({name: kind}) for kind in kinds], promote_options="permissive")[
            0
        ].type
    except pa.ArrowException:
        return None
