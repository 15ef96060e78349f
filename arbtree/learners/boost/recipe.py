"""Histogram gradient boosting on log loss."""

from __future__ import annotations

import itertools
import math
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace
from functools import partial
from typing import TYPE_CHECKING

import numpy as np

import native_kernels as kernels
from arbtree.codec import ByteTable, Floats, Ints, stored
from arbtree.data.feature_layout import FeatureLayout
from arbtree.data.parts import Parts
from arbtree.data.rows import Rows
from arbtree.data.seeds import derive_seed
from arbtree.data.splits.holdout import HoldOut, validation_share
from arbtree.errors import require
from arbtree.learners.checks import bounded
from arbtree.learners.cores import spread
from arbtree.learners.numerics.scores import logs, scores_of, softmax
from arbtree.learners.recipe import Corrector, Model, parameter
from arbtree.learners.trees.decision_tree import check_splits

if TYPE_CHECKING:
    from native_kernels.trees.boosting import Progress
    from native_kernels.trees.ensemble import Ensemble

MAX_LEAVES = 256
_MAX_ROUNDS = 3000
_REFIT_ROWS = 100_000  # up to here, the rows that chose the rounds are worth a second fit that includes them
_FEWEST_WATCHED = 15  # distinct rows; fewer say less about when to stop than a fixed count does
_AMPLY_WATCHED = 2000  # rows
_LEAST_SAMPLE = (4000, 200_000)  # rows
_MOST_SAMPLE = 400_000  # rows; on noisy millions, a larger one took up to three times as long for no gain
_GROWING_PART, _SCORING_PART = 40_000, 100_000  # rows times classes, which repay a hand-over to a thread
_MOST_PARTS = 32


@stored("boosted trees")
@dataclass(frozen=True, eq=False)
class BoostedTrees(Model):
    priors: Floats  # [class] the scores before any tree
    starts: Ints  # this and the rest are the kernels' Ensemble
    outputs: Ints
    leaf: Ints
    attribute: Ints
    members: ByteTable
    steps: Floats

    def probabilities(self, rows: Rows) -> np.ndarray:
        return softmax(self.add_to(np.zeros((len(rows), len(self.priors)), np.float32), rows))

    def add_to(self, scores: np.ndarray, rows: Rows) -> np.ndarray:
        trees = kernels.trees.ensemble.Ensemble(
            self.starts, self.outputs, self.leaf, self.attribute, self.members, self.steps
        )
        parts, sums = _parts(rows, _SCORING_PART), scores + self.priors
        pieces = list(zip(np.array_split(rows.packed, parts), np.array_split(sums, parts), strict=True))
        spread(
            lambda part: kernels.trees.ensemble.add_scores(rows.layout.packing, trees, *pieces[part]), parts
        )
        return sums

    def check(self, layout: FeatureLayout) -> None:
        fault = "the boosted trees are malformed"
        sizes: np.ndarray = np.diff(self.starts.astype(np.int64))
        require(len(self.starts) == len(self.outputs) + 1 and len(self.priors) == layout.classes, fault)
        require(self.starts[0] == 0 and ((sizes >= 0) & (sizes < MAX_LEAVES)).all(), fault)
        require(self.starts[-1] == len(self.leaf) == len(self.steps) - len(self.outputs), fault)
        require(((self.outputs >= 0) & (self.outputs < layout.classes)).all(), fault)
        require(bounded(self.priors, self.steps), fault)
        places = np.arange(len(self.leaf)) - self.starts[:-1].repeat(sizes)
        check_splits(layout, self.leaf, self.attribute, self.members, places)

    def cost(self, layout: FeatureLayout) -> float:
        return 0.3 * len(self.outputs) + 0.015 * len(self.leaf) + 0.3 * layout.width


@stored("corrected")
@dataclass(frozen=True, eq=False)
class Corrected(Model):
    """Trees that add to the logarithms of another model's probabilities."""

    base: Model
    trees: BoostedTrees

    def probabilities(self, rows: Rows) -> np.ndarray:
        return softmax(self.trees.add_to(scores_of(self.base.probabilities(rows)), rows))

    def check(self, layout: FeatureLayout) -> None:
        self.base.check(layout)
        self.trees.check(layout)

    def cost(self, layout: FeatureLayout) -> float:
        return self.base.cost(layout) + self.trees.cost(layout)


