"""The one boosting loop. A group's members divide the rows, the classes or the models; a lone one has all."""

from __future__ import annotations

import math
import zlib
from collections.abc import Sequence
from dataclasses import dataclass, field
from functools import cached_property, reduce
from itertools import permutations
from typing import TYPE_CHECKING

import numpy as np

import native_kernels as kernels
from arbtree.codec import Bytes, Doubles, Floats, stored
from arbtree.collective import Group, kernel_allreduce, own_share
from arbtree.data.mapped import is_mapping
from arbtree.data.rows import Rows
from arbtree.errors import require
from arbtree.learners.boost.model import BoostedTrees
from arbtree.learners.boost.weighting import Weighted
from arbtree.learners.numerics.scores import logs, scores_of
from arbtree.learners.recipe import Model, Monitor

if TYPE_CHECKING:
    from native_kernels.trees.boosting import RoundSettings
    from native_kernels.trees.grower import Limits

_BATCH_BYTES = 1 << 28  # of the trees that grow in step, and so share their collectives
_RACED_ROUNDS = 200  # before which a slow start says little
_STRIDE_CELLS, _LONGEST_STRIDE = 2_000_000, 32  # rows times classes, and rounds, in one call of the kernel


@stored("boosting scores")
@dataclass(frozen=True, eq=False)
class _Scores:
    """One member's."""

    rows: int  # a checksum of their ids
    rounds: int
    arrays: tuple[Floats, ...]


