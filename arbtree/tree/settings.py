"""The options that, with the shards, decide a model."""

import math
from dataclasses import dataclass

from arbtree.learners.ensembles.arbitration import different, different_incorrect
from arbtree.learners.ensembles.vote import Mean, Plurality
from arbtree.learners.recipe import Recipe
from arbtree.tree.merges.auto import Auto
from arbtree.tree.merges.rule import Arbitrate, Combine, Merge, Scope
from arbtree.tree.merges.voting import VoteMerge, WeightedVoteMerge

MERGES: dict[str, Merge] = {
    "auto": Auto(),
    "different": Arbitrate(different),
    "different-incorrect": Arbitrate(different_incorrect),
    "vote": VoteMerge(Plurality),
    "weighted-vote": WeightedVoteMerge(Plurality),
    "soft-vote": VoteMerge(Mean),
    "combiner": Combine(),
}
PAIRINGS = ("neighbor", "min-size", "max-size")
AUTO = "auto"


@dataclass(frozen=True)
class TreeSettings:
    learner: Recipe
    arbiter: Recipe | None = None  # by default the learner
    merge: str = AUTO
    cap: float | str | None = None  # shards, infinity or AUTO; by default AUTO under that merge, else 1
    pairing: str = PAIRINGS[0]
    arity: int = 2
    seed: int = 0

    @property
    def cap_in_force(self) -> float | str:
        return self.cap or (AUTO if self.merge == AUTO else 1.0)

    @property
    def arbiter_in_force(self) -> Recipe:
        return self.arbiter or self.learner

    @property
    def reads_numbers(self) -> bool:
        return self.learner.reads_numbers or self.arbiter_in_force.reads_numbers

    def scope(self, rows: int, leaves: int, room: int) -> Scope:
        """An automatic cap is one shard, and at the root at least what the arbiter fits with ease.

        An arbiter that takes millions of rows gets as many as there is `room` for.
        """
        shards, arbiter = self.cap_in_force, self.arbiter_in_force.for_turn(0)
        cap = math.ceil(min(rows, (1 if isinstance(shards, str) else shards) * rows / leaves))
        ample = max(arbiter.comfortable_rows, room * arbiter.takes_millions)
        root_cap = max(cap, min(rows, ample)) if shards == AUTO else cap
        return Scope(rows, cap, root_cap, root_cap > max(arbiter.comfortable_rows, 4 * cap))

    def needs_no_tree(self, scope: Scope) -> bool:
        """Whether the root's arbiter, given every row, would be the very model that a tree aims at."""
        one_learner = self.learner.for_turn(0) == self.learner == self.arbiter_in_force
        return self.merge == AUTO and one_learner and scope.root_cap == scope.rows
