"""A stream of work, dealt out to the ranks or to threads, with the results in order."""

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


def roles(data: Path, comm: Communicator) -> tuple[Communicator, Communicator]:
    """The ranks that read `data`, and the hands to which this rank deals, or among which it serves.

    Shards may lie on the nodes' own disks, so each rank reads its own. A table is read once, and dealt out.
    """
    return (comm, comm.among([comm.rank])) if is_shard_folder(data) else (comm.among(comm.ranks[:1]), comm)


def serve(comm: Communicator, work: Callable[[T], R]) -> None:
    """What the other ranks do while the leader deals."""
    for item in _sent_by(comm, comm.ranks[0]):
        comm.send(work(item), comm.ranks[0])


def deal(comm: Communicator, work: Callable[[T], R], items: Iterable[T]) -> Iterator[R]:
    """`map(work, items)`, for the leader. A rank or thread holds one item at a time, so memory stays flat."""
    threads = min(comm.cores, _MOST_THREADS)
    hands = [*comm.ranks[1:], *[comm.rank] * (threads if comm.size <= _FEW_RANKS else 0)]
    awaited: deque[Callable[[], R]] = deque()
    with ThreadPoolExecutor(threads) as pool:

        def hand_over(item: T, rank: int) -> Callable[[], R]:
            if rank == comm.rank:
                return pool.submit(work, item).result
            comm.send(item, rank)
            return lambda: comm.receive(rank)

        for item, rank in zip(items, itertools.cycle(hands)):
            done = [awaited.popleft()()] if len(awaited) == len(hands) else []  # this hand's last item
            awaited.append(hand_over(item, rank))
            yield from done
        yield from (result() for result in awaited)
    for rank in comm.ranks[1:]:
        comm.send(None, rank)


def in_turn(comm: Communicator, items: Iterable[T]) -> Iterable[T]:
    """On the leader its own items, then each other rank's. These wait on disk, so all ranks work at once."""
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
