"""How ranks end together: all with one status, after at most one message.

The job runs in a thread of its own, so that a rank hears of a failure or a signal even inside a kernel.
Each rank reports its outcome to rank 0, which answers all with the first failure, or with success.
"""

import math
import os
import signal
import socket
import sys
import threading
import time
from collections.abc import Callable, Collection, Iterator
from contextlib import contextmanager, suppress
from dataclasses import dataclass
from pathlib import Path
from typing import TYPE_CHECKING, NoReturn

from arbtree.cluster.liveness import LivenessWatch
from arbtree.data.temporary import discard_temporary_files

if TYPE_CHECKING:
    from arbtree.cluster.mpi import MpiTransport

# LSF and Grid Engine send these before a kill. A job script must ignore them to outlive them, so they are
# caught even where this process inherits that.
_KILL_WARNINGS = (signal.SIGUSR2, signal.SIGXCPU)
STOP_SIGNALS = (signal.SIGINT, signal.SIGTERM, signal.SIGHUP, signal.SIGUSR1, *_KILL_WARNINGS)
_COPY_SECONDS = 3  # within which a launcher forwards a signal; Open MPI's waits one
_WATCH_SECONDS = 0.1  # between looks for a failure elsewhere, while the job runs
_LEAVE_SECONDS = 5  # for MPI to shut down after a failure
_CLOSE_SECONDS = 120  # and after success, when only a rank that was killed just then could hold it up
_STACK_BYTES = 16 << 20  # macOS and musl give a thread too little for Numba's compiler

_stop_requests: list[threading.Event] = []
_advice: list[str] = []


@dataclass(frozen=True)
class Outcome:
    status: int = 0  # for the shell
    message: str = ""

    @classmethod
    def error(cls, reason: str) -> "Outcome":
        return cls(1, f"Error: {reason}")

    @classmethod
    def of_signal(cls, number: int) -> "Outcome":
        return cls(128 + number, " ".join([f"Stopped by {signal.Signals(number).name}.", *_advice[:1]]))

    @classmethod
    def decode(cls, notice: bytearray) -> "Outcome":
        return cls(notice[0], notice[1:].decode())

    def encode(self) -> bytes:
        return bytes([self.status]) + self.message.encode(errors="backslashreplace")

    def announce(self) -> int:
        if self.message:
            with suppress(OSError):  # the terminal may be gone
                print(self.message, file=sys.stderr, flush=True)
        return self.status

    def exit_now(self) -> NoReturn:
        discard_temporary_files()
        os._exit(self.announce())


def on_stop_signal(stop: Callable[[Outcome], None], urgent: Collection[int] = ()) -> None:
    """Call `stop` at a signal, unless it is the request for a `graceful_stop`, or a copy of that request.

    A scheduler signals every process of a job, and the launcher among them forwards a copy. SIGXCPU comes
    again every second. An `urgent` signal is never taken for a copy.
    """
    requested_at = -math.inf

    def handle(number: int, _: object) -> None:
        nonlocal requested_at
        is_copy = number == signal.SIGXCPU or time.monotonic() - requested_at < _COPY_SECONDS
        if _stop_requests and not _stop_requests[-1].is_set():
            requested_at = time.monotonic()
            _stop_requests[-1].set()
        elif math.isinf(requested_at) or number in urgent or not is_copy:
            stop(Outcome.of_signal(number))

    for number in STOP_SIGNALS:
        if number == signal.SIGUSR1 and _usr1_announces_a_pause():
            signal.signal(number, signal.SIG_IGN)
        elif number in _KILL_WARNINGS or signal.getsignal(number) is not signal.SIG_IGN:  # as under nohup
            signal.signal(number, handle)


def _usr1_announces_a_pause() -> bool:
    """So it does in a Grid Engine job with `qsub -notify`. Without that, it warns of the limit `s_rt`."""
    if not {"SGE_ROOT", "JOB_ID"} <= os.environ.keys():
        return False
    with suppress(KeyError, OSError):
        return b"notify=0" not in Path(os.environ["SGE_JOB_SPOOL_DIR"], "config").read_bytes().splitlines()
    return True


