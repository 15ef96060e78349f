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
from arbtree.search.board import Board
from arbtree.search.cache import Cache
from arbtree.search.child import Stopwatch
from arbtree.search.criteria import default_criterion
from arbtree.search.engine import Search
from arbtree.search.exam import sample_of
from arbtree.search.hands import Workers
from arbtree.search.jobs import OVERRUN, Answer, Failure, Fitter, Job
from arbtree.search.knowledge import Knowledge
from arbtree.search.limits import Budget
from arbtree.search.openings import standard_lines
from arbtree.search.schedule import Schedule
from arbtree.search.trials import Scorer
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
class CpuLimits(Budget):
    jobs: list[Job] = field(default_factory=list)
    seconds: list[float] = field(default_factory=list)  # [job]

    def elapsed(self) -> float:
        return sum(self.seconds)


def timed_fit(fitter: Fitter, job: Job) -> tuple[Answer, float]:
    return timed(lambda: fitter.answer(job), _stopwatch.read)


def search_on_cpu_time(
    fitter: Fitter,
    knowledge: Knowledge,
    limits: CpuLimits,
    kind: type[Search] = Search,
    watch: Callable[[Search], None] = lambda _: None,
) -> Search:
    def hand(job: Job) -> Answer | Failure:
        answer, seconds = timed_fit(fitter, job)
        limits.jobs.append(job)
        limits.seconds.append(min(seconds, job.allowance))
        return replace(answer, seconds=seconds) if seconds <= job.allowance else OVERRUN

    exam = fitter.exam
    board = Board(Scorer(exam, default_criterion(exam.rows)), standard_lines(knowledge, exam))
    with closing(Workers([hand], Cache())) as hands:
        (search := kind(board, Schedule(board, limits, 1), hands, watch)).run()
    return search
