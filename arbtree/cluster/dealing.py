"""A stream of work, dealt out to the ranks or to threads, with the results in order."""

import itertools
from collections import deque
from collections.abc import Callable, Iterable, Iterator
from concurrent.futures import ThreadPoolExecutor
from typing import TypeVar

from arbtree.cluster.team import Team

T = TypeVar("T")
R = TypeVar("R")

_SMALL_TEAM = 4  # the leader of a larger one is busy enough with dealing
_MOST_THREADS = 8  # one reader feeds no more, and each holds an item


def serve(team: Team, work: Callable[[T], R]) -> None:
    """What the other ranks do while the leader deals."""
    while (item := team.receive(team.ranks[0])) is not None:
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
