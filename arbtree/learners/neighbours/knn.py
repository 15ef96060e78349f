"""The k nearest neighbours."""

from dataclasses import dataclass

import numpy as np

from arbtree.codec import Floats, Ints, stored
from arbtree.data.feature_layout import FeatureLayout
from arbtree.data.rows import Rows
from arbtree.errors import require
from arbtree.learners.checks import are_places, bounded
from arbtree.learners.ensembles.vote import Constant
from arbtree.learners.neighbours.neighbourhood import (
    ByValueDifferences,
    Distance,
    Euclidean,
    Manhattan,
    Neighbourhood,
    scanning_cost,
)
from arbtree.learners.neighbours.value_differences import ValueDifferences
from arbtree.learners.numerics.features import Features
from arbtree.learners.numerics.shuffle import shuffled
from arbtree.learners.numerics.tiles import by_batch
from arbtree.learners.recipe import LocalRecipe, Model, parameter

DISTANCES = ("euclidean", "manhattan", "value_difference")
MAX_NEIGHBOURS = 1000
_VOTES = ("uniform", "distance")
_BINS = 10  # of a number, under value differences
_PRIOR = 0.1  # of the lightest vote, shared out as all training rows are, so that no class is ruled out
_NEAREST = 1e-12  # nearer neighbours count as at this distance


@stored("knn")
@dataclass(frozen=True, eq=False)
class KnnModel(Model):
    known: Neighbourhood
    labels: Ints
    weights: Floats
    prior: Constant
    k: int
    by_distance: bool

    def probabilities(self, rows: Rows) -> np.ndarray:
        return by_batch(self._vote, rows, self.k + rows.layout.classes)

    def _vote(self, rows: Rows) -> np.ndarray:
        (places, distances), classes = self.known.nearest(rows, self.k), rows.layout.classes
        votes = self.weights[places]
        if self.by_distance:
            votes = votes / np.maximum(distances, _NEAREST, dtype=float)
        cells = self.labels[places] + classes * np.arange(len(rows))[:, None]
        sums = np.bincount(cells.ravel(), votes.ravel(), len(rows) * classes).reshape(-1, classes)
        sums = sums + _PRIOR * votes.min(axis=1, keepdims=True) * self.prior.shares
        return (sums / sums.sum(axis=1, keepdims=True)).astype(np.float32)

    def check(self, layout: FeatureLayout) -> None:
        self.known.check(layout)
        self.prior.check(layout)
        fault = "the neighbours are malformed"
        require(len(self.known) == len(self.labels) == len(self.weights), fault)
        require(0 < self.k <= MAX_NEIGHBOURS and are_places(self.labels, layout.classes), fault)
        require(bounded(self.weights) and self.weights.min() > 0, fault)

    def cost(self, layout: FeatureLayout) -> float:
        return self.known.cost() + 50 * self.k


@dataclass(frozen=True)
class Knn(LocalRecipe):
    """The vote of the nearest rows. Numbers keep their scale, so it usually follows standardize."""

    name = "knn"
    comfortable_rows = 30_000

    k: int = parameter(5, "neighbours that vote", int, (1, MAX_NEIGHBOURS), (1, 40))
    distance: str = parameter("euclidean", "how rows are compared", str, DISTANCES, DISTANCES)
    weights: str = parameter("uniform", "distance divides each vote by its distance", str, _VOTES, _VOTES)

    def fit_alone(self, rows: Rows, seed: int) -> KnnModel:
        """The rows are shuffled, or in a file sorted by class the first class would win every tie."""
        rows = shuffled(rows, seed)
        known = Neighbourhood.of(rows, distance_named(self.distance, rows))
        counts = rows.counts().clip(1e-11, 1e11).astype(np.float32)
        return KnnModel(known, rows.labels, counts, Constant.of(rows), self.k, self.weights == "distance")

    def cost(self, layout: FeatureLayout, rows: int) -> float:
        """Its work lies in answering, so this counts the answers for a quarter as many rows again."""
        return 3e-8 * rows * len(layout.sizes) + scanning_cost(layout, rows, rows // 4)


def distance_named(name: str, rows: Rows) -> Distance:
    if name == "value_difference":
        return ByValueDifferences(ValueDifferences.learn(rows, _BINS))
    return (Euclidean if name == "euclidean" else Manhattan)(Features.centred(rows))
