"""Keeping the attributes that rank best."""

from dataclasses import dataclass

import numpy as np

from arbtree.codec import Ints, stored
from arbtree.data.feature_layout import FeatureLayout
from arbtree.data.rows import Rows
from arbtree.errors import require
from arbtree.learners.attributes import keeping, narrowed
from arbtree.learners.checks import are_rising_places
from arbtree.learners.recipe import parameter, slot
from arbtree.learners.transform import Mapping, Ranking, Transform
from arbtree.learners.transforms.rankings import FScore


@stored("selected")
@dataclass(frozen=True, eq=False)
class Selected(Mapping):
    kept: Ints  # attributes, rising

    def apply(self, rows: Rows) -> Rows:
        return keeping(rows, self.kept)

    def check(self, layout: FeatureLayout) -> FeatureLayout:
        require(are_rising_places(self.kept, len(layout.sizes)), "a selection of attributes is malformed")
        return narrowed(layout, self.kept)


@dataclass(frozen=True)
class Select(Transform):
    """The attributes that a ranking puts first."""

    name = "select"

    rank: Ranking = slot(FScore(), "what ranks them", Ranking)
    keep: int | None = parameter(None, "how many; by default half", int, (1, 10**9), (2, 200))

    def fit(self, rows: Rows, seed: int) -> tuple[Mapping, Rows]:
        best = np.argsort(-self.rank.merits(rows), kind="stable")[: self._count(rows.layout)]
        mapping = Selected(np.sort(best).astype(np.int32))
        return mapping, mapping.apply(rows)

    def cost(self, layout: FeatureLayout, rows: int) -> float:
        return super().cost(layout, rows) + self.rank.cost(layout, rows)

    def outcome(self, layout: FeatureLayout, rows: int) -> tuple[FeatureLayout, int]:
        return narrowed(layout, np.arange(self._count(layout))), rows

    def _count(self, layout: FeatureLayout) -> int:
        return min(self.keep or (len(layout.sizes) + 1) // 2, len(layout.sizes))
