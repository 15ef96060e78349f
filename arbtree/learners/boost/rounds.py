"""The one boosting loop. A group's members divide the rows or the classes, and a lone one has both."""

from __future__ import annotations

from collections.abc import Callable
from dataclasses import dataclass
from typing import TYPE_CHECKING

import numpy as np

import native_kernels as kernels
from arbtree.codec import Bytes, Doubles, stored
from arbtree.collective import Group, kernel_allreduce, own_share
from arbtree.data.mapped import zeros
from arbtree.data.rows import Rows, blocks
from arbtree.data.seeds import derive_seed, uniform_hashes
from arbtree.errors import require
from arbtree.learners.boost.model import BoostedTrees
from arbtree.learners.numerics.scores import logs
from arbtree.learners.numerics.weights import ClassWeights
from arbtree.learners.recipe import Monitor

if TYPE_CHECKING:
    from native_kernels.trees.boosting import Gradients, RoundSettings, ScoredRows
    from native_kernels.trees.grower import Limits

_BATCH_BYTES = 1 << 28  # of the trees that grow in step, and so share their collectives


@dataclass(frozen=True, eq=False)
class Sampled:
    """One member's rows, as boosting weighs them."""

    rows: Rows
    classes: ClassWeights  # of all members' rows
    thinning: np.ndarray  # [class] taken out of the weights, and into the starting scores
    start: Callable[[Rows], np.ndarray]  # [row, class] scores, or [1, class] for all rows alike

    @property
    def total(self) -> float:
        return float((self.classes.totals / self.thinning).sum())

    def scored(self) -> ScoredRows:
        rows, size = self.rows, kernels.trees.ensemble.TILE
        count = -(-len(rows) // size)
        tiles = kernels.trees.ensemble.to_tiles(
            rows.packed, zeros((count, rows.layout.width, size), np.uint8)
        )
        labels, weights = zeros((count, size), np.int32), zeros((count, size), np.float32)
        scores = zeros((count, rows.layout.classes, size), np.float32)
        shifts, first = logs(self.thinning), 0
        for block in blocks(rows):
            own = slice(first, first + len(block))
            labels.reshape(-1)[own] = block.labels
            weights.reshape(-1)[own] = block.weights / self.classes.one_row / self.thinning[block.labels]
            padded = np.zeros((len(block) + -len(block) % size, rows.layout.classes), np.float32)
            padded[: len(block)] = self.start(block) - shifts
            tiled = padded.reshape(-1, size, rows.layout.classes).transpose(0, 2, 1)
            scores[first // size :][: len(tiled)] = tiled
            first += len(block)
        heaviest = float((self.classes.heaviest / self.thinning).max())
        return kernels.trees.boosting.ScoredRows(tiles, labels, weights, scores, heaviest)

    def gradients(self, outputs: np.ndarray, masses: np.ndarray) -> Gradients:
        padded = len(self.rows) + -len(self.rows) % kernels.trees.ensemble.TILE
        keys, first = zeros((padded,), np.uint32), 0
        for block in blocks(self.rows):
            keys[first : first + len(block)] = uniform_hashes(0, block.ids) * 2.0**32
            first += len(block)
        values, drawn = zeros((len(outputs), padded), np.float32), zeros((padded,), np.uint32)
        return kernels.trees.boosting.Gradients(self.rows.packed, keys, values, masses, outputs, drawn)


@stored("boosting rounds")
@dataclass(frozen=True, eq=False)
class _Checkpoint:
    nodes: Bytes  # [round, output, leaf] NODEs
    curve: Doubles  # before each of those rounds


@dataclass(frozen=True, eq=False)
class Boosting:
    """Every member of both groups calls `run`. At most one of the groups has several members."""

    training: Sampled
    validation: Sampled | None  # None to make all of `most_rounds`
    settings: RoundSettings
    limits: Limits
    most_rounds: int
    seed: int
    by_rows: Group  # whose members each hold some rows
    by_classes: Group  # whose members all hold the same rows, and each grow some classes' trees
    monitor: Monitor

    def run(self, priors: np.ndarray) -> tuple[BoostedTrees, int]:
        """The trees of the rounds that pay, and the number of those rounds."""
        boosting, packing = kernels.trees.boosting, self.training.rows.layout.packing
        present = np.flatnonzero(self.training.classes.rows).astype(np.int32)
        outputs = present if len(present) > 2 else present[1:]  # of two scores, one can stay as it is
        sums = np.zeros(len(outputs) + 1, np.int64)  # the gradients' masses, and the validation loss
        rows, gradients = self.training.scored(), self.training.gradients(outputs, sums[:-1])
        watched = self.validation and self.validation.scored()
        made, curve = self._restored(len(outputs))
        new, batches = self._joined(made), self._batches(len(outputs))
        stopping = _EarlyStopping(self.settings.rate, self.validation.total if self.validation else 1, curve)
        while len(outputs) and (len(made) < self.most_rounds or watched):
            trees = boosting.to_ensemble(new)
            boosting.advance(packing, trees, rows, gradients)
            sums[-1] = boosting.advance_loss(packing, trees, watched) if watched else 0
            self.by_rows.sum(sums)
            if watched and (stopping.is_due(sums[-1] * watched.heaviest / boosting.LOSS_UNIT)):
                break
            if len(made) == self.most_rounds:
                break
            new = np.zeros((len(outputs), self.limits.leaves), boosting.NODE)
            arguments = self.settings, self.limits, derive_seed(self.seed, "round", len(made))
            with kernel_allreduce(self.by_rows) as allreduce:
                boosting.grow_trees(packing, rows, gradients, *arguments, allreduce, batches, new)
            self.by_classes.sum(new.view(np.int64))
            made.append(new)
            self.monitor.after_round(
                len(made),
                curve[-1] if watched else None,
                lambda: _Checkpoint(self._joined(made).view(np.uint8).reshape(-1), np.array(curve, float)),
            )
        kept = stopping.best if watched else len(made)
        return BoostedTrees.of(priors, self._joined(made[:kept]), np.array(curve)), kept

    def _joined(self, rounds: list[np.ndarray]) -> np.ndarray:
        kind = kernels.trees.boosting.NODE
        return np.concatenate([np.zeros((0, self.limits.leaves), kind), *rounds], dtype=kind)

    def _batches(self, outputs: int) -> np.ndarray:
        """Bounds among this member's outputs. Trees that need no sums grow one by one, in the cache."""
        layout, own = self.training.rows.layout, own_share(outputs, self.by_classes)
        sample = min(self.training.classes.count, self.settings.most_sample) / self.by_rows.size
        tree_bytes = 16 * self.limits.leaves * layout.bins + sample * (layout.width + 16)
        step = max(1, int(_BATCH_BYTES // tree_bytes)) if self.by_rows.needs_sums else 1
        return np.array([*own[::step], own.stop])

    def _restored(self, outputs: int) -> tuple[list[np.ndarray], list[float]]:
        """The rounds that an earlier run saved, and its learning curve."""
        layout = self.training.rows.layout

        def rounds_in(saved: _Checkpoint) -> np.ndarray:
            kind = kernels.trees.boosting.NODE
            require(len(saved.nodes) % (outputs * self.limits.leaves * kind.itemsize) == 0, "it is cut short")
            return saved.nodes.view(kind).reshape(-1, outputs, self.limits.leaves)

        def check(saved: _Checkpoint) -> None:
            nodes = self._joined([*rounds_in(saved)])
            BoostedTrees.of(np.zeros(layout.classes, np.float32), nodes, saved.curve).check(layout)

        saved = self.monitor.restore(_Checkpoint, check) if outputs else None
        return ([*rounds_in(saved)], saved.curve.tolist()) if saved else ([], [])


@dataclass
class _EarlyStopping:
    rate: float
    total: float  # the validation rows' weight
    curve: list[float]  # the mean loss after each number of rounds so far
    best: int = 0

    def __post_init__(self) -> None:
        for rounds in range(len(self.curve)):
            self._judge(rounds)

    def is_due(self, loss: float) -> bool:
        """Given the summed loss after one more round."""
        self.curve.append(loss / self.total)
        self._judge(rounds := len(self.curve) - 1)
        return rounds - self.best > 2 / self.rate + self.best / 8

    def _judge(self, rounds: int) -> None:
        worthwhile = max(1e-4 * self.curve[0], 0.02 / self.total)
        if self.curve[rounds] < self.curve[self.best] - worthwhile:
            self.best = rounds
