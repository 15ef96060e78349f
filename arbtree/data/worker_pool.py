"""The threads and ranks of one host, as numbered workers that share a job and a folder."""

from collections.abc import Callable, Iterable, Iterator
from concurrent.futures import CancelledError, ThreadPoolExecutor
from dataclasses import dataclass, field, replace
from operator import itemgetter
from typing import Any, TypeVar

T = TypeVar("T")


@dataclass(frozen=True)
class WorkerPool:
    """All the ranks make each call. The default is one thread alone."""

    size: int = 1
    rank: int = 0  # it runs the workers rank, rank + ranks, and so on, each in a thread
    ranks: int = 1
    allgather: Callable[[tuple[Any, ...]], tuple[Any, ...]] = lambda own: own  # joins the ranks' tuples
    _failed: list[int] = field(default_factory=list)

    def at_most(self, size: int) -> "WorkerPool":
        return replace(self, size=min(self.size, size))

    def run(self, work: Callable[[int], T]) -> list[T]:
        """Every worker's `work(worker)`, in order, on every rank. Results must suit the codec."""

        def numbered(worker: int) -> tuple[int, T]:
            try:
                return worker, work(worker)
            except BaseException:
                self._failed.append(worker)
                raise

        own = range(self.rank, self.size, self.ranks)
        with ThreadPoolExecutor(max(len(own), 1)) as threads:
            others = threads.map(numbered, own[1:])
            results = (*map(numbered, own[:1]), *others)
        return [result for _, result in sorted(self.allgather(results), key=itemgetter(0))]

    def share(self, worker: int, count: int) -> range:
        """A worker's run of `count` items."""
        return range(count * worker // self.size, count * (worker + 1) // self.size)

    def until_failure(self, worker: int, items: Iterable[T]) -> Iterator[T]:
        """Stops a worker once an earlier one of its rank has failed, whose error `run` then raises."""
        for item in items:
            if min(self._failed, default=worker) < worker:
                raise CancelledError
            yield item
