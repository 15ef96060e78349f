"""The trees of every tree model in one form, for the one-row scorer, the ONNX export and inspection."""

from collections.abc import Sequence
from dataclasses import dataclass
from itertools import pairwise

import numpy as np

import native_kernels as kernels
from arbtree.learners.boost.model import BoostedTrees
from arbtree.learners.trees.decision_tree import Branches, DecisionTree
from arbtree.learners.trees.forest import ForestModel


@dataclass(frozen=True, eq=False)
class FlatTrees:
    """Trees laid end to end. Each leaf adds values to the sums of some classes.

    A node is a split, or the complement of a leaf. A tree has one leaf more than it has splits.
    """

    sizes: np.ndarray  # [tree] its splits
    attribute: np.ndarray  # [split]
    members: np.ndarray  # [split, 32] a set of byte values
    children: np.ndarray  # [split, 2] within the tree, the next node for a value outside the set, and inside
    entries: np.ndarray  # [leaf] how many of the next two are its own
    classes: np.ndarray
    values: np.ndarray
    covers: np.ndarray  # [leaf] its weight in training; models of release 0.1.0 add none

    @classmethod
    def of(cls, tree: Branches, entries: np.ndarray, classes: np.ndarray, values: np.ndarray) -> "FlatTrees":
        sizes, children = np.array([len(tree.leaf)]), kernels.trees.classification.link(tree.leaf)
        return cls(sizes, tree.attribute, tree.members, children, entries, classes, values, tree.covers)

    @classmethod
    def joined(cls, parts: Sequence["FlatTrees"]) -> "FlatTrees":
        return cls(*map(np.concatenate, zip(*(vars(part).values() for part in parts), strict=True)))

    @property
    def starts(self) -> np.ndarray:
        """[tree + 1] its first split."""
        return np.r_[0, self.sizes.cumsum()]

    @property
    def firsts(self) -> np.ndarray:
        """[leaf + 1] its first entry."""
        return np.r_[0, self.entries.cumsum()]

    @property
    def tree_of_leaf(self) -> np.ndarray:
        return np.arange(len(self.sizes)).repeat(self.sizes + 1)

    def links(self) -> tuple[np.ndarray, np.ndarray]:
        """The [tree] roots and the [split, 2] children, with nodes numbered across all trees."""
        splits = self.starts[:-1]
        leaves = splits + np.arange(len(splits))
        shifts = np.where(self.children.T < 0, -leaves.repeat(self.sizes), splits.repeat(self.sizes))
        return np.where(self.sizes > 0, splits, ~leaves), self.children + shifts.T


def constant_tree(values: np.ndarray) -> FlatTrees:
    """A lone leaf with a value for each class."""
    no_splits = np.empty(0, np.int32), np.empty(0, np.int32), np.empty((0, 32), np.uint8)
    return decision_tree(DecisionTree(*no_splits, values[None], covers=np.ones(1, np.float32)))


def decision_tree(model: DecisionTree) -> FlatTrees:
    """Its sums are the probabilities."""
    leaves, classes = model.shares.shape
    labels = np.tile(np.arange(classes), leaves)
    return FlatTrees.of(model, np.full(leaves, classes), labels, model.shares.ravel())


def voters(model: ForestModel) -> list[FlatTrees]:
    return [FlatTrees.of(tree, np.diff(tree.firsts), tree.labels, tree.shares) for tree in model.trees]


def forest_trees(model: ForestModel) -> tuple[FlatTrees, float]:
    """The trees, and what their sums are divided by to give the probabilities."""
    prior = constant_tree(model.prior.shares / np.float32(2))
    return FlatTrees.joined([prior, *voters(model)]), len(model.trees) + 0.5


def boosted_trees(model: BoostedTrees) -> FlatTrees:
    """Their sums are the scores."""
    link, sizes = kernels.trees.classification.link, np.diff(model.starts)
    children = [link(model.leaf[start:stop]) for start, stop in pairwise(model.starts.tolist())]
    splits = model.attribute, model.members, np.concatenate([np.empty((0, 2), np.int32), *children])
    leaves = np.ones(len(model.leaf_values), int), model.outputs.repeat(sizes + 1), model.leaf_values
    return FlatTrees.joined([constant_tree(model.priors), FlatTrees(sizes, *splits, *leaves, model.covers)])
