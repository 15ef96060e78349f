"""The trees of every tree model in one form, for the one-row scorer, the ONNX export and inspection."""

from dataclasses import dataclass

import numpy as np

import native_kernels as kernels
from arbtree.learners.boost.model import BoostedTrees
from arbtree.learners.trees.decision_tree import Branches, DecisionTree
from arbtree.learners.trees.forest import ForestModel


@dataclass(frozen=True, eq=False)
class FlatTree:
    """Each leaf adds values to the sums of some classes. A node is a split, or the complement of a leaf."""

    attribute: np.ndarray  # [split]
    members: np.ndarray  # [split, 32] a set of byte values
    children: np.ndarray  # [split, 2] the next node for a value outside the set, and for one inside
    firsts: np.ndarray  # [leaf + 1] where its part of the next two starts
    classes: np.ndarray
    values: np.ndarray
    covers: np.ndarray  # [leaf] its weight in training; empty in models of release 0.1.0

    @classmethod
    def of(cls, splits: Branches, firsts: np.ndarray, classes: np.ndarray, values: np.ndarray) -> "FlatTree":
        children = kernels.trees.classification.link(splits.leaf)
        return cls(splits.attribute, splits.members, children, firsts, classes, values, splits.covers)

    @property
    def root(self) -> int:
        return 0 if len(self.attribute) else ~0


def constant_tree(values: np.ndarray) -> FlatTree:
    """A lone leaf with a value for each class."""
    no_splits = np.empty(0, np.int32), np.empty(0, np.int32), np.empty((0, 32), np.uint8)
    return decision_tree(DecisionTree(*no_splits, values[None], covers=np.ones(1, np.float32)))


def decision_tree(model: DecisionTree) -> FlatTree:
    """Its sums are the probabilities."""
    leaves, classes = model.shares.shape
    firsts = np.arange(leaves + 1) * classes
    return FlatTree.of(model, firsts, np.tile(np.arange(classes), leaves), model.shares.ravel())


def forest_trees(model: ForestModel) -> tuple[list[FlatTree], float]:
    """The trees, and what their sums are divided by to give the probabilities."""
    trees = [FlatTree.of(tree, tree.firsts, tree.labels, tree.shares) for tree in model.trees]
    return [constant_tree(model.prior.shares / np.float32(2)), *trees], len(trees) + 0.5


def boosted_trees(model: BoostedTrees) -> list[FlatTree]:
    """Their sums are the scores."""
    trees = [constant_tree(model.priors)]
    for tree, output in enumerate(model.outputs):
        start, stop = model.starts[tree : tree + 2]
        own, leaves = slice(start, stop), slice(start + tree, stop + tree + 1)
        splits = Branches(
            model.leaf[own], model.attribute[own], model.members[own], covers=model.covers[leaves]
        )
        values = model.leaf_values[leaves]
        trees.append(FlatTree.of(splits, np.arange(len(values) + 1), np.full(len(values), output), values))
    return trees
