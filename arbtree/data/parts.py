"""Rows in parts, which may lie on several ranks, for the questions that are about all of them."""

import functools
import operator
from collections.abc import Callable, Iterable
from dataclasses import dataclass
from typing import Any, TypeVar

from arbtree.data.rows import Rows

T = TypeVar("T")


@dataclass(frozen=True)
class Parts:
    """All the ranks make each call, and get the same answer."""

    own: Callable[[], Iterable[Rows]]  # this rank's, if it has any
    allreduce: Callable[[Any, Callable[[Any, Any], Any]], Any] = lambda value, _: value

    @classmethod
    def of(cls, rows: Rows) -> "Parts":
        return cls(lambda: [rows])

    def reduce(self, function: Callable[[Rows], T], combine: Callable[[T, T], T] = operator.add) -> T:
        def either(one: Any, other: Any) -> Any:
            return other if one is None else one if other is None else combine(one, other)

        return self.allreduce(functools.reduce(either, map(function, self.own()), None), either)

    def gather(self, function: Callable[[Rows], T]) -> tuple[T, ...]:
        return self.reduce(lambda rows: (function(rows),))
