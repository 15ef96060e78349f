"""What the classification trees share: growing, pruning and the fitted tree."""

from __future__ import annotations

from dataclasses import dataclass, field
from functools import cached_property
from typing import TYPE_CHECKING

import numpy as np

import native_kernels as kernels
from arbtree.codec import ByteTable, Floats, FloatTable, Ints, stored
from arbtree.collective import Group
from arbtree.data.feature_layout import FeatureLayout
from arbtree.data.rows import Rows
from arbtree.errors import require
from arbtree.learners.checks import are_places, are_shares
from arbtree.learners.numerics.counting import whole_numbers
from arbtree.learners.recipe import Model
from arbtree.learners.trees.growing import grow_unpruned, sums_by_leaf

if TYPE_CHECKING:
    from native_kernels.trees.grower import Splits

_PRIOR = 0.5  # rows that a leaf borrows from its parent: too few to outvote one of its own


@dataclass(frozen=True, eq=False)
class Branches:
    """The grower's Splits, as they are stored."""

    leaf: Ints
    attribute: Ints
    members: ByteTable
    # [leaf] its weight in training. It takes no part in predicting, and is empty in models of release 0.1.0.
    covers: Floats = field(default_factory=lambda: np.empty(0, np.float32), kw_only=True)

    def leaves_of(self, rows: Rows) -> np.ndarray:
        splits = kernels.trees.grower.Splits(self.leaf, self.attribute, self.members)
        return kernels.trees.classification.walk(rows.layout.packing, splits, self._links, rows.packed)

    @cached_property
    def _links(self) -> np.ndarray:
        return kernels.trees.classification.link(self.leaf)

    def check(self, layout: FeatureLayout) -> None:
        check_splits(layout, self.leaf, self.attribute, self.members, np.arange(len(self.leaf)))
        require(len(self.covers) in (0, len(self.leaf) + 1), "a tree has the wrong number of covers")


@stored("decision tree")
@dataclass(frozen=True, eq=False)
class DecisionTree(Branches, Model):
    shares: FloatTable  # [leaf, class]

    def probabilities(self, rows: Rows) -> np.ndarray:
        return self.shares.take(self.leaves_of(rows), 0)

    def check(self, layout: FeatureLayout) -> None:
        super().check(layout)
        require(self.shares.shape == (len(self.leaf) + 1, layout.classes), "a tree has the wrong leaves")
        require(are_shares(self.shares), "a tree's probabilities are out of range")

    def cost(self, layout: FeatureLayout) -> float:
        return 3.0 * len(self.shares).bit_length()


def check_splits(
    layout: FeatureLayout, leaf: np.ndarray, attribute: np.ndarray, members: np.ndarray, places: np.ndarray
) -> None:
    """`places` counts the earlier splits of each split's own tree."""
    fault = "a tree is malformed"
    require(len(leaf) == len(attribute) == len(places) and members.shape == (len(leaf), 32), fault)
    require(((leaf >= 0) & (leaf <= places)).all() and are_places(attribute, len(layout.sizes)), fault)


@dataclass(frozen=True, eq=False)
class GrownTree:
    """A tree before pruning, with the class counts of its training rows."""

    splits: Splits
    nodes: np.ndarray  # [node, class], see kernels.trees.classification.climb

    @classmethod
    def grow(cls, rows: Rows, measure: int, min_leaf: int, depth: int | None, group: Group) -> GrownTree:
        splits, counts = grow_unpruned(rows, measure, min_leaf, depth, group)
        return cls(splits, kernels.trees.classification.climb(splits.leaf, counts))

    def model(self) -> DecisionTree:
        leaf, attribute, members = (array.copy() for array in self.splits)
        ends = np.arange(
            0, len(self.nodes), 2
        )  # each leaf's node: the one it was made with, unless split since
        np.maximum.at(ends, leaf, np.arange(1, len(self.nodes), 2))
        shares, covers = (
            kernels.trees.classification.descend(leaf, self.nodes, _PRIOR),
            self.nodes.sum(axis=1)[ends],
        )
        return DecisionTree(leaf, attribute, members, shares, covers=covers.astype(np.float32))

    @cached_property
    def gains(self) -> np.ndarray:
        """[split] the fall in Gini impurity, times the rows."""
        return kernels.trees.pruning.gains(self.nodes, self.nodes, 0.0)

    def gains_on(self, rows: Rows, group: Group) -> np.ndarray:
        """[split] the fall in the squared error of other rows. On the training rows that is Gini's."""
        leaves, (sample, unit) = Branches(*self.splits).leaves_of(rows), whole_numbers(rows, group)
        group.sum(sums := sums_by_leaf(self.splits, leaves, rows, sample.amounts))
        tested = kernels.trees.classification.climb(self.splits.leaf, sums / unit)
        return kernels.trees.pruning.gains(self.nodes, tested, _PRIOR)

    def pruned(self, price: float) -> GrownTree:
        """By cost-complexity, where a leaf costs `price`."""
        kept = kernels.trees.classification.prune(self.splits.leaf, self.gains, price)
        renumbered = np.cumsum(np.r_[0, kept], dtype=np.int32)
        leaf, attribute, members = (array[kept] for array in self.splits)
        splits = kernels.trees.grower.Splits(renumbered[leaf], attribute, members)
        return GrownTree(splits, self.nodes[np.r_[True, kept.repeat(2)]])


def growing_cost(layout: FeatureLayout, rows: int) -> float:
    return 6e-10 * rows * rows.bit_length() * layout.width + 1e-10 * rows * layout.bins * min(
        layout.classes, 4
    )
