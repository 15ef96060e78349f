"""Stacked generalisation (Wolpert): learning from the members' out-of-fold answers how to join them."""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

from arbtree.codec import stored
from arbtree.data.feature_layout import FeatureLayout
from arbtree.data.rows import Rows
from arbtree.learners.ensembles.committees import Committee
from arbtree.learners.ensembles.vote import Mean
from arbtree.learners.numerics.scores import logs
from arbtree.learners.pipeline import Piped
from arbtree.learners.recipe import Model, Recipe, parameter, slot
from arbtree.learners.transforms.derived import Derived, of_numbers

_INPUTS = ("probabilities", "scores", "all")
_FLOOR = np.float32(1e-4)  # on a probability, so that a member that is sure and wrong is no outlier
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


@stored("answer scores")
@dataclass(frozen=True, eq=False)
class AnswerScores(Answers):
    """The logarithms of those, in which a linear learner can weigh one member against another."""

    beside_attributes: bool

    def derive(self, rows: Rows) -> np.ndarray:
        return _scores([member.probabilities(rows) for member in self.members])

    def keeps(self, layout: FeatureLayout) -> np.ndarray:
        return np.full(len(layout.sizes), self.beside_attributes)


def _scores(answers: Sequence[np.ndarray]) -> np.ndarray:
    return logs(np.hstack(answers) + _FLOOR)


@dataclass(frozen=True)
class Stack(Committee):
    """The members' out-of-fold probabilities teach how to join them."""

    name = "stack"

    final: Recipe | None = slot(
        None, "what learns from them; by default the mixture with the least log loss", Recipe
    )
    inputs: str = parameter(
        "probabilities",
        "what final sees: the members' probabilities, their logarithms, or those and the row's attributes",
        str,
        _INPUTS,
        _INPUTS[1:],
    )

    def join(self, models: Sequence[Model], answers: Sequence[np.ndarray], rows: Rows, seed: int) -> Model:
        if self.final is None:
            return Mean(tuple(models), _mixture(answers, rows))
        if self.inputs == "probabilities":
            mapping, answered = Answers((), tuple(models)).fitted(rows, np.hstack(answers))
        else:
            scores = AnswerScores((), tuple(models), self.inputs == "all")
            mapping, answered = scores.fitted(rows, _scores(answers))
        return Piped(mapping, self.final.fit(answered, seed))

    def joining_cost(self, layout: FeatureLayout, rows: int) -> float:
        width = len(self.members) * layout.classes + len(layout.sizes) * (self.inputs == "all")
        learning = self.final.cost(of_numbers(width, layout.classes), rows) if self.final else 0
        return super().joining_cost(layout, rows) + learning


def _mixture(answers: Sequence[np.ndarray], rows: Rows) -> tuple[float, ...]:
    """By expectation-maximisation: a member's weight is its share of the credit for the right answers."""
    own = np.array([shares[np.arange(len(rows)), rows.labels] for shares in answers], float) + 1e-6
    weights, counts = np.ones((len(answers), 1)), rows.counts()
    for _ in range(_STEPS):
        credit = own * weights
        weights = (credit * (counts / credit.sum(axis=0))).sum(axis=1, keepdims=True) + _PRIOR
    return tuple((weights[:, 0] / weights.sum()).tolist())
