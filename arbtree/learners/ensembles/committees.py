"""Committees: several recipes fitted on the same rows, and a way to join their answers."""

from abc import abstractmethod
from collections.abc import Sequence
from dataclasses import dataclass
from functools import reduce
from operator import and_
from typing import ClassVar

import numpy as np

from arbtree.collective import ALONE, Group
from arbtree.data.feature_layout import FeatureLayout
from arbtree.data.rows import Rows
from arbtree.data.splits.folds import fold_of_each
from arbtree.learners.ensembles.vote import Mean, Plurality
from arbtree.learners.recipe import SILENT, Ability, LocalRecipe, Model, Monitor, Recipe, parameter, several


def out_of_fold(recipe: Recipe, rows: Rows, folds: int, seed: int) -> np.ndarray:
    """[row, class] probabilities, each from a model that did not learn from the row."""
    numbers = fold_of_each(rows, folds, seed)
    answers = np.full((len(rows), rows.layout.classes), 1 / rows.layout.classes, np.float32)
    for fold in np.unique(numbers):
        if not (held := numbers == fold).all():
            answers[held] = recipe.fit(rows[~held], seed).probabilities(rows[held])
    return answers


@dataclass(frozen=True)
class Committee(LocalRecipe):
    """`fit` is `join` on the members' fits, which a caller that already has them can pass itself."""

    folds: ClassVar[int] = 5  # that give the members' out-of-fold answers; 0 where `join` reads none

    members: tuple[Recipe, ...] = several("the classifiers", Recipe)

    @property
    def comfortable_rows(self) -> int:  # type: ignore[override]
        return min(member.comfortable_rows for member in self.members)

    def fit_alone(self, rows: Rows, seed: int) -> Model:
        answers = [out_of_fold(member, rows, self.folds, seed) for member in self.members if self.folds]
        return self.join([member.fit(rows, seed) for member in self.members], answers, rows, seed)

    @abstractmethod
    def join(self, models: Sequence[Model], answers: Sequence[np.ndarray], rows: Rows, seed: int) -> Model:
        """`answers` holds each member's [row, class] out-of-fold probabilities for `rows`."""

    def cost(self, layout: FeatureLayout, rows: int) -> float:
        fitting = max(self.folds, 1) * sum(member.cost(layout, rows) for member in self.members)
        return fitting + self.joining_cost(layout, rows)

    def joining_cost(self, layout: FeatureLayout, rows: int) -> float:
        return 1e-7 * rows * layout.classes * len(self.members)


@dataclass(frozen=True)
class Vote(Committee):
    """Every member has an equal say."""

    name = "vote"
    folds = 0

    ballot: str = parameter(
        "soft", "soft averages probabilities, hard counts answers", str, ("soft", "hard"), ("soft", "hard")
    )

    @property
    def abilities(self) -> Ability:  # type: ignore[override]
        """Out-of-fold answers need all the rows in one place."""
        return Ability(0) if self.folds else reduce(and_, (member.abilities for member in self.members))

    def fit(
        self,
        rows: Rows,
        seed: int,
        validation: Rows | None = None,
        group: Group = ALONE,
        monitor: Monitor = SILENT,
    ) -> Model:
        if self.folds:
            return super().fit(rows, seed, validation, group, monitor)
        return self.join(
            [member.fit(rows, seed, validation, group) for member in self.members], [], rows, seed
        )

    def join(self, models: Sequence[Model], answers: Sequence[np.ndarray], rows: Rows, seed: int) -> Model:
        kind = Mean if self.ballot == "soft" else Plurality
        return kind(tuple(models), self.weights(answers, rows))

    def weights(self, answers: Sequence[np.ndarray], rows: Rows) -> tuple[float, ...]:
        return (1.0,) * len(self.members)


@dataclass(frozen=True)
class WeightedVote(Vote):
    """A member's say is its odds of being right on rows that it did not learn from."""

    name = "weighted_vote"
    folds = 5

    def weights(self, answers: Sequence[np.ndarray], rows: Rows) -> tuple[float, ...]:
        counts = rows.counts()
        right = [counts[shares.argmax(axis=1) == rows.labels].sum() for shares in answers]
        return tuple(float((hits + 1) / (max(counts.sum() - hits, 0) + 1)) for hits in right)
