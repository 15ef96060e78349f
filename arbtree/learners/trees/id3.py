"""ID3 (Quinlan)."""

from dataclasses import dataclass

import native_kernels as kernels
from arbtree.collective import ALONE, Group, on_first_member
from arbtree.data.feature_layout import FeatureLayout
from arbtree.data.rows import Rows
from arbtree.learners.recipe import SILENT, Ability, Monitor, Recipe, parameter
from arbtree.learners.trees.decision_tree import DecisionTree, GrownTree, growing_cost
from arbtree.learners.trees.growing import is_too_small_to_share


@dataclass(frozen=True)
class Id3(Recipe):
    """An unpruned tree on information gain, with a branch for each category."""

    name = "id3"
    abilities = Ability.IN_PLACE | Ability.DIVIDES_ROWS
    reads_numbers = False

    min_leaf: int = parameter(1, "the fewest rows in two of a node's branches", int, (1, 10**9), (1, 30))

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
        return GrownTree.grow(rows, kernels.trees.impurity.ENTROPY, self.min_leaf, None, group).model()

    def cost(self, layout: FeatureLayout, rows: int) -> float:
        return 2 * growing_cost(layout, rows)
