"""What a tree scores on a fold, and the means over the folds."""

import math
import operator
import statistics
from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from itertools import chain

import numpy as np

from arbtree import metrics
from arbtree.cluster.communicator import Communicator
from arbtree.codec import FloatTable, Ints, Longs, stored
from arbtree.data.rows import Shards, batches, concatenate
from arbtree.learners.recipe import Model
from arbtree.tree.filtered import own_shards
from arbtree.tree.trained import Outline

MEANS = ("accuracy", "balanced_accuracy", "log_loss", "average_precision", "roc_auc")  # from `metrics`


@stored("fold predictions")
@dataclass(frozen=True, eq=False)
class Predictions:
    ids: Longs
    labels: Ints
    probabilities: FloatTable


@stored("fold score")
@dataclass(frozen=True)
class Score:
    accuracy: float
    balanced_accuracy: float
    log_loss: float
    average_precision: float
    largest_arbiter_share: float  # of the training rows
    rows: int  # that were scored
    seconds: float
    accuracy_sd: float = math.nan  # over the folds
    roc_auc: float = math.nan
    predictions: tuple[Predictions, ...] = ()  # of each fold, where they are kept

    @classmethod
    def of(cls, scored: Sequence[np.ndarray], outline: Outline, seconds: float, keep: bool) -> "Score":
        labels, probabilities, weights, ids = scored
        return cls(
            **{name: getattr(metrics, name)(labels, probabilities, weights) for name in MEANS},
            predictions=(Predictions(ids, labels, probabilities.astype(np.float32)),) if keep else (),
            largest_arbiter_share=outline.largest_arbiter_set / outline.rows,
            rows=len(labels),
            seconds=seconds,
        )

    @classmethod
    def over(cls, folds: Sequence["Score"]) -> "Score":
        """Each fold counts alike, so the rows of an array job average to the same figures."""
        accuracies = [fold.accuracy for fold in folds]
        return cls(
            **{name: _mean(getattr(fold, name) for fold in folds) for name in MEANS},
            largest_arbiter_share=max(fold.largest_arbiter_share for fold in folds),
            rows=sum(fold.rows for fold in folds),
            seconds=sum(fold.seconds for fold in folds),
            accuracy_sd=statistics.stdev(accuracies) if len(folds) > 1 else math.nan,
            predictions=tuple(chain.from_iterable(fold.predictions for fold in folds)),
        )


def classified(model: Model, test: Shards, comm: Communicator) -> list[np.ndarray]:
    """Labels, probabilities, weights and ids, on the leader. Each rank classifies its own shards."""
    filled = [shard for shard in own_shards(test, comm) if test.sizes[shard]]
    pieces = (concatenate([test.read(shard) for shard in batch]) for batch in batches(test, filled))
    own = tuple((rows.labels, model.probabilities(rows), rows.weights, rows.ids) for rows in pieces)
    return [np.concatenate(column) for column in zip(*comm.reduce(own, operator.add) or (), strict=True)]


def _mean(figures: Iterable[float]) -> float:
    """Of the folds that define the figure."""
    defined = [figure for figure in figures if not math.isnan(figure)]
    return statistics.fmean(defined) if defined else math.nan
