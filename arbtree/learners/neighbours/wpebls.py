"""Weighted PEBLS (Cost and Salzberg): the nearest exemplar under the modified value difference metric."""

from __future__ import annotations

from dataclasses import dataclass

import numpy as np

import native_kernels as kernels
from arbtree.codec import ByteTable, Floats, Ints, stored
from arbtree.data.feature_layout import FeatureLayout
from arbtree.data.rows import Rows
from arbtree.errors import require
from arbtree.learners.checks import are_places, bounded
from arbtree.learners.neighbours.value_differences import ValueDifferences
from arbtree.learners.numerics.scores import best_sharpness, logs, softmax
from arbtree.learners.numerics.shuffle import shuffled
from arbtree.learners.recipe import LocalRecipe, Model, parameter

_STEP = 4096  # rows in a kernel call, which cannot be interrupted
_SHARPNESSES = (1.0, 1.5, 2.0, 3.0, 4.0, 6.0, 8.0, 12.0, 16.0)


@stored("wpebls")
@dataclass(frozen=True, eq=False)
class WpeblsModel(Model):
    differences: ValueDifferences
    packed: ByteTable  # the exemplars
    labels: Ints
    factors: Floats  # times used over times right
    sharpness: float

    def probabilities(self, rows: Rows) -> np.ndarray:
        layout, find = rows.layout, kernels.distances.nearest.nearest_of_each_class
        metric = self.differences.metric(layout)
        exemplars = kernels.distances.nearest.Exemplars(self.packed, self.labels, self.factors)
        steps = np.split(rows.packed, range(_STEP, len(rows), _STEP))
        distances = [find(layout.packing, metric, exemplars, layout.classes, step) for step in steps]
        return _probabilities(np.concatenate(distances), self.sharpness)

    def check(self, layout: FeatureLayout) -> None:
        self.differences.check(layout)
        layout.check(self.packed)
        fault = "the exemplars are malformed"
        require(len(self.packed) == len(self.labels) == len(self.factors) > 0, fault)
        require(are_places(self.labels, layout.classes), fault)
        require(bounded(self.factors) and self.factors.min() > 0 and 0 < self.sharpness <= 100, fault)

    def cost(self, layout: FeatureLayout) -> float:
        return 0.03 * len(self.packed) * layout.width + layout.bins


@dataclass(frozen=True)
class Wpebls(LocalRecipe):
    """The nearest exemplar under value differences, with unreliable exemplars held at a distance."""

    name = "wpebls"
    reads_numbers = False
    comfortable_rows = 30_000

    bins: int = parameter(10, "bins of a number", int, (2, 255), (4, 32))

    def fit_alone(self, rows: Rows, seed: int) -> WpeblsModel:
        layout, differences = rows.layout, ValueDifferences.learn(rows, self.bins)
        rows = shuffled(_without_duplicates(rows.weighted(rows.counts()), differences.pool), seed)
        counts, metric = rows.weights, differences.metric(layout)
        exemplars = kernels.distances.nearest.Exemplars(
            rows.packed, rows.labels, np.ones(len(rows), np.float32)
        )
        uses, distances = np.ones((len(rows), 2)), np.empty((len(rows), layout.classes), np.float32)
        for first in range(0, len(rows), _STEP):
            last = min(first + _STEP, len(rows))
            kernels.distances.nearest.learn_factors(
                layout.packing, metric, exemplars, counts, uses, distances, first, last
            )
        late = slice(max(len(rows) // 2, len(rows) - 5000), None)
        sharpness = best_sharpness(
            _SHARPNESSES, lambda power: _probabilities(distances[late], power), rows[late]
        )
        return WpeblsModel(differences, rows.packed, rows.labels, exemplars.factors, sharpness)

    def cost(self, layout: FeatureLayout, rows: int) -> float:
        return 1.5e-11 * rows**2 * layout.width + 1e-9 * rows * layout.bins


def _without_duplicates(rows: Rows, pool: np.ndarray) -> Rows:
    """Rows at distance 0 would tie, so only one is kept, with their heaviest class."""
    firsts, codes = rows.layout.packing.first_bin, rows.layout.unpack(rows.packed)
    for first, column in zip(firsts, codes, strict=False):
        column[:] = pool[first + column] - pool[first]
    _, duplicates = np.unique(
        rows.layout.pack(codes).view(f"V{rows.layout.width}")[:, 0], return_inverse=True
    )
    _, places, kinds = np.unique(duplicates * rows.layout.classes + rows.labels, True, True)
    weights = np.bincount(kinds, rows.weights)
    order = np.lexsort((-weights, duplicates[places]))
    heaviest = order[np.diff(duplicates[places][order], prepend=-1) > 0]
    return rows[places[heaviest]].weighted(weights[heaviest])


def _probabilities(distances: np.ndarray, sharpness: float) -> np.ndarray:
    """A class's probability falls with a power of the distance to its nearest exemplar."""
    distances = np.minimum(distances, np.float32(1e12))
    floor = distances.min(axis=1, keepdims=True) / 4 + np.float32(1e-3)  # an exact match is no certainty
    return softmax(logs(distances + floor) * np.float32(-sharpness))
