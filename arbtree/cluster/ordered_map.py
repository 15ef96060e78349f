"""`map` over the ranks or over threads, for a stream of items, with the results in order."""

import itertools
from collections import deque
from collections.abc import Callable, Iterable, Iterator
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path
from typing import Any, TypeVar

from arbtree import codec
from arbtree.cluster.communicator import Communicator
from arbtree.data.store import is_shard_folder
from arbtree.data.temporary import spooled

T = TypeVar("T")
R = TypeVar("R")

_FEW_RANKS = 4  # with more, the leader is busy enough handing out the work
_MOST_THREADS = 8  # one reader feeds no more, and each holds an item


def readers_and_workers(data: Path, comm: Communicator) -> tuple[Communicator, Communicator]:
    """Returns the reading ranks and the working ranks.

    Shards may lie on the hosts' own disks, so each rank reads and works on its own. A table is read by the
    leader, and all ranks work on its pieces.
    """
    return (comm, comm.among([comm.rank])) if is_shard_folder(data) else (comm.among(comm.ranks[:1]), comm)


def serve(comm: Communicator, work: Callable[[T], R]) -> None:
    """What the other ranks do while the leader is in `ordered_map`."""
    for item in _sent_by(comm, comm.ranks[0]):
        comm.send(work(item), comm.ranks[0])


def ordered_map(comm: Communicator, work: Callable[[T], R], items: Iterable[T]) -> Iterator[R]:
    """`map(work, items)`, for the leader. A rank or thread holds one item at a time, so memory stays flat."""
    threads = min(comm.cores, _MOST_THREADS)
    workers = [*comm.ranks[1:], *[comm.rank] * (threads if comm.size <= _FEW_RANKS else 0)]
    pending: deque[Callable[[], R]] = deque()
    with ThreadPoolExecutor(threads) as pool:

        def submit(item: T, rank: int) -> Callable[[], R]:
            if rank == comm.rank:
                return pool.submit(work, item).result
            comm.send(item, rank)
            return lambda: comm.receive(rank)

        for item, rank in zip(items, itertools.cycle(workers)):
            done = [pending.popleft()()] if len(pending) == len(workers) else []  # this worker's last item
            pending.append(submit(item, rank))
            yield from done
        yield from (result() for result in pending)
    for rank in comm.ranks[1:]:
        comm.send(None, rank)


def gather_stream(comm: Communicator, items: Iterable[T]) -> Iterable[T]:
    """All ranks' items on the leader, in rank order. Others spill theirs to disk, so all work at once."""
    if comm.is_leader:
        return itertools.chain(items, *(_sent_by(comm, rank) for rank in comm.ranks[1:]))
    with spooled(map(codec.encode, items)) as readers:
        for read in readers:
            comm.send(codec.decode(read()), comm.ranks[0])
    comm.send(None, comm.ranks[0])
    return ()


def _sent_by(comm: Communicator, rank: int) -> Iterator[Any]:
    while (item := comm.receive(rank)) is not None:
        yield item
