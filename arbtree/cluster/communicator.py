"""Messages among some of the ranks. Every value but raw sums goes through the codec."""

import operator
from collections.abc import Callable, Sequence
from contextlib import AbstractContextManager, nullcontext
from dataclasses import dataclass, field, replace
from typing import Any, Protocol, TypeVar, cast

import numpy as np

from arbtree import codec
from arbtree.cluster.resources import core_share
from arbtree.cluster.trace import Trace

T = TypeVar("T")


class Transport(Protocol):
    """Carries bytes between ranks, in order. Each call returns when its message has gone or come."""

    def send(self, data: bytes, rank: int) -> None: ...

    def wait_for(self, rank: int) -> None:
        """Sleep until a message from `rank` is on its way."""

    def receive(self, rank: int) -> bytearray: ...

    def sum(self, sums: np.ndarray, ranks: tuple[int, ...]) -> None:
        """Called by all of `ranks`: add up their flat int64 arrays, in place."""


@dataclass(frozen=True)
class Communicator:
    """Ranks that make the same calls in the same order. The default is one process alone. It is a `Group`.

    Values move along a binomial tree, so a call costs a rank at most log2(size) messages.
    """

    rank: int = 0  # of this process, in the world
    ranks: Sequence[int] = (0,)  # the first leads
    transport: Transport | None = None
    trace: Trace = field(default_factory=Trace)
    on_host: frozenset[int] = frozenset({0})  # the world's ranks on this process's host
    cores: int = field(default_factory=core_share)  # this rank's share, for threads
    shared_by: Callable[[tuple[int, ...]], tuple[np.ndarray, np.ndarray]] | None = None  # among threads
    while_waiting: Callable[[], None] = lambda: None  # see `Group.use_idle_time`

    @property
    def size(self) -> int:
        return len(self.ranks)

    @property
    def place(self) -> int:
        return self.ranks.index(self.rank)

    @property
    def is_leader(self) -> bool:
        return self.rank == self.ranks[0]

    def among(self, ranks: Sequence[int]) -> "Communicator":
        return replace(self, ranks=ranks)

    def on_this_host(self) -> "Communicator":
        """The ranks that share this host, and so its memory and its local disks."""
        return self.among([rank for rank in self.ranks if rank in self.on_host])

    def first(self, count: int) -> "Communicator | None":
        """At most so many ranks, or None for the others. Their collectives are not traced."""
        return replace(self, ranks=self.ranks[:count], trace=Trace()) if self.place < count else None

    def on_leader(self, context: AbstractContextManager[T]) -> AbstractContextManager[T | None]:
        """`context` on the leader, such as an output that it alone writes; None elsewhere."""
        return context if self.is_leader else nullcontext()

    def broadcast(self, value: T | None, source: int | None = None) -> T:
        """The value of `source`, by default the leader, on every rank."""
        first = 0 if source is None else self.ranks.index(source)
        above, below = self._neighbours([*self.ranks[first:], *self.ranks[:first]])
        if above is not None:
            value = self.receive(above)
        for rank in reversed(below):
            self.send(value, rank)
        return cast(T, value)

    def reduce(self, value: T, combine: Callable[[T, T], T]) -> T | None:
        """All values, combined in the order of `ranks`, on the leader; None elsewhere."""
        above, below = self._neighbours(self.ranks)
        for rank in below:
            value = combine(value, self.receive(rank))
        if above is None:
            return value
        self.send(value, above)
        return None

    def gather(self, value: T) -> tuple[T, ...]:
        """All values on the leader; none elsewhere."""
        values: tuple[T, ...] = (value,)
        return self.reduce(values, operator.add) or ()

    def allreduce(self, value: T, combine: Callable[[T, T], T] = operator.add) -> T:
        """The result of `reduce`, on every rank. Adding tuples joins them in the order of `ranks`."""
        return self.broadcast(self.reduce(value, combine))

    @property
    def needs_sums(self) -> bool:
        return self.size > 1 or self.trace.is_detailed

    def sum(self, sums: np.ndarray) -> None:
        """An allreduce of raw int64, in place, for the inner loop of a shared fit."""
        with self.trace.collective(sums.nbytes):
            if self.transport and self.size > 1:
                self.transport.sum(sums.reshape(-1), tuple(self.ranks))

    def shared_memory(self) -> tuple[np.ndarray, np.ndarray] | None:
        """A detailed trace must see every sum."""
        return self.shared_by(tuple(self.ranks)) if self.shared_by and not self.trace.is_detailed else None

    def note_repeated_work(self) -> None:
        self.trace.note_repeated_work()

    def use_idle_time(self) -> None:
        self.while_waiting()

    def all_to_all(self, values: Sequence[T]) -> list[T]:
        """Ranks meet in pairs, and the lower of each sends first, so that none waits in a circle."""
        received = list(values)
        for step in range(self.size):
            if (other := (step - self.place) % self.size) > self.place:
                self.send(values[other], self.ranks[other])
            if other != self.place:
                received[other] = self.receive(self.ranks[other])
            if other < self.place:
                self.send(values[other], self.ranks[other])
        return received

    def send(self, value: object, rank: int) -> None:
        assert self.transport
        with self.trace.span("exchange"):
            data = codec.encode(value)
        with self.trace.span("wait", sent=type(value).__name__, size=len(data)):
            self.transport.send(data, rank)

    def receive(self, rank: int) -> Any:
        assert self.transport
        with self.trace.span("wait"):
            self.transport.wait_for(rank)
        with self.trace.span("exchange"):
            return codec.decode(self.transport.receive(rank))

    def _neighbours(self, ranks: Sequence[int]) -> tuple[int | None, list[int]]:
        """This rank's parent and children in the binomial tree over `ranks`."""
        place = ranks.index(self.rank)
        reach = place & -place or len(ranks)
        steps = (1 << power for power in range(len(ranks).bit_length()))
        below = [ranks[place + step] for step in steps if step < reach and place + step < len(ranks)]
        return ranks[place - reach] if place else None, below
