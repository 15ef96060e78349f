"""Growing the winner on all rows. Each rank leaves its part to a child, which it can end at any time."""

from concurrent.futures import Future, wait
from contextlib import closing
from dataclasses import dataclass
from multiprocessing.connection import Connection
from pathlib import Path
from typing import TYPE_CHECKING, cast

from arbtree import codec
from arbtree.cluster.communicator import Communicator
from arbtree.cluster.shutdown import start_thread
from arbtree.errors import UserError
from arbtree.search.limits import Budget
from arbtree.search.process import GLANCE, Child

if TYPE_CHECKING:
    from arbtree.cluster.mpi import MpiTransport

_BUSY, _DONE, _LATE = b"b", b"d", b"l"


class StoppedError(Exception):
    """Raised on all ranks alike. Messages may be left half sent, so they must send no more."""


@codec.stored("order")
@dataclass(frozen=True)
class Order:
    """What to grow, and as which rank."""

    recipe: str
    shards: str  # their folder
    seed: int
    rank: int
    ranks: tuple[int, ...]
    on_host: tuple[int, ...]
    cores: int

    def comm(self, parent: Connection) -> Communicator:
        transport = _LinkThrough(parent) if self.ranks[1:] else None
        return Communicator(
            self.rank, self.ranks, transport, on_host=frozenset(self.on_host), cores=self.cores
        )


@dataclass(frozen=True)
class _LinkThrough:
    """A child's `Transport`. Its parent sends and receives for it."""

    parent: Connection

    def send(self, data: bytes, rank: int) -> None:
        self.parent.send_bytes(codec.encode(("send", rank)))
        self.parent.send_bytes(data)

    def wait_for(self, rank: int) -> None:
        self.parent.send_bytes(codec.encode(("receive", rank)))

    def receive(self, rank: int) -> bytearray:
        return bytearray(self.parent.recv_bytes())


def grown(recipe: str, shards: Path, seed: int, comm: Communicator, limits: Budget) -> bytes:
    """Called by all ranks. The leader gets the file that `train --learner` would write, if it fits."""
    order = Order(recipe, str(shards), seed, comm.rank, (*comm.ranks,), (*comm.on_host,), comm.cores)
    model: Future[bytes] = Future()

    def attend() -> None:
        try:
            model.set_result(_attend(child, order, comm))
        except Exception as error:
            model.set_exception(error)

    with closing(Child("arbtree.search.tree_child")) as child:
        start_thread(attend)
        while (states := _states(_state(model, limits), comm)) != {_DONE}:
            if _LATE in states:
                raise StoppedError
    return model.result()


def _state(model: Future[bytes], limits: Budget) -> bytes:
    if wait([model], GLANCE).done:
        model.result()  # a failure ends all ranks
        return _DONE
    return _LATE if limits.interrupted.is_set() or limits.left_at_most() <= 0 else _BUSY


def _states(own: bytes, comm: Communicator) -> set[bytes]:
    """Every rank's, by a collective call, which cannot be mistaken for a message of the tree's."""
    return set(cast("MpiTransport", comm.transport).exchange(own)) if comm.transport else {own}


def _attend(child: Child, order: Order, comm: Communicator) -> bytes:
    """Pass on the child's messages until it has its result."""
    pipe, transport = child.pipe, comm.transport
    try:
        pipe.send_bytes(codec.encode(order))
        while True:
            match codec.decode(pipe.recv_bytes()):
                case "send", rank if transport:
                    transport.send(pipe.recv_bytes(), rank)
                case "receive", rank if transport:
                    transport.wait_for(rank)
                    pipe.send_bytes(transport.receive(rank))
                case "grown":
                    return pipe.recv_bytes()
                case "failed", reason:
                    break
    except (EOFError, OSError):
        reason = child.cause_of_death()
    raise UserError(f"The model from the sample is saved, but its tree could not be grown: {reason}")
