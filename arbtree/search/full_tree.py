"""Fitting a recipe on all rows, by all ranks, after a search on a sample.

A kernel cannot be interrupted. So the fit has a thread of its own, which is left behind if time runs out.
"""

import threading
from concurrent.futures import Future, wait
from dataclasses import dataclass
from typing import TYPE_CHECKING, cast

import numpy as np

from arbtree.cluster.communicator import Communicator
from arbtree.cluster.shutdown import start_thread
from arbtree.data.rows import Rows, Shards
from arbtree.data.schema import Schema
from arbtree.data.store import ShardFolder
from arbtree.learners.notation import parse_recipe
from arbtree.learners.recipe import Model
from arbtree.search.budget import Budget
from arbtree.search.execution.workers import POLL_SECONDS
from arbtree.search.splits import SearchSplits
from arbtree.splicing.thresholds import SiteHoldOut
from arbtree.training.checkpoints import Checkpoints
from arbtree.training.job import ThresholdTuner, TrainingJob
from arbtree.tree.filtered import filtered
from arbtree.tree.grow import leaf_a_shard
from arbtree.tree.settings import TreeSettings
from arbtree.tree.trained import Threshold, TrainedTree

if TYPE_CHECKING:
    from arbtree.cluster.mpi import MpiTransport

_BUSY, _DONE, _LATE = b"b", b"d", b"l"


class StoppedError(Exception):
    """Raised on all ranks alike. Messages may be left half sent, so they must send no more."""


@dataclass(frozen=True)
class _NoThresholds:
    shards: Shards

    def training_shards(self) -> Shards:
        return self.shards

    def thresholds(self, model: Model | None) -> tuple[Threshold, ...]:
        return ()


def grow_full_tree(
    recipe: str, shards: ShardFolder, splits: SearchSplits, comm: Communicator, budget: Budget
) -> TrainedTree | None:
    """Called by all ranks. As `train --learner` would, but for the rows that the result is to be judged on.

    The leader gets it, unless it does not fit in memory.
    """
    tree, stopped = Future[TrainedTree | None](), threading.Event()
    tested = splits.rows[(splits.folds >= 0) & (splits.folds < len(splits.tests))]

    def is_untested(rows: Rows) -> np.ndarray:
        return ~(np.isin(rows.ids, tested.ids) | np.isin(rows.units, tested.units))

    def without_tested(whole: Shards, schema: Schema, seed: int, ranks: Communicator) -> ThresholdTuner:
        rest = filtered(whole, is_untested, ranks)
        return SiteHoldOut.of(rest, schema, seed, ranks) or _NoThresholds(rest)

    def go_on(*_: object) -> None:
        if stopped.is_set():
            raise StoppedError

    def grow() -> None:
        try:
            settings = TreeSettings(parse_recipe(recipe), seed=splits.seed)
            job = TrainingJob(
                shards, leaf_a_shard, settings, Checkpoints(), False, tuner_of=without_tested, on_round=go_on
            )
            result = job.run(comm, go_on) if job.fits(comm) else None
            tree.set_result(result.tree if result else None)
        except Exception as error:
            tree.set_exception(error)

    start_thread(grow)
    while (states := _states(_state(tree, budget), comm)) != {_DONE}:
        if _LATE in states:
            stopped.set()
            raise StoppedError
    return tree.result()


def _state(tree: Future[TrainedTree | None], budget: Budget) -> bytes:
    if wait([tree], POLL_SECONDS).done:
        tree.result()  # a failure ends all ranks
        return _DONE
    return _LATE if budget.interrupted.is_set() or budget.left_at_most() <= 0 else _BUSY


def _states(own: bytes, comm: Communicator) -> set[bytes]:
    """The states of all ranks. A collective call cannot be confused with the tree's own messages."""
    return set(cast("MpiTransport", comm.transport).exchange(own)) if comm.transport else {own}
