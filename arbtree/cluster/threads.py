"""The threads of one process as ranks. Kernels release the GIL, so it fills its cores with no launcher."""

import queue
import sys
import threading
from collections.abc import Callable
from contextlib import redirect_stdout
from dataclasses import dataclass, field
from functools import partial
from typing import TypeVar

import numpy as np

import native_kernels as kernels
from arbtree.cluster.communicator import Communicator
from arbtree.cluster.launchers import find_launcher
from arbtree.cluster.shutdown import start_thread
from arbtree.cluster.trace import Trace

T = TypeVar("T")


@dataclass
class _Mailboxes:
    """A message at a time from one thread to another, so that a sender cannot run ahead and fill memory."""

    boxes: dict[tuple[int, int], bytes] = field(default_factory=dict)  # by sender and receiver
    change: threading.Condition = field(default_factory=threading.Condition)
    closed: bool = False
    tables: dict[tuple[int, ...], tuple[np.ndarray, np.ndarray]] = field(default_factory=dict)  # for sums

    def wait_until(self, ready: Callable[[], bool]) -> None:
        with self.change:
            self.change.wait_for(lambda: self.closed or ready())
        if self.closed:
            raise ConnectionError("another thread has failed")

    def table_of(self, ranks: tuple[int, ...]) -> tuple[np.ndarray, np.ndarray]:
        """What the kernel `add_up_threads` shares among those threads."""
        with self.change:
            if ranks not in self.tables:
                table = np.empty((len(ranks) + 1, kernels.runtime.threads.PIECE), np.int64)
                self.tables[ranks] = table, np.array([0, self.closed])
            return self.tables[ranks]

    def close(self) -> None:
        with self.change:
            self.closed = True
            for _, arrivals in self.tables.values():
                arrivals[1] = True
            self.change.notify_all()


@dataclass(frozen=True)
class _ThreadTransport:
    mail: _Mailboxes
    rank: int

    def send(self, data: bytes, rank: int) -> None:
        with self.mail.change:
            self.mail.wait_until(lambda: (self.rank, rank) not in self.mail.boxes)
            self.mail.boxes[self.rank, rank] = data
            self.mail.change.notify_all()

    def wait_for(self, rank: int) -> None:
        self.mail.wait_until(lambda: (rank, self.rank) in self.mail.boxes)

    def receive(self, rank: int) -> bytearray:
        with self.mail.change:
            self.mail.change.notify_all()
            return bytearray(self.mail.boxes.pop((rank, self.rank)))

    def sum(self, sums: np.ndarray, ranks: tuple[int, ...]) -> None:
        kernels.runtime.threads.add_up_threads(sums, ranks.index(self.rank), *self.mail.table_of(ranks))
        if self.mail.closed:
            raise ConnectionError("another thread has failed")


def most_threads(comm: Communicator) -> int:
    """Under a launcher, the user has said how many ranks there are."""
    return 1 if comm.transport or find_launcher() else comm.cores


def in_threads(count: int, job: Callable[[Communicator], T]) -> T:
    """Run `job` as `count` ranks. Returns the leader's result, or at once raises the first failure.

    What the threads print goes to standard error. Were each to turn a plug-in's chatter aside for itself,
    they would put back one another's streams.
    """
    mail, ranks, cores = _Mailboxes(), range(count), max(1, Communicator().cores // count)
    endings: queue.SimpleQueue[BaseException | None] = queue.SimpleQueue()
    results: dict[int, T] = {}

    def run(rank: int) -> None:
        try:
            comm = Communicator(
                rank,
                ranks,
                _ThreadTransport(mail, rank),
                Trace(rank),
                frozenset(ranks),
                cores,
                shared_by=mail.table_of,
            )
            results[rank] = job(comm)
            endings.put(None)
        except BaseException as error:
            endings.put(error)

    with redirect_stdout(sys.stderr):
        for rank in ranks:
            start_thread(partial(run, rank))
        try:
            for _ in ranks:
                if error := endings.get():
                    raise error
        finally:
            mail.close()  # also at Ctrl-C in a notebook, where the other threads would work on
    return results[0]
