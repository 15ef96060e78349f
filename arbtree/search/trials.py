"""A recipe on its way through an exam, and how its answers are marked."""

import math
from collections.abc import Sequence
from dataclasses import dataclass, field

import numpy as np

from arbtree.learners.recipe import Recipe
from arbtree.search.criteria import Criterion
from arbtree.search.exam import Exam
from arbtree.search.jobs import Answer
from arbtree.search.parts import parts

EQUAL = 0.1  # standard errors within which two losses count as the same
PLAIN = "boost"  # what `train` would use, and so what a search has to beat
_PAIRED = 0.5  # two recipes err on much the same rows, so their difference is about this much less noisy
_BITS_A_DOUBLING = 0.1  # of a fitted model's bytes


@dataclass(frozen=True)
class Loss:
    mean: float
    noise: float  # about the standard error of a difference from it

    def behind(self, other: "Loss") -> float:
        """In standard errors."""
        return (self.mean - other.mean) / other.noise


@dataclass(frozen=True)
class Mark:
    score: float  # μ − α·σ, or for a loss μ + α·σ
    mean: float
    deviation: float


@dataclass(frozen=True)
class Scorer:
    """Marks [fold][row, class] probabilities for the first folds of an exam."""

    exam: Exam
    criterion: Criterion

    def loss(self, folds: Sequence[np.ndarray]) -> Loss:
        losses = self._losses(folds)
        return Loss(float(losses.mean()), _PAIRED * math.hypot(losses.std(), 0.01) / math.sqrt(len(losses)))

    def beats(self, folds: Sequence[np.ndarray], others: Sequence[np.ndarray]) -> bool:
        """Whether the loss is less by more than a standard error of the difference, row by row."""
        gains = self._losses(others) - self._losses(folds)
        return bool(gains.mean() > gains.std() / math.sqrt(len(gains)))

    def mark(self, folds: Sequence[np.ndarray]) -> Mark:
        rows, shares = self.exam.tested[len(folds) - 1], np.concatenate(folds)
        places = self.exam.parts(len(folds))
        mean, deviation = _spread(
            [self.criterion.metric(rows.labels[part], shares[part], rows.weights[part]) for part in places]
        )
        return Mark(self.criterion.score(mean, deviation), mean, deviation)

    def audit(self, folds: Sequence[np.ndarray]) -> float:
        """The mean result of the folds' models on the audit's rows."""
        rows = self.exam.audit
        return _spread([self.criterion.metric(rows.labels, shares, rows.weights) for shares in folds])[0]

    def _losses(self, folds: Sequence[np.ndarray]) -> np.ndarray:
        return self.criterion.losses(self.exam.tested[len(folds) - 1], np.concatenate(folds))


def _spread(values: Sequence[float]) -> tuple[float, float]:
    defined = np.array([value for value in values if not math.isnan(value)] or [math.nan])
    return float(defined.mean()), float(defined.std())


@dataclass(eq=False)
class Trial:
    recipe: Recipe
    pinned: frozenset[str] = frozenset()  # parameters that its scheme sets
    step: int = 0  # its next, as a place in Exam.steps
    pace: float = 1.0  # seconds taken for each second declared: first predicted, then measured
    length: int = 1000  # bytes of its fitted model: likewise
    novelties: Sequence[str] = ()  # the parts that it adds to the best recipe with its classifier
    losses: dict[int, Loss] = field(default_factory=dict)  # by step, on all rows tested so far
    answers: dict[int, Answer] = field(default_factory=dict)  # the latest for each fold
    mark: Mark = Mark(math.nan, math.nan, math.nan)
    started: bool = False

    def __post_init__(self) -> None:
        self.name = str(self.recipe)
        self._bits = sum(1 if part.role == "classifier" else 0.25 for part in parts(self.recipe))

    @property
    def description(self) -> float:
        """The L of Levin's complexity, in bits: what it takes to state the recipe and its fitted model."""
        return self._bits + _BITS_A_DOUBLING * math.log2(self.length)

    @property
    def loss(self) -> Loss:
        return self.losses[max(self.losses)]

    @property
    def standing(self) -> tuple[int, float]:
        """Less is better. Losses compare only over the same folds."""
        return -len(self.answers), self.loss.mean

    @property
    def tested(self) -> list[np.ndarray]:
        return [answer.tested for answer in self.answers.values()]

    def behind(self, other: "Trial") -> float:
        """In standard errors, at the last step that both have taken, or else where each stands."""
        if shared := self.losses.keys() & other.losses.keys():
            return self.losses[max(shared)].behind(other.losses[max(shared)])
        return self.loss.behind(other.loss)
