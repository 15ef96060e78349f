"""The rare features of a sparse table: how often each comes, its bins, and the bundle that it joins."""

import numpy as np
import pyarrow as pa

import native_kernels as kernels
from arbtree.data.schema import BUNDLE_DENSITY, PAGE, BundledColumn
from arbtree.data.tables.sparse import Entries
from arbtree.data.tables.table import Chunk

_FEWEST_ROWS = 10  # that a feature must be in, to be kept
_ROWS_A_BIN, _MOST_BINS = 64, 8
_SAMPLE_ENTRIES = 2**21


class SparseStatistics:
    """Counts are of all rows. The sample is of the rows with the lowest hashes."""

    def __init__(self, features: tuple[str, ...]) -> None:
        self.filled = 0
        self._features, self._counts = features, np.zeros(len(features), np.int64)
        self._share = 1.0
        self._sample: list[tuple[np.ndarray, pa.Array]] = []  # rows' hashes, and their lists of entries

    def add(self, chunk: Chunk, name: str) -> pa.Array:
        lists = chunk.cells[name]
        self.filled += len(lists)
        self._counts += np.bincount(Entries.of(lists).columns, minlength=len(self._counts))
        self._keep(chunk.uniform_hashes, lists)
        while sum(len(part.values) + len(part) for _, part in self._sample) > _SAMPLE_ENTRIES:
            parts, self._sample, self._share = self._sample, [], self._share / 2
            for hashes, part in parts:
                self._keep(hashes, part)
        return lists

    def column(self, name: str, notes: list[str]) -> BundledColumn | None:
        """None where all the features are too rare."""
        kept = np.argsort(-self._counts, kind="stable")[: np.count_nonzero(self._counts >= _FEWEST_ROWS)]
        if too_rare := np.count_nonzero(self._counts) - len(kept):
            notes.append(
                f"features in under {_FEWEST_ROWS} rows are left out: {too_rare:,}; --dense keeps them"
            )
        if not len(kept):
            return None
        numbers = np.full(len(self._counts), -1)
        numbers[kept] = np.arange(len(kept))
        lists = pa.concat_arrays([part for _, part in self._sample])
        sample = Entries.of(lists).renumbered(numbers)
        sample = sample.where(np.lexsort((sample.values, sample.columns)))
        starts = sample.columns.searchsorted(np.arange(len(kept) + 1))
        edges = _edges(sample.values, starts, (self._counts[kept] // _ROWS_A_BIN).clip(1, _MOST_BINS))
        needs = np.c_[1 + np.isfinite(edges).sum(axis=1), self._counts[kept]]
        capacity = np.array([PAGE, int(BUNDLE_DENSITY * self.filled)])
        bundles = kernels.bundles.first_fit(sample.rows, starts, needs, capacity, len(lists))
        order = np.argsort(bundles, kind="stable")
        features = tuple(self._features[feature] for feature in kept[order])
        return BundledColumn(name, features, bundles[order], edges[order])

    def _keep(self, hashes: np.ndarray, lists: pa.Array) -> None:
        chosen = np.flatnonzero(hashes < self._share)
        self._sample.append((hashes[chosen], lists.take(chosen)))


def _edges(values: np.ndarray, starts: np.ndarray, bins: np.ndarray) -> np.ndarray:
    """[feature, edge] of bins of equal frequency, padded with infinity. A feature's `values` are rising."""
    cuts, counts = np.arange(1, bins.max()), np.diff(starts)[:, None]
    values = np.append(values, np.inf)
    edges = values[
        starts[:-1, None] + (counts - 1).clip(0) * np.minimum(cuts, bins[:, None]) // bins[:, None]
    ]
    useful = (counts > 0) & (edges < values[starts[1:, None] - 1]) & np.isfinite(edges)
    useful[:, 1:] &= edges[:, 1:] > edges[:, :-1]
    return np.sort(np.where(useful, edges, np.inf), axis=1)
