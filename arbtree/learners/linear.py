"""Logistic regression."""

import itertools
from collections.abc import Iterator
from dataclasses import dataclass

import numpy as np

import native_kernels as kernels
from arbtree.codec import FloatTable, Ints, stored
from arbtree.data.feature_layout import FeatureLayout
from arbtree.data.rows import Rows
from arbtree.errors import require
from arbtree.learners.checks import are_rising_places, bounded
from arbtree.learners.numerics.features import Features, likely_width
from arbtree.learners.numerics.lbfgs import minimise
from arbtree.learners.numerics.scores import among_all_classes, logs
from arbtree.learners.numerics.tiles import LANES, batches, by_batch, tiled, untiled
from arbtree.learners.recipe import LocalRecipe, Model, parameter

_CACHED_CELLS = 1 << 26  # of features kept between steps; the rest are made afresh from the packed rows
_TOLERANCE = 3e-6
_Part = tuple[np.ndarray, np.ndarray, np.ndarray]  # tiled features, each row's own score's place, weights


@stored("linear")
@dataclass(frozen=True, eq=False)
class LinearModel(Model):
    features: Features
    present: Ints  # the classes that training saw
    weights: FloatTable  # [present class, feature + 1], the intercept last

    def probabilities(self, rows: Rows) -> np.ndarray:
        def score(batch: Rows) -> np.ndarray:
            return untiled(_shares(_design(self.features, batch), self.weights), len(batch))

        shares = by_batch(score, rows, sum(self.weights.shape))
        return among_all_classes(shares, self.present, rows.layout.classes)

    def check(self, layout: FeatureLayout) -> None:
        self.features.check(layout)
        fault = "a linear model is malformed"
        require(self.weights.shape == (len(self.present), self.features.width + 1), fault)
        require(len(self.present) and are_rising_places(self.present, layout.classes), fault)
        require(bounded(self.weights), fault)

    def cost(self, layout: FeatureLayout) -> float:
        return 3 * self.features.width + 0.03 * self.weights.size


@dataclass(frozen=True)
class Linear(LocalRecipe):
    """Logistic regression on standardised numbers and a flag for each category."""

    name = "linear"

    l2: float = parameter(1.0, "the penalty on half the squared weights", float, (1e-6, 1e9), (0.01, 300.0))
    steps: int = parameter(200, "the most steps of L-BFGS", int, (1, 100_000))

    def fit_alone(self, rows: Rows, seed: int) -> LinearModel:
        features, present = Features.standardised(rows), np.flatnonzero(rows.class_weights()).astype(np.int32)
        loss = _LogLoss(features, rows.weighted(rows.counts()), present, self.l2)
        weights = minimise(loss, loss.curvature(), self.steps, _TOLERANCE)
        return LinearModel(features, present, weights.astype(np.float32))

    def cost(self, layout: FeatureLayout, rows: int) -> float:
        step = 1e-4 + 1e-9 * rows * (5 + likely_width(layout) * (0.2 + 0.06 * layout.classes))
        return min(self.steps, 50) * step


class _LogLoss:
    """The penalised log loss of [class, feature + 1] weights, with its gradient."""

    def __init__(self, features: Features, rows: Rows, present: np.ndarray, l2: float) -> None:
        self.features, self.present = features, present
        self.penalties = np.r_[np.full(features.width, l2), 0]
        self.batches = batches(rows, width := features.width + len(present))
        cached = _CACHED_CELLS // (len(self.batches[0]) * width)
        self.cached = [self._lay_out(batch) for batch in self.batches[:cached]]

    def __call__(self, weights: np.ndarray) -> tuple[float, np.ndarray]:
        gradient = weights * self.penalties
        loss = (weights * gradient).sum() / 2
        for design, own, counts in self._parts():
            shares = _shares(design, weights.astype(np.float32))
            right = shares.take(own)
            loss -= (logs(right) * counts.reshape(-1)[: len(own)]).sum(dtype=float)
            shares.put(own, right - 1)
            shares *= counts
            gradient += kernels.distances.dense.cross(shares, design)
        return loss, gradient

    def curvature(self) -> np.ndarray:
        squares = sum(
            kernels.distances.dense.cross(counts, design * design) for design, _, counts in self._parts()
        )
        return np.tile(squares / len(self.present) / 4 + self.penalties, (len(self.present), 1))

    def _parts(self) -> Iterator[_Part]:
        return itertools.chain(self.cached, map(self._lay_out, self.batches[len(self.cached) :]))

    def _lay_out(self, rows: Rows) -> _Part:
        tile, lane = np.divmod(np.arange(len(rows)), LANES)
        own = (tile * len(self.present) + np.searchsorted(self.present, rows.labels)) * LANES + lane
        return _design(self.features, rows), own, tiled(rows.weights[None])


def _design(features: Features, rows: Rows) -> np.ndarray:
    return tiled(np.concatenate([features.columns(rows), np.ones((1, len(rows)), np.float32)]))


def _shares(design: np.ndarray, weights: np.ndarray) -> np.ndarray:
    return kernels.distances.dense.softmax(kernels.distances.dense.product(design, weights))