@dataclass(frozen=True)
class Boost(Corrector):
    """Gradient-boosted trees, stopped early on held-out rows."""

    name = "boost"
    takes_millions = True
    reads_numbers = False

    rounds: int | None = parameter(None, "exactly so many rounds; by default stop early", int, (1, 100_000))
    leaves: int = parameter(31, "the most leaves in a tree", int, (2, MAX_LEAVES), (4, 128))
    rate: float = parameter(0.1, "the share of each tree's step that is taken", float, (1e-4, 1), (0.03, 0.3))
    min_leaf: int | None = parameter(
        None,
        "about the fewest rows in a leaf; by default 20, or fewer on small data and where they are decisive",
        int,
        (1, 10**9),
        (2, 60),
    )
    l2: float | None = parameter(
        None,
        "the penalty on a leaf's squared step; by default 1, or more for rare events",
        float,
        (0, 1e9),
        (0.01, 30.0),
    )
    sampling: float = parameter(
        0.5,
        "a tree sees every row with this error, and a share of those with less; 0 for all",
        float,
        (0, 10),
    )

    def fit(self, rows: Rows, seed: int) -> BoostedTrees:
        if self.rounds:
            return self.fit_watching(rows, rows[:0], seed)
        share = validation_share(len(rows))
        counts = []
        for turn in range(_hold_outs(rows, share)):
            held = HoldOut.of(Parts.of(rows), derive_seed(seed, "stopping") + turn, share).holds(rows)
            learned = rows[~held]
            priors = _priors(learned)
            made = self._rounds_to_keep(learned, priors, rows[held], priors, seed)
            if len(rows) > _REFIT_ROWS:
                return _assemble(priors, made)
            counts.append(len(made))
        rounds = max(round(sum(counts) / len(counts) * (1 + share / 2)), 10)
        return replace(self, rounds=rounds, l2=self._penalty(learned)).fit(rows, seed)

    def fit_watching(self, rows: Rows, held_out: Rows, seed: int) -> BoostedTrees:
        priors = _priors(rows)
        return _assemble(priors, self._rounds_to_keep(rows, priors, held_out, priors, seed))

    def correct(self, base: Model, rows: Rows, held_out: Rows, seed: int) -> Model:
        scores, held_scores = (scores_of(base.probabilities(part)) for part in (rows, held_out))
        made = self._rounds_to_keep(rows, scores, held_out, held_scores, seed)
        return Corrected(base, _assemble(np.zeros(rows.layout.classes, np.float32), made)) if made else base

    def cost(self, layout: FeatureLayout, rows: int) -> float:
        trees = (self.rounds or 40 / self.rate) * (layout.classes if layout.classes > 2 else 1)
        leaves = min(self.leaves, 1 + rows / 20)
        return trees * (
            1e-9 * rows * (2 + layout.width / layout.classes) + 2e-9 * leaves * (layout.bins + 500)
        )

    def _penalty(self, rows: Rows) -> float:
        """Among rare events a leaf's hessian is tiny and its step wild. Damping pays, given more rounds."""
        if self.l2 is not None or self.rounds:
            return 1.0 if self.l2 is None else self.l2
        counts = np.bincount(rows.labels, rows.counts())
        events = counts.sum() - counts.max()
        return float(np.clip(events / 100, 1, 100)) if events < 0.02 * counts.sum() else 1.0

    def _rounds(self, rows: Rows, scores: np.ndarray, seed: int) -> Iterator[Ensemble]:
        """The trees of each round, without end unless there is only one class."""
        packing, present = rows.layout.packing, np.flatnonzero(rows.class_weights()).astype(np.int32)
        outputs = present if len(present) > 2 else present[1:]  # of two scores, one can stay as it is
        min_leaf = self.min_leaf or int(np.clip(len(rows) // 25, 1, 20))
        least_gradient = self.min_leaf or min_leaf / 5  # a row's is at most 1
        least_sample = np.clip(len(rows) / 5, *_LEAST_SAMPLE)  # less would save little beside scoring
        samples = self.sampling, least_sample, _MOST_SAMPLE if self.sampling else math.inf
        numbers = self.rate, self._penalty(rows), least_gradient, min_leaf, *samples
        settings = kernels.trees.boosting.RoundSettings(self.leaves, *map(float, numbers))
        progress, trees = _progress(rows, scores, len(outputs)), _join([])
        grow = partial(kernels.trees.boosting.grow_round, packing, rows.packed, progress, outputs, settings)
        parts = min(len(outputs), _parts(rows, _GROWING_PART))
        for index in itertools.count() if len(outputs) else ():
            spread(
                partial(kernels.trees.boosting.advance, packing, trees, progress, outputs),
                len(progress.masses),
            )
            trees = _join(spread(partial(grow, derive_seed(seed, "round", index), parts), parts))
            yield trees

    def _rounds_to_keep(
        self, rows: Rows, scores: np.ndarray, held_out: Rows, held_scores: np.ndarray, seed: int
    ) -> list[Ensemble]:
        """Starting scores are [row, class], or [class] for all rows alike."""
        recipe, thinning = replace(self, l2=self._penalty(rows)), _thinning(rows)
        rows, held_out = (part.weighted(part.weights / thinning[part.labels]) for part in (rows, held_out))
        scores, held_scores = (start - logs(thinning)[0] for start in (scores, held_scores))
        rounds = recipe._rounds(rows, scores, seed)
        if self.rounds or len(np.unique(held_out.ungrouped().units)) < _FEWEST_WATCHED:
            return list(itertools.islice(rounds, self.rounds or math.ceil(4 / self.rate)))
        packing, progress = rows.layout.packing, _progress(held_out, held_scores, 0)

        def loss_after(trees: Ensemble) -> float:
            advance = partial(kernels.trees.boosting.advance_loss, packing, trees, progress)
            return math.fsum(spread(advance, len(progress.masses)))

        made: list[Ensemble] = []
        best, least_loss = 0, loss_after(_join([]))
        worthwhile = max(1e-4 * least_loss, 0.02)
        for trees in itertools.islice(rounds, _MAX_ROUNDS):
            made.append(trees)
            if (loss := loss_after(trees)) < least_loss - worthwhile:
                best, least_loss = len(made), loss
            if len(made) - best > 2 / self.rate + best / 8:
                break
        return made[:best]


def _hold_outs(rows: Rows, share: float) -> int:
    """Skewed weights make a hold-out worth fewer rows (Kish's effective size), so it takes several."""
    weights = rows.counts() / _thinning(rows)[rows.labels]
    effective = weights.sum() ** 2 / (weights**2).sum()
    return int(np.clip(min(len(rows), _AMPLY_WATCHED / share) / effective, 1, 1 / share))


def _thinning(rows: Rows) -> np.ndarray:
    """[class] the weight that nearly all its rows have at least, as when it was sampled and weighted up.

    Taking it out of the weights and into the starting scores aims at the same model, with far less noise.
    """
    least = np.ones(rows.layout.classes)
    if rows.weights.min() < rows.weights.max():
        counts = rows.counts()
        for label in np.unique(rows.labels):
            least[label] = np.quantile(counts[rows.labels == label], 0.02)
    return np.maximum(least, 1)  # a few light rows are no sign of sampling


def _priors(rows: Rows) -> np.ndarray:
    counts = np.bincount(rows.labels, rows.counts(), rows.layout.classes) + 0.01
    return logs(counts / counts.sum())[0]


def _progress(rows: Rows, scores: np.ndarray, outputs: int) -> Progress:
    tiles = kernels.trees.ensemble.to_tiles(rows.packed)
    count, _, size = tiles.shape

    def tiled(values: np.ndarray, kind: type) -> np.ndarray:
        padded = np.zeros((count * size, *values.shape[1:]), kind)
        padded[: len(rows)] = values
        return padded.reshape(count, size, *values.shape[1:])

    by_class = np.empty((count, rows.layout.classes, size), np.float32)
    by_class[:] = scores[:, None] if scores.ndim == 1 else tiled(scores, np.float32).transpose(0, 2, 1)
    labels, weights = tiled(rows.labels, np.int32), tiled(rows.counts(), np.float32)
    errors = np.empty((outputs, count, size), np.float32)
    masses = np.empty((_parts(rows, _SCORING_PART), outputs, size), np.float32)
    return kernels.trees.boosting.Progress(tiles, labels, weights, by_class, errors, masses)


def _parts(rows: Rows, least: int) -> int:
    return min(max(1, len(rows) * rows.layout.classes // least), _MOST_PARTS)


def _join(rounds: Sequence[Ensemble]) -> Ensemble:
    if len(rounds) == 1:
        return rounds[0]
    ints = np.empty(0, np.int32)
    none = (ints, ints, ints, np.empty((0, 32), np.uint8), np.empty(0, np.float32))
    starts = np.cumsum(np.concatenate([[0], *(np.diff(trees.starts) for trees in rounds)]), dtype=np.int32)
    parts = zip(none, *(trees[1:] for trees in rounds), strict=True)
    return kernels.trees.ensemble.Ensemble(starts, *map(np.concatenate, parts))


def _assemble(priors: np.ndarray, rounds: Sequence[Ensemble]) -> BoostedTrees:
    return BoostedTrees(priors, *_join(rounds))
