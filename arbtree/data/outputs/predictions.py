"""The table of predictions: its columns, its format, and how an earlier one is known."""

import csv
import itertools
from dataclasses import dataclass
from pathlib import Path

import numpy as np
import pyarrow as pa

from arbtree.data.outputs.atomic import Kind
from arbtree.data.outputs.typed import TEXT, typed_labels
from arbtree.data.outputs.writers import Delimited, Format, Parquet, id_field
from arbtree.errors import UserError

_FOREIGN_ENDINGS = {"xls", "xlsm", "xlsb", "ods", "json", "jsonl", "feather", "arrow", "pkl", "h5", "zip"}
_COMPRESSIONS = {"gz", "bz2", "xz", "zst"}


@dataclass(frozen=True)
class PredictionColumns:
    """The columns of the predictions."""

    classes: tuple[str, ...]
    label_type: str | None  # see Schema
    numbered: bool  # whether each row gives its place in its source
    explained: tuple[str, ...] = ()  # the columns whose contributions follow the probabilities

    def table(
        self,
        probabilities: np.ndarray,
        places: np.ndarray,
        names: pa.Table,
        predicted: np.ndarray | None = None,
        contributions: np.ndarray | None = None,
    ) -> pa.Table:
        """`names` holds the id columns, as text. `contributions` are [row, 1 + explained column]."""
        columns = {"row": pa.array(places + 1)} if self.numbered else {}
        best = (probabilities.argmax(axis=1) if predicted is None else predicted).astype(np.int32)
        columns["prediction"] = pa.DictionaryArray.from_arrays(best, pa.array(self.classes, TEXT))
        for label, shares in zip(self.classes, probabilities.T, strict=True):
            columns[f"p_{label}"] = pa.array(shares, pa.float64())
        if contributions is not None:
            headings = "base", *(f"c_{name}" for name in self.explained)
            columns |= zip(headings, map(pa.array, contributions.T), strict=True)
        ids: dict[str, pa.Array] = {}
        for name, cells in zip(names.column_names, names.columns, strict=True):
            taken = {*columns, *ids, *names.column_names} if name in columns else ()
            while name in taken:
                name = f"id_{name}"
            ids[name] = cells.cast(TEXT)
        return pa.table(ids | columns)

    def schema(self, ids: pa.Schema) -> pa.Schema:
        """With the types that came in; `ids` has those that the data declares."""
        names = pa.table({name: pa.array([], TEXT) for name in ids.names})
        parts = np.empty((0, 1 + len(self.explained))) if self.explained else None
        table = self.table(np.empty((0, len(self.classes))), np.empty(0, np.int64), names, None, parts)
        fields = list(table.schema)
        fields[: len(ids)] = map(id_field, [field.name for field in fields], ids.types)
        fields[table.column_names.index("prediction")] = pa.field(
            "prediction", typed_labels(self.classes, self.label_type).type
        )
        return pa.schema(fields)


def format_of(path: Path) -> Format:
    """By the ending, behind which that of a compression may stand."""
    endings = ["", "", *path.name.lower().split(".")[1:]]
    compression = f".{endings.pop()}" if endings[-1] in _COMPRESSIONS else ""
    ending = endings[-1]
    if ending in _FOREIGN_ENDINGS or (compression and ending in ("parquet", "xlsx")):
        remedy = "End it in .csv, .tsv, .parquet or .xlsx"
        raise UserError(f"{path}: arbtree writes no .{ending}{compression}. {remedy}.")
    if ending == "xlsx":
        from arbtree.data.outputs.workbook import Workbook  # slow to import

        return Workbook()
    return Parquet() if ending == "parquet" else Delimited("\t" if "tsv" in endings[-2:] else ",")


def header_of(path: Path) -> list[str]:
    """The columns of an earlier output; none where the file is no such table."""
    try:
        return format_of(path).column_names(path)
    except (OSError, EOFError, ValueError, csv.Error):
        return []


def predictions_with(ids: int) -> Kind:
    """A table with more columns before `prediction` than this run could write is someone's own work."""

    def recognises(path: Path) -> bool:
        names = header_of(path)
        shares = list(itertools.dropwhile(lambda name: name != "prediction", names))[1:]
        is_narrow = len(names) - len(shares) <= max(ids, 1) + 2
        return (
            bool(shares)
            and is_narrow
            and all(name.startswith(("p_", "c_")) or name == "base" for name in shares)
        )

    return Kind("a table of predictions", recognises)
