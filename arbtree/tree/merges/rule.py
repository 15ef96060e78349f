"""What a merge rule is to `grow`."""

import enum
from abc import ABC, abstractmethod
from collections.abc import Callable, Sequence
from contextlib import AbstractContextManager, nullcontext
from dataclasses import dataclass

from arbtree.cluster.communicator import Communicator
from arbtree.codec import stored
from arbtree.data.rows import Rows
from arbtree.data.splits.holdout import HoldOut
from arbtree.learners.recipe import Corrector, Model, Monitor, Recipe
from arbtree.tree.answers import AnswerCache
from arbtree.tree.lookahead import Lookahead
from arbtree.tree.trained import LEAF, Outline
from arbtree.tree.union import UnionSet


@stored("subtree")
@dataclass(frozen=True, eq=False)
class Subtree:
    model: Model
    outline: Outline
    members: int = 1  # the leaves and arbiters that its model runs, counted under the default merge


class Strategy(enum.Enum):
    """See `auto.policy`."""

    ONE_MODEL = enum.auto()
    HARD_ROWS = enum.auto()
    ARBITERS = enum.auto()


@dataclass(frozen=True)
class Scope:
    """Facts about the whole tree."""

    rows: int
    cap: int  # the most rows that an arbiter learns from
    root_cap: int
    strategy: Strategy = Strategy.ARBITERS


@dataclass(frozen=True)
class Task:
    """All that a merge rule may know of a node. All the node's ranks make each call, and get the same."""

    union: UnionSet
    is_root: bool
    recipe: Recipe  # of the leaf or the arbiter
    recipes: Sequence[Recipe]  # all that the tree uses
    tree: Scope
    holdout: HoldOut  # the whole tree's
    cache: AnswerCache
    monitor: Callable[[str], Monitor]  # of each of the node's fits, by a name for it
    validation: Rows | None  # this rank's part of the user's rows, which take the place of the hold-out
    lookahead: Lookahead | None  # where ranks would wait for the owner's fit

    @property
    def cap(self) -> int:
        return self.tree.root_cap if self.is_root else self.tree.cap

    def recalling(self, model: Model) -> Model:
        return self.cache.recalling(model, self.union.layout, self.union.node.level)

    def fit(
        self,
        own: Rows,
        validation: Rows | None = None,
        name: str = "fit",
        recipe: Recipe | None = None,
        init: Model | None = None,
    ) -> Model:
        """On the rows of all ranks. Only a `Corrector` takes `init`."""
        recipe, comm = recipe or self.recipe, self.union.comm
        group: AbstractContextManager[Communicator] = nullcontext(comm)
        if self.lookahead:
            group = self.lookahead.during_fit(recipe.cost(own.layout, comm.allreduce(len(own))))
        with group as members, comm.trace.span("fit"):
            arguments = own, self.union.seed, validation, members, self.monitor(name)
            return recipe.fit(*arguments, init) if isinstance(recipe, Corrector) else recipe.fit(*arguments)

    def subtree(
        self, model: Model, kept: str, learned_from: int, children: Sequence[Subtree] = (), members: int = 1
    ) -> Subtree:
        outlines, shards = tuple(child.outline for child in children), len(self.union.node.shards)
        return Subtree(model, Outline(shards, len(self.union), learned_from, kept, outlines), members)


class Merge(ABC):
    """All of a node's ranks make each call, and get the same subtree."""

    validates = False  # whether it holds rows out
    fits_arbiters = True

    def leaf(self, task: Task) -> Subtree:
        return task.subtree(task.fit(task.union.own_rows(), task.validation), LEAF, len(task.union))

    @abstractmethod
    def join(self, task: Task, children: Sequence[Subtree]) -> Subtree: ...
