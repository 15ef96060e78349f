"""Chan and Stolfo's selection rules and their rule of arbitration."""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

from arbtree.codec import stored
from arbtree.data.feature_layout import FeatureLayout
from arbtree.data.rows import Rows
from arbtree.errors import require
from arbtree.learners.recipe import Model

NO_MAJORITY = -1


def majority(predictions: Sequence[np.ndarray]) -> np.ndarray:
    """The class that more than half of the classifiers give each row. Of two, both must."""
    middle = np.sort(predictions, axis=0)[len(predictions) // 2]
    return np.where(2 * (np.array(predictions) == middle).sum(axis=0) > len(predictions), middle, NO_MAJORITY)


def different(predictions: Sequence[np.ndarray], labels: np.ndarray) -> np.ndarray:
    """The rows on which the classifiers disagree."""
    return majority(predictions) == NO_MAJORITY


def different_incorrect(predictions: Sequence[np.ndarray], labels: np.ndarray) -> np.ndarray:
    """The rows on which they disagree, or agree and are wrong."""
    return majority(predictions) != labels


@stored("arbitration")
@dataclass(frozen=True, eq=False)
class Arbitration(Model):
    """The children's majority where there is one, else the arbiter's answer, else the first child's.

    The probabilities are the mean of those children who gave the answer, and the arbiter's if none did.
    """

    children: tuple[Model, ...]
    arbiter: Model | None

    def classify(self, rows: Rows) -> np.ndarray:
        """The paper's rule for two children, which needs no probabilities. Growing a tree is mostly this."""
        if len(self.children) > 2 or not self.arbiter:
            return super().classify(rows)
        answers, first = self.arbiter.classify(rows), self.children[0].classify(rows)
        if len(disputed := np.flatnonzero(first != answers)):
            seconded = disputed[self.children[1].classify(rows[disputed]) == first[disputed]]
            answers[seconded] = first[seconded]
        return answers

    def probabilities(self, rows: Rows) -> np.ndarray:
        fallback = (self.arbiter or self.children[0]).probabilities(rows)
        answers, count = fallback.argmax(axis=1), len(self.children)
        votes = np.zeros(fallback.shape, np.int32)  # for classes other than the fallback's
        undecided, heard = np.arange(len(rows)), []
        for index, child in enumerate(self.children):
            shares = child.probabilities(rows if index == 0 else rows[undecided])
            chosen = shares.argmax(axis=1)
            heard.append((undecided, chosen, shares))
            votes[undecided, chosen] += chosen != answers[undecided]
            # A child is asked only where its vote could still overturn the fallback.
            undecided = undecided[2 * (votes[undecided].max(axis=1) + count - index - 1) > count]
            if len(undecided) == 0:
                break
        answers[undecided] = votes[undecided].argmax(axis=1)

        sums, voices = np.zeros_like(fallback), np.zeros((len(rows), 1), np.float32)
        for asked, chosen, shares in heard:
            agree = chosen == answers[asked]
            sums[asked[agree]] += shares[agree]
            voices[asked[agree]] += 1
        return np.divide(sums, voices, out=fallback, where=voices > 0)

    def check(self, layout: FeatureLayout) -> None:
        require(len(self.children) >= 2, "an arbiter has nothing to arbitrate")
        for model in self._members():
            model.check(layout)

    def cost(self, layout: FeatureLayout) -> float:
        return sum(model.cost(layout) for model in self._members()) + 20 * len(self.children)

    def _members(self) -> tuple[Model, ...]:
        return (*self.children, self.arbiter) if self.arbiter else self.children
