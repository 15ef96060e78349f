"""The options that, with the shards, decide a model."""

import math
from dataclasses import dataclass, replace
from functools import cached_property

from arbtree.data.schema import Schema
from arbtree.learners.ensembles.arbitration import different, different_incorrect
from arbtree.learners.ensembles.vote import Mean, Plurality
from arbtree.learners.recipe import Recipe
from arbtree.tree.merges.arbiters import Arbitrate, Combine
from arbtree.tree.merges.auto import Auto, policy
from arbtree.tree.merges.rule import Merge, Scope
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
_TURNS = 64  # within which every member of a `mix` has had one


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

    @cached_property
    def recipes(self) -> tuple[Recipe, ...]:
        """All that a node may fit, with the first leaf's first."""
        given = self.learner, self.arbiter_in_force
        return tuple(dict.fromkeys(recipe.for_turn(turn) for recipe in given for turn in range(_TURNS)))

    def for_schema(self, schema: Schema) -> "TreeSettings":
        arbiter = self.arbiter and self.arbiter.for_schema(schema)
        return replace(self, learner=self.learner.for_schema(schema), arbiter=arbiter)

    def scope(self, rows: int, leaves: int, minority: float) -> Scope:
        """An automatic cap is one shard, and at the root at least what the arbiter fits with ease."""
        shards, arbiter = self.cap_in_force, self.arbiter_in_force.for_turn(0)
        cap = math.ceil(min(rows, (1 if isinstance(shards, str) else shards) * rows / leaves))
        scope = Scope(rows, cap, max(cap, min(rows, arbiter.comfortable_rows)) if shards == AUTO else cap)
        if self.merge != AUTO or leaves == 1:
            return scope
        return policy(scope, self.recipes, minority, is_cap_given=shards != AUTO)
