"""What a search optimises: a metric, a smooth loss that stands in for it, and the decisions that suit it."""

import math
import pkgutil
import runpy
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from functools import partial
from itertools import product

import numpy as np

from arbtree import metrics
from arbtree.data.rows import Rows
from arbtree.errors import UserError

Metric = Callable[[np.ndarray, np.ndarray, np.ndarray], float]  # of labels, probabilities and weights
Losses = Callable[[Rows, np.ndarray], np.ndarray]  # [row], whose weighted mean is the loss
Costs = Sequence[tuple[str, float]]  # by "true label:predicted label"
NAMES = ("accuracy", "balanced-accuracy", "log-loss", "average-precision", "roc-auc", "f1")


@dataclass(frozen=True, eq=False)
class Criterion:
    """`μ − α·σ` of a metric, and a loss for each row that tells close recipes apart on few rows."""

    name: str
    metric: Metric
    sign: int  # 1 where more is better, -1 where less is
    losses: Losses | None  # None where only the metric can tell
    gains: np.ndarray | None = None  # of each decision, where they are known; see `weighed`
    tunes_gains: bool = False  # where they are not, and so are searched for
    alpha: float = 1.0

    def score(self, mean: float, deviation: float) -> float:
        return mean - self.sign * self.alpha * deviation

    def weights(self, rows: Rows) -> np.ndarray:
        """[row] with a mean of 1. A row counts as much as is at stake in deciding it."""
        weights = rows.weights
        if self.gains is not None:
            stakes = self.gains if self.gains.ndim == 1 else self.gains.max(axis=1)
            weights = weights * (stakes / stakes.max() + 1e-12)[rows.labels]
        return weights / weights.mean()


def _brier(rows: Rows, probabilities: np.ndarray) -> np.ndarray:
    return metrics.squared_errors(rows.labels, probabilities)


def _log_losses(rows: Rows, probabilities: np.ndarray) -> np.ndarray:
    return metrics.log_losses(rows.labels, probabilities)


def _misranked(rows: Rows, probabilities: np.ndarray) -> np.ndarray:
    """DeLong's placements: the share of other classes' rows that outscore a row. Their mean is 1 − AUC."""
    losses, totals = np.zeros(len(rows)), rows.class_weights()
    for label in np.flatnonzero((totals > 0) & (totals < totals.sum())):
        scores, is_own = probabilities[:, label], rows.labels == label
        order = np.flatnonzero(~is_own)[np.argsort(scores[~is_own], kind="stable")]
        below = np.r_[0, rows.weights[order].cumsum()]
        beaten = sum(below[scores[order].searchsorted(scores[is_own], side)] for side in ("left", "right"))
        losses[is_own] = (1 - beaten / 2 / below[-1]) * totals.sum() / totals[label]
    return losses / np.count_nonzero(totals)


def _f1(counted: np.ndarray, labels: np.ndarray, probabilities: np.ndarray, weights: np.ndarray) -> float:
    """The mean over the `counted` classes that occur or are predicted."""
    confusion = metrics.confusion(labels, probabilities, weights)
    sizes = (confusion.sum(axis=0) + confusion.sum(axis=1))[counted]
    scores = 2 * confusion.diagonal()[counted][sizes > 0] / sizes[sizes > 0]
    return float(scores.mean()) if len(scores) else math.nan


def _mean_cost(
    table: np.ndarray, labels: np.ndarray, probabilities: np.ndarray, weights: np.ndarray
) -> float:
    return float(np.average(table[labels, probabilities.argmax(axis=1)], weights=weights))


def criterion_for(
    rows: Rows, classes: Sequence[str], name: str | None = None, costs: Costs = ()
) -> Criterion:
    """`name` is one of NAMES or a user's function. By default it goes by the classes' shares."""
    totals = rows.class_weights()
    if costs:
        return _of_costs(_cost_table(costs, classes))
    match name := name or ("log-loss" if metrics.rare_classes(totals).any() else "accuracy"):
        case "accuracy":
            return Criterion(name, metrics.accuracy, 1, _brier)
        case "balanced-accuracy":
            gains = totals[totals > 0].min() / np.where(totals > 0, totals, totals.max())
            return Criterion(name, metrics.balanced_accuracy, 1, _brier, gains)
        case "log-loss":
            return Criterion(name, metrics.log_loss, -1, _log_losses)
        case "average-precision":
            return Criterion(name, metrics.average_precision, 1, _log_losses)
        case "roc-auc":
            return Criterion(name, metrics.roc_auc, 1, _misranked)
        case "f1":
            counted = np.arange(len(totals)) != (totals.argmax() if len(totals) == 2 else -1)
            return Criterion(name, partial(_f1, counted), 1, _log_losses, tunes_gains=True)
    return Criterion(name, _users_metric(name, classes), 1, None, tunes_gains=True)


def _cost_table(costs: Costs, classes: Sequence[str]) -> np.ndarray:
    """[true class, predicted class]. An error costs 1 and a right answer 0, unless `costs` differ."""
    table = 1 - np.eye(len(classes))
    for pair, cost in costs:
        named = [(at, label) for at, label in enumerate(classes) if label in pair]
        cells = [(row, column) for (row, a), (column, b) in product(named, named) if pair == f"{a}:{b}"]
        if len(cells) != 1:
            examples = ", ".join(classes[:10])
            raise UserError(f"In --cost, {pair!r} must be TRUE:PREDICTED, two of the labels {examples}.")
        table[cells[0]] = cost
    return table


def _of_costs(table: np.ndarray) -> Criterion:
    """The decision with the least expected cost is the one that gains most against each class's worst."""
    gains = table.max(axis=1, keepdims=True) - table
    if not gains.any():
        raise UserError("With these costs, no answer is better than another. Check --cost.")
    is_diagonal = np.count_nonzero(gains) == np.count_nonzero(gains.diagonal())
    return Criterion(
        "cost", partial(_mean_cost, table), -1, _brier, gains.diagonal() if is_diagonal else gains
    )


def _users_metric(name: str, classes: Sequence[str]) -> Metric:
    source, _, attribute = name.rpartition(":")
    try:
        function = runpy.run_path(source)[attribute] if source.endswith(".py") else pkgutil.resolve_name(name)
    except Exception as error:
        raise UserError(f"Cannot load the criterion {name} ({error!r}). Check its name.") from error

    def metric(labels: np.ndarray, probabilities: np.ndarray, weights: np.ndarray) -> float:
        try:
            return float(function(labels.copy(), probabilities.copy(), weights.copy(), tuple(classes)))
        except Exception as error:
            raise UserError(
                f"The criterion {name} failed ({error!r}). It must take labels, probabilities, weights and "
                "classes, and return a number."
            ) from error

    return metric
