"""A network of separable Gaussian nodes, in the style of Feature Space Mapping (Duch and Diercksen)."""

import functools
from dataclasses import dataclass, replace

import numpy as np

import native_kernels as kernels
from arbtree.codec import Floats, FloatTable, Ints, stored
from arbtree.data.feature_layout import FeatureLayout
from arbtree.data.rows import Rows
from arbtree.errors import require
from arbtree.learners.checks import are_places, bounded
from arbtree.learners.numerics.features import Features, likely_width
from arbtree.learners.numerics.kmeans import k_means
from arbtree.learners.numerics.scores import best_sharpness, logs
from arbtree.learners.numerics.shuffle import shuffled
from arbtree.learners.numerics.tiles import batches, by_batch, tiled, untiled
from arbtree.learners.recipe import LocalRecipe, Model, parameter

_SHARPNESSES = (1.0, 0.6, 0.35, 0.2, 0.1, 0.05, 0.02)
_CLUSTERED_ROWS = 2000  # of a class
_ERRORS_A_NODE = 3  # misclassified rows of a class that earn it a new node
_NEW_NODES = 3  # the most for a class in a round
_ADAPTATIONS = 2  # in a round
_BORROWED_ROWS = 10  # with which the variance within all nodes enters each node's own


@stored("fsm")
@dataclass(frozen=True, eq=False)
class FsmModel(Model):
    features: Features
    labels: Ints  # [node]
    centres: FloatTable  # [node, feature]
    scales: FloatTable  # [node, feature] one over twice the variance
    heights: Floats  # [node] the logarithm of its peak
    sharpness: float

    def probabilities(self, rows: Rows) -> np.ndarray:
        return by_batch(self._score, rows, sum(self.centres.shape))

    def activations(self, tiles: np.ndarray) -> np.ndarray:
        """Tiles of each node's logarithm at each row."""
        return kernels.distances.dense.closeness(tiles, self.centres, self.scales) + self.heights[:, None]

    def _score(self, rows: Rows) -> np.ndarray:
        nodes = kernels.distances.dense.softmax(
            self.activations(self.features.tiles(rows)) * np.float32(self.sharpness)
        )
        of_class = (self.labels == np.arange(rows.layout.classes)[:, None]).astype(np.float32)
        return untiled(kernels.distances.dense.product(nodes, of_class), len(rows))

    def check(self, layout: FeatureLayout) -> None:
        self.features.check(layout)
        fault, nodes = "the Gaussian nodes are malformed", len(self.labels)
        require(self.centres.shape == self.scales.shape == (nodes, self.features.width), fault)
        require(len(self.heights) == nodes > 0 and are_places(self.labels, layout.classes), fault)
        require(bounded(self.centres, self.scales, self.heights) and 0 < self.sharpness <= 1, fault)

    def cost(self, layout: FeatureLayout) -> float:
        return 3 * self.features.width + 0.06 * self.centres.size + len(self.labels)


