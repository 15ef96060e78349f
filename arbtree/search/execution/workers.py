"""The workers that run jobs: a child process for each rank, or for each core of a single process.

A kernel cannot be interrupted, but a process can be killed.
"""

import functools
import logging
import os
import signal
import subprocess
import sys
import threading
import time
import warnings
from collections.abc import Callable, Iterator, Sequence
from concurrent.futures import Future, ThreadPoolExecutor
from contextlib import ExitStack, closing, contextmanager, suppress
from dataclasses import replace
from functools import partial
from multiprocessing import Pipe
from multiprocessing.connection import Connection
from pathlib import Path
from queue import LifoQueue
from typing import IO

from arbtree import codec
from arbtree.cluster.communicator import Communicator
from arbtree.cluster.resources import THREAD_VARIABLES, host_memory
from arbtree.cluster.shutdown import shielding_children
from arbtree.search.execution.cache import Cache
from arbtree.search.execution.jobs import CANCELLED, TIMED_OUT, Failure, Job, JobResult
from arbtree.search.splits import SearchSplits

POLL_SECONDS = 0.05  # seconds between a parent's looks at the clock
Worker = Callable[[Job], JobResult | Failure]

STOP_SECONDS = 2.0  # seconds that a job may still take after an interruption
_MOST_CHILDREN = 8  # of a lone process
_CHILD_BYTES, _COPIES = 400 << 20, 8  # a child needs about so much, and so many copies of the rows


class Child:
    """Runs a module that calls `work_for_parent`. A signal to the whole job leaves its parent to end it."""

    def __init__(self, module: str) -> None:
        self.pipe, far_end = Pipe()
        with far_end, shielding_children():
            self.process = subprocess.Popen(
                [sys.executable, "-P", "-m", module, str(far_end.fileno()), str(os.getpid())],
                stdin=subprocess.DEVNULL,
                stdout=subprocess.DEVNULL,
                stderr=subprocess.PIPE,
                errors="replace",
                env=os.environ | dict.fromkeys(THREAD_VARIABLES, "1"),
                pass_fds=[far_end.fileno()],
                start_new_session=True,
            )
        threading.Thread(target=_forward_log, args=[self.process.stderr], daemon=True).start()

    def cause_of_death(self) -> str:
        return f"its process ended with status {self.process.wait()}, perhaps for lack of memory"

    def close(self) -> None:
        self.process.kill()
        self.process.wait()
        self.pipe.close()


def _forward_log(notes: IO[str]) -> None:
    """Written straight to the terminal, a child's notes would tear the live leaderboard."""
    with notes:
        for text in notes:
            _log_once(text.rstrip())


@functools.lru_cache
def _log_once(text: str) -> None:
    logging.getLogger(__name__).info("%s", text)


def work_for_parent(work: Callable[[Connection], None]) -> None:
    descriptor, parent = map(int, sys.argv[1:])
    threading.Thread(target=_exit_with_parent, args=[parent], daemon=True).start()
    warnings.simplefilter("ignore")
    logging.basicConfig(format="%(message)s")
    logging.getLogger("native_kernels").setLevel(logging.INFO)
    with suppress(OSError):  # where memory runs out, Linux should end this process and not its rank
        Path("/proc/self/oom_score_adj").write_text("1000")
    with suppress(EOFError, OSError):
        work(Connection(descriptor))


def _exit_with_parent(parent: int) -> None:
    while os.getppid() == parent:
        time.sleep(0.2)
    os._exit(1)


class WorkerProcess:
    """Runs jobs in a child process, which is restarted whenever it dies or is killed."""

    _child: Child
    _has_splits: bool

    def __init__(self, splits: bytes, interrupted: threading.Event) -> None:
        self._splits, self._interrupted = splits, interrupted
        self._start()

    def run(self, job: Job) -> JobResult | Failure:
        deadline, child = time.monotonic() + job.timeout, self._child
        try:
            if not self._has_splits:
                child.pipe.send_bytes(self._splits)
                self._has_splits = True
            child.pipe.send_bytes(codec.encode(job))
            while not child.pipe.poll(POLL_SECONDS):
                if self._interrupted.is_set():
                    deadline = min(deadline, time.monotonic() + STOP_SECONDS)
                if time.monotonic() > deadline and not job.required:
                    return self._restart(CANCELLED)
            return codec.decode(child.pipe.recv_bytes())
        except (EOFError, OSError):
            timed_out = child.process.wait() == -signal.SIGPROF
            return self._restart(TIMED_OUT if timed_out else Failure(child.cause_of_death()))

    def close(self) -> None:
        self._child.close()

    def _restart(self, failure: Failure) -> Failure:
        self.close()
        self._start()
        return failure

    def _start(self) -> None:
        self._child, self._has_splits = Child("arbtree.search.execution.worker_main"), False


class Workers:
    """Gives each job to the next idle worker, unless the cache has its result."""

    def __init__(self, workers: Sequence[Worker], cache: Cache) -> None:
        self.count, self._cache = len(workers), cache
        self._threads = ThreadPoolExecutor(self.count)
        self._idle: LifoQueue[Worker] = LifoQueue()  # the worker that worked last has its kernels loaded
        for worker in reversed(workers):
            self._idle.put(worker)

    def submit(self, job: Job) -> Future[JobResult | Failure]:
        return self._threads.submit(self._run, job, time.monotonic() + job.timeout)

    def close(self) -> None:
        self._threads.shutdown(cancel_futures=True)

    def _run(self, job: Job, deadline: float) -> JobResult | Failure:
        if known := self._cache.find(job):
            return known
        if (left := deadline - time.monotonic()) <= 0 and not job.required:
            return CANCELLED
        worker = self._idle.get()
        try:
            outcome = worker(replace(job, timeout=left))
        finally:
            self._idle.put(worker)
        if isinstance(outcome, JobResult):
            self._cache.keep(job, outcome)
        return outcome


@contextmanager
def worker_pool(
    comm: Communicator, splits: SearchSplits, cache: Cache, interrupted: threading.Event
) -> Iterator[Workers]:
    """The leader's own child processes, and the other ranks, which are in `serve_jobs`."""
    encoded = codec.encode(splits)
    fitting_in_memory = max(host_memory() // (_COPIES * len(encoded) + _CHILD_BYTES), 1)
    own = min(comm.cores, _MOST_CHILDREN, fitting_in_memory) if comm.size == 1 else 1
    with ExitStack() as stack:
        processes = [stack.enter_context(closing(WorkerProcess(encoded, interrupted))) for _ in range(own)]
        others = [partial(_run_on_rank, comm, rank) for rank in comm.ranks[1:]]
        yield stack.enter_context(closing(Workers([*(process.run for process in processes), *others], cache)))
    for rank in comm.ranks[1:]:
        comm.send(None, rank)


def serve_jobs(comm: Communicator, splits: SearchSplits, interrupted: threading.Event) -> None:
    with closing(WorkerProcess(codec.encode(splits), interrupted)) as process:
        while (job := comm.receive(comm.ranks[0])) is not None:
            comm.send(process.run(job), comm.ranks[0])


def _run_on_rank(comm: Communicator, rank: int, job: Job) -> JobResult | Failure:
    comm.send(job, rank)
    return comm.receive(rank)
