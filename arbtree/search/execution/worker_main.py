"""The program of a worker's child process. It is apart from `workers`, because it imports Numba."""

import math
import signal
import sys
import time
from collections.abc import Callable
from dataclasses import replace
from multiprocessing.connection import Connection

from numba.core import event

from arbtree import codec
from arbtree.search.execution.jobs import Failure, Fitter, Job, JobResult
from arbtree.search.execution.workers import work_for_parent

_UNLIMITED = 1e6  # seconds


class Stopwatch(event.Listener):
    """Counts time outside Numba's compiler. When the CPU timeout is reached, SIGPROF ends the process."""

    def __init__(self, clock: Callable[[], float] = time.monotonic) -> None:
        self._clock, self._depth = clock, 0
        self._left = self._paused = self._compiling = 0.0

    def set_timeout(self, seconds: float) -> None:
        signal.setitimer(signal.ITIMER_PROF, _UNLIMITED if math.isinf(seconds) else seconds)

    def read(self) -> float:
        return self._clock() - self._compiling

    def on_start(self, _: event.Event) -> None:
        self._depth += 1
        if self._depth == 1:
            self._left, self._paused = signal.setitimer(signal.ITIMER_PROF, 0)[0], self._clock()

    def on_end(self, _: event.Event) -> None:
        self._depth -= 1
        if not self._depth:
            self._compiling += self._clock() - self._paused
            signal.setitimer(signal.ITIMER_PROF, self._left)


def serve(parent: Connection) -> None:
    fitter = Fitter(codec.decode(parent.recv_bytes()))
    event.register("numba:compiler_lock", stopwatch := Stopwatch())
    while True:
        parent.send_bytes(codec.encode(_attempt(fitter, codec.decode(parent.recv_bytes()), stopwatch)))


def _attempt(fitter: Fitter, job: Job, stopwatch: Stopwatch) -> JobResult | Failure:
    start, modules = stopwatch.read(), len(sys.modules)
    stopwatch.set_timeout(job.cpu_timeout)
    try:
        result = fitter.run(job)
    except Exception as error:
        return Failure(f"{type(error).__name__}: {error}")
    finally:
        stopwatch.set_timeout(0)
    return replace(result, seconds=stopwatch.read() - start) if len(sys.modules) == modules else result


if __name__ == "__main__":
    work_for_parent(serve)
