"""The probabilities from which `scan` calls a site, and what to expect of them in another genome."""

import math
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace

import numpy as np

from arbtree.cluster.communicator import Communicator
from arbtree.data.rows import Rows, Shards
from arbtree.data.schema import Schema
from arbtree.data.seeds import derive_seed
from arbtree.data.splits.holdout import HoldOut
from arbtree.learners.recipe import Model
from arbtree.metrics import Curve
from arbtree.splicing.model import SiteModel
from arbtree.splicing.windows import (
    ACCEPTOR,
    CLASSES,
    DONOR,
    NEITHER,
    confine_to_candidates,
    is_site_schema,
    labels_in,
    pairs,
    possible_classes,
)
from arbtree.tree.filtered import filtered, own_shards, parts_of
from arbtree.tree.trained import Threshold, TrainedTree

_SHARE = 0.04
_MOST_ROWS = 2_000_000
_LEAST_ROWS = 2000  # smaller data can spare none
_LEAST_SITES = 5  # to choose a threshold by
_REGIONS, _LEAST_CALLS = 10, 10  # over which the spread of the precision is measured, and in each
_NORMAL_QUANTILE = 2.576  # for 99%, since the threshold was picked for its good figures
_LEAST_PAIRS = 100_000  # of both strands, for a signature
_UNLIKE = 0.13  # Karlin's δ*: most megabases of a human are within 0.07 of the whole; a fungus is at 0.2
_SIGNATURE_ROWS, _MOTIF_BASES = 5000, 4  # of a shard; and of a window, on each side of its middle


UNMEASURED = Threshold(CLASSES[DONOR]), Threshold(CLASSES[ACCEPTOR])


def best_threshold(
    label: str, true: np.ndarray, scores: np.ndarray, weights: np.ndarray, missed: int = 0
) -> Threshold:
    """The one with the best F1. `missed` counts further true sites, which no threshold would call.

    It lies just above a false site, so one more is counted than reaches it. Without that, a sample of heavy
    false sites promises far more precision than a genome gives.
    """
    if true.sum() < _LEAST_SITES:
        return Threshold(label)
    false_weight = weights[~true].mean() if not true.all() else weights.mean()
    curve = Curve.of(true, scores, weights)
    hits, total = curve.true_positives, curve.total + missed
    calls = hits + curve.false_positives + false_weight
    at = np.argmax(hits / (calls + total))
    called = true[scores >= curve.thresholds[at]]
    shares = np.array(_wilson_interval(called.sum(), len(called) + 1))  # of the rows, whatever their weights
    precisions = shares / (shares + (1 - shares) * false_weight / weights[true].mean())
    figures = float(hits[at] / calls[at]), float(hits[at] / total), tuple(precisions.tolist())
    return Threshold(label, min(float(curve.thresholds[at]), 1.0), int(true.sum()) + missed, *figures)


def threshold_over_regions(label: str, true: np.ndarray, scores: np.ndarray, sites: int) -> Threshold:
    """From the candidates that might be called, in the order of a genome that has so many true `sites`.

    Precision differs between regions far more than counting errors explain. So the calls are cut into runs,
    and the range is widened to Student's 95% prediction interval for the log-odds of one more.
    """
    from scipy.special import expit, stdtrit

    best = best_threshold(label, true, scores, np.ones(len(true)), sites - int(true.sum()))
    called = true[scores >= best.probability]
    if not best.positives or len(called) < _REGIONS * _LEAST_CALLS:
        return best
    odds = np.log([(run.sum() + 0.5) / (np.sum(~run) + 0.5) for run in np.array_split(called, _REGIONS)])
    half = stdtrit(_REGIONS - 1, 0.975) * odds.std(ddof=1) * math.sqrt(1 + 1 / _REGIONS)
    # Rounded, so that no system library decides a model's bytes.
    bounds = np.r_[best.precision_range, expit(odds.mean() + np.array([-half, half])).round(3)]
    return replace(best, precision_range=(float(bounds.min()), float(bounds.max())))


def _wilson_interval(hits: int, trials: int) -> tuple[float, float]:
    square = _NORMAL_QUANTILE**2
    half = _NORMAL_QUANTILE * math.sqrt(hits * (trials - hits) / trials + square / 4)
    return (hits + square / 2 - half) / (trials + square), (hits + square / 2 + half) / (trials + square)


def pair_counts(codes: np.ndarray) -> np.ndarray:
    """[base, next base] along the first axis of `codes`, on both strands."""
    counts = np.bincount(pairs(codes[:-1], codes[1:]).ravel(), minlength=25).reshape(5, 5)[1:, 1:]
    return counts + counts[::-1, ::-1].T


def signature(counts: np.ndarray) -> tuple[float, ...]:
    """Karlin's genomic signature: how much commoner each pair is than its bases make it. Empty if too few.

    It differs between species, and hardly between the parts of one genome.
    """
    if counts.sum() < _LEAST_PAIRS:
        return ()
    bases = counts.sum(axis=0) + 1.0
    return tuple((counts * bases.sum() / np.outer(bases, bases)).ravel().tolist())


def looks_unlike(counts: np.ndarray, thresholds: Sequence[Threshold]) -> bool:
    """Whether a genome with these `pair_counts` is far from all that a model learned from."""
    own = np.array(signature(counts))
    known = [each for threshold in thresholds for each in threshold.signatures if len(each) == len(own) > 0]
    return bool(known) and all(np.abs(own - each).mean() > _UNLIKE for each in known)


def confined_probabilities(tree: TrainedTree, rows: Rows) -> np.ndarray:
    """[row, class]. A model of splice sites saw only GT and AG, so it never learned that they matter."""
    learned = tree.model.probabilities(rows)
    is_of_sites = tree.thresholds and is_site_schema(tree.schema) and not isinstance(tree.model, SiteModel)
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
        counts, *parts = zip(*scored, strict=True)
        kinds, *columns = map(np.concatenate, parts)
        signatures, thresholds = tuple(filter(None, [signature(np.sum(counts, axis=0))])), []
        for kind in DONOR, ACCEPTOR:
            true, scores, weights = (column[kinds == kind] for column in columns)
            best = (
                Threshold(CLASSES[kind])
                if true.all()
                else best_threshold(CLASSES[kind], true, scores, weights)
            )
            base_rate = float(weights[true].sum() / weights.sum()) if best.positives else 0.0
            thresholds.append(replace(best, base_rate=base_rate, signatures=signatures))
        return tuple(thresholds)

    def _scored(self, model: Model) -> Iterator[tuple[np.ndarray, ...]]:
        """For each own shard: `pair_counts`, and the held-out rows' classes, truth, scores and weights."""
        for rows in map(self.shards.read, own_shards(self.shards, self.comm)):
            held = rows[self.holdout.holds(rows)]
            kinds = possible_classes(held)
            labels = labels_in(self.schema)[kinds]
            scores = model.probabilities(held)[np.arange(len(held)), labels]
            false = rows[np.flatnonzero(rows.labels == labels_in(self.schema)[NEITHER])[:_SIGNATURE_ROWS]]
            codes = rows.layout.unpack(false.packed)
            codes[max(len(codes) // 2 - _MOTIF_BASES, 0) : len(codes) // 2 + _MOTIF_BASES] = 0
            yield pair_counts(codes), kinds, held.labels == labels, scores, held.weights
