"""Boosted trees, as they are stored and run."""

from collections.abc import Sequence
from dataclasses import dataclass, field, replace
from functools import reduce
from typing import Any

import numpy as np

import native_kernels as kernels
from arbtree.codec import ByteTable, Floats, Ints, stored
from arbtree.data.feature_layout import FeatureLayout
from arbtree.data.rows import Rows
from arbtree.errors import require
from arbtree.learners.checks import bounded
from arbtree.learners.numerics.scores import scores_of, softmax
from arbtree.learners.recipe import Model
from arbtree.learners.trees.decision_tree import check_splits

MAX_LEAVES = 256


def _none() -> np.ndarray:
    return np.empty(0, np.float32)


@stored("boosted trees", leaf_values="steps")
@dataclass(frozen=True, eq=False)
class BoostedTrees(Model):
    priors: Floats  # [class] the scores before any tree
    starts: Ints  # this and the next five are the kernels' Ensemble
    outputs: Ints
    leaf: Ints
    attribute: Ints
    members: ByteTable
    leaf_values: Floats
    # These take no part in predicting, and are empty in the first version of the format.
    gains: Floats = field(default_factory=_none)  # [split]
    covers: Floats = field(default_factory=_none)  # [leaf] its hessian, in the sample that grew the tree
    curve: Floats = field(default_factory=_none)  # the mean validation loss after 0, 1, 2 ... rounds
    rounds: int | None = None  # of the model whose curve that is; the trees may be those of several

    @classmethod
    def of(cls, priors: np.ndarray, nodes: np.ndarray) -> "BoostedTrees":
        """From the kernels' [tree, leaf] NODEs."""
        arrays = (array.copy() for array in kernels.trees.boosting.to_ensemble(nodes))
        is_made = nodes["is_made"] != 0
        gains, covers = nodes["gain"][:, 1:][is_made[:, 1:]], nodes["cover"][is_made]
        return cls(priors, *arrays, gains=gains, covers=covers)  # type: ignore[misc]

    @classmethod
    def mean(cls, weighted: Sequence[tuple["BoostedTrees", float]]) -> "BoostedTrees":
        """The mean of the models' scores."""
        total = sum(weight for _, weight in weighted)
        models = [
            replace(
                model,
                priors=model.priors * share,
                leaf_values=model.leaf_values * share,
                gains=model.gains * share,
            )
            for model, share in ((model, weight / total) for model, weight in weighted)
        ]
        names = "outputs", "leaf", "attribute", "members", "leaf_values", "gains", "covers"
        joined: dict[str, Any] = {
            name: np.concatenate([getattr(model, name) for model in models]) for name in names
        }
        sizes = np.concatenate([[0], *(np.diff(model.starts) for model in models)])
        priors = reduce(np.add, (model.priors for model in models))
        return cls(priors, sizes.cumsum(dtype=np.int32), **joined)

    def probabilities(self, rows: Rows) -> np.ndarray:
        return softmax(self.add_to(np.zeros((len(rows), len(self.priors)), np.float32), rows))

    def add_to(self, scores: np.ndarray, rows: Rows) -> np.ndarray:
        trees = kernels.trees.ensemble.Ensemble(
            self.starts, self.outputs, self.leaf, self.attribute, self.members, self.leaf_values
        )
        return kernels.trees.ensemble.add_scores(
            rows.layout.packing, trees, rows.packed, scores + self.priors
        )

    def check(self, layout: FeatureLayout) -> None:
        fault = "the boosted trees are malformed"
        sizes: np.ndarray = np.diff(self.starts.astype(np.int64))
        require(len(self.starts) == len(self.outputs) + 1 and len(self.priors) == layout.classes, fault)
        require(self.starts[0] == 0 and ((sizes >= 0) & (sizes < MAX_LEAVES)).all(), fault)
        require(self.starts[-1] == len(self.leaf) == len(self.leaf_values) - len(self.outputs), fault)
        require(((self.outputs >= 0) & (self.outputs < layout.classes)).all(), fault)
        require(
            len(self.gains) in (0, len(self.leaf)) and len(self.covers) in (0, len(self.leaf_values)), fault
        )
        require(bounded(self.priors, self.leaf_values), fault)
        places = np.arange(len(self.leaf)) - self.starts[:-1].repeat(sizes)
        check_splits(layout, self.leaf, self.attribute, self.members, places)

    def cost(self, layout: FeatureLayout) -> float:
        return 0.3 * len(self.outputs) + 0.015 * len(self.leaf) + 0.3 * layout.width


@stored("corrected")
@dataclass(frozen=True, eq=False)
class Corrected(Model):
    """Trees that add to the logarithms of another model's probabilities."""

    base: Model
    trees: BoostedTrees

    def probabilities(self, rows: Rows) -> np.ndarray:
        return softmax(self.trees.add_to(scores_of(self.base.probabilities(rows)), rows))

    def check(self, layout: FeatureLayout) -> None:
        self.base.check(layout)
        self.trees.check(layout)

    def cost(self, layout: FeatureLayout) -> float:
        return self.base.cost(layout) + self.trees.cost(layout)
