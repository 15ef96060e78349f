"""How well probabilities fit labels. A figure that the rows do not define is NaN.

Throughout, `labels` and `weights` are [row], and `probabilities` is [row, class].
"""

import math
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from decimal import ROUND_FLOOR, Decimal

import numpy as np

RARE = 0.01  # a class with a smaller share of the weight makes accuracy meaningless
_LEAST_PROBABILITY = np.finfo(float).eps  # bounds a row's log loss at 36


def accuracy(labels: np.ndarray, probabilities: np.ndarray, weights: np.ndarray) -> float:
    return _ratio(weights[probabilities.argmax(axis=1) == labels].sum(), weights.sum())


def balanced_accuracy(labels: np.ndarray, probabilities: np.ndarray, weights: np.ndarray) -> float:
    """The mean recall of the classes that occur."""
    found = np.bincount(labels, weights * (probabilities.argmax(axis=1) == labels))
    present = np.bincount(labels, weights)
    recalls = found[present > 0] / present[present > 0]
    return _ratio(recalls.sum(), len(recalls))


def log_losses(labels: np.ndarray, probabilities: np.ndarray) -> np.ndarray:
    """[row], in nats."""
    return -np.log(np.maximum(probabilities[np.arange(len(labels)), labels], _LEAST_PROBABILITY))


def squared_errors(labels: np.ndarray, probabilities: np.ndarray) -> np.ndarray:
    """[row], summed over the classes."""
    own = probabilities[np.arange(len(labels)), labels]
    return (np.einsum("rc,rc->r", probabilities, probabilities) - 2 * own + 1).clip(0)


def log_loss(labels: np.ndarray, probabilities: np.ndarray, weights: np.ndarray) -> float:
    return _ratio((weights * log_losses(labels, probabilities)).sum(), weights.sum())


def average_precision(labels: np.ndarray, probabilities: np.ndarray, weights: np.ndarray) -> float:
    """The mean over the classes that occur, but for the largest, which is the background."""
    curves = _curves(labels, probabilities, weights, background=np.bincount(labels, weights, 1).argmax())
    return _mean([curve.average_precision for curve in curves])


def roc_auc(labels: np.ndarray, probabilities: np.ndarray, weights: np.ndarray) -> float:
    """The mean over the classes that occur, each against the rest. Two classes have the same."""
    background = 0 if probabilities.shape[1] == 2 else None
    return _mean([curve.roc_auc for curve in _curves(labels, probabilities, weights, background)])


def _curves(
    labels: np.ndarray, probabilities: np.ndarray, weights: np.ndarray, background: np.intp | int | None
) -> Iterator["Curve"]:
    for label in np.flatnonzero(np.bincount(labels, weights)):
        if label != background:
            yield Curve.of(labels == label, probabilities[:, label], weights)


def _mean(figures: Sequence[float]) -> float:
    return _ratio(sum(figures), len(figures))


def confusion(labels: np.ndarray, probabilities: np.ndarray, weights: np.ndarray) -> np.ndarray:
    """[true class, predicted class] weights."""
    classes = probabilities.shape[1]
    cells = labels.astype(np.int64) * classes + probabilities.argmax(axis=1)
    return np.bincount(cells, weights, classes * classes).reshape(classes, classes)


def rare_classes(class_weights: np.ndarray) -> np.ndarray:
    """[class] flags of those that occur, but with under 1% of the weight."""
    return (class_weights > 0) & (class_weights < RARE * class_weights.sum())


@dataclass(frozen=True, eq=False)
class Curve:
    """One class against the rest, at each score that a row of the class has, from the highest down."""

    thresholds: np.ndarray
    true_positives: np.ndarray  # weight of the class's rows that reach the threshold
    false_positives: np.ndarray  # weight of the other rows that reach it
    false_positives_above: np.ndarray  # and of those that pass it
    negatives: float  # weight of all other rows

    @classmethod
    def of(cls, positive: np.ndarray, scores: np.ndarray, weights: np.ndarray) -> "Curve":
        """`positive` flags the rows of the class."""
        own, own_tail = _ranked(scores[positive], weights[positive])
        other, other_tail = _ranked(scores[~positive], weights[~positive])
        firsts = np.flatnonzero(np.diff(own, prepend=-np.inf))
        thresholds = own[firsts]
        reach, above = other.searchsorted(thresholds, "left"), other.searchsorted(thresholds, "right")
        return cls(
            thresholds[::-1],
            own_tail[firsts[::-1]],
            other_tail[reach[::-1]],
            other_tail[above[::-1]],
            other_tail[0],
        )

    @property
    def total(self) -> float:
        """Weight of the class."""
        return self.true_positives[-1] if len(self.true_positives) else 0.0

    @property
    def precision(self) -> np.ndarray:
        return self.true_positives / (self.true_positives + self.false_positives)

    @property
    def recall(self) -> np.ndarray:
        return self.true_positives / self.total

    @property
    def average_precision(self) -> float:
        return _ratio((self._gains * self.precision).sum(), self.total)

    @property
    def roc_auc(self) -> float:
        """The chance that a row of the class outscores another row; a tie counts half."""
        beaten = self.negatives - (self.false_positives + self.false_positives_above) / 2
        return _ratio((self._gains * beaten).sum(), self.total * self.negatives)

    @property
    def top_k_accuracy(self) -> float:
        """The class's share of the k best-scored rows, where it has k rows. Tied rows share their places."""
        if not self.total:
            return math.nan
        last = (self.true_positives + self.false_positives).searchsorted(self.total)  # which fills k places
        before = self.true_positives[last - 1] if last else 0.0
        taken = (
            before + self.false_positives_above[last],
            self.true_positives[last] + self.false_positives[last],
        )
        return _ratio(np.interp(self.total, taken, (before, self.true_positives[last])), self.total)

    @property
    def _gains(self) -> np.ndarray:
        return np.diff(self.true_positives, prepend=0)


