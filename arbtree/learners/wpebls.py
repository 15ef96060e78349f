"""Weighted PEBLS (Cost and Salzberg): the nearest exemplar under the modified value difference metric."""

from __future__ import annotations

from dataclasses import dataclass
from typing import TYPE_CHECKING

import numpy as np

import native_kernels as kernels
from arbtree.codec import ByteTable, Floats, FloatTable, Ints, stored
from arbtree.data.draws import derive, draws
from arbtree.data.rows import Rows
from arbtree.data.space import Space
from arbtree.errors import require
from arbtree.learners.counting import attribute_of_bins, bounded, class_counts, logs, pool_bins, softmax
from arbtree.learners.recipe import Model, Recipe, parameter

if TYPE_CHECKING:
    from native_kernels.nearest import Metric

_STEP = 4096  # rows in a kernel call, which cannot be interrupted
_SHARPNESSES = (1.0, 1.5, 2.0, 3.0, 4.0, 6.0, 8.0, 12.0, 16.0)


@stored("value differences")
@dataclass(frozen=True, eq=False)
class ValueDifferences:
    pool: Ints  # [bin], see pool_bins
    shares: FloatTable  # [pool, class] P(class | value)

    @classmethod
    def learn(cls, rows: Rows, bins: int) -> ValueDifferences:
        """A value that no row has is given the classes' overall shares."""
        pool, counts = pool_bins(rows.space, class_counts(rows), bins)
        counts[counts.sum(axis=1) == 0] = rows.class_weights()
        return cls(pool, (counts / counts.sum(axis=1, keepdims=True)).astype(np.float32))

    def metric(self, space: Space) -> Metric:
        firsts = self.pool[space.packing.first_bin[:-1]]
        sizes = np.diff(firsts, append=len(self.shares))
        squares = kernels.differences.squared(self.shares, firsts, sizes)
        attribute = attribute_of_bins(space)
        group = self.pool - firsts[attribute]
        row = (np.cumsum(sizes**2) - sizes**2)[attribute] + group * sizes[attribute]
        return kernels.nearest.Metric(group.astype(np.uint32), row.astype(np.uint32), squares)

    def check(self, space: Space) -> None:
        fault = "a table of value differences is malformed"
        require(len(self.pool) == space.bins and bounded(self.shares), fault)
        require(self.shares.shape == (self.pool[-1] + 1, space.classes), fault)
        steps = np.diff(self.pool, prepend=-1)
        require(np.isin(steps, (0, 1)).all() and steps[space.packing.first_bin[:-1]].all(), fault)


@stored("wpebls")
@dataclass(frozen=True, eq=False)
class WpeblsModel(Model):
    differences: ValueDifferences
    packed: ByteTable  # the exemplars
    labels: Ints
    factors: Floats  # times used over times right
    sharpness: float

    def probabilities(self, rows: Rows) -> np.ndarray:
        space, find = rows.space, kernels.nearest.nearest_of_each_class
        metric = self.differences.metric(space)
        exemplars = kernels.nearest.Exemplars(self.packed, self.labels, self.factors)
        steps = np.split(rows.packed, range(_STEP, len(rows), _STEP))
        distances = [find(space.packing, metric, exemplars, space.classes, step) for step in steps]
        return _by_nearness(np.concatenate(distances), self.sharpness)

    def check(self, space: Space) -> None:
        self.differences.check(space)
        space.check(self.packed)
        fault = "the exemplars are malformed"
        require(len(self.packed) == len(self.labels) == len(self.factors) > 0, fault)
        require(self.labels.min() >= 0 and self.labels.max() < space.classes, fault)
        require(bounded(self.factors) and self.factors.min() > 0 and 0 < self.sharpness <= 100, fault)

    def cost(self, space: Space) -> float:
        return 0.03 * len(self.packed) * space.width + space.bins


@dataclass(frozen=True)
class Wpebls(Recipe):
    """The nearest exemplar under value differences, with unreliable exemplars held at a distance."""

    name = "wpebls"
    comfortable_rows = 30_000

    bins: int = parameter(10, "bins of a number", int, (2, 255), (4, 32))

    def fit(self, rows: Rows, seed: int) -> WpeblsModel:
        space, differences = rows.space, ValueDifferences.learn(rows, self.bins)
        rows = _without_twins(rows.weighted(rows.counts()), differences.pool)
        rows = rows[np.argsort(draws(derive(seed, "pass"), rows.ids), kind="stable")]
        counts = rows.weights
        metric = differences.metric(space)
        exemplars = kernels.nearest.Exemplars(rows.packed, rows.labels, np.ones(len(rows), np.float32))
        tallies, met = np.ones((len(rows), 2)), np.empty((len(rows), space.classes), np.float32)
        for first in range(0, len(rows), _STEP):
            last = min(first + _STEP, len(rows))
            kernels.nearest.learn_factors(space.packing, metric, exemplars, counts, tallies, met, first, last)
        late = slice(max(len(rows) // 2, len(rows) - 5000), None)
        return WpeblsModel(differences, *exemplars, _best_sharpness(met[late], rows[late]))

    def cost(self, space: Space, rows: int) -> float:
        return 1.5e-11 * rows**2 * space.width + 1e-9 * rows * space.bins


def _without_twins(rows: Rows, pool: np.ndarray) -> Rows:
    """Rows at no distance from each other would tie, so their heaviest class stands for them, once."""
    firsts, codes = rows.space.packing.first_bin, rows.space.unpack(rows.packed)
    for first, column in zip(firsts, codes, strict=False):
        column[:] = pool[first + column] - pool[first]
    _, twins = np.unique(rows.space.pack(codes).view(f"V{rows.space.width}")[:, 0], return_inverse=True)
    _, places, kinds = np.unique(twins * rows.space.classes + rows.labels, True, True)
    weights = np.bincount(kinds, rows.weights)
    order = np.lexsort((-weights, twins[places]))
    heaviest = order[np.diff(twins[places][order], prepend=-1) > 0]
    return rows[places[heaviest]].weighted(weights[heaviest])


def _by_nearness(distances: np.ndarray, sharpness: float) -> np.ndarray:
    """A class's probability falls with a power of the distance to its nearest exemplar."""
    distances = np.minimum(distances, np.float32(1e12))
    floor = distances.min(axis=1, keepdims=True) / 4 + np.float32(1e-3)  # an exact match is no certainty
    return softmax(logs(distances + floor) * np.float32(-sharpness))


def _best_sharpness(distances: np.ndarray, rows: Rows) -> float:
    """The one with the least log loss on the distances that these rows met during the pass."""

    def loss(sharpness: float) -> float:
        own = _by_nearness(distances, sharpness)[np.arange(len(rows)), rows.labels]
        return -(logs(np.maximum(own, 1e-4))[0] * rows.weights).sum()

    return min(_SHARPNESSES, key=loss)
