"""The probabilities from which `scan` calls a site, chosen on rows that training sets aside.

It stands outside the tree, so it holds for every learner and merge rule.
"""

from collections.abc import Iterator
from dataclasses import dataclass, replace

import numpy as np

from arbtree.cluster.communicator import Communicator
from arbtree.codec import stored
from arbtree.data.genome.windows import (
    ACCEPTOR,
    CLASSES,
    DONOR,
    NEITHER,
    is_site_schema,
    labels_in,
    possible_classes,
)
from arbtree.data.rows import Rows, Shards
from arbtree.data.schema import Schema
from arbtree.data.seeds import derive_seed
from arbtree.data.splits.holdout import HoldOut
from arbtree.errors import require
from arbtree.learners.recipe import Model
from arbtree.metrics import Curve
from arbtree.tree.filtered import filtered, own_shards, parts_of

_SHARE = 0.04
_MOST_ROWS = 2_000_000
_LEAST_ROWS = 2000  # smaller data can spare none
_LEAST_SITES = 5  # to choose a threshold by


@stored("cutoff")
@dataclass(frozen=True)
class Cutoff:
    """The threshold with the best F1 for a class, and what it gave on the held-out rows."""

    label: str
    probability: float = 0.5
    sites: int = 0  # true ones among those rows; 0 where they were too few to measure by
    precision: float = 0.0
    recall: float = 0.0

    def __post_init__(self) -> None:
        shares = self.probability, self.precision, self.recall
        require(all(0 <= share <= 1 for share in shares), "a threshold is out of range")

    @classmethod
    def best(cls, label: str, true: np.ndarray, scores: np.ndarray, weights: np.ndarray) -> "Cutoff":
        """The best threshold lies just above a false site, so one more is counted than reaches it.

        Without that, a sample of heavy false sites promises far more precision than a genome gives.
        """
        if true.sum() < _LEAST_SITES or true.all():
            return cls(label)
        curve = Curve.of(true, scores, weights)
        curve = replace(curve, alarms=curve.alarms + weights[~true].mean())
        at = np.argmax(curve.hits / (curve.hits + curve.alarms + curve.total))
        figures = float(curve.precision[at]), float(curve.recall[at])
        return cls(label, min(float(curve.thresholds[at]), 1.0), int(true.sum()), *figures)


UNMEASURED = Cutoff(CLASSES[DONOR]), Cutoff(CLASSES[ACCEPTOR])


def are_sites(rows: Rows, schema: Schema) -> bool:
    return is_site_schema(schema) and NEITHER not in possible_classes(rows)


@dataclass(frozen=True)
class SetAside:
    """All ranks make each call. Rows that are no splice-site windows are all learned from."""

    shards: Shards
    schema: Schema
    comm: Communicator
    holdout: HoldOut | None  # None where the rows are no splice-site windows

    @classmethod
    def of(cls, shards: Shards, schema: Schema, seed: int, comm: Communicator) -> "SetAside":
        strays = (not are_sites(shards.read(shard), schema) for shard in own_shards(shards, comm))
        if not is_site_schema(schema) or comm.allreduce(sum(strays)):
            return cls(shards, schema, comm, None)
        rows = sum(shards.sizes)
        share = min(_SHARE, _MOST_ROWS / rows) if rows >= _LEAST_ROWS else 0
        return cls(
            shards, schema, comm, HoldOut.of(parts_of(shards, comm), derive_seed(seed, "cutoffs"), share)
        )

    def rest(self) -> Shards:
        if not (holdout := self.holdout):
            return self.shards
        return filtered(self.shards, lambda rows: ~holdout.holds(rows), self.comm)

    def cutoffs(self, model: Model | None) -> tuple[Cutoff, ...]:
        """The leader gives the model, and gets the answer."""
        if not self.holdout:
            return ()
        scored = self.comm.reduce(
            tuple(self._scored(self.comm.broadcast(model), self.holdout)), tuple.__add__
        )
        if scored is None:
            return ()
        kinds, *columns = map(np.concatenate, zip(*scored, strict=True))
        return tuple(
            Cutoff.best(CLASSES[kind], *(column[kinds == kind] for column in columns))
            for kind in (DONOR, ACCEPTOR)
        )

    def _scored(self, model: Model, holdout: HoldOut) -> Iterator[tuple[np.ndarray, ...]]:
        """For each own shard: what each held-out row could be, whether it is, its score and its weight."""
        for rows in map(self.shards.read, own_shards(self.shards, self.comm)):
            held = rows[holdout.holds(rows)]
            kinds = possible_classes(held)
            labels = labels_in(self.schema)[kinds]
            scores = model.probabilities(held)[np.arange(len(held)), labels]
            yield kinds, held.labels == labels, scores, held.weights
