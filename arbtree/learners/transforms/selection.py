"""Keeping the attributes that rank best."""

from dataclasses import dataclass, replace

import numpy as np

from arbtree.codec import Ints, stored
from arbtree.data.rows import Rows
from arbtree.data.space import Space
from arbtree.errors import require
from arbtree.learners.recipe import parameter, slot
from arbtree.learners.transform import Mapping, Ranking, Transform
from arbtree.learners.transforms.rankings import FScore


@stored("selected")
@dataclass(frozen=True, eq=False)
class Selected(Mapping):
    kept: Ints  # attributes, rising

    def apply(self, rows: Rows) -> Rows:
        space = _narrowed(rows.space, self.kept)
        columns = np.isin(np.flatnonzero(rows.space.ordered), self.kept)
        packed = space.pack(rows.space.unpack(rows.packed)[self.kept])
        return replace(rows, space=space, packed=packed, numbers=rows.numbers.compress(columns, axis=1))

    def check(self, space: Space) -> Space:
        steps = np.diff(self.kept.astype(np.int64), prepend=-1, append=len(space.sizes))
        require((steps > 0).all(), "a selection of attributes is malformed")
        return _narrowed(space, self.kept)


def _narrowed(space: Space, kept: np.ndarray) -> Space:
    return Space(tuple(space.sizes[k] for k in kept), tuple(space.ordered[k] for k in kept), space.classes)


@dataclass(frozen=True)
class Select(Transform):
    """The attributes that a ranking puts first."""

    name = "select"

    rank: Ranking = slot(FScore(), "what ranks them", Ranking)
    keep: int | None = parameter(None, "how many; by default half", int, (1, 10**9), (2, 200))

    def fit(self, rows: Rows, seed: int) -> tuple[Mapping, Rows]:
        best = np.argsort(-self.rank.merits(rows), kind="stable")[: self._count(rows.space)]
        mapping = Selected(np.sort(best).astype(np.int32))
        return mapping, mapping.apply(rows)

    def cost(self, space: Space, rows: int) -> float:
        return super().cost(space, rows) + self.rank.cost(space, rows)

    def outcome(self, space: Space, rows: int) -> tuple[Space, int]:
        return _narrowed(space, np.arange(self._count(space))), rows

    def _count(self, space: Space) -> int:
        return min(self.keep or (len(space.sizes) + 1) // 2, len(space.sizes))
