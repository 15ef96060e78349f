"""Stacked generalisation (Wolpert): learning from the members' out-of-fold answers how to join them."""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

from arbtree.codec import stored
from arbtree.data.feature_layout import FeatureLayout
from arbtree.data.rows import Rows
from arbtree.learners.ensembles.committees import Committee
from arbtree.learners.ensembles.vote import Mean
from arbtree.learners.pipeline import Piped
from arbtree.learners.recipe import Model, Recipe, slot
from arbtree.learners.transforms.derived import Derived

_STEPS = 100
_PRIOR = 1.0  # rows that speak for each member


@stored("answers")
@dataclass(frozen=True, eq=False)
class Answers(Derived):
    """A row becomes each member's probability for each class."""

    members: tuple[Model, ...]

    def derive(self, rows: Rows) -> np.ndarray:
        return np.hstack([member.probabilities(rows) for member in self.members])

    def count(self, layout: FeatureLayout) -> int:
        for member in self.members:
            member.check(layout)
        return len(self.members) * layout.classes

    def cost(self, layout: FeatureLayout) -> float:
        return super().cost(layout) + sum(member.cost(layout) for member in self.members)


@dataclass(frozen=True)
class Stack(Committee):
    """The members' out-of-fold probabilities teach how to join them."""

    name = "stack"

    final: Recipe | None = slot(
        None, "what learns from them; by default the mixture with the least log loss", Recipe
    )

    def join(self, models: Sequence[Model], answers: Sequence[np.ndarray], rows: Rows, seed: int) -> Model:
        if self.final is None:
            return Mean(tuple(models), _mixture(answers, rows))
        mapping, answered = Answers((), tuple(models)).fitted(rows, np.hstack(answers))
        return Piped(mapping, self.final.fit(answered, seed))


def _mixture(answers: Sequence[np.ndarray], rows: Rows) -> tuple[float, ...]:
    """By expectation-maximisation: a member's weight is its share of the credit for the right answers."""
    own = np.array([shares[np.arange(len(rows)), rows.labels] for shares in answers], float) + 1e-6
    weights, counts = np.ones((len(answers), 1)), rows.counts()
    for _ in range(_STEPS):
        credit = own * weights
        weights = (credit * (counts / credit.sum(axis=0))).sum(axis=1, keepdims=True) + _PRIOR
    return tuple((weights[:, 0] / weights.sum()).tolist())
