"""`transform | classifier`. A longer pipeline is one whose classifier is a pipeline."""

import functools
from collections.abc import Callable
from dataclasses import dataclass
from typing import Any

import numpy as np

from arbtree.codec import stored
from arbtree.collective import ALONE, Group, all_rows, in_blocks, on_first_member
from arbtree.data.feature_layout import FeatureLayout
from arbtree.data.mapped import collected
from arbtree.data.rows import Rows, blocks, by_id, concatenate
from arbtree.data.seeds import derive_seed, uniform_hashes
from arbtree.errors import UserError
from arbtree.learners.numerics.tiles import by_batch
from arbtree.learners.recipe import SILENT, Ability, Model, Monitor, Recipe, slot, spell
from arbtree.learners.transform import Mapping, Transform

_SAMPLE = 50_000  # rows that a transform is fitted on, where the pipeline is fitted in place
_WIDEST = 256  # attributes that shorten a batch; shorter batches would repeat a model's set-up too often


@stored("pipeline")
@dataclass(frozen=True, eq=False)
class Piped(Model):
    mapping: Mapping
    model: Model

    def probabilities(self, rows: Rows) -> np.ndarray:
        def score(batch: Rows) -> np.ndarray:
            return self.model.probabilities(self.mapping.apply(batch))

        return by_batch(score, rows, min(len(rows.layout.sizes), _WIDEST))

    def check(self, layout: FeatureLayout) -> None:
        self.model.check(self.mapping.check(layout))

    def cost(self, layout: FeatureLayout) -> float:
        return self.mapping.cost(layout) + self.model.cost(self.mapping.check(layout))


@dataclass(frozen=True)
class Pipeline(Recipe):
    """A transform, then a classifier on what it gives."""

    name = "pipeline"

    transform: Transform = slot(None, "the first step", Transform)
    learner: Recipe = slot(None, "all that follows", Recipe)

    @property
    def comfortable_rows(self) -> int:  # type: ignore[override]
        return min(self.transform.comfortable_rows, self.learner.comfortable_rows)

    @property
    def abilities(self) -> Ability:  # type: ignore[override]
        return self.transform.abilities & self.learner.abilities

    def fit(
        self,
        rows: Rows,
        seed: int,
        validation: Rows | None = None,
        group: Group = ALONE,
        monitor: Monitor = SILENT,
    ) -> Piped:
        """Every step takes the same seed, so pipelines that start alike can share their first fits."""
        if group.size > 1 and Ability.IN_PLACE not in self.abilities:
            whole = None if validation is None else all_rows(validation, group)
            return on_first_member(lambda rows: self.fit(rows, seed, whole), rows, group)
        mapping, mapped = self.transform_fit(group.allreduce(len(rows)))(self.transform, rows, seed, group)
        watched = (
            None if validation is None else collected(map(mapping.apply, blocks(validation)), len(validation))
        )
        return Piped(mapping, self.learner.fit(mapped, seed, watched, group, monitor))

    def transform_fit(self, count: int) -> "TransformFit":
        """How the transform is fitted, given so many rows in all."""
        return _fit_on_sample if Ability.IN_PLACE in self.abilities and count > _SAMPLE else _fit_on_all

    def for_turn(self, turn: int) -> Recipe:
        return Pipeline(self.transform, self.learner.for_turn(turn))

    def cost(self, layout: FeatureLayout, rows: int) -> float:
        return self.transform.cost(layout, rows) + self.learner.cost(*self.transform.outcome(layout, rows))

    def __str__(self) -> str:
        return f"{self.transform} | {self.learner}"


TransformFit = Callable[[Transform, Rows, int, Group], tuple[Mapping, Rows]]


def _fit_on_sample(transform: Transform, rows: Rows, seed: int, group: Group) -> tuple[Mapping, Rows]:
    share, sample_seed = _SAMPLE / group.allreduce(len(rows)), derive_seed(seed, "transform")
    drawn = in_blocks(rows, group).gather(lambda block: block[uniform_hashes(sample_seed, block.ids) < share])
    mapping, _ = transform.fit(by_id(concatenate(drawn)), seed)
    return mapping, collected(map(mapping.apply, blocks(rows)), len(rows))


def _fit_on_all(transform: Transform, rows: Rows, seed: int, group: Group) -> tuple[Mapping, Rows]:
    mapping, mapped = transform.fit(all_rows(rows, group), seed)
    return mapping, mapped[group.place :: group.size]


def pipe(*parts: Any) -> Recipe:
    """The recipe `parts[0] | parts[1] | ...`."""
    *steps, learner = parts
    if not isinstance(learner, Recipe):
        raise UserError(f"A pipeline ends in a classifier, such as knn, and {spell(learner)} is none.")
    for step in steps:
        if not isinstance(step, Transform):
            raise UserError(f"Only a transform can stand before a |, and {spell(step)} is none.")
    return functools.reduce(lambda rest, step: Pipeline(step, rest), reversed(steps), learner)
