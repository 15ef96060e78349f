"""What a search optimises. To add a criterion, list it in CRITERIA."""

from collections.abc import Callable
from dataclasses import dataclass

import numpy as np

from arbtree import metrics
from arbtree.data.rows import Rows

Metric = Callable[[np.ndarray, np.ndarray, np.ndarray], float]  # of labels, probabilities and weights
Losses = Callable[[Rows, np.ndarray], np.ndarray]  # [row], whose mean is the loss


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


def _weighed(losses: np.ndarray, weights: np.ndarray) -> np.ndarray:
    return losses * (weights / weights.mean())


def _brier(rows: Rows, probabilities: np.ndarray) -> np.ndarray:
    return _weighed(metrics.squared_errors(rows.labels, probabilities), rows.weights)


def _balanced_brier(rows: Rows, probabilities: np.ndarray) -> np.ndarray:
    balanced = rows.weights / rows.class_weights()[rows.labels]
    return _weighed(metrics.squared_errors(rows.labels, probabilities), balanced)


def _log_losses(rows: Rows, probabilities: np.ndarray) -> np.ndarray:
    return _weighed(metrics.log_losses(rows.labels, probabilities), rows.weights)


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
