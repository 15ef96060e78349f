"""A training job: see that it can finish, then grow its tree on the ranks, or on one process's cores."""

from collections.abc import Callable, Sequence
from contextlib import nullcontext
from dataclasses import dataclass
from itertools import chain
from operator import add
from typing import Protocol

from arbtree.cluster.communicator import Communicator
from arbtree.cluster.threads import in_threads, most_threads
from arbtree.cluster.trace import Span
from arbtree.data.mapped import in_mapped_files
from arbtree.data.rows import ChangedShards, Rows, Shards
from arbtree.data.schema import Schema
from arbtree.data.store import ShardFolder
from arbtree.learners.recipe import Model, RoundReport
from arbtree.training.checkpoints import Checkpoints
from arbtree.training.class_weights import ClassWeight, class_weighting
from arbtree.training.local_shards import present_shards
from arbtree.training.memory import MemoryLimit, MemoryPlan
from arbtree.training.preflight import dry_run
from arbtree.training.timing import Timing
from arbtree.tree.filtered import copies_in, for_learning, parts_of, tied
from arbtree.tree.grow import Growth, Watcher
from arbtree.tree.merges.rule import Scope
from arbtree.tree.plan import Node
from arbtree.tree.settings import TreeSettings
from arbtree.tree.trained import Threshold, TrainedTree

_THREADED_ROWS = 4_000  # in a leaf; with fewer, threads spend their time waiting for the GIL


class ThresholdTuner(Protocol):
    """Holds rows out of training, and chooses the model's thresholds on them. All ranks make each call."""

    def training_shards(self) -> Shards: ...

    def thresholds(self, model: Model | None) -> tuple[Threshold, ...]:
        """The leader gives the model, and gets the answer."""


TunerFactory = Callable[[Shards, Schema, int, Communicator], ThresholdTuner | None]  # the int is the seed


@dataclass(frozen=True)
class TrainingResult:
    tree: TrainedTree
    timing: Timing
    critical_path: float
    scope: Scope
    spans: Sequence[Span]  # of all ranks, if the job is traced


@dataclass(frozen=True)
class TrainingJob:
    shards: ShardFolder
    leaves_of: Callable[[Shards], Sequence[Node]]
    settings: TreeSettings
    checkpoints: Checkpoints
    traced: bool
    memory: int | None = None  # a rank's bytes, if the user has set them
    tuner_of: TunerFactory = lambda *_: None
    validation: Rows | None = None  # in the shards' schema, and the same on every rank; never learned from
    class_weight: ClassWeight = ()
    on_round: RoundReport = lambda *_: None  # called on the leader

    def run(self, comm: Communicator, watch: Watcher) -> TrainingResult | None:
        """Called by all ranks. The leader gets the result."""
        plan, allowed = self._memory(comm)
        plan.check(allowed)
        plan.check_mapped_files(MemoryLimit.of(comm, None, plan.busy_ranks), comm.size)
        threads = min(most_threads(comm), plan.busy_ranks, plan.threads_within(allowed))
        rows = sum(plan.sizes) if plan.is_one_model else max(plan.sizes)
        storage = in_mapped_files if plan.needs_mapped_files(allowed, comm.size) else nullcontext

        def grow(rank: Communicator) -> TrainingResult | None:
            with storage():
                return self._grow(rank, watch if rank.is_leader else lambda *_: None)

        return in_threads(threads, grow) if threads > 1 and rows >= _THREADED_ROWS else grow(comm)

    def fits(self, comm: Communicator) -> bool:
        """Called by all ranks: whether every rank has the memory to run it."""
        plan, allowed = self._memory(comm)
        return not comm.allreduce(not plan.fits(allowed))

    def _memory(self, comm: Communicator) -> tuple[MemoryPlan, MemoryLimit]:
        shards, leaves = self.shards, len(self.leaves_of(self.shards))
        plan = MemoryPlan(shards.schema.layout, self.settings, shards.sizes, leaves, shards.manifest.minority)
        return plan, MemoryLimit.of(comm, self.memory, plan.busy_ranks)

    def _grow(self, comm: Communicator, watch: Watcher) -> TrainingResult | None:
        settings = self.settings.for_schema(schema := self.shards.schema)
        comm.trace.is_detailed = self.traced
        self._check_shards(comm)
        dry_run([settings], self.shards, comm)
        shards = for_learning(tied(self.shards, copies_in(self.shards, comm)), self.shards.manifest)
        tuner = self.tuner_of(shards, schema, settings.seed, comm)
        leaves = self.leaves_of(learned := tuner.training_shards() if tuner else shards)
        weighting = class_weighting(self.class_weight, parts_of(learned, comm), schema)
        growth = Growth(
            ChangedShards(learned, weighting),
            schema.layout,
            leaves,
            settings,
            comm,
            self.shards.manifest.minority,
            watch,
            self.checkpoints,
            None if self.validation is None else weighting(self.validation),
            self.on_round if comm.is_leader else lambda *_: None,
        )
        root, own = growth.grow(), tuple(comm.trace.spans)
        thresholds = tuner.thresholds(root.model if root else None) if tuner else ()
        timing, traces = comm.reduce(Timing.of(own), add), comm.gather(own if self.traced else ())
        if not (root and timing):
            return None
        names = str(self.settings.learner), str(self.settings.arbiter_in_force)
        merge = settings.merge if len(leaves) > 1 else "none"
        tree = TrainedTree(schema, *names, merge, settings.seed, root.model, root.outline, thresholds)
        return TrainingResult(
            tree, timing, timing.critical_path(growth.root), growth.scope, [*chain.from_iterable(traces)]
        )

    def _check_shards(self, comm: Communicator) -> None:
        """A damaged shard is found now, and not hours in. The time counts toward its leaf."""
        for shard in present_shards(self.shards, comm):
            comm.trace.node = Node(0, (shard,)).name
            with comm.trace.span("read", shard):
                self.shards.read(shard)
        comm.trace.node = ""