@dataclass(frozen=True, eq=False)
class Calibration:
    """One class against the rest, in ten bins of its probability. Empty bins are left out."""

    predicted: np.ndarray  # [bin] the mean probability
    observed: np.ndarray  # the class's share of the bin
    shares: np.ndarray  # the bin's share of all rows

    @classmethod
    def of(cls, positive: np.ndarray, scores: np.ndarray, weights: np.ndarray) -> "Calibration":
        bins = np.linspace(0, 1, 11)[1:-1].searchsorted(scores)
        totals = np.bincount(bins, weights)
        sums = (np.bincount(bins, weights * values)[totals > 0] for values in (scores, positive, 1))
        predicted, observed, sizes = sums
        return cls(predicted / sizes, observed / sizes, sizes / sizes.sum())


@dataclass(frozen=True)
class OperatingPoint:
    """What comes of predicting a class wherever its probability reaches a threshold."""

    threshold: float
    flagged: int  # rows
    precision: float
    recall: float


def operating_points(positive: np.ndarray, scores: np.ndarray, weights: np.ndarray) -> list[OperatingPoint]:
    """For each twentieth of the recall, from the highest threshold down. Thresholds are short to type."""

    def rounded_down(score: float) -> float:
        """To three significant digits of its distance from 0 or 1, but six digits at most."""
        margin = Decimal(max(1 - score, 1e-4) if score > 0.5 else score)
        return float(Decimal(score).quantize(Decimal(10) ** (margin.adjusted() - 2), ROUND_FLOOR))

    def at(threshold: float) -> OperatingPoint:
        flagged = scores >= np.float64(threshold)
        found = weights[flagged & positive].sum()
        return OperatingPoint(
            threshold, int(flagged.sum()), _ratio(found, weights[flagged].sum()), _ratio(found, curve.total)
        )

    curve = Curve.of(positive, scores, weights)
    reached = curve.thresholds[curve.recall.searchsorted(np.arange(1, 21) / 20)]
    return [*map(at, dict.fromkeys(map(rounded_down, reached.tolist())))]


def _ranked(scores: np.ndarray, weights: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """The scores in rising order, and [row + 1] the weight from each place to the end."""
    if len(weights) and weights.min() == weights.max():  # a plain sort is several times faster than argsort
        return np.sort(scores), np.arange(len(scores), -1.0, -1.0) * weights[0]
    order = scores.argsort()
    return scores[order], np.append(weights[order[::-1]].cumsum()[::-1], 0.0)


def _ratio(part: float, whole: float) -> float:
    return float(part / whole) if whole else math.nan


@dataclass(frozen=True)
class ClassScores:
    rows: int
    precision: float
    recall: float
    average_precision: float
    roc_auc: float
    top_k_accuracy: float


@dataclass(frozen=True, eq=False)
class Scores:
    rows: int
    accuracy: float
    balanced_accuracy: float
    log_loss: float
    confusion: np.ndarray
    per_class: tuple[ClassScores, ...]

    @classmethod
    def of(cls, labels: np.ndarray, probabilities: np.ndarray, weights: np.ndarray) -> "Scores":
        matrix = confusion(labels, probabilities, weights)

        def of_class(label: int) -> ClassScores:
            positive, right = labels == label, matrix[label, label]
            curve = Curve.of(positive, probabilities[:, label], weights)
            precision, recall = _ratio(right, matrix[:, label].sum()), _ratio(right, matrix[label].sum())
            ranking = curve.average_precision, curve.roc_auc, curve.top_k_accuracy
            return ClassScores(int(positive.sum()), precision, recall, *ranking)

        per_class = tuple(map(of_class, range(len(matrix))))
        recalls = [scores.recall for scores in per_class if scores.rows]
        overall = _ratio(matrix.trace(), matrix.sum()), _ratio(sum(recalls), len(recalls))
        return cls(len(labels), *overall, log_loss(labels, probabilities, weights), matrix, per_class)
