"""A node's union set. It is never in one place: each of the node's ranks goes through its own shards."""

import math
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from typing import TypeVar

import numpy as np

from arbtree.cluster.communicator import Communicator
from arbtree.codec import Doubles, stored
from arbtree.data.rows import Rows, Shards, batches, by_id, concatenate
from arbtree.data.seeds import derive_seed, uniform_hashes
from arbtree.tree.plan import Node

T = TypeVar("T")

Rule = Callable[[Rows], np.ndarray]  # how much each row is wanted, from 0 (never) to 1

_LEAST_BAND = 300  # rows; fewer would not repay the calls to a subtree's models


@stored("selected rows")
@dataclass(frozen=True, eq=False)
class SelectedRows:
    """Rows with the lowest keys, a key being a uniform draw over how much the row is wanted."""

    rows: Rows
    wanted: Doubles
    keys: Doubles
    bar: float = np.inf  # the lowest key that was turned away

    def weighted_up(self) -> Rows:
        """Each weight over the row's chance to be here, so that sums estimate those over all wanted rows.

        This is priority sampling (Duffield, Lund and Thorup).
        """
        return self.rows.weighted(self.rows.weights / np.minimum(1, self.wanted * self.bar))


@dataclass(frozen=True)
class UnionSet:
    """Every method is called by all ranks, and answers on the node's owner alone."""

    node: Node
    shards: Shards
    own: Sequence[int]  # this rank's shards of the node
    comm: Communicator
    seed: int

    def __len__(self) -> int:
        sizes = self.shards.sizes
        return sum(sizes[shard] for shard in self.node.shards)

    def map(self, function: Callable[[Rows, int], T]) -> list[T]:
        """`function(rows, shard)` of every shard, in order of shard."""
        results = self.comm.gather(tuple((shard, self._apply(function, shard)) for shard in self.own))
        return [result for _, result in sorted(pair for pairs in results for pair in pairs)]

    def all_rows(self) -> Rows | None:
        """In their source's order, so that it does not matter how they were dealt into shards."""
        if not (parts := self.map(lambda rows, _: rows)):
            return None
        with self.comm.trace.span("read"):
            rows, parts = concatenate(parts), []
            return by_id(rows)

    def select(self, rule: Rule, cap: int, purpose: str = "arbiter") -> SelectedRows | None:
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
        with self.comm.trace.span("classify"):
            mine = kept.settle()
        return self.comm.reduce(mine, lambda left, right: _lowest([left, right], cap))

    def _apply(self, function: Callable[[Rows, int], T], shard: int) -> T:
        rows = self._read(shard)
        with self.comm.trace.span("classify" if self.node.children else "read", shard):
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
        return _lowest(self.parts, self.cap)


def _lowest(parts: Sequence[SelectedRows], cap: int) -> SelectedRows:
    """In their source's order."""
    columns = ((part.wanted, part.keys) for part in parts)
    wanted, keys = map(np.concatenate, zip(*columns, strict=True))
    bar = min(*(part.bar for part in parts), np.partition(keys, cap)[cap] if len(keys) > cap else np.inf)
    rows = concatenate([part.rows for part in parts])
    chosen = np.flatnonzero(keys < bar)
    chosen = chosen[np.argsort(rows.ids[chosen])]
    return SelectedRows(rows[chosen], wanted[chosen], keys[chosen], float(bar))
