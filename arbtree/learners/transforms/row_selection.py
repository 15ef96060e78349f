"""Choosing the training rows worth keeping, by their neighbours. New rows all pass."""

from abc import abstractmethod
from dataclasses import dataclass

import numpy as np

from arbtree.data.feature_layout import FeatureLayout
from arbtree.data.rows import Rows
from arbtree.learners.neighbours.neighbourhood import Euclidean, Neighbourhood, scanning_cost
from arbtree.learners.numerics.features import Features
from arbtree.learners.numerics.kmeans import k_means, nearest_centres
from arbtree.learners.numerics.shuffle import shuffled
from arbtree.learners.recipe import parameter
from arbtree.learners.transform import Mapping, Transform, Unchanged


@dataclass(frozen=True)
class RowSelection(Transform):
    comfortable_rows = 30_000

    def fit(self, rows: Rows, seed: int) -> tuple[Mapping, Rows]:
        return Unchanged(), self.choose(shuffled(rows, seed))

    @abstractmethod
    def choose(self, rows: Rows) -> Rows:
        """Of rows in random order. Every class keeps at least one."""

    def cost(self, layout: FeatureLayout, rows: int) -> float:
        return 2 * scanning_cost(layout, rows, rows)


@dataclass(frozen=True)
class Edit(RowSelection):
    """Train without the rows that their neighbours outvote (Wilson)."""

    name = "edit"

    k: int = parameter(3, "neighbours that vote", int, (1, 100), (1, 9))

    def choose(self, rows: Rows) -> Rows:
        places, _ = Neighbourhood.of(rows, Euclidean(Features.centred(rows))).nearest(rows, self.k + 1)
        others = places != np.arange(len(rows))[:, None]
        others[others.all(axis=1), -1] = False  # a row among many duplicates may not have found itself
        labels, weights = rows.labels[places], rows.weights[places] * others
        votes = [(weights * (labels == label[:, None])).sum(axis=1) for label in (rows.labels, *labels.T)]
        kept = votes[0] >= np.max(votes, axis=0)
        return rows[kept | ~np.isin(rows.labels, rows.labels[kept])]


@dataclass(frozen=True)
class Condense(RowSelection):
    """Train on just enough rows for the nearest of them to classify all the rest rightly (Hart)."""

    name = "condense"

    def choose(self, rows: Rows) -> Rows:
        """Rows join in batches that grow with the set, so that each row meets each kept row only once."""
        distance, kept = Euclidean(Features.centred(rows)), np.zeros(len(rows), bool)
        gaps, right = np.full(len(rows), np.inf), np.zeros(len(rows), bool)
        joining = np.unique(rows.labels, return_index=True)[1]
        while len(joining):
            kept[joining] = True
            places, distances = Neighbourhood.of(rows[joining], distance).nearest(rows, 1)
            nearer = distances[:, 0] < gaps
            gaps[nearer] = distances[nearer, 0]
            right[nearer] = (rows.labels[joining[places[:, 0]]] == rows.labels)[nearer]
            joining = np.flatnonzero(~kept & ~right & (gaps > 0))[: 1 + kept.sum() // 8]
        return rows[kept]

    def outcome(self, layout: FeatureLayout, rows: int) -> tuple[FeatureLayout, int]:
        return layout, 1 + rows // 3


@dataclass(frozen=True)
class Prototypes(RowSelection):
    """Train on the middle row of each of a class's clusters, which takes the cluster's weight."""

    name = "prototypes"

    share: float = parameter(0.1, "clusters for each row", float, (1e-6, 1), (0.03, 0.5))

    def choose(self, rows: Rows) -> Rows:
        features, weights = Features.centred(rows), np.zeros(len(rows))
        for label in np.unique(rows.labels):
            own = np.flatnonzero(rows.labels == label)
            points = features.columns(rows[own]).T
            centres = k_means(points, rows.weights[own], max(round(self.share * len(own)), 1))
            middles = own[nearest_centres(centres, points)]
            np.add.at(weights, middles[nearest_centres(points, centres)], rows.weights[own])
        return rows.weighted(weights)[weights > 0]

    def outcome(self, layout: FeatureLayout, rows: int) -> tuple[FeatureLayout, int]:
        return layout, 1 + int(self.share * rows)