@contextmanager
def shielding_children() -> Iterator[None]:
    """A process that this thread starts within the block is deaf to stop signals, from its first moment."""
    before = signal.pthread_sigmask(signal.SIG_BLOCK, STOP_SIGNALS)
    try:
        yield
    finally:
        signal.pthread_sigmask(signal.SIG_SETMASK, before)


@contextmanager
def graceful_stop(requested: threading.Event) -> Iterator[None]:
    """Within the block, the first stop signal only sets `requested`, and leaves the ending to the job."""
    _stop_requests.append(requested)
    try:
        yield
    finally:
        _stop_requests.pop()


@contextmanager
def if_stopped(advice: str) -> Iterator[None]:
    """Within the block, the message of a stop signal ends with `advice`."""
    _advice.append(advice)
    try:
        yield
    finally:
        _advice.pop()


def start_thread(work: Callable[[], None]) -> threading.Thread:
    threading.stack_size(_STACK_BYTES)
    thread = threading.Thread(target=work, daemon=True)
    thread.start()
    return thread


def supervise(transport: "MpiTransport", watch: LivenessWatch, job: Callable[[], Outcome]) -> int:
    """Run `job`, and return once it has succeeded on every rank. At a failure, end this process."""
    from arbtree.cluster.mpi import poll

    outcomes: list[Outcome] = []  # of this rank; the first counts
    on_stop_signal(outcomes.append)
    worker = start_thread(lambda: outcomes.append(job()))
    coordinator = _Coordinator(transport)
    start_thread(lambda: coordinator.abort_if_lost(watch))
    while not outcomes and not coordinator.verdict():
        worker.join(_WATCH_SECONDS)
    if outcomes:
        transport.notify(outcomes[0].encode(), 0)
    verdict = poll(coordinator.verdict)
    if verdict.status:
        _leave(transport, verdict.status)
    _close(transport, _CLOSE_SECONDS)
    signal.alarm(0)
    return 0


def _leave(transport: "MpiTransport", status: int) -> NoReturn:
    discard_temporary_files()
    _close(transport, _LEAVE_SECONDS)
    _finalize_pmi()
    os._exit(status)  # an ordinary exit would tear down libraries in which the job is still running


def _close(transport: "MpiTransport", seconds: int) -> None:
    """Leave MPI, or die by an alarm. If a sum was left unfinished, UCX would say so among the results."""
    signal.alarm(seconds)
    results = os.dup(1)
    with Path(os.devnull).open("wb") as nowhere:
        os.dup2(nowhere.fileno(), 1)
    transport.close()
    os.dup2(results, 1)


def _finalize_pmi() -> None:
    """Send PMI's `finalize` to MPICH's mpirun, which would otherwise report a crash.

    The library leaves that to an exit handler, and `os._exit` runs none.
    """
    if {"MPI_LOCALRANKID", "PMI_FD"} <= os.environ.keys():
        with suppress(OSError), socket.socket(fileno=int(os.environ["PMI_FD"])) as launcher:
            launcher.sendall(b"cmd=finalize\n")
            launcher.recv(256)


class _Coordinator:
    def __init__(self, transport: "MpiTransport") -> None:
        self._transport = transport
        self._awaited = transport.size if transport.rank == 0 else 1  # notices: the reports, or the verdict
        self._verdict: Outcome | None = None

    def abort_if_lost(self, watch: LivenessWatch) -> None:
        """Runs in its own thread, since the others may be stuck inside MPI, waiting for the dead rank."""
        if (neighbour := watch.wait()) and not self._verdict:
            signal.alarm(_LEAVE_SECONDS)
            discard_temporary_files()
            failure = Outcome.error(f"{neighbour} was killed, perhaps for lack of memory.")
            self._transport.abort(failure.announce())

    def verdict(self) -> Outcome | None:
        while not self._verdict and (notice := self._transport.notice()):
            outcome = Outcome.decode(notice)
            self._awaited -= 1
            if outcome.status or not self._awaited:
                self._verdict = outcome
                if self._transport.rank == 0:
                    self._broadcast(Outcome(outcome.announce()))
        return self._verdict

    def _broadcast(self, verdict: Outcome) -> None:
        for rank in range(1, self._transport.size):
            self._transport.notify(verdict.encode(), rank)
