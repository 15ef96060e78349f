"""What a merge rule is to `grow`, and the rules that learn from a plain sample of the union set."""

from abc import ABC, abstractmethod
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np

from arbtree.codec import stored
from arbtree.data.rows import Rows
from arbtree.data.splits.holdout import HoldOut
from arbtree.learners.ensembles.arbitration import Arbitration
from arbtree.learners.ensembles.combination import Combination, as_predicted
from arbtree.learners.recipe import Model, Recipe
from arbtree.tree.plan import Node
from arbtree.tree.trained import LEAF, Outline
from arbtree.tree.union import SelectedRows, UnionSet


@stored("subtree")
@dataclass(frozen=True, eq=False)
class Subtree:
    model: Model
    outline: Outline
    members: int = 1  # the leaves and arbiters that its model runs, counted under the default merge


@dataclass(frozen=True)
class Scope:
    """Facts about the whole tree."""

    rows: int
    cap: int  # the most rows that an arbiter learns from
    root_cap: int
    outgrows_leaves: bool  # the root learns from so many shards' worth that their leaves could add little


@dataclass(frozen=True)
class Task:
    """All that a merge rule may know of a node. None of it depends on the ranks."""

    node: Node
    is_root: bool
    rows: int  # in the union set
    recipe: Recipe  # of the leaf or the arbiter
    seed: int  # the node's own
    tree: Scope
    holdout: HoldOut  # the whole tree's

    @property
    def cap(self) -> int:
        return self.tree.root_cap if self.is_root else self.tree.cap

    def subtree(
        self, model: Model, kept: str, learned_from: int, children: Sequence[Subtree] = (), members: int = 1
    ) -> Subtree:
        outlines = tuple(child.outline for child in children)
        return Subtree(
            model, Outline(len(self.node.shards), self.rows, learned_from, kept, outlines), members
        )


class Merge(ABC):
    validates = False  # whether it holds rows out

    def leaf(self, task: Task, rows: Rows) -> Subtree:
        return task.subtree(task.recipe.fit(rows, task.seed), LEAF, len(rows))

    @abstractmethod
    def select(self, task: Task, children: Sequence[Subtree], union: UnionSet) -> Any:
        """Run by all the node's ranks: go through the union set for what `join` needs."""

    @abstractmethod
    def join(self, task: Task, children: Sequence[Subtree], selection: Any) -> Subtree:
        """Run by the node's owner alone."""


@dataclass(frozen=True)
class Arbitrate(Merge):
    """An arbiter learns from the rows that a selection rule picks, and decides where the children differ."""

    selection_rule: Callable[[Sequence[np.ndarray], np.ndarray], np.ndarray]

    def select(self, task: Task, children: Sequence[Subtree], union: UnionSet) -> SelectedRows | None:
        def wanted(rows: Rows) -> np.ndarray:
            return self.selection_rule([child.model.classify(rows) for child in children], rows.labels)

        return union.select(wanted, task.cap)

    def join(self, task: Task, children: Sequence[Subtree], selection: SelectedRows) -> Subtree:
        rows, models = selection.rows, tuple(child.model for child in children)
        if len(rows) == 0 and len(children) == 2:
            return task.subtree(models[0], "first child", 0, children)
        arbiter = task.recipe.fit(rows, task.seed) if len(rows) else None
        return task.subtree(Arbitration(models, arbiter), "arbitration", len(rows), children)


class Combine(Merge):
    """A combiner learns the class from the children's predictions on a uniform sample."""

    def select(self, task: Task, children: Sequence[Subtree], union: UnionSet) -> SelectedRows | None:
        return union.select(lambda rows: np.ones(len(rows)), task.cap)

    def join(self, task: Task, children: Sequence[Subtree], selection: SelectedRows) -> Subtree:
        models = tuple(child.model for child in children)
        combiner = task.recipe.fit(as_predicted(models, selection.rows), task.seed)
        return task.subtree(Combination(models, combiner), "combiner", len(selection.rows), children)
