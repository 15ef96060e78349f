"""The cells of a sparse table, of which only those other than 0 are held."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, replace
from functools import cached_property
from typing import Any, NamedTuple

import numpy as np
import pyarrow as pa


class Entries(NamedTuple):
    """Cells in coordinate form."""

    rows: np.ndarray
    columns: np.ndarray
    values: np.ndarray

    @classmethod
    def of(cls, lists: pa.Array) -> "Entries":
        """The inverse of `as_lists`."""
        columns, values = (field.to_numpy() for field in lists.flatten().flatten())
        return cls(lists.value_parent_indices().to_numpy(), columns, values)

    def where(self, chosen: np.ndarray) -> "Entries":
        return Entries(*(part[chosen] for part in self))

    def renumbered(self, columns: np.ndarray) -> "Entries":
        """With each column's new number from `columns`, and without those whose number is -1."""
        new = columns[self.columns]
        return self._replace(columns=new).where(new >= 0)

    def as_lists(self, height: int) -> pa.Array:
        """[row] a list of its columns and values."""
        rows, columns, values = self.where(np.argsort(self.rows, kind="stable"))
        pairs = pa.StructArray.from_arrays([columns.astype(np.int32), values], ["column", "value"])
        return pa.ListArray.from_arrays(rows.searchsorted(np.arange(height + 1)), pairs)


@dataclass(frozen=True, eq=False)
class SparseCells(Sequence[pa.Array]):
    """A block's columns. One is filled in with zeros only when it is asked for."""

    height: int
    entries: Entries
    dense: Mapping[int, pa.Array]  # the columns that have no entries, such as the label
    keys: np.ndarray  # [column] its number in `entries` or `dense`; -1 for one of zeros

    def __len__(self) -> int:
        return len(self.keys)

    def __getitem__(self, place: Any) -> Any:
        if (key := self.keys[place]) in self.dense:
            return self.dense[key]
        rows, columns, values = self._by_column
        own, cells = slice(*columns.searchsorted([key, key + 1])), np.zeros(self.height)
        cells[rows[own]] = values[own]
        return pa.array(cells)

    def take(self, places: np.ndarray, added: Mapping[int, pa.Array]) -> "SparseCells":
        """The columns at `places`. Where that is -1, the column is in `added`, or else is zeros."""
        keys, dense = np.append(self.keys, -1)[places], dict(self.dense)
        for place, cells in added.items():
            keys[place] = key = min([-1, *dense]) - 1
            dense[key] = cells
        return replace(self, dense=dense, keys=keys)

    def are_dense(self) -> np.ndarray:
        return np.isin(self.keys, list(self.dense))

    def entries_of(self, places: np.ndarray) -> Entries:
        """Of different columns, which are numbered as they stand in `places`."""
        keys = self.keys[places]
        numbers = np.full(1 + max(keys.max(initial=0), self.entries.columns.max(initial=0)), -1)
        numbers[keys[keys >= 0]] = np.flatnonzero(keys >= 0)
        return self.entries.renumbered(numbers)

    @cached_property
    def _by_column(self) -> Entries:
        return self.entries.where(np.argsort(self.entries.columns, kind="stable"))
