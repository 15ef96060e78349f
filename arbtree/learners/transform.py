"""What a pipeline knows of its steps: transforms, the mappings that come of them, and rankings."""

from abc import ABC, abstractmethod
from dataclasses import dataclass

import numpy as np

from arbtree.codec import stored
from arbtree.data.feature_layout import FeatureLayout
from arbtree.data.rows import Rows
from arbtree.learners.recipe import Ability, Declared


class Mapping(ABC):
    """A fitted transform: a stored dataclass that takes rows into a space that was fixed by the fit."""

    @abstractmethod
    def apply(self, rows: Rows) -> Rows:
        """The same rows in the same order. A row's image never depends on the other rows."""

    @abstractmethod
    def check(self, layout: FeatureLayout) -> FeatureLayout:
        """Raise DamagedError unless it suits rows of `layout`. Returns the space of their images."""

    def cost(self, layout: FeatureLayout) -> float:
        """Rough nanoseconds to map a row."""
        return 5.0 * len(layout.sizes)


@stored("unchanged")
@dataclass(frozen=True)
class Unchanged(Mapping):
    def apply(self, rows: Rows) -> Rows:
        return rows

    def check(self, layout: FeatureLayout) -> FeatureLayout:
        return layout

    def cost(self, layout: FeatureLayout) -> float:
        return 0.0


@dataclass(frozen=True)
class Transform(Declared, ABC):
    role = "transform"
    comfortable_rows = 1_000_000
    abilities = Ability(
        0
    )  # all of them, if a sample serves to fit it and it treats training rows as any other

    @abstractmethod
    def fit(self, rows: Rows, seed: int) -> tuple[Mapping, Rows]:
        """The mapping for new rows, and the rows that the next step learns from, which may be fewer."""

    def cost(self, layout: FeatureLayout, rows: int) -> float:
        """Rough seconds to fit so many rows."""
        return 2e-8 * (rows + 500) * len(layout.sizes)

    def outcome(self, layout: FeatureLayout, rows: int) -> tuple[FeatureLayout, int]:
        """About what the next step will be given, for working out its cost before any fit."""
        return layout, rows


@dataclass(frozen=True)
class Ranking(Declared, ABC):
    role = "ranking"

    @abstractmethod
    def merits(self, rows: Rows) -> np.ndarray:
        """[attribute] how much each tells of the class; more is better."""

    def cost(self, layout: FeatureLayout, rows: int) -> float:
        """Rough seconds to rank on so many rows."""
        return 1e-8 * (rows * len(layout.sizes) + 5 * layout.bins * layout.classes)
