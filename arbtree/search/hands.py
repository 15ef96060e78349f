"""Where jobs run: in a child process for each core of a lone process, or for each rank."""

import signal
import threading
import time
from collections.abc import Callable, Iterator, Sequence
from concurrent.futures import Future, ThreadPoolExecutor
from contextlib import ExitStack, closing, contextmanager
from dataclasses import replace
from functools import partial
from queue import LifoQueue

from arbtree import codec
from arbtree.cluster.communicator import Communicator
from arbtree.cluster.ordered_map import serve
from arbtree.cluster.resources import host_memory
from arbtree.search.cache import Cache
from arbtree.search.exam import Exam
from arbtree.search.jobs import CUT_SHORT, OVERRUN, Answer, Failure, Job
from arbtree.search.process import GLANCE, Child

Hand = Callable[[Job], Answer | Failure]

LINGER = 2.0  # seconds that a job may still take after an interruption
_MOST_CHILDREN = 8  # of a lone process
_CHILD_BYTES, _COPIES = 400 << 20, 8  # a child needs about so much, and so many copies of the rows


class Runner:
    """A child process, started anew whenever a job has cost it its life."""

    _child: Child
    _has_exam: bool

    def __init__(self, exam: bytes, interrupted: threading.Event) -> None:
        self._exam, self._interrupted = exam, interrupted
        self._start()

    def run(self, job: Job) -> Answer | Failure:
        deadline, child = time.monotonic() + job.seconds, self._child
        try:
            if not self._has_exam:
                child.pipe.send_bytes(self._exam)
                self._has_exam = True
            child.pipe.send_bytes(codec.encode(job))
            while not child.pipe.poll(GLANCE):
                if self._interrupted.is_set():
                    deadline = min(deadline, time.monotonic() + LINGER)
                if time.monotonic() > deadline and not job.vital:
                    return self._restart(CUT_SHORT)
            return codec.decode(child.pipe.recv_bytes())
        except (EOFError, OSError):
            overran = child.process.wait() == -signal.SIGPROF
            return self._restart(OVERRUN if overran else Failure(child.cause_of_death()))

    def close(self) -> None:
        self._child.close()

    def _restart(self, failure: Failure) -> Failure:
        self.close()
        self._start()
        return failure

    def _start(self) -> None:
        self._child, self._has_exam = Child("arbtree.search.child"), False


class Workers:
    """Gives each job to the next idle hand, unless the cache has its answer."""

    def __init__(self, hands: Sequence[Hand], cache: Cache) -> None:
        self.count, self._cache = len(hands), cache
        self._threads = ThreadPoolExecutor(self.count)
        self._idle: LifoQueue[Hand] = LifoQueue()  # the hand that worked last has its kernels loaded
        for hand in reversed(hands):
            self._idle.put(hand)

    def submit(self, job: Job) -> Future[Answer | Failure]:
        return self._threads.submit(self._run, job, time.monotonic() + job.seconds)

    def close(self) -> None:
        self._threads.shutdown(cancel_futures=True)

    def _run(self, job: Job, deadline: float) -> Answer | Failure:
        if known := self._cache.find(job):
            return known
        if (left := deadline - time.monotonic()) <= 0 and not job.vital:
            return CUT_SHORT
        hand = self._idle.get()
        try:
            outcome = hand(replace(job, seconds=left))
        finally:
            self._idle.put(hand)
        if isinstance(outcome, Answer):
            self._cache.keep(job, outcome)
        return outcome


@contextmanager
def lead(comm: Communicator, exam: Exam, cache: Cache, interrupted: threading.Event) -> Iterator[Workers]:
    """The hands of a team whose other ranks `follow`."""
    encoded = codec.encode(exam)
    room = max(host_memory() // (_COPIES * len(encoded) + _CHILD_BYTES), 1)
    own = min(comm.cores, _MOST_CHILDREN, room) if comm.size == 1 else 1
    with ExitStack() as stack:
        runners = [stack.enter_context(closing(Runner(encoded, interrupted))) for _ in range(own)]
        others = [partial(_ask, comm, rank) for rank in comm.ranks[1:]]
        yield stack.enter_context(closing(Workers([*(runner.run for runner in runners), *others], cache)))
    for rank in comm.ranks[1:]:
        comm.send(None, rank)


def follow(comm: Communicator, exam: Exam, interrupted: threading.Event) -> None:
    with closing(Runner(codec.encode(exam), interrupted)) as runner:
        serve(comm, runner.run)


def _ask(comm: Communicator, rank: int, job: Job) -> Answer | Failure:
    comm.send(job, rank)
    return comm.receive(rank)
