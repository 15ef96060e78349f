"""Notices a killed rank under srun, which unlike mpirun leaves the other ranks to wait for ever.

Each rank holds a connection to the next. Nothing is accepted, sent or read: the kernel resets it when that
process dies. So, unlike a heartbeat, it cannot take a slow or suspended rank for a dead one.
"""

import os
import socket
import struct
from collections.abc import Sequence
from contextlib import suppress

_ADDRESS = struct.Struct("<H255p")  # port and host
_CONNECT_SECONDS = 2


class LivenessWatch:
    def __init__(self) -> None:
        self._listener = socket.create_server(("", 0)) if "SLURM_STEP_ID" in os.environ else None
        self._connection: socket.socket | None = None
        self._neighbour = ""

    @property
    def address(self) -> bytes:
        port = self._listener.getsockname()[1] if self._listener else 0
        return _ADDRESS.pack(port, socket.gethostname().encode())

    def connect(self, rank: int, addresses: Sequence[bytes]) -> None:
        following = (rank + 1) % len(addresses)
        port, host = _ADDRESS.unpack(addresses[following])
        self._neighbour = f"rank {following} on {host.decode()}"
        if port:
            with suppress(OSError):  # behind a firewall, the job runs unwatched
                self._connection = socket.create_connection((host.decode(), port), _CONNECT_SECONDS)

    def wait(self) -> str | None:
        """The neighbour's name, once it has died. Returns None at once if there is no connection to watch."""
        if not self._connection:
            return None
        with suppress(OSError):
            self._connection.settimeout(None)
            self._connection.recv(1)
        return self._neighbour
