"""Different learners in one model: across the nodes of a tree, or on the same rows."""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

from arbtree.collective import ALONE, Group
from arbtree.data.feature_layout import FeatureLayout
from arbtree.data.rows import Rows
from arbtree.learners.ensembles.arbitration import Arbitration, different
from arbtree.learners.ensembles.committees import Committee
from arbtree.learners.recipe import SILENT, Model, Monitor, Recipe, several, slot


@dataclass(frozen=True)
class Mix(Recipe):
    """The members take turns along each level of a tree; where there is no tree, the first."""

    name = "mix"

    members: tuple[Recipe, ...] = several("the classifiers", Recipe)

    def for_turn(self, turn: int) -> Recipe:
        laps, place = divmod(turn, len(self.members))
        return self.members[place].for_turn(laps)

    def fit(
        self,
        rows: Rows,
        seed: int,
        validation: Rows | None = None,
        group: Group = ALONE,
        monitor: Monitor = SILENT,
    ) -> Model:
        return self.members[0].fit(rows, seed, validation, group, monitor)

    def cost(self, layout: FeatureLayout, rows: int) -> float:
        return self.members[0].cost(layout, rows)


@dataclass(frozen=True)
class Arbitrated(Committee):
    """An arbiter learns from the rows on which the members disagree, and decides such rows."""

    name = "arbitrate"

    arbiter: Recipe | None = slot(None, "the arbiter's recipe; by default the first member's", Recipe)

    def join(self, models: Sequence[Model], answers: Sequence[np.ndarray], rows: Rows, seed: int) -> Model:
        disputed = rows[different([shares.argmax(axis=1) for shares in answers], rows.labels)]
        arbiter = (self.arbiter or self.members[0]).fit(disputed, seed) if len(disputed) else None
        return Arbitration(tuple(models), arbiter)
