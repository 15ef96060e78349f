"""The Separability of Split Value tree (Grąbczewski and Duch)."""

from dataclasses import dataclass

import native_kernels as kernels
from arbtree.collective import ALONE, Group
from arbtree.data.rows import Rows
from arbtree.learners.trees.cart import Cart
from arbtree.learners.trees.decision_tree import GrownTree


@dataclass(frozen=True)
class Ssv(Cart):
    """A binary tree whose splits part the most pairs of rows of different classes, pruned as cart is."""

    name = "ssv"

    def grow(self, rows: Rows, group: Group = ALONE) -> GrownTree:
        return GrownTree.grow(rows, kernels.trees.impurity.SEPARABILITY, self.min_leaf, self.depth, group)
