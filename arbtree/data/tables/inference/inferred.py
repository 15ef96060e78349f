"""What the profiles have shown, in a form that can travel between ranks."""

from collections import Counter
from collections.abc import Mapping
from dataclasses import dataclass

import pyarrow as pa

from arbtree.codec import Longs, stored
from arbtree.data.schema import Column
from arbtree.data.tables.inference.roles import Roles
from arbtree.data.tables.table import Table


@stored("inferred column")
@dataclass(frozen=True, eq=False)
class InferredColumn:
    name: str
    filled: int  # cells
    name_is_like_cells: bool | None  # None where the column cannot tell
    texts: tuple[str, ...]  # the label's, or those of a column of few categories
    counts: Longs  # [text] rows
    column: Column | None = None  # None for the label, an id, an empty column, or an error
    notes: tuple[str, ...] = ()
    error: str | None = None  # it waits, since a wrong header or label would be the likelier cause


@dataclass(frozen=True)
class InferredTable:
    table: Table  # the first
    roles: Roles
    left_out: Counter[str]  # rows, by reason
    columns: Mapping[str, InferredColumn]  # the attributes, and the time column
    label: InferredColumn

    @property
    def rows(self) -> int:
        return self.label.filled

    @property
    def label_texts(self) -> pa.Array:
        return pa.array(self.label.texts, pa.string())