@dataclass(eq=False)
class Booster:
    """One model on its way. Every member of both groups makes each call; at most one group has several."""

    training: Weighted
    validation: Weighted  # with no rows where it does not stop early
    init: Model | None  # whose scores it starts from
    settings: RoundSettings
    limits: Limits
    signs: np.ndarray  # [attribute] int8, of the monotone constraints
    seed: int
    by_rows: Group  # see Fit
    by_classes: Group

    def __post_init__(self) -> None:
        present = np.flatnonzero(self.training.classes.rows).astype(np.int32)
        self.outputs = present if len(present) > 2 else present[1:]  # of two scores, one can stay as it is
        totals = self.training.classes.totals + 0.01
        self._priors = logs(totals / totals.sum())
        gradients = self.training.gradients(self.outputs, self.signs)
        self._state = self.training.scored(self._start), self.validation.scored(self._start), gradients
        self.resume(self._blank(0), None)

    @property
    def stride(self) -> int:
        """Rounds for one call of the kernel, which cannot be interrupted."""
        cells = self.training.classes.count * len(self.training.classes.rows)
        return max(1, min(_STRIDE_CELLS // cells, _LONGEST_STRIDE))

    def resume(self, nodes: np.ndarray, saved: _Scores | None) -> None:
        """Start from [round, output, leaf] NODEs. Saved scores of the same rows spare running those again."""
        self._made, self._pending, self._rounds = [nodes], nodes, len(nodes)
        if saved and saved.rounds <= len(nodes) and saved.rows == self._rows_checksum:
            for array, values in zip(self._sums_of_trees(), saved.arrays, strict=True):
                array.reshape(-1)[:] = values
            self._pending = nodes[saved.rounds :]

    def scores(self) -> _Scores:
        arrays = tuple(array.reshape(-1) for array in self._sums_of_trees())
        return _Scores(self._rows_checksum, self._rounds - len(self._pending), arrays)

    def grow(self, rounds: int) -> np.ndarray:
        """The validation rows' weighted sum of losses, before each of so many more rounds."""
        boosting, nodes, losses = kernels.trees.boosting, self._blank(rounds), np.zeros(rounds, np.int64)
        if len(self.outputs):
            with kernel_allreduce(self.by_rows) as by_rows, kernel_allreduce(self.by_classes) as by_classes:
                plan = self.settings, self.limits, boosting.Share(by_rows, by_classes, self._batches())
                packing, start = self.training.rows.layout.packing, (self.seed, self._rounds, self._pending)
                boosting.boost(packing, *self._state, *plan, *start, nodes, losses)
        self._made.append(nodes)
        self._pending, self._rounds = nodes[-1:], self._rounds + rounds
        return losses * (self._state[1].heaviest / boosting.LOSS_UNIT)

    def nodes(self) -> np.ndarray:
        """[round, output, leaf]."""
        return np.concatenate(self._made, dtype=kernels.trees.boosting.NODE)

    def trees(self, rounds: int) -> BoostedTrees:
        """Those of the first rounds."""
        priors = np.zeros_like(self._priors) if self.init else self._priors
        return BoostedTrees.of(priors[0], self.nodes()[:rounds].reshape(-1, self.limits.leaves))

    def _sums_of_trees(self) -> tuple[np.ndarray, ...]:
        """All that the kernel keeps of the rounds so far."""
        rows, watched, gradients = self._state
        return rows.scores, watched.scores, gradients.uses

    @cached_property
    def _rows_checksum(self) -> int:
        return zlib.crc32(self.validation.rows.ids.data, zlib.crc32(self.training.rows.ids.data))

    def _start(self, rows: Rows) -> np.ndarray:
        return scores_of(self.init.probabilities(rows)) if self.init and len(rows) else self._priors

    def _blank(self, rounds: int) -> np.ndarray:
        return np.zeros((rounds, len(self.outputs), self.limits.leaves), kernels.trees.boosting.NODE)

    def _batches(self) -> np.ndarray:
        """Bounds among this member's outputs. Trees that need no sums grow one by one, in the cache."""
        layout, own = self.training.rows.layout, own_share(len(self.outputs), self.by_classes)
        sample = min(self.training.classes.count, self.settings.most_sample) / self.by_rows.size
        tree_bytes = 16 * self.limits.leaves * layout.bins + sample * (layout.width + 16)
        step = max(1, int(_BATCH_BYTES // tree_bytes)) if self.by_rows.needs_sums else 1
        return np.array([*own[::step], own.stop])


@stored("boosting rounds")
@dataclass(frozen=True, eq=False)
class _Checkpoint:
    nodes: Bytes  # [round, output, leaf] NODEs
    curve: Doubles  # before each of those rounds


def boost_in_step(
    own: Sequence[tuple[int, Booster]], stoppings: Sequence[Stopping], by_models: Group, monitor: Monitor
) -> None:
    """Grow this member's boosters, each given with the place of its `Stopping`.

    All members' boosters of one `Stopping` stop together, by the sum of their losses. Only a fit of one
    booster may have a monitor that keeps checkpoints.
    """
    (_, first), *_ = own
    stride = by_models.broadcast(first.stride)
    stoppings[0].extend(_resume(first, monitor))
    while any(due := [min(stride, stopping.rounds_left) for stopping in stoppings]):
        losses = by_models.allreduce(tuple((at, booster.grow(due[at])) for at, booster in own if due[at]))
        for place in np.flatnonzero(due).tolist():
            summed = reduce(np.add, (loss for at, loss in losses if at == place))
            stoppings[place].extend(summed / stoppings[place].weight)
        for one, other in permutations(stoppings, 2):
            one.give_up_behind(other)
        last = max(stoppings, key=lambda stopping: len(stopping.curve))
        monitor.after_round(
            len(last.curve),
            last.curve[-1] if last.is_early else None,
            lambda: _Checkpoint(first.nodes().view(np.uint8).reshape(-1), np.array(stoppings[0].curve)),
            None if is_mapping() else first.scores,  # saving them takes a copy in memory
        )


def _resume(booster: Booster, monitor: Monitor) -> np.ndarray:
    """Give the booster the rounds that an earlier run saved, and return their learning curve."""
    layout, none = booster.training.rows.layout, booster.nodes()

    def check(saved: _Checkpoint) -> None:
        size = len(saved.curve) * math.prod(none.shape[1:]) * none.itemsize
        require(len(saved.nodes) == size, "it is cut short")
        trees = saved.nodes.view(none.dtype).reshape(-1, none.shape[2])
        BoostedTrees.of(np.zeros(layout.classes, np.float32), trees).check(layout)

    if not (saved := monitor.restore(_Checkpoint, check)):
        return np.empty(0)
    booster.resume(
        saved.nodes.view(none.dtype).reshape(len(saved.curve), *none.shape[1:]), monitor.restore_own(_Scores)
    )
    return saved.curve


@dataclass
class Stopping:
    """When to stop, by the learning curve."""

    most_rounds: int
    rate: float
    weight: float  # of the validation rows
    is_early: bool  # or else all of `most_rounds` are made
    curve: list[float] = field(default_factory=list)  # the mean loss after each number of rounds
    best: int = 0

    @property
    def rounds_left(self) -> int:
        """As far as is known now."""
        patience = 2 / self.rate + self.best / 8
        last = math.floor(self.best + patience) + 2 if self.is_early else self.most_rounds
        return min(last, self.most_rounds) - len(self.curve)

    def kept(self, is_averaged: bool) -> int:
        """A mean of models, like a model of more rows, bears more rounds than were best for each."""
        if not self.is_early:
            return self.most_rounds
        return min(self.best + self.best // 8 * is_averaged, self.most_rounds)

    def give_up_behind(self, rival: Stopping) -> None:
        """Stop, if a rival that is still learning had a lower loss after half as many rounds."""
        rounds = len(self.curve)
        is_race = self.is_early and rounds >= _RACED_ROUNDS and self.rounds_left and rival.rounds_left
        if is_race and self.curve[self.best] > rival.curve[rounds // 2]:
            self.most_rounds = rounds

    def extend(self, losses: np.ndarray) -> None:
        for loss in losses.tolist():
            self.curve.append(loss)
            if loss < self.curve[self.best] - max(1e-4 * self.curve[0], 0.02 / self.weight):
                self.best = len(self.curve) - 1
