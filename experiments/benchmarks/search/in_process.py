"""A search in this process, whose clock counts only the CPU time of fits, so that load matters little."""

import tempfile
import time
from collections.abc import Callable
from contextlib import closing, nullcontext
from dataclasses import dataclass, field, replace
from pathlib import Path

import sklearn.svm  # noqa: F401  (or the first fit of an SVM would be charged for it)
from numba.core import event

from arbtree.cluster.communicator import Communicator
from arbtree.data.rows import Rows
from arbtree.data.schema import Schema
from arbtree.data.store import ShardFolder
from arbtree.data.tables.reading import Reading, Sharding
from arbtree.data.tables.sharding import shard_tables
from arbtree.search.budget import Budget, Schedule
from arbtree.search.cache import Cache
from arbtree.search.engine import Search
from arbtree.search.evaluation import Scorer, default_criterion
from arbtree.search.generators import standard_generators
from arbtree.search.jobs import TIMED_OUT, Failure, Fitter, Job, JobResult
from arbtree.search.knowledge import Knowledge
from arbtree.search.splits import sample_of
from arbtree.search.state import SearchState
from arbtree.search.worker_main import Stopwatch
from arbtree.search.workers import Workers
from experiments.timing import timed

_LABELS = {"wine.arff": "class"}  # where the label is not the last column
_stopwatch = Stopwatch(time.process_time)
event.register("numba:compiler_lock", _stopwatch)


def read_table(table: Path) -> tuple[Schema, Rows]:
    with tempfile.TemporaryDirectory() as folder:
        reading = Reading(label=_LABELS.get(table.name))
        shard_tables([table], Path(folder), reading, Sharding(), lambda *_: nullcontext(lambda _: None))
        shards = ShardFolder(Path(folder))
        return shards.schema, sample_of(shards, 0, Communicator())


@dataclass(frozen=True)
class CpuBudget(Budget):
    jobs: list[Job] = field(default_factory=list)
    durations: list[float] = field(default_factory=list)  # [job]

    def elapsed(self) -> float:
        return sum(self.durations)


def timed_fit(fitter: Fitter, job: Job) -> tuple[JobResult, float]:
    return timed(lambda: fitter.run(job), _stopwatch.read)


def search_on_cpu_time(
    fitter: Fitter,
    knowledge: Knowledge,
    budget: CpuBudget,
    kind: type[Search] = Search,
    watch: Callable[[Search], None] = lambda _: None,
) -> Search:
    def worker(job: Job) -> JobResult | Failure:
        result, seconds = timed_fit(fitter, job)
        budget.jobs.append(job)
        budget.durations.append(min(seconds, job.cpu_timeout))
        return replace(result, seconds=seconds) if seconds <= job.cpu_timeout else TIMED_OUT

    splits = fitter.splits
    state = SearchState(
        Scorer(splits, default_criterion(splits.rows)), standard_generators(knowledge, splits)
    )
    with closing(Workers([worker], Cache())) as workers:
        (search := kind(state, Schedule(state, budget, 1), workers, watch)).run()
    return search
