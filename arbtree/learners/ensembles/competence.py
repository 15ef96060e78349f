"""A committee whose members each have more say where they have been right."""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

from arbtree.codec import FloatTable, stored
from arbtree.data.feature_layout import FeatureLayout
from arbtree.data.rows import Rows
from arbtree.errors import require
from arbtree.learners.checks import are_shares
from arbtree.learners.ensembles.committees import Committee
from arbtree.learners.neighbours.knn import MAX_NEIGHBOURS
from arbtree.learners.neighbours.neighbourhood import Euclidean, Neighbourhood
from arbtree.learners.numerics.features import Features
from arbtree.learners.numerics.shuffle import random_order
from arbtree.learners.recipe import Model, parameter

_KNOWN_ROWS = 5000  # that the model keeps


@stored("by competence")
@dataclass(frozen=True, eq=False)
class ByCompetence(Model):
    members: tuple[Model, ...]
    known: Neighbourhood
    right: FloatTable  # [known row, member] 1 where the member was right without having learned from it
    k: int

    def probabilities(self, rows: Rows) -> np.ndarray:
        places, _ = self.known.nearest(rows, self.k)
        sums = np.zeros((len(rows), rows.layout.classes), np.float32)
        for member, right in zip(self.members, self.right.T, strict=True):
            hits = right[places].sum(axis=1, keepdims=True)
            sums += member.probabilities(rows) * (hits + 1) / (places.shape[1] - hits + 1)
        return sums / sums.sum(axis=1, keepdims=True)

    def check(self, layout: FeatureLayout) -> None:
        self.known.check(layout)
        shapes = self.members and self.right.shape == (len(self.known), len(self.members))
        require(
            shapes and are_shares(self.right) and 0 < self.k <= MAX_NEIGHBOURS, "a committee is malformed"
        )
        for member in self.members:
            member.check(layout)

    def cost(self, layout: FeatureLayout) -> float:
        return self.known.cost() + sum(member.cost(layout) + 5 * self.k for member in self.members)


@dataclass(frozen=True)
class Competence(Committee):
    """A member's say is its odds of being right on the training rows nearest to the row at hand."""

    name = "competence"

    k: int = parameter(30, "how many of those rows", int, (1, MAX_NEIGHBOURS), (7, 100))

    def join(self, models: Sequence[Model], answers: Sequence[np.ndarray], rows: Rows, seed: int) -> Model:
        kept = random_order(rows, seed)[:_KNOWN_ROWS]
        right = np.stack([shares[kept].argmax(axis=1) == rows.labels[kept] for shares in answers], axis=1)
        known = Neighbourhood.of(rows[kept], Euclidean(Features.standardised(rows)))
        return ByCompetence(tuple(models), known, right.astype(np.float32), self.k)
