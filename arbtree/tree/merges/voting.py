"""Merges with no arbiter: all leaves vote."""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

from arbtree.data.rows import Rows
from arbtree.data.seeds import derive_seed, uniform_hashes
from arbtree.learners.ensembles.vote import Mean
from arbtree.learners.recipe import Model
from arbtree.tree.merges.rule import Merge, Subtree, Task

_JUDGED_ON = 5000  # rows, about


@dataclass(frozen=True)
class VoteMerge(Merge):
    fits_arbiters = False

    kind: type[Mean]

    def weights(self, task: Task, children: Sequence[Subtree]) -> Sequence[float]:
        """Each leaf's weight."""
        return [1.0] * len(_voters(children))

    def join(self, task: Task, children: Sequence[Subtree]) -> Subtree:
        return task.subtree(
            self.kind(_voters(children), tuple(self.weights(task, children))), "vote", 0, children
        )


class WeightedVoteMerge(VoteMerge):
    """The root weighs each leaf by its accuracy on a sample of the other leaves' rows."""

    def weights(self, task: Task, children: Sequence[Subtree]) -> Sequence[float]:
        if not task.is_root:
            return super().weights(task, children)
        union, voters = task.union, _voters(children)

        def tally(rows: Rows, shard: int) -> np.ndarray:
            rows = rows[uniform_hashes(derive_seed(union.seed, "judges"), rows.ids) < _JUDGED_ON / len(union)]
            right = [rows.weights[voter.classify(rows) == rows.labels].sum() for voter in voters]
            return np.array([right, [rows.weights.sum()] * len(voters)]) * (
                np.array(union.node.shards) != shard
            )

        right, tried = sum(union.map(tally), np.zeros((2, len(voters))))
        return np.maximum(right / np.maximum(tried, 1e-300), 1e-6).tolist()


def _voters(children: Sequence[Subtree]) -> tuple[Model, ...]:
    voters: list[Model] = []
    for child in children:
        model = child.model
        voters += model.members if child.outline.children and isinstance(model, Mean) else [model]
    return tuple(voters)
