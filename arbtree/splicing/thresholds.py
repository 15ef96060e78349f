"""The probabilities from which `scan` calls a site, chosen on rows that training sets aside.

It stands outside the tree, so it holds for every learner and merge rule.
"""

from collections.abc import Iterator
from dataclasses import dataclass, replace

import numpy as np

from arbtree.cluster.communicator import Communicator
from arbtree.data.rows import Rows, Shards
from arbtree.data.schema import Schema
from arbtree.data.seeds import derive_seed
from arbtree.data.splits.holdout import HoldOut
from arbtree.learners.recipe import Model
from arbtree.metrics import Curve
from arbtree.splicing.windows import (
    ACCEPTOR,
    CLASSES,
    DONOR,
    NEITHER,
    confine_to_candidates,
    is_site_schema,
    labels_in,
    possible_classes,
)
from arbtree.tree.filtered import filtered, own_shards, parts_of
from arbtree.tree.trained import Threshold, TrainedTree

_SHARE = 0.04
_MOST_ROWS = 2_000_000
_LEAST_ROWS = 2000  # smaller data can spare none
_LEAST_SITES = 5  # to choose a threshold by


UNMEASURED = Threshold(CLASSES[DONOR]), Threshold(CLASSES[ACCEPTOR])


def best_threshold(label: str, true: np.ndarray, scores: np.ndarray, weights: np.ndarray) -> Threshold:
    """The one with the best F1. It lies just above a false site, so one more is counted than reaches it.

    Without that, a sample of heavy false sites promises far more precision than a genome gives.
    """
    if true.sum() < _LEAST_SITES or true.all():
        return Threshold(label)
    curve = Curve.of(true, scores, weights)
    curve = replace(curve, false_positives=curve.false_positives + weights[~true].mean())
    at = np.argmax(curve.true_positives / (curve.true_positives + curve.false_positives + curve.total))
    figures = float(curve.precision[at]), float(curve.recall[at])
    return Threshold(label, min(float(curve.thresholds[at]), 1.0), int(true.sum()), *figures)


def confined_probabilities(tree: TrainedTree, rows: Rows) -> np.ndarray:
    """[row, class]. A model of splice sites saw only GT and AG, so it never learned that they matter."""
    learned = tree.model.probabilities(rows)
    is_of_sites = tree.thresholds and is_site_schema(tree.schema)
    return confine_to_candidates(learned, rows, tree.schema) if is_of_sites else learned


def are_sites(rows: Rows, schema: Schema) -> bool:
    return is_site_schema(schema) and NEITHER not in possible_classes(rows)


@dataclass(frozen=True)
class SiteHoldOut:
    """The `ThresholdTuner` of splice-site windows. All ranks make each call."""

    shards: Shards
    schema: Schema
    comm: Communicator
    holdout: HoldOut

    @classmethod
    def of(cls, shards: Shards, schema: Schema, seed: int, comm: Communicator) -> "SiteHoldOut | None":
        """None where the rows are no splice-site windows."""
        others = (not are_sites(shards.read(shard), schema) for shard in own_shards(shards, comm))
        if not is_site_schema(schema) or comm.allreduce(sum(others)):
            return None
        rows = sum(shards.sizes)
        share = min(_SHARE, _MOST_ROWS / rows) if rows >= _LEAST_ROWS else 0
        return cls(
            shards, schema, comm, HoldOut.of(parts_of(shards, comm), derive_seed(seed, "cutoffs"), share)
        )

    def training_shards(self) -> Shards:
        return filtered(self.shards, lambda rows: ~self.holdout.holds(rows), self.comm)

    def thresholds(self, model: Model | None) -> tuple[Threshold, ...]:
        scored = self.comm.reduce(tuple(self._scored(self.comm.broadcast(model))), tuple.__add__)
        if scored is None:
            return ()
        kinds, *columns = map(np.concatenate, zip(*scored, strict=True))
        return tuple(
            best_threshold(CLASSES[kind], *(column[kinds == kind] for column in columns))
            for kind in (DONOR, ACCEPTOR)
        )

    def _scored(self, model: Model) -> Iterator[tuple[np.ndarray, ...]]:
        """For each own shard: what each held-out row could be, whether it is, its score and its weight."""
        for rows in map(self.shards.read, own_shards(self.shards, self.comm)):
            held = rows[self.holdout.holds(rows)]
            kinds = possible_classes(held)
            labels = labels_in(self.schema)[kinds]
            scores = model.probabilities(held)[np.arange(len(held)), labels]
            yield kinds, held.labels == labels, scores, held.weights
