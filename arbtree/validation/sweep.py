"""Cross-validation of many settings. A job is one fold of the settings that can share their leaves."""

import itertools
import math
import time
from collections.abc import Callable, Iterator, Sequence
from contextlib import AbstractContextManager, nullcontext
from dataclasses import dataclass, replace
from typing import Any

from arbtree.cluster.communicator import Communicator
from arbtree.cluster.threads import most_threads
from arbtree.cluster.trace import Trace
from arbtree.data.rows import Shards
from arbtree.data.store import ShardFolder
from arbtree.data.tables.reading import Sharding
from arbtree.training.checkpoints import Checkpoints
from arbtree.training.class_weights import ClassWeight
from arbtree.training.memory import MemoryLimit, MemoryPlan
from arbtree.training.preflight import dry_run
from arbtree.tree.grow import Growth, leaf_a_shard
from arbtree.tree.merges.rule import Merge, Subtree, Task
from arbtree.tree.settings import TreeSettings
from arbtree.validation.scores import Score, classified
from arbtree.validation.source import Source

Advance = Callable[[float], None]
Progress = Callable[[str, float], AbstractContextManager[Advance]]

_THREADED_ROWS = 10_000  # with fewer, threads spend their time waiting for the GIL
_MOST_THREADS = 16
_UNSEEN: AbstractContextManager[Advance] = nullcontext(lambda _: None)


@dataclass(frozen=True)
class Family:
    """Settings with the same learner and seed, on the same shards."""

    sharding: Sharding
    members: tuple[TreeSettings, ...]

    def __str__(self) -> str:
        return f"{self.members[0].learner} on {self.sharding.shards} shard{'s' * (self.sharding.shards != 1)}"


@dataclass(frozen=True)
class FoldPlan:
    folds: int
    repeats: int
    only: int | None = None  # the one fold to test on in each repeat, from 1
    keeps_predictions: bool = False
    class_weight: ClassWeight = ()  # of each fold's training rows

    def __iter__(self) -> Iterator[tuple[int, int]]:
        """Each repeat and fold, from 0."""
        return itertools.product(range(self.repeats), [self.only - 1] if self.only else range(self.folds))


@dataclass(frozen=True)
class _Job:
    number: int
    family: Family
    repeat: int
    fold: int


def threads_for(
    folder: ShardFolder, families: Sequence[Family], comm: Communicator, memory: int | None
) -> int:
    """How many ranks a lone process should play. Refuses a sweep with a tree that a rank cannot hold."""
    rows, allowed = sum(folder.sizes), MemoryLimit.of(comm, memory, comm.size)
    threads = 1 if rows < _THREADED_ROWS else min(most_threads(comm), _MOST_THREADS)
    for family in families:
        count = family.sharding.shards or len(folder.sizes)
        for settings in family.members:
            sizes = [math.ceil(rows / count)] * count
            plan = MemoryPlan(folder.schema.layout, settings, sizes, count, folder.manifest.minority)
            plan.check(allowed)
            threads = min(threads, plan.threads_within(allowed))
    return threads


