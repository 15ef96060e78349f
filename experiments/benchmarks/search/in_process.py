"""A search in this process, on a clock of CPU time, so that the machine's load matters little."""

import tempfile
import time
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
from arbtree.learners.recipe import Model
from arbtree.search.budget import Budget, Schedule
from arbtree.search.contenders import Contender
from arbtree.search.criteria import criterion_for
from arbtree.search.engine import Search
from arbtree.search.evaluation import Scorer
from arbtree.search.execution.cache import Cache
from arbtree.search.execution.jobs import CANCELLED, TIMED_OUT, Failure, Fitter, Job, JobResult
from arbtree.search.execution.worker_main import Stopwatch
from arbtree.search.execution.workers import Workers
from arbtree.search.final import final_fits
from arbtree.search.generators import TrialGenerator
from arbtree.search.splits import SearchSplits, sample_of
from arbtree.search.state import SearchState
from experiments.timing import timed

SMALL_LOSS = 0.02  # nats that are added to a loss, since a ratio of tiny ones means little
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
    start: float = field(default_factory=_stopwatch.read)
    overruns: list[float] = field(default_factory=list)  # seconds after a job would have been killed

    def elapsed(self) -> float:
        return _stopwatch.read() - self.start - sum(self.overruns)


class _PatientWorkers(Workers):
    def _run(self, job: Job, deadline: float) -> JobResult | Failure:
        """Waiting for its turn on a busy machine does not count against a job."""
        return super()._run(job, time.monotonic() + job.timeout)


def timed_fit(fitter: Fitter, job: Job) -> JobResult:
    result, seconds = timed(lambda: fitter.run(job), _stopwatch.read)
    return replace(result, seconds=seconds)


def log_loss_scorer(splits: SearchSplits) -> Scorer:
    return Scorer(splits, criterion_for(splits.rows, (), "log-loss"))


def search_on_cpu_time(
    fitter: Fitter, generators: list[TrialGenerator], seconds: float, kind: type[Search] = Search
) -> tuple[Search, Contender, Model]:
    """The finished search, its winner, and the winner's model."""
    budget, state = CpuBudget(seconds), SearchState(log_loss_scorer(fitter.splits), generators)

    def worker(job: Job) -> JobResult | Failure:
        try:
            result = timed_fit(fitter, job)
        except Exception as error:
            return Failure(repr(error))
        if job.required or (overrun := (result.seconds or 0) - min(job.cpu_timeout, job.timeout)) <= 0:
            return result
        budget.overruns.append(overrun)
        return TIMED_OUT if job.cpu_timeout < job.timeout else CANCELLED

    with closing(_PatientWorkers([worker], Cache())) as workers:
        (search := kind(state, Schedule(state, budget, 1), workers)).run()
        members = final_fits(winner := state.leaderboard()[0], search.schedule, workers)
    return search, winner, winner.model({trial: its.model for trial, its in members.items()}, state.scorer)
