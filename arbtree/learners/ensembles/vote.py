"""Several classifiers that answer as one."""

from dataclasses import dataclass

import numpy as np

from arbtree.codec import Floats, stored
from arbtree.data.feature_layout import FeatureLayout
from arbtree.data.rows import Rows
from arbtree.errors import require
from arbtree.learners.checks import are_shares
from arbtree.learners.numerics.scores import scores_of, softmax
from arbtree.learners.recipe import Model

_TIE_BREAK = 1e-3  # of a ballot, shared out by the voter's probabilities


@stored("mean")
@dataclass(frozen=True, eq=False)
class Mean(Model):
    """The weighted mean of the members' probabilities."""

    members: tuple[Model, ...]
    weights: tuple[float, ...]

    def probabilities(self, rows: Rows) -> np.ndarray:
        total = np.zeros((len(rows), rows.layout.classes), np.float32)
        for member, share in zip(self.members, np.divide(self.weights, sum(self.weights)), strict=True):
            total += self.ballot(member.probabilities(rows)) * np.float32(share)
        return total

    def ballot(self, shares: np.ndarray) -> np.ndarray:
        return shares

    def check(self, layout: FeatureLayout) -> None:
        require(len(self.members) == len(self.weights) > 0, "a vote has no voters")
        require(all(0 < weight < 1e30 for weight in self.weights), "a voter's weight is out of range")
        for member in self.members:
            member.check(layout)

    def cost(self, layout: FeatureLayout) -> float:
        return sum(member.cost(layout) + layout.classes for member in self.members)


@stored("plurality")
@dataclass(frozen=True, eq=False)
class Plurality(Mean):
    """Each class's share of the weighted votes. The voters' probabilities break a tie."""

    def ballot(self, shares: np.ndarray) -> np.ndarray:
        ballots = shares * np.float32(_TIE_BREAK)
        ballots[np.arange(len(shares)), shares.argmax(axis=1)] += 1 - _TIE_BREAK
        return ballots


@stored("pool")
@dataclass(frozen=True, eq=False)
class Pool(Mean):
    """The product of the members' probabilities, each to the power of its weight."""

    def probabilities(self, rows: Rows) -> np.ndarray:
        return softmax(self.scores(rows))

    def scores(self, rows: Rows) -> np.ndarray:
        total = np.zeros((len(rows), rows.layout.classes), np.float32)
        for member, weight in zip(self.members, self.weights, strict=True):
            total += scores_of(member.probabilities(rows)) * np.float32(weight)
        return total


@stored("constant")
@dataclass(frozen=True, eq=False)
class Constant(Model):
    """The training rows' own vote, for where they are too few or too alike to learn from."""

    shares: Floats  # [class]

    @classmethod
    def of(cls, rows: Rows) -> "Constant":
        weights = rows.class_weights()
        return cls((weights / weights.sum()).astype(np.float32))

    def probabilities(self, rows: Rows) -> np.ndarray:
        return np.tile(self.shares, (len(rows), 1))

    def check(self, layout: FeatureLayout) -> None:
        require(len(self.shares) == layout.classes and are_shares(self.shares), "a constant is malformed")

    def cost(self, layout: FeatureLayout) -> float:
        return layout.classes