@dataclass
class Sweep:
    """Every rank makes one, and goes through `results`."""

    source: Source
    families: Sequence[Family]
    splits: FoldPlan
    checkpoints: Checkpoints  # the leader's alone, with the scores of each finished job
    memory: int | None  # a rank's bytes, if the user has set them

    def __post_init__(self) -> None:
        self._team = comm = self.source.comm
        members = (member for family in self.families for member in family.members)
        dry_run(
            (member.for_schema(self.source.folder.schema) for member in members), self.source.folder, comm
        )
        pairs = enumerate(itertools.product(self.families, self.splits))
        self._jobs = [_Job(number, family, *split) for number, (family, split) in pairs]
        count = min(self.source.most_subcomms(), len(self._jobs))
        self._subcomms = [comm.among(comm.ranks[first::count]) for first in range(count)]
        earlier = self._jobs if comm.is_leader and self.checkpoints.exists() else []
        loaded = comm.broadcast(tuple(self.checkpoints.load(str(job.number), tuple) for job in earlier))
        self.done: dict[int, Sequence[Score]] = {at: scores for at, scores in enumerate(loaded) if scores}

    def results(self, progress: Progress) -> Iterator[tuple[Sharding, TreeSettings, Score]]:
        """In the families' order, each as soon as its folds are done. Only the leader gets any."""
        for sharding, dealt_alike in itertools.groupby(self._jobs, lambda job: job.family.sharding):
            with self.source.sharded(sharding) as shards:
                for family, group in itertools.groupby(dealt_alike, lambda job: job.family):
                    jobs = list(group)
                    due = [job for job in jobs if job.number not in self.done]
                    with progress(str(family), len(due)) if self._team.is_leader else _UNSEEN as advance:
                        self._run(due, shards, advance)
                    for place, settings in enumerate(family.members if self._team.is_leader else ()):
                        yield sharding, settings, Score.over([self.done[job.number][place] for job in jobs])

    def _run(self, jobs: Sequence[_Job], shards: Shards, advance: Advance) -> None:
        """Subcommunicators take turns. The leader does its own jobs before it waits for the others'."""
        comm = self._team
        for job in jobs:
            if comm.rank in (subcomm := self._subcomm(job)).ranks:
                scores = self._scores(job, shards, replace(subcomm, trace=_Untraced()))
                if comm.is_leader:
                    self._keep(job, scores)
                elif subcomm.is_leader:
                    comm.send(scores, comm.ranks[0])
            advance(1)
        for job in jobs:
            if comm.is_leader and job.number not in self.done:
                self._keep(job, comm.receive(self._subcomm(job).ranks[0]))

    def _subcomm(self, job: _Job) -> Communicator:
        return self._subcomms[job.number % len(self._subcomms)]

    def _keep(self, job: _Job, scores: Sequence[Score]) -> None:
        self.done[job.number] = scores
        self.checkpoints.save(str(job.number), scores)

    def _scores(self, job: _Job, shards: Shards, subcomm: Communicator) -> tuple[Score, ...]:
        """Of each of the family's members, on the leader."""
        folds = self.source.folds(self.splits.folds, job.family.sharding.seed, job.repeat)
        manifest = self.source.folder.manifest
        training, test = self.source.split(shards, folds, job.fold, subcomm)
        leaves: dict[Any, Subtree] = {}
        scores = []
        for member in job.family.members:
            start, settings = time.monotonic(), member.for_schema(manifest.schema)
            growth = Growth(
                training, manifest.schema.layout, leaf_a_shard(training), settings, subcomm, manifest.minority
            )
            growth.merge = _SharingLeaves(growth.merge, leaves)
            root = subcomm.broadcast(growth.grow())
            if scored := classified(root.model, test, subcomm):
                scores.append(
                    Score.of(scored, root.outline, time.monotonic() - start, self.splits.keeps_predictions)
                )
        return tuple(scores)


class _Untraced(Trace):
    """Nothing reads a sweep's spans, of which tiny shards would make thousands a second."""

    def span(self, *_: Any, **__: Any) -> Any:
        return nullcontext()


@dataclass(frozen=True)
class _SharingLeaves(Merge):
    """A merge rule that takes a leaf from an earlier tree of its job, if both make leaves the same way."""

    rule: Merge
    leaves: dict[Any, Subtree]

    @property
    def fits_arbiters(self) -> bool:  # type: ignore[override]
        return self.rule.fits_arbiters

    def leaf(self, task: Task) -> Subtree:
        key = type(self.rule).leaf, task.union.node
        if key not in self.leaves:
            self.leaves[key] = self.rule.leaf(task)
        return self.leaves[key]

    def join(self, task: Task, children: Sequence[Subtree]) -> Subtree:
        return self.rule.join(task, children)
