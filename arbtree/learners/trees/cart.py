"""CART (Breiman, Friedman, Olshen and Stone)."""

from dataclasses import dataclass

import numpy as np

import native_kernels as kernels
from arbtree.data.feature_layout import FeatureLayout
from arbtree.data.rows import Rows
from arbtree.data.seeds import derive_seed, uniform_hashes
from arbtree.errors import UserError
from arbtree.learners.recipe import Recipe, parameter
from arbtree.learners.trees.decision_tree import DecisionTree, GrownTree, growing_cost

_ENOUGH_TESTED = 10_000  # rows, after which further folds are not run
_PRICES = np.r_[0, np.cumprod(np.full(64, 1.25)) / 4]  # of a leaf, in rows


@dataclass(frozen=True)
class Cart(Recipe):
    """A binary tree on Gini impurity, pruned by cost-complexity."""

    name = "cart"
    reads_numbers = False

    folds: int = parameter(10, "folds that choose the pruning; 0 for no pruning", int, (0, 100))
    min_leaf: int = parameter(1, "the fewest rows in a leaf", int, (1, 10**9), (1, 30))
    depth: int | None = parameter(None, "the most splits on a path; by default no limit", int, (1, 10**6))

    def __post_init__(self) -> None:
        super().__post_init__()
        if self.folds == 1:
            raise UserError(f"In {self.name}, folds must be 0, for no pruning, or at least 2.")

    def fit(self, rows: Rows, seed: int) -> DecisionTree:
        tree = self.grow(rows)
        return (tree.pruned(self._best_price(rows, seed)) if self.folds else tree).model()

    def grow(self, rows: Rows) -> GrownTree:
        return GrownTree.grow(rows, kernels.trees.impurity.GINI, self.min_leaf, self.depth)

    def cost(self, layout: FeatureLayout, rows: int) -> float:
        return (1 + self._folds_run(rows)) * growing_cost(layout, rows)

    def _folds_run(self, rows: int) -> int:
        return min(self.folds, 1 + _ENOUGH_TESTED * self.folds // rows)

    def _best_price(self, rows: Rows, seed: int) -> float:
        """The price whose pruned trees have the least squared error on held-out rows; of equals, the top."""
        folds = (uniform_hashes(derive_seed(seed, "pruning"), rows.units) * self.folds).astype(int)
        merits = np.zeros(len(_PRICES))
        for fold in np.flatnonzero(np.bincount(folds) % len(rows))[: self._folds_run(len(rows))]:
            tree = self.grow(rows[folds != fold])
            gains = tree.gains_on(rows[folds == fold])
            merits += kernels.trees.pruning.merits(tree.splits.leaf, tree.gains, gains, _PRICES)
        return _PRICES[::-1][merits[::-1].argmax()] if merits.any() else 0.0