@dataclass(frozen=True)
class Fsm(LocalRecipe):
    """Gaussian nodes, started by clustering each class, added where rows are misclassified, and adapted."""

    name = "fsm"
    comfortable_rows = 50_000

    clusters: int = parameter(1, "nodes that each class starts with", int, (1, 1000), (1, 8))
    rounds: int = parameter(6, "the most times that nodes are added", int, (0, 100), (1, 12))
    smoothing: float = parameter(
        0.07, "added to each node's variances, on standardised numbers", float, (1e-4, 100), (0.01, 1.0)
    )

    def fit_alone(self, rows: Rows, seed: int) -> FsmModel:
        """Of the rounds, it keeps the one with the fewest errors, where a node counts as half of one."""
        rows = shuffled(rows.weighted(rows.counts()), seed)
        model = best = self._adapted(self._clustered(rows), rows)
        least = np.inf
        for turn in range(self.rounds + 1):
            wrong = rows[model.classify(rows) != rows.labels]
            if (fault := wrong.weights.sum() + len(model.labels) / 2) < least:
                best, least = model, fault
            if turn == self.rounds or len(seeds := _spread_over_classes(wrong)) == 0:
                break
            model = self._adapted(_with_nodes_at(model, seeds), rows)
        sample = rows[:_CLUSTERED_ROWS]
        sharpness = best_sharpness(
            _SHARPNESSES, lambda it: replace(best, sharpness=it).probabilities(sample), sample
        )
        return replace(best, sharpness=sharpness)

    def cost(self, layout: FeatureLayout, rows: int) -> float:
        nodes = min(layout.classes * (self.clusters + self.rounds), rows)
        return (1 + self.rounds) * (7e-4 + 1e-9 * rows * (0.2 * nodes + 5) * (likely_width(layout) + 20))

    def _clustered(self, rows: Rows) -> FsmModel:
        features, present = Features.standardised(rows), np.unique(rows.labels)
        classes = (rows[np.flatnonzero(rows.labels == label)[:_CLUSTERED_ROWS]] for label in present)
        found = [k_means(features.columns(own).T, own.weights, self.clusters) for own in classes]
        labels, centres = present.repeat([len(part) for part in found]), np.concatenate(found)
        return FsmModel(
            features, labels, centres, np.ones_like(centres), np.zeros(len(labels), np.float32), 1.0
        )

    def _adapted(self, model: FsmModel, rows: Rows) -> FsmModel:
        """Steps of expectation-maximisation, in which each row is shared among its own class's nodes."""
        for _ in range(_ADAPTATIONS):
            parts = batches(rows, 3 * sum(model.centres.shape))
            moments = functools.reduce(np.add, (_moments(model, part) for part in parts))
            alive = moments[:, 0] > 1e-6 * np.bincount(model.labels, moments[:, 0])[model.labels]
            masses, sums, squares = np.split(moments[alive], [1, 1 + model.features.width], axis=1)
            scatter = np.maximum(squares - sums**2 / masses, 0)
            pooled = scatter.sum(axis=0) / masses.sum()
            variances = (scatter + _BORROWED_ROWS * pooled) / (masses + _BORROWED_ROWS) + self.smoothing
            heights = logs(masses / masses.sum())[:, 0] - logs(variances).sum(axis=1) / np.float32(2)
            centres, scales = (sums / masses).astype(np.float32), (0.5 / variances).astype(np.float32)
            model = replace(
                model, labels=model.labels[alive], centres=centres, scales=scales, heights=heights
            )
        return model


def _moments(model: FsmModel, rows: Rows) -> np.ndarray:
    """[node, 1 + 2 features] each node's weight of rows, their sums, and the sums of their squares."""
    tiles, weights = model.features.tiles(rows), tiled(rows.weights[None])
    own = tiled(rows.labels[None]) == model.labels[:, None]
    activations = np.where(own, model.activations(tiles), np.float32(-1e37))
    shares = kernels.distances.dense.softmax(activations) * (own * weights)
    return kernels.distances.dense.cross(
        shares, np.concatenate([np.ones_like(weights), tiles, tiles * tiles], axis=1)
    )


def _spread_over_classes(wrong: Rows) -> Rows:
    """The misclassified rows that become nodes."""
    earned = np.minimum(np.bincount(wrong.labels) // _ERRORS_A_NODE, _NEW_NODES)
    places = [np.flatnonzero(wrong.labels == label)[: earned[label]] for label in np.flatnonzero(earned)]
    return wrong[np.concatenate([np.empty(0, int), *places])]


def _with_nodes_at(model: FsmModel, rows: Rows) -> FsmModel:
    """Each new node starts with the shape of the node of its class that answers most to its row."""
    activations = untiled(model.activations(model.features.tiles(rows)), len(rows))
    like = np.where(rows.labels[:, None] == model.labels, activations, -np.inf).argmax(axis=1)
    nodes = np.r_[np.arange(len(model.labels)), like]
    centres = np.concatenate([model.centres, model.features.columns(rows).T.copy()])
    return FsmModel(
        model.features, model.labels[nodes], centres, model.scales[nodes], model.heights[nodes], 1.0
    )
