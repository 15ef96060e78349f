"""A node's union set. It is never in one place: each of the node's ranks goes through its own shards."""

import math
from collections.abc import Callable, Sequence
from dataclasses import dataclass, replace
from typing import TypeVar

import numpy as np

from arbtree.cluster.communicator import Communicator
from arbtree.data.feature_layout import FeatureLayout
from arbtree.data.mapped import collected
from arbtree.data.rows import Rows, Shards, batches, concatenate
from arbtree.data.seeds import derive_seed, uniform_hashes
from arbtree.tree.plan import Node

T = TypeVar("T")

Rule = Callable[[Rows], np.ndarray]  # how much each row is wanted, from 0 (never) to 1

ARBITER = "arbiter"  # the purpose of a selection, which its seed is derived from
_LEAST_BAND = 300  # rows; fewer would not repay the calls to a subtree's models


@dataclass(frozen=True, eq=False)
class SelectedRows:
    """Rows with the lowest keys, a key being a uniform draw over how much the row is wanted."""

    own: Rows  # this rank's
    wanted: np.ndarray
    keys: np.ndarray
    bar: float = np.inf  # the lowest key that was turned away
    count: int = 0  # on all ranks

    def weighted_up(self) -> Rows:
        """Each weight over the row's chance to be here, so that sums estimate those over all wanted rows.

        This is priority sampling (Duffield, Lund and Thorup).
        """
        return self.own.weighted(self.own.weights / np.minimum(1, self.wanted * self.bar))


@dataclass(frozen=True)
class UnionSet:
    """All the node's ranks make each call."""

    node: Node
    shards: Shards
    layout: FeatureLayout
    own: Sequence[int]  # this rank's shards of the node
    comm: Communicator
    seed: int

    def __len__(self) -> int:
        sizes = self.shards.sizes
        return sum(sizes[shard] for shard in self.node.shards)

    def map(self, function: Callable[[Rows, int], T]) -> list[T]:
        """`function(rows, shard)` of every shard, in order of shard."""
        results = self.comm.allreduce(tuple((shard, self._apply(function, shard)) for shard in self.own))
        return [result for _, result in sorted(results)]

    def own_rows(self) -> Rows:
        with self.comm.trace.span("read", is_shared=True):
            return collected(map(self._read, self.own), sum(self.shards.sizes[shard] for shard in self.own))

    def select(self, rule: Rule, cap: int, purpose: str = ARBITER) -> SelectedRows:
        """Up to `cap` rows by `rule`. Which they are depends on the seed, the node and the rows alone.

        A key is never below its draw. So rows are put to the rule in bands of rising draw, and once more
        than `cap` keys lie below the top of a band, the rest of the union set need not be classified.
        """
        seed, kept = derive_seed(self.seed, purpose), _Lowest(cap)

        def offer(batch: Sequence[int]) -> None:
            parts = [self._read(shard) for shard in batch]
            with self.comm.trace.span("classify", batch[0]):
                rows = concatenate(parts)
                drawn = uniform_hashes(seed, rows.ids)
                band = np.flatnonzero((low <= drawn) & (drawn < high))
                rows = rows if len(band) == len(rows) else rows[band]
                wanted = rule(rows).astype(float) if len(rows) else np.empty(0)
                kept.offer(rows, wanted, drawn[band])

        low, high = 0.0, min(1.0, max(2 * cap, _LEAST_BAND) / len(self))
        while True:
            for batch in batches(self.shards, self.own):
                offer(batch)
            if high == 1 or (settled := self.comm.allreduce(kept.count_below(high))) > cap:
                break
            likely_enough = (cap + 10) / (settled + 1) * (1 + 2 / math.sqrt(settled + 1))
            low, high = high, min(1.0, high * max(1.25, likely_enough))
        with self.comm.trace.span("classify", is_shared=True):
            mine = kept.settle()
        lowest = self.comm.allreduce(np.r_[mine.keys, mine.bar], lambda *keys: _lowest_keys(keys, cap + 1))
        bar = float(lowest.max())  # infinite, unless more than `cap` rows are wanted
        return replace(_below([mine], bar), count=int(np.count_nonzero(lowest < bar)))

    def _apply(self, function: Callable[[Rows, int], T], shard: int) -> T:
        rows = self._read(shard)
        with self.comm.trace.span("classify", shard):
            return function(rows, shard)

    def _read(self, shard: int) -> Rows:
        with self.comm.trace.span("read", shard):
            return self.shards.read(shard)


class _Lowest:
    """Keeps the `cap` lowest keys of all that it is offered, in memory for about twice as many."""

    def __init__(self, cap: int) -> None:
        self.cap = cap
        self.parts: list[SelectedRows] = []
        self.held = 0

    def offer(self, rows: Rows, wanted: np.ndarray, drawn: np.ndarray) -> None:
        keys = np.divide(drawn, wanted, out=np.full(len(rows), np.inf), where=wanted > 0)
        chosen = np.flatnonzero(keys < (self.parts[0].bar if self.parts else np.inf))
        self.parts.append(SelectedRows(rows[chosen], wanted[chosen], keys[chosen]))
        self.held += len(chosen)
        if self.held > 2 * self.cap:
            self.parts, self.held = [self.settle()], self.cap

    def count_below(self, key: float) -> int:
        return sum(int(np.count_nonzero(part.keys < key)) + (part.bar < key) for part in self.parts)

    def settle(self) -> SelectedRows:
        keys = [np.r_[part.keys, part.bar] for part in self.parts]
        return _below(self.parts, _lowest_keys(keys, self.cap + 1).max())


def _lowest_keys(parts: Sequence[np.ndarray], count: int) -> np.ndarray:
    keys = np.concatenate(parts)
    return np.partition(keys, count - 1)[:count] if len(keys) > count else keys


def _below(parts: Sequence[SelectedRows], bar: float) -> SelectedRows:
    wanted, keys = map(np.concatenate, zip(*((part.wanted, part.keys) for part in parts), strict=True))
    chosen = np.flatnonzero(keys < bar)
    return SelectedRows(
        concatenate([part.own for part in parts])[chosen], wanted[chosen], keys[chosen], float(bar)
    )
