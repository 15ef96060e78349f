"""The options that, with the shards, decide a model."""

import math
from dataclasses import dataclass

from arbtree.learners.arbitration import different, different_incorrect
from arbtree.learners.recipe import Recipe
from arbtree.tree.merge import Arbitrate, Merge

MERGES: dict[str, Merge] = {
    "different": Arbitrate(different),
    "different-incorrect": Arbitrate(different_incorrect),
}


@dataclass(frozen=True)
class Settings:
    learner: Recipe
    arbiter: Recipe | None = None  # by default the learner
    merge: str = "different"
    cap: float | None = None  # in shards; infinite for no cap; None for the merge rule's own
    arity: int = 2
    seed: int = 0

    def cap_in_rows(self, rows: int, shards: int) -> int:
        cap = 1 if self.cap is None else self.cap
        return math.ceil(min(rows, cap * rows / shards))
