"""Growing the winner as a tree on all rows, after a search on a sample.

Each rank does its part in a child process, which it can kill at any time, and relays the child's messages.
"""

from concurrent.futures import Future, wait
from contextlib import closing
from dataclasses import dataclass
from multiprocessing.connection import Connection
from pathlib import Path
from typing import TYPE_CHECKING, cast

import numpy as np

from arbtree import codec
from arbtree.cluster.communicator import Communicator
from arbtree.cluster.shutdown import start_thread
from arbtree.data.store import ShardFolder
from arbtree.errors import UserError
from arbtree.learners.notation import parse_recipe
from arbtree.search.budget import Budget
from arbtree.search.workers import POLL_SECONDS, Child, work_for_parent
from arbtree.splicing.thresholds import SiteHoldOut
from arbtree.training.checkpoints import Checkpoints
from arbtree.training.job import TrainingJob
from arbtree.tree.grow import leaf_a_shard
from arbtree.tree.settings import TreeSettings

if TYPE_CHECKING:
    from arbtree.cluster.mpi import MpiTransport

_BUSY, _DONE, _LATE = b"b", b"d", b"l"


class StoppedError(Exception):
    """Raised on all ranks alike. Messages may be left half sent, so they must send no more."""


@codec.stored("tree job")
@dataclass(frozen=True)
class TreeJob:
    """What a child is to grow, and as which rank."""

    recipe: str
    shards: str  # their folder
    seed: int
    rank: int
    ranks: tuple[int, ...]
    on_host: tuple[int, ...]
    cores: int

    def comm(self, parent: Connection) -> Communicator:
        transport = _RelayTransport(parent) if self.ranks[1:] else None
        return Communicator(
            self.rank, self.ranks, transport, on_host=frozenset(self.on_host), cores=self.cores
        )


@dataclass(frozen=True)
class _RelayTransport:
    """A child's `Transport`. Its parent sends and receives for it."""

    parent: Connection

    def send(self, data: bytes, rank: int) -> None:
        self.parent.send_bytes(codec.encode(("send", rank)))
        self.parent.send_bytes(data)

    def wait_for(self, rank: int) -> None:
        self.parent.send_bytes(codec.encode(("receive", rank)))

    def receive(self, rank: int) -> bytearray:
        return bytearray(self.parent.recv_bytes())

    def sum(self, sums: np.ndarray, ranks: tuple[int, ...]) -> None:
        self.parent.send_bytes(codec.encode(("sum", sums, ranks)))
        self.parent.recv_bytes_into(sums)


def grow_full_tree(recipe: str, shards: Path, seed: int, comm: Communicator, budget: Budget) -> bytes:
    """Called by all ranks. The leader gets the file that `train --learner` would write, if it fits."""
    job = TreeJob(recipe, str(shards), seed, comm.rank, (*comm.ranks,), (*comm.on_host,), comm.cores)
    model: Future[bytes] = Future()

    def relay() -> None:
        try:
            model.set_result(_relay(child, job, comm))
        except Exception as error:
            model.set_exception(error)

    with closing(Child("arbtree.search.full_tree")) as child:
        start_thread(relay)
        while (states := _states(_state(model, budget), comm)) != {_DONE}:
            if _LATE in states:
                raise StoppedError
    return model.result()


def _state(model: Future[bytes], budget: Budget) -> bytes:
    if wait([model], POLL_SECONDS).done:
        model.result()  # a failure ends all ranks
        return _DONE
    return _LATE if budget.interrupted.is_set() or budget.left_at_most() <= 0 else _BUSY


def _states(own: bytes, comm: Communicator) -> set[bytes]:
    """The states of all ranks. A collective call cannot be confused with the tree's own messages."""
    return set(cast("MpiTransport", comm.transport).exchange(own)) if comm.transport else {own}


def _relay(child: Child, job: TreeJob, comm: Communicator) -> bytes:
    """Relay the child's messages until it has its result."""
    pipe, transport = child.pipe, comm.transport
    try:
        pipe.send_bytes(codec.encode(job))
        while True:
            match codec.decode(pipe.recv_bytes()):
                case "send", rank if transport:
                    transport.send(pipe.recv_bytes(), rank)
                case "receive", rank if transport:
                    transport.wait_for(rank)
                    pipe.send_bytes(transport.receive(rank))
                case "sum", sums, ranks if transport:
                    transport.sum(sums, ranks)
                    pipe.send_bytes(sums)
                case "grown":
                    return pipe.recv_bytes()
                case "failed", reason:
                    break
    except (EOFError, OSError):
        reason = child.cause_of_death()
    raise UserError(f"The model from the sample is saved, but its tree could not be grown: {reason}")


def serve(parent: Connection) -> None:
    job: TreeJob = codec.decode(parent.recv_bytes())
    try:
        model = _model(job, job.comm(parent))
    except Exception as error:
        parent.send_bytes(codec.encode(("failed", str(error) or type(error).__name__)))
    else:
        parent.send_bytes(codec.encode("grown"))
        parent.send_bytes(model)


def _model(tree_job: TreeJob, comm: Communicator) -> bytes:
    settings = TreeSettings(parse_recipe(tree_job.recipe), seed=tree_job.seed)
    job = TrainingJob(
        ShardFolder(Path(tree_job.shards)),
        leaf_a_shard,
        settings,
        Checkpoints(),
        traced=False,
        tuner_of=SiteHoldOut.of,
    )
    result = job.run(comm, lambda *_: None) if job.fits(comm) else None
    return codec.encode(result.tree) if result else b""


if __name__ == "__main__":
    work_for_parent(serve)
