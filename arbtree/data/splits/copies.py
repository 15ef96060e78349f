"""Rows that stand more than once. A copy across a split would pass for a new row, and flatter a model.

Rows also repeat by chance, as with a few columns of few values. New rows will repeat those too, so they
are left alone.
"""

from dataclasses import dataclass, replace

import numpy as np

import native_kernels as kernels
from arbtree.data.feature_layout import BYTE_VALUES
from arbtree.data.parts import Parts
from arbtree.data.rows import Rows, by_id, concatenate
from arbtree.data.seeds import derive_seed, uniform_hashes

_SAMPLE_ROWS, _SAMPLE_CELLS = 4000, 2**20  # whose copies are counted
_LEAST_OF_CLASS = 20  # rows in that sample
_COMMON = 3  # a row that chance would repeat so often is not treated as a copy
_SATURATED = 30  # copies of a typical row of every class, from which the data covers all possible rows
# Equal rows are separate cases if their labels differ more than this share as often as any two rows' do.
_DISAGREEMENT = 0.15


@dataclass(frozen=True, eq=False)
class Copies:
    common: np.ndarray  # fingerprints of the rows that chance explains

    def tied(self, rows: Rows) -> Rows:
        fingerprints = _fingerprints(rows)
        return replace(rows, originals=np.where(np.isin(fingerprints, self.common), rows.ids, fingerprints))


def find_copies(data: Parts, class_counts: np.ndarray) -> Copies | None:
    """None where rows repeat no more than chance explains. It counts the copies of a sample of each class."""
    sample = _sample(data, class_counts)
    fingerprints, places = np.unique(_fingerprints(sample), return_inverse=True)
    cells, own = np.unique(places * len(class_counts) + sample.labels, return_inverse=True)
    is_met = np.zeros(2**18, bool)  # by a fingerprint's low bits; it spares most rows a search
    is_met[fingerprints & (len(is_met) - 1)] = True
    equal, alike = np.split(
        data.reduce(lambda rows: _occurrences(rows, fingerprints, is_met, cells)), [len(fingerprints)]
    )
    equal, alike = equal[places] - 1, alike[own] - 1  # other rows: with these attributes, and this label too
    if not alike.any():
        return None
    by_chance = _chances(sample) * (class_counts[sample.labels] - 1)
    rare = by_chance < _COMMON
    repeated = rare & (equal > 0)
    if not repeated.any() or _fits_chance(alike[rare], by_chance[rare]) or _is_saturated(sample, alike):
        return None
    disagreement = np.mean(1 - alike[repeated] / equal[repeated])
    if disagreement > _DISAGREEMENT * np.mean(1 - class_counts[sample.labels[repeated]] / class_counts.sum()):
        return None
    return Copies(np.unique(fingerprints[places[~rare]]))


def _fingerprints(rows: Rows) -> np.ndarray:
    """[row] a hash of its attributes."""
    return kernels.runtime.hashing.fingerprints(rows.packed, _exact(rows))


def _exact(rows: Rows) -> np.ndarray:
    """[row, column] what the codes leave out, as int64."""
    numbers = rows.numbers.view(np.int64)
    return numbers if rows.hashes is None else np.hstack([numbers, rows.hashes])


def _sample(data: Parts, class_counts: np.ndarray) -> Rows:
    def drawn(rows: Rows) -> Rows:
        size = min(_SAMPLE_ROWS, _SAMPLE_CELLS // len(rows.layout.sizes))
        shares = max(size / len(class_counts), _LEAST_OF_CLASS) / np.maximum(class_counts, 1)
        return rows[uniform_hashes(derive_seed("copies"), rows.ids) < shares[rows.labels]]

    return by_id(concatenate(data.gather(drawn)))


def _occurrences(rows: Rows, fingerprints: np.ndarray, is_met: np.ndarray, cells: np.ndarray) -> np.ndarray:
    """How many rows have each fingerprint; and then each cell, which is a fingerprint's place and a label."""
    own = _fingerprints(rows)
    near = np.flatnonzero(is_met[own & (len(is_met) - 1)])
    places, found = _search(fingerprints, own[near])
    met, _ = _search(cells, places * rows.layout.classes + rows.labels[near[found]])
    return np.bincount(
        np.concatenate([places, len(fingerprints) + met]), minlength=len(fingerprints) + len(cells)
    )


def _search(rising: np.ndarray, wanted: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """The places in `rising` of the wanted values that it has, and [wanted] whether it has each."""
    places = rising.searchsorted(wanted)
    found = rising.take(places, mode="clip") == wanted
    return places[found], found


def _chances(sample: Rows) -> np.ndarray:
    """[row] the chance that another row of its class equals it, if the columns are independent."""
    codes = sample.layout.unpack(sample.packed)[np.logical_not(sample.layout.ordered)]
    chances, sizes = np.ones(len(sample)), np.bincount(sample.labels)[sample.labels]
    for column in codes:
        cells = sample.labels * np.int64(BYTE_VALUES) + column
        chances *= np.bincount(cells)[cells] / sizes
    for column in _exact(sample).T:
        cells = uniform_hashes(0, column) + sample.labels
        _, places, counts = np.unique(cells, return_inverse=True, return_counts=True)
        chances *= counts[places] / sizes
    return chances


def _fits_chance(copies: np.ndarray, expected: np.ndarray) -> bool:
    """Poisson counts vary by at least their mean. Twice the expected passes, as columns are related."""
    is_many = copies.sum() > 2 * expected.sum() + 4 * np.sqrt(expected.sum())
    return not is_many and copies.var() >= copies.mean() / 2


def _is_saturated(sample: Rows, copies: np.ndarray) -> bool:
    """Whether most rows of every class have many copies. A small class counts as such."""
    few = np.bincount(sample.labels, copies < _SATURATED)
    return bool(
        (2 * few <= np.maximum(np.bincount(sample.labels), 2 * _SATURATED)).all()
        and copies.max() >= _SATURATED
    )
