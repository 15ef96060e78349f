"""A rank's record of what it did, when, and for which node."""

import time
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass, field

import native_kernels as kernels
from arbtree.codec import stored


@stored("span")
@dataclass(frozen=True)
class Span:
    rank: int
    activity: str  # read, fit, classify, exchange or wait
    node: str
    shard: int | None
    start: float  # seconds since the epoch
    seconds: float
    cpu_seconds: float  # without loading kernels, and without collectives
    sent: str = ""  # the type of the value in an outgoing message
    sent_bytes: int = 0
    shared_seconds: float = 0.0  # of the CPU seconds, those that more ranks would divide among them
    collectives: int = 0  # the allreduces of a shared fit
    collective_bytes: int = 0
    collective_seconds: float = 0.0  # with the wait for the slowest rank


@dataclass
class _Open:
    """What is known so far of the span that is under way."""

    start: float = field(default_factory=time.time)
    clock: float = field(default_factory=kernels.work_clock)
    collectives: int = 0
    collective_bytes: int = 0
    collective_seconds: float = 0.0
    collective_cpu: float = 0.0
    summed_at: float = 0.0  # on the work clock
    repeated: float = 0.0  # CPU seconds of work that every rank does


@dataclass
class Trace:
    rank: int = 0
    is_detailed: bool = False  # a lone rank then makes the collectives too, so that they can be counted
    node: str = ""  # the node at work
    spans: list[Span] = field(default_factory=list)
    _nested: list[tuple[str, int | None, str, int, bool]] = field(default_factory=list)
    _open: _Open = field(default_factory=_Open)

    @contextmanager
    def span(
        self, activity: str, shard: int | None = None, sent: str = "", size: int = 0, is_shared: bool = False
    ) -> Iterator[None]:
        """A span within another interrupts it. `is_shared` says that each rank does it for its own rows."""
        self._close()
        self._nested.append((activity, shard, sent, size, is_shared))
        try:
            yield
        finally:
            self._close()
            self._nested.pop()

    @contextmanager
    def collective(self, size: int) -> Iterator[None]:
        start, clock, now = time.time(), kernels.work_clock(), self._open
        yield
        now.summed_at = kernels.work_clock()
        now.collectives, now.collective_bytes = now.collectives + 1, now.collective_bytes + size
        now.collective_seconds += time.time() - start
        now.collective_cpu += now.summed_at - clock

    def note_repeated_work(self) -> None:
        self._open.repeated += kernels.work_clock() - self._open.summed_at

    def _close(self) -> None:
        last, self._open = self._open, _Open()
        if not self._nested:
            return
        activity, shard, sent, size, is_shared = self._nested[-1]
        cpu = self._open.clock - last.clock - last.collective_cpu
        shared = cpu - last.repeated if is_shared or last.collectives else 0.0
        times = last.start, self._open.start - last.start, cpu
        collectives = last.collectives, last.collective_bytes, last.collective_seconds
        self.spans.append(
            Span(self.rank, activity, self.node, shard, *times, sent, size, shared, *collectives)
        )
