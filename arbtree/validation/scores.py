"""What a tree scores on a fold, and the means over the folds."""

import math
import operator
import statistics
from collections.abc import Iterable, Sequence
from dataclasses import dataclass

import numpy as np

from arbtree import metrics
from arbtree.cluster.communicator import Communicator
from arbtree.codec import stored
from arbtree.data.rows import Shards, batches, concatenate
from arbtree.learners.recipe import Model
from arbtree.tree.filtered import own_shards
from arbtree.tree.trained import Outline

MEANS = ("accuracy", "balanced_accuracy", "log_loss", "average_precision")  # each a function of `metrics`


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

    @classmethod
    def of(cls, scored: Sequence[np.ndarray], outline: Outline, seconds: float) -> "Score":
        return cls(
            **{name: getattr(metrics, name)(*scored) for name in MEANS},
            largest_arbiter_share=outline.largest_arbiter_set / outline.rows,
            rows=len(scored[0]),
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
        )


def classified(model: Model, test: Shards, comm: Communicator) -> list[np.ndarray]:
    """Labels, probabilities and weights, on the leader. Each rank classifies its own shards."""
    filled = [shard for shard in own_shards(test, comm) if test.sizes[shard]]
    pieces = (concatenate([test.read(shard) for shard in batch]) for batch in batches(test, filled))
    own = tuple((rows.labels, model.probabilities(rows), rows.weights) for rows in pieces)
    return [np.concatenate(column) for column in zip(*comm.reduce(own, operator.add) or (), strict=True)]


def _mean(figures: Iterable[float]) -> float:
    """Of the folds that define the figure."""
    defined = [figure for figure in figures if not math.isnan(figure)]
    return statistics.fmean(defined) if defined else math.nan
