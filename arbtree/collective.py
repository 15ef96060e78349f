"""The collectives that a learner may call, when several ranks or threads fit one model together.

Each member keeps its own rows, and they add up integers. Such sums do not depend on how the rows are divided,
so neither does the model.
"""

import ctypes
import operator
from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager
from typing import Protocol, TypeVar, cast

import numpy as np

from arbtree.data.parts import Parts
from arbtree.data.rows import Rows, blocks, by_id, concatenate

T = TypeVar("T")

_CALLBACK = ctypes.CFUNCTYPE(None, ctypes.c_void_p, ctypes.c_int64)


class Group(Protocol):
    """All members make the same calls in the same order."""

    @property
    def size(self) -> int: ...

    @property
    def place(self) -> int:
        """This member's, from 0."""

    @property
    def needs_sums(self) -> bool:
        """False where kernels need not stop for `sum`."""

    def sum(self, sums: np.ndarray) -> None:
        """Add up the members' contiguous int64 arrays, in place."""

    def shared_memory(self) -> tuple[np.ndarray, np.ndarray] | None:
        """What threads add up through. Kernels use it directly, since waiting for the GIL would cost more."""

    def note_repeated_work(self) -> None:
        """For the trace: what this member has done since the last `sum`, every other has done too."""

    def use_idle_time(self) -> None:
        """This member now waits until the first has fitted a model, and may do other work meanwhile."""

    def allreduce(self, value: T, combine: Callable[[T, T], T] = operator.add) -> T:
        """Of any value that the codec takes. Adding tuples joins them in the members' order."""

    def broadcast(self, value: T | None) -> T:
        """The first member's value."""

    def gather(self, value: T) -> tuple[T, ...]:
        """All values on the first member; none elsewhere."""

    def all_to_all(self, values: Sequence[T]) -> list[T]:
        """Given a value for each member, the value from each member."""

    def first(self, count: int) -> "Group | None":
        """The group of at most so many members, or None for those that it leaves out."""


class _Alone:
    size, place, needs_sums = 1, 0, False

    def sum(self, sums: np.ndarray) -> None:
        pass

    def shared_memory(self) -> None:
        pass

    def note_repeated_work(self) -> None:
        pass

    def use_idle_time(self) -> None:
        pass

    def allreduce(self, value: T, combine: Callable[[T, T], T] = operator.add) -> T:
        return value

    def broadcast(self, value: T | None) -> T:
        return cast(T, value)

    def gather(self, value: T) -> tuple[T, ...]:
        return (value,)

    def all_to_all(self, values: Sequence[T]) -> list[T]:
        return list(values)

    def first(self, count: int) -> Group:
        return self


ALONE: Group = _Alone()


def all_rows(own: Rows, group: Group) -> Rows:
    """Every member's rows on every member, in their source's order."""
    return by_id(concatenate(group.allreduce((own,))))


def on_first_member(work: Callable[[Rows], T], own: Rows, group: Group) -> T:
    """`work` on every member's rows, in their source's order. All get the result."""
    if not (parts := group.gather(own)):
        group.use_idle_time()
    return group.broadcast(work(by_id(concatenate(parts))) if parts else None)


def in_blocks(own: Rows, group: Group) -> Parts:
    """For a pass over all members' rows that takes little memory."""
    return Parts(lambda: blocks(own), group.allreduce)


def own_share(count: int, group: Group) -> range:
    """This member's run of so many items."""
    return range(count * group.place // group.size, count * (group.place + 1) // group.size)


def shared_out(work: Callable[[int], T], count: int, group: Group) -> list[T]:
    """`work(0)` up to `work(count - 1)`, each done by one member. All get the results."""
    return list(group.allreduce(tuple(map(work, own_share(count, group)))))


@contextmanager
def kernel_allreduce(group: Group) -> Iterator[int]:
    """The address at which one call of a kernel reaches `group.sum`, or 0 if it need not.

    An exception cannot pass through a kernel, so the kernel runs on alone, and it is raised afterwards.
    """
    if not group.needs_sums:
        yield 0
        return
    failures: list[BaseException] = []

    @_CALLBACK
    def allreduce(data: int, length: int) -> None:
        try:
            if not length:
                group.note_repeated_work()
            elif not failures:
                group.sum(np.asarray((ctypes.c_int64 * length).from_address(data)).view(np.int64))
        except BaseException as error:
            failures.append(error)

    if shared := group.shared_memory():
        record = np.array([0, group.place, group.size, *(array.ctypes.data for array in shared)])
    else:
        record = np.array([ctypes.cast(allreduce, ctypes.c_void_p).value, 0, 0, 0, 0])
    yield record.ctypes.data
    if failures:
        raise failures[0]
    if shared:
        group.sum(np.empty(0, np.int64))  # raises if another thread has failed
