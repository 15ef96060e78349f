"""`map` over the ranks or over threads, for a stream of items, with the results in order."""

import itertools
from collections import deque
from collections.abc import Callable, Iterable, Iterator
from concurrent.futures import ThreadPoolExecutor
from functools import partial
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
    with ThreadPoolExecutor(1) as pool:
        results = (pool.submit(work, item).result for item in _sent_by(comm, comm.ranks[0]))
        for result in _ahead(results, 1):
            comm.send(result(), comm.ranks[0])


def ordered_map(comm: Communicator, work: Callable[[T], R], items: Iterable[T]) -> Iterator[R]:
    """`map(work, items)`, for the leader.

    A rank or thread has one item in work and the next at hand, so it seldom waits, and memory stays flat.
    """
    threads = min(comm.cores, _MOST_THREADS)
    workers = [*comm.ranks[1:], *[comm.rank] * (threads if comm.size <= _FEW_RANKS else 0)]

    def submitted() -> Iterator[Callable[[], R]]:
        for item, rank in zip(items, itertools.cycle(workers)):
            if rank == comm.rank:
                yield pool.submit(work, item).result
            else:
                comm.send(item, rank)
                yield partial(comm.receive, rank)
        for rank in comm.ranks[1:]:
            comm.send(None, rank)

    with ThreadPoolExecutor(threads) as pool:
        yield from (result() for result in _ahead(submitted(), len(workers)))


def _ahead(items: Iterator[T], count: int) -> Iterator[T]:
    """Each item, once so many after it have been taken too."""
    taken = deque(itertools.islice(items, count))
    for item in items:
        taken.append(item)
        yield taken.popleft()
    yield from taken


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
