"""A stream of work, dealt out to the ranks or to threads, with the results in order."""

import itertools
from collections import deque
from collections.abc import Callable, Iterable, Iterator
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path
from typing import Any, TypeVar

from arbtree import codec
from arbtree.cluster.team import Team
from arbtree.data.drafts import spooled
from arbtree.data.store import is_shard_folder

T = TypeVar("T")
R = TypeVar("R")

_SMALL_TEAM = 4  # the leader of a larger one is busy enough with dealing
_MOST_THREADS = 8  # one reader feeds no more, and each holds an item


def roles(data: Path, team: Team) -> tuple[Team, Team]:
    """The ranks that read `data`, and the hands to which this rank deals, or among which it serves.

    Shards may lie on the nodes' own disks, so each rank reads its own. A table is read once, and dealt out.
    """
    return (team, team.among([team.rank])) if is_shard_folder(data) else (team.among(team.ranks[:1]), team)


def serve(team: Team, work: Callable[[T], R]) -> None:
    """What the other ranks do while the leader deals."""
    for item in _sent_by(team, team.ranks[0]):
        team.send(work(item), team.ranks[0])


def deal(team: Team, work: Callable[[T], R], items: Iterable[T]) -> Iterator[R]:
    """`map(work, items)`, for the leader. A rank or thread holds one item at a time, so memory stays flat."""
    threads = min(team.cores, _MOST_THREADS)
    hands = [*team.ranks[1:], *[team.rank] * (threads if team.size <= _SMALL_TEAM else 0)]
    awaited: deque[Callable[[], R]] = deque()
    with ThreadPoolExecutor(threads) as pool:

        def hand_over(item: T, rank: int) -> Callable[[], R]:
            if rank == team.rank:
                return pool.submit(work, item).result
            team.send(item, rank)
            return lambda: team.receive(rank)

        for item, rank in zip(items, itertools.cycle(hands)):
            done = [awaited.popleft()()] if len(awaited) == len(hands) else []  # this hand's last item
            awaited.append(hand_over(item, rank))
            yield from done
        yield from (result() for result in awaited)
    for rank in team.ranks[1:]:
        team.send(None, rank)


def in_turn(team: Team, items: Iterable[T]) -> Iterable[T]:
    """On the leader its own items, then each other rank's. These wait on disk, so all ranks work at once."""
    if team.leads:
        return itertools.chain(items, *(_sent_by(team, rank) for rank in team.ranks[1:]))
    with spooled(map(codec.encode, items)) as readers:
        for read in readers:
            team.send(codec.decode(read()), team.ranks[0])
    team.send(None, team.ranks[0])
    return ()


def _sent_by(team: Team, rank: int) -> Iterator[Any]:
    while (item := team.receive(rank)) is not None:
        yield item
