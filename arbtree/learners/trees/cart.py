"""CART (Breiman, Friedman, Olshen and Stone)."""

from dataclasses import dataclass

import numpy as np

import native_kernels as kernels
from arbtree.collective import ALONE, Group, on_first_member
from arbtree.data.feature_layout import FeatureLayout
from arbtree.data.rows import Rows
from arbtree.data.seeds import derive_seed, uniform_hashes
from arbtree.errors import UserError
from arbtree.learners.recipe import SILENT, Ability, Monitor, Recipe, parameter
from arbtree.learners.trees.decision_tree import DecisionTree, GrownTree, growing_cost
from arbtree.learners.trees.growing import is_too_small_to_share

_ENOUGH_TESTED = 10_000  # rows, after which further folds are not run
_PRICES = np.r_[0, np.cumprod(np.full(64, 1.25)) / 4]  # of a leaf, in rows


@dataclass(frozen=True)
class Cart(Recipe):
    """A binary tree on Gini impurity, pruned by cost-complexity."""

    name = "cart"
    abilities = Ability.IN_PLACE | Ability.DIVIDES_ROWS
    reads_numbers = False

    folds: int = parameter(10, "folds that choose the pruning; 0 for no pruning", int, (0, 100))
    min_leaf: int = parameter(1, "the fewest rows in a leaf", int, (1, 10**9), (1, 30))
    depth: int | None = parameter(None, "the most splits on a path; by default no limit", int, (1, 10**6))

    def __post_init__(self) -> None:
        super().__post_init__()
        if self.folds == 1:
            raise UserError(f"In {self.name}, folds must be 0, for no pruning, or at least 2.")

    def fit(
        self,
        rows: Rows,
        seed: int,
        validation: Rows | None = None,
        group: Group = ALONE,
        monitor: Monitor = SILENT,
    ) -> DecisionTree:
        if is_too_small_to_share(rows, group):
            return on_first_member(lambda rows: self.fit(rows, seed), rows, group)
        tree = self.grow(rows, group)
        return (tree.pruned(self._best_price(rows, seed, group)) if self.folds else tree).model()

    def grow(self, rows: Rows, group: Group = ALONE) -> GrownTree:
        return GrownTree.grow(rows, kernels.trees.impurity.GINI, self.min_leaf, self.depth, group)

    def cost(self, layout: FeatureLayout, rows: int) -> float:
        return (1 + self._folds_run(rows)) * growing_cost(layout, rows)

    def _folds_run(self, rows: int) -> int:
        return min(self.folds, 1 + _ENOUGH_TESTED * self.folds // rows)

    def _best_price(self, rows: Rows, seed: int, group: Group) -> float:
        """The price whose pruned trees have the least squared error on held-out rows; of equals, the top."""
        folds = (uniform_hashes(derive_seed(seed, "pruning"), rows.units) * self.folds).astype(int)
        merits = np.zeros(len(_PRICES))
        sizes = group.allreduce(np.bincount(folds, minlength=self.folds))
        for fold in np.flatnonzero(sizes % sizes.sum())[: self._folds_run(int(sizes.sum()))]:
            tree = self.grow(rows[folds != fold], group)
            gains = tree.gains_on(rows[folds == fold], group)
            merits += kernels.trees.pruning.merits(tree.splits.leaf, tree.gains, gains, _PRICES)
        return _PRICES[::-1][merits[::-1].argmax()] if merits.any() else 0.0
