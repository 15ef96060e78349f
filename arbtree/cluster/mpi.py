"""Bytes between ranks, over MPI. No call blocks, since a blocked rank spins and slows those at work."""

import struct
import threading
import time
from collections.abc import Callable
from typing import Any, TypeVar

import mpi4py

T = TypeVar("T")

PIECE = 1 << 24  # bytes; older libraries fail at 2 GiB
LONGEST_PAUSE = 0.02  # seconds
_LENGTH = struct.Struct("<Q")
_DATA, _NOTICE = 1, 2  # tags


def poll(ready: Callable[[], T | None]) -> T:
    """The first true value of `ready`. Pauses grow with the wait, so they add at most a tenth to it."""
    start = time.monotonic()
    while not (value := ready()):
        time.sleep(min((time.monotonic() - start) / 10, LONGEST_PAUSE))
    return value


class MpiLink:
    """A `Link`, and beside it a channel for short notices that another thread may use."""

    def __init__(self) -> None:
        mpi4py.rc(thread_level="serialized", finalize=False)
        from mpi4py import MPI

        self._mpi, self._world = MPI, MPI.COMM_WORLD
        self._turn = threading.RLock()  # one thread at a time is inside the library
        self._requests: list[Any] = []  # under way; each keeps its buffer alive
        self.rank, self.size = self._world.rank, self._world.size

    def send(self, data: bytes, rank: int) -> None:
        for piece in [_LENGTH.pack(len(data)), *_pieces(data)]:
            self._finish(self._start(self._world.Isend, piece, rank, _DATA))

    def wait_for(self, rank: int) -> None:
        poll(lambda: self._call(self._world.Iprobe, rank, _DATA))

    def receive(self, rank: int) -> bytearray:
        self._fill(length := bytearray(_LENGTH.size), rank)
        data = bytearray(*_LENGTH.unpack(length))
        for piece in _pieces(data):
            self._fill(piece, rank)
        return data

    def exchange(self, record: bytes) -> list[bytes]:
        """Every rank's record, on every rank. All have the same length."""
        records = bytearray(len(record) * self.size)
        self._finish(self._start(self._world.Iallgather, record, records))
        return [bytes(records[at : at + len(record)]) for at in range(0, len(records), len(record))]

    def notify(self, notice: bytes, rank: int) -> None:
        """Returns without waiting for the notice to arrive."""
        self._start(self._world.Isend, notice, rank, _NOTICE)

    def notice(self) -> bytearray | None:
        """The next notice from any rank, if one has come."""
        return self._take(_NOTICE)

    def close(self) -> None:
        """Leave MPI. Another thread that still uses the link stops for good at its next call.

        MPI may crash if it ends with a message under way, so ranks take in whatever comes until all is quiet.
        """
        self._turn.acquire()
        poll(self._drained)
        self._start(self._world.Ibarrier)
        poll(self._drained)
        self._mpi.Finalize()

    def abort(self, status: int) -> None:
        """Have the launcher end every rank, for when one can no longer answer."""
        self._call(self._world.Abort, status)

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
            request = self._start(self._world.Irecv, message, status.source, status.tag)
        self._finish(request)
        return message

    def _fill(self, buffer: bytearray | memoryview, rank: int) -> None:
        self.wait_for(rank)  # a receive that was posted early might never be matched
        self._finish(self._start(self._world.Irecv, buffer, rank, _DATA))

    def _start(self, operation: Callable[..., Any], *arguments: Any) -> Any:
        with self._turn:
            self._requests = [*filter(None, self._requests), operation(*arguments)]  # finished ones are false
            return self._requests[-1]

    def _finish(self, request: Any) -> None:
        poll(lambda: self._call(request.Test))

    def _call(self, function: Callable[..., T], *arguments: Any) -> T:
        with self._turn:
            return function(*arguments)


def _pieces(data: bytes | bytearray) -> list[memoryview]:
    return [memoryview(data)[start : start + PIECE] for start in range(0, len(data), PIECE)]
