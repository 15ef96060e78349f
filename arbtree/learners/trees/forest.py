"""Random forests (Breiman) and extremely randomised trees (Geurts, Ernst and Wehenkel)."""

from __future__ import annotations

import math
from dataclasses import dataclass
from typing import TYPE_CHECKING

import numpy as np

import native_kernels as kernels
from arbtree.codec import Floats, Ints, stored
from arbtree.collective import ALONE, Group, all_rows, shared_out
from arbtree.data.feature_layout import FeatureLayout
from arbtree.data.rows import Rows
from arbtree.data.seeds import derive_seed, uniform_hashes
from arbtree.errors import require
from arbtree.learners.checks import are_places, are_shares
from arbtree.learners.ensembles.vote import Constant
from arbtree.learners.numerics.counting import whole_numbers
from arbtree.learners.recipe import SILENT, Ability, Model, Monitor, Recipe, parameter
from arbtree.learners.trees.decision_tree import Branches
from arbtree.learners.trees.growing import rule_and_limits

if TYPE_CHECKING:
    from native_kernels.trees.grower import Splits
    from native_kernels.trees.histogram import Sample

_POISSON = np.cumsum([0.36787944117144233 / math.factorial(times) for times in range(8)])  # of mean 1
_FULLY_GROWN = 25_000  # rows, beyond which leaves grow with the data, so that the model stops growing
_CUTS = ("best", "random")


@stored("forest tree")
@dataclass(frozen=True, eq=False)
class Voter(Branches):
    """A tree whose leaves list only the classes that they hold, which are few however many there are."""

    firsts: Ints  # [leaf + 1] where its part of the next two starts
    labels: Ints
    shares: Floats

    @classmethod
    def of(
        cls, splits: Splits, leaves: np.ndarray, labels: np.ndarray, amounts: np.ndarray, classes: int
    ) -> Voter:
        votes = kernels.trees.classification.leaf_votes(
            leaves, len(splits.leaf) + 1, labels, amounts, classes
        )
        covers = np.bincount(leaves, amounts, len(splits.leaf) + 1).astype(np.float32)
        return cls(*(array.copy() for array in (*splits, *votes)), covers=covers)

    def add_votes(self, rows: Rows, sums: np.ndarray) -> None:
        kernels.trees.classification.add_votes(
            self.leaves_of(rows), self.firsts, self.labels, self.shares, sums
        )

    def check(self, layout: FeatureLayout) -> None:
        super().check(layout)
        fault = "a forest's leaves are malformed"
        require(len(self.firsts) == len(self.leaf) + 2, fault)
        require(are_places(self.firsts, len(self.labels) + 1), fault)
        require(len(self.labels) == len(self.shares) and are_places(self.labels, layout.classes), fault)
        require(are_shares(self.shares), fault)


@stored("forest")
@dataclass(frozen=True, eq=False)
class ForestModel(Model):
    trees: tuple[Voter, ...]
    prior: Constant  # it has half a tree's say, so that no class is ruled out

    def probabilities(self, rows: Rows) -> np.ndarray:
        sums = self.prior.probabilities(rows) / np.float32(2)
        for tree in self.trees:
            tree.add_votes(rows, sums)
        return sums / np.float32(len(self.trees) + 0.5)

    def check(self, layout: FeatureLayout) -> None:
        self.prior.check(layout)
        for tree in self.trees:
            tree.check(layout)

    def cost(self, layout: FeatureLayout) -> float:
        return sum(3.0 * len(tree.firsts).bit_length() for tree in self.trees)


@dataclass(frozen=True)
class Forest(Recipe):
    """The mean of unpruned trees that each draw their rows and attributes at random."""

    name = "forest"
    abilities = Ability.IN_PLACE
    reads_numbers = False
    comfortable_rows = 100_000

    trees: int = parameter(100, "how many", int, (1, 100_000), (100, 400))
    cuts: str = parameter("best", "random gives extremely randomised trees, on all rows", str, _CUTS, _CUTS)
    share: float | None = parameter(
        None, "of the attributes that a split tries; by default n^(2/3) of n", float, (0, 1), (0.05, 0.9)
    )
    min_leaf: int | None = parameter(
        None, "the fewest rows in a leaf; by default 1 for each 25,000", int, (1, 10**9), (1, 8)
    )

    def fit(
        self,
        rows: Rows,
        seed: int,
        validation: Rows | None = None,
        group: Group = ALONE,
        monitor: Monitor = SILENT,
    ) -> ForestModel:
        """Every member gets all the rows, and grows some of the trees."""
        rows = all_rows(rows, group)
        layout, (sample, unit), labels = rows.layout, whole_numbers(rows), rows.labels.astype(np.uint16)
        min_leaf, tries = self.min_leaf or max(len(rows) // _FULLY_GROWN, 1), self._tries(layout)
        rule, limits = rule_and_limits(layout, kernels.trees.impurity.GINI, unit, min_leaf, None)
        rule = rule._replace(tries=tries, random_cuts=int(self.cuts == "random"))
        limits = limits._replace(rows=2)  # a row that is drawn twice counts twice
        if 2 * tries < layout.width:  # a histogram would count many attributes that no one looks at
            limits = limits._replace(counted=kernels.trees.grower.UNLIMITED)

        def grow(seed: int) -> Voter:
            drawn, own = sample, labels
            if self.cuts == "best":
                drawn, own = _bootstrap(sample, labels, uniform_hashes(seed, rows.ids))
            seeded = rule._replace(seed=derive_seed(seed, "splits"))
            splits, leaves = kernels.trees.classification.grow_tree(
                layout.packing, drawn, own, layout.classes, seeded, limits, 0
            )
            return Voter.of(splits, leaves, own, drawn.amounts, layout.classes)

        trees = shared_out(lambda tree: grow(derive_seed(seed, "tree", tree)), self.trees, group)
        return ForestModel(tuple(trees), Constant.of(rows))

    def cost(self, layout: FeatureLayout, rows: int) -> float:
        return self.trees * (6e-5 + 2.5e-9 * rows * rows.bit_length() * (2 + self._tries(layout)))

    def _tries(self, layout: FeatureLayout) -> int:
        count = len(layout.sizes)
        return max(round(count ** (2 / 3) if self.share is None else self.share * count), 1)


def _bootstrap(sample: Sample, labels: np.ndarray, keys: np.ndarray) -> tuple[Sample, np.ndarray]:
    """How often a row is drawn depends on its own key alone. Where none is drawn, all are."""
    times = np.searchsorted(_POISSON, keys)
    if len(drawn := np.flatnonzero(times)) == 0:
        return sample, labels
    packed, amounts = sample.packed.take(drawn, axis=0), (sample.amounts * times)[drawn]
    return kernels.trees.histogram.Sample(packed, amounts), labels[drawn]
