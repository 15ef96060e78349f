"""Bytes between ranks, over MPI. No call blocks, since a blocked rank spins and slows those at work."""

import array
import os
import struct
import threading
import time
from collections.abc import Callable
from typing import TYPE_CHECKING, Any, TypeVar

import mpi4py

if TYPE_CHECKING:
    import numpy as np

T = TypeVar("T")

PIECE = 1 << 24  # bytes; older libraries fail at 2 GiB
LONGEST_PAUSE = 0.02  # seconds
_BRISK_PAUSE = 5e-5  # while a message flows; over TCP, it moves only as often as both ends look
_SUM_PAUSE = 5e-4  # at most; each step of an allreduce needs every rank to look
_SPIN_SECONDS, _SPIN_RATE = 0.02, 5e8  # for the others to arrive; and bytes a second, while the sums flow
_SHORT = 1 << 13  # bytes, which any library sends without waiting for the receiver
_LENGTH = struct.Struct("<Q")
_DATA, _NOTICE = 1, 2  # tags


def poll(ready: Callable[[], T | None], longest: float = LONGEST_PAUSE) -> T:
    """The first true value of `ready`. Pauses grow with the wait, so they add at most a tenth to it."""
    start = time.monotonic()
    while not (value := ready()):
        time.sleep(min((time.monotonic() - start) / 10, longest))
    return value


class MpiTransport:
    """A `Transport`, and beside it a channel for short notices that another thread may use."""

    def __init__(self) -> None:
        mpi4py.rc(thread_level="serialized", finalize=False)
        from mpi4py import MPI

        self._mpi, self._world = MPI, MPI.COMM_WORLD
        self._turn = threading.RLock()  # one thread at a time is inside the library
        self._requests: list[Any] = []  # under way; each keeps its buffer alive
        self._balance = 0  # messages sent, less those received
        self._communicators: dict[tuple[int, ...], Any] = {}  # for sums
        self.rank, self.size = self._world.rank, self._world.size

    def send(self, data: bytes, rank: int) -> None:
        """A long message waits asleep until `rank` has taken its length, and then flows briskly."""
        is_short = len(data) <= _SHORT
        announce = self._world.Isend if is_short else self._world.Issend
        self._finish(self._post(announce, _LENGTH.pack(len(data)), rank, _DATA))
        pause = LONGEST_PAUSE if is_short else _BRISK_PAUSE
        for piece in _pieces(data):
            self._finish(self._post(self._world.Isend, piece, rank, _DATA), pause)

    def wait_for(self, rank: int) -> None:
        poll(lambda: self._call(self._world.Iprobe, rank, _DATA))

    def receive(self, rank: int) -> bytearray:
        self._fill(length := bytearray(_LENGTH.size), rank)
        data = bytearray(*_LENGTH.unpack(length))
        for piece in _pieces(data):
            self._fill(piece, rank)
        return data

    def sum(self, sums: "np.ndarray", ranks: tuple[int, ...]) -> None:
        """The others are due at once, so a rank spins at first, yielding its core to any that work."""
        communicator = self._communicators.get(ranks) or self._communicator(ranks)
        for start in range(0, len(sums), PIECE // sums.itemsize):
            piece = sums[start : start + PIECE // sums.itemsize]
            until = time.monotonic() + _SPIN_SECONDS + piece.nbytes / _SPIN_RATE
            request = self._call(communicator.Iallreduce, self._mpi.IN_PLACE, piece)
            while not self._call(request.Test):
                if time.monotonic() < until:
                    os.sched_yield()
                else:
                    self._finish(request, _SUM_PAUSE)

    def _communicator(self, ranks: tuple[int, ...]) -> Any:
        """Making one blocks, and with it the watch for failures. So the ranks first wait for each other."""
        first, *others = ranks
        for rank in others if self.rank == first else ():
            self.receive(rank)
        for rank in others if self.rank == first else [first]:
            self.send(b"", rank)
        if self.rank != first:
            self.receive(first)
        with self._turn:
            self._communicators[ranks] = self._world.Create_group(self._world.group.Incl(ranks))
        return self._communicators[ranks]

    def exchange(self, record: bytes) -> list[bytes]:
        """Every rank's record, on every rank. All have the same length."""
        records = bytearray(len(record) * self.size)
        self._finish(self._start(self._world.Iallgather, record, records))
        return [bytes(records[at : at + len(record)]) for at in range(0, len(records), len(record))]

    def notify(self, notice: bytes, rank: int) -> None:
        """Returns without waiting for the notice to arrive."""
        self._post(self._world.Isend, notice, rank, _NOTICE)

    def notice(self) -> bytearray | None:
        """The next notice from any rank, if one has come."""
        return self._take(_NOTICE)

    def close(self) -> None:
        """Leave MPI. Another thread that still uses the link stops for good at its next call.

        MPI may crash if it ends with a message under way, so ranks take in whatever comes until all is quiet.
        """
        self._turn.acquire()
        under_way = array.array("q", [1])
        while under_way[0]:
            under_way[0] = self._balance
            self._start(self._world.Iallreduce, self._mpi.IN_PLACE, under_way)
            poll(self._drained)
        self._mpi.Finalize()

    def abort(self, status: int) -> None:
        """Have the launcher end every rank, for when one can no longer answer."""
        self._turn.acquire(timeout=1)  # a thread that is stuck waiting for that rank never gives it up
        self._world.Abort(status)

    def _drained(self) -> bool:
        while self._take(self._mpi.ANY_TAG):
            pass
        return self._mpi.Request.Testall(self._requests)

    def _take(self, tag: int) -> bytearray | None:
        status = self._mpi.Status()
        with self._turn:
            if not self._world.Iprobe(self._mpi.ANY_SOURCE, tag, status):
                return None
            message = bytearray(status.count)
            request = self._collect(message, status.source, status.tag)
        self._finish(request)
        return message

    def _fill(self, buffer: bytearray | memoryview, rank: int) -> None:
        """A receive that was posted before its message came might never be matched."""
        poll(lambda: self._call(self._world.Iprobe, rank, _DATA), _BRISK_PAUSE)
        self._finish(self._collect(buffer, rank, _DATA), _BRISK_PAUSE)

    def _post(self, operation: Callable[..., Any], data: bytes | memoryview, rank: int, tag: int) -> Any:
        with self._turn:
            self._balance += 1
            return self._start(operation, data, rank, tag)

    def _collect(self, buffer: bytearray | memoryview, rank: int, tag: int) -> Any:
        with self._turn:
            self._balance -= 1
            return self._start(self._world.Irecv, buffer, rank, tag)

    def _start(self, operation: Callable[..., Any], *arguments: Any) -> Any:
        with self._turn:
            self._requests = [*filter(None, self._requests), operation(*arguments)]  # finished ones are false
            return self._requests[-1]

    def _finish(self, request: Any, longest: float = LONGEST_PAUSE) -> None:
        poll(lambda: self._call(request.Test), longest)

    def _call(self, function: Callable[..., T], *arguments: Any) -> T:
        with self._turn:
            return function(*arguments)


def _pieces(data: bytes | bytearray) -> list[memoryview]:
    return [memoryview(data)[start : start + PIECE] for start in range(0, len(data), PIECE)]
