"""The criteria, the scorer that applies one, and a trial with its scores so far."""

import math
from collections.abc import Callable, Sequence
from dataclasses import dataclass, field

import numpy as np

from arbtree import metrics
from arbtree.data.rows import Rows
from arbtree.learners.recipe import Recipe
from arbtree.search.jobs import JobResult
from arbtree.search.schemes import parts
from arbtree.search.splits import SearchSplits

Metric = Callable[[np.ndarray, np.ndarray, np.ndarray], float]  # of labels, probabilities and weights
Losses = Callable[[Rows, np.ndarray], np.ndarray]  # [row], whose mean is the loss
EQUAL = 0.1  # standard errors within which two losses count as the same
DEFAULT_RECIPE = "boost"  # what `train` would use, and so what a search has to beat
_PAIRED = 0.5  # two recipes err on much the same rows, so their difference is about this much less noisy
_BITS_A_DOUBLING = 0.1  # of a fitted model's bytes


@dataclass(frozen=True)
class Criterion:
    """`μ − α·σ` of a metric over the folds, and a smooth loss that tells close recipes apart on few rows."""

    name: str
    metric: Metric
    sign: int  # 1 where more is better, -1 where less is
    losses: Losses
    alpha: float = 1.0

    def score(self, mean: float, deviation: float) -> float:
        return mean - self.sign * self.alpha * deviation


def _weighted(losses: np.ndarray, weights: np.ndarray) -> np.ndarray:
    return losses * (weights / weights.mean())


def _brier(rows: Rows, probabilities: np.ndarray) -> np.ndarray:
    return _weighted(metrics.squared_errors(rows.labels, probabilities), rows.weights)


def _balanced_brier(rows: Rows, probabilities: np.ndarray) -> np.ndarray:
    balanced = rows.weights / rows.class_weights()[rows.labels]
    return _weighted(metrics.squared_errors(rows.labels, probabilities), balanced)


def _log_losses(rows: Rows, probabilities: np.ndarray) -> np.ndarray:
    return _weighted(metrics.log_losses(rows.labels, probabilities), rows.weights)


CRITERIA = {
    criterion.name: criterion
    for criterion in (
        Criterion("accuracy", metrics.accuracy, 1, _brier),
        Criterion("balanced-accuracy", metrics.balanced_accuracy, 1, _balanced_brier),
        Criterion("log-loss", metrics.log_loss, -1, _log_losses),
        Criterion("average-precision", metrics.average_precision, 1, _log_losses),
    )
}


def default_criterion(rows: Rows) -> Criterion:
    return CRITERIA["log-loss" if metrics.rare_classes(rows.class_weights()).any() else "accuracy"]


@dataclass(frozen=True)
class Loss:
    mean: float
    standard_error: float  # about the standard error of a difference from it

    def behind(self, other: "Loss") -> float:
        """In standard errors."""
        return (self.mean - other.mean) / other.standard_error


@dataclass(frozen=True)
class CvScore:
    score: float  # μ − α·σ, or for a loss μ + α·σ
    mean: float
    deviation: float


@dataclass(frozen=True)
class Scorer:
    """Scores [fold][row, class] probabilities, which may be for the first few folds only."""

    splits: SearchSplits
    criterion: Criterion

    def loss(self, folds: Sequence[np.ndarray]) -> Loss:
        losses = self._losses(folds)
        return Loss(float(losses.mean()), _PAIRED * math.hypot(losses.std(), 0.01) / math.sqrt(len(losses)))

    def beats(self, folds: Sequence[np.ndarray], others: Sequence[np.ndarray]) -> bool:
        """Whether the loss is less by more than a standard error of the difference, row by row."""
        gains = self._losses(others) - self._losses(folds)
        return bool(gains.mean() > gains.std() / math.sqrt(len(gains)))

    def cv_score(self, folds: Sequence[np.ndarray]) -> CvScore:
        rows, shares = self.splits.tested[len(folds) - 1], np.concatenate(folds)
        places = self.splits.parts(len(folds))
        mean, deviation = _spread(
            [self.criterion.metric(rows.labels[part], shares[part], rows.weights[part]) for part in places]
        )
        return CvScore(self.criterion.score(mean, deviation), mean, deviation)

    def audit(self, folds: Sequence[np.ndarray]) -> float:
        """The mean result of the folds' models on the audit's rows."""
        rows = self.splits.audit
        return _spread([self.criterion.metric(rows.labels, shares, rows.weights) for shares in folds])[0]

    def _losses(self, folds: Sequence[np.ndarray]) -> np.ndarray:
        return self.criterion.losses(self.splits.tested[len(folds) - 1], np.concatenate(folds))


def _spread(values: Sequence[float]) -> tuple[float, float]:
    defined = np.array([value for value in values if not math.isnan(value)] or [math.nan])
    return float(defined.mean()), float(defined.std())


@dataclass(eq=False)
class Trial:
    """A recipe on its way through the steps."""

    recipe: Recipe
    pinned: frozenset[str] = frozenset()  # parameters that its scheme sets
    step: int = 0  # its next, as an index into `SearchSplits.steps`
    cost_factor: float = 1.0  # seconds taken for each second that `Recipe.cost` predicts
    model_bytes: int = 1000  # a guess until it has been fitted
    new_parts: Sequence[str] = ()  # the parts that it adds to the best recipe with its classifier
    losses: dict[int, Loss] = field(default_factory=dict)  # by step, on all rows tested so far
    results: dict[int, JobResult] = field(default_factory=dict)  # the latest for each fold
    cv: CvScore = CvScore(math.nan, math.nan, math.nan)
    started: bool = False

    def __post_init__(self) -> None:
        self.name = str(self.recipe)
        self._bits = sum(1 if part.role == "classifier" else 0.25 for part in parts(self.recipe))

    @property
    def description_length(self) -> float:
        """The L of Levin's complexity, in bits: what it takes to state the recipe and its fitted model."""
        return self._bits + _BITS_A_DOUBLING * math.log2(self.model_bytes)

    @property
    def loss(self) -> Loss:
        return self.losses[max(self.losses)]

    @property
    def sort_key(self) -> tuple[int, float]:
        """Less is better. Losses compare only over the same folds."""
        return -len(self.results), self.loss.mean

    @property
    def out_of_fold(self) -> list[np.ndarray]:
        return [result.test_probabilities for result in self.results.values()]

    def behind(self, other: "Trial") -> float:
        """In standard errors, at the last step that both have taken, or else where each stands."""
        if shared := self.losses.keys() & other.losses.keys():
            return self.losses[max(shared)].behind(other.losses[max(shared)])
        return self.loss.behind(other.loss)
