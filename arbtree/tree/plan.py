"""The shape of a tree and the rank that owns each node: pure arithmetic, the same on every rank."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from itertools import pairwise


@dataclass(frozen=True)
class Node:
    level: int  # 0 for a leaf
    shards: tuple[int, ...]  # its union set
    children: tuple["Node", ...] = ()

    @property
    def name(self) -> str:
        """Its level and first shard."""
        return f"{self.level}.{self.shards[0]}"

    def walk(self) -> Iterator["Node"]:
        for child in self.children:
            yield from child.walk()
        yield self


def plan(leaves: Sequence[Node], arity: int) -> Node:
    """The root of a tree over the leaves as they stand. Siblings differ in size by at most one leaf."""
    if len(leaves) == 1:
        return leaves[0]
    parts = min(arity, len(leaves))
    bounds = [-(-len(leaves) * part // parts) for part in range(parts + 1)]
    children = tuple(plan(leaves[start:stop], arity) for start, stop in pairwise(bounds))
    shards = tuple(shard for child in children for shard in child.shards)
    return Node(1 + max(child.level for child in children), shards, children)


@dataclass(frozen=True)
class Placement:
    shards: int
    ranks: int

    def rank_of(self, shard: int) -> int:
        return shard * self.ranks // self.shards

    def owner(self, node: Node) -> int:
        return self.rank_of(node.shards[0])

    def ranks_of(self, node: Node) -> tuple[int, ...]:
        """The ranks that hold the node's union set, its owner first."""
        return tuple(dict.fromkeys(map(self.rank_of, node.shards)))

    def schedule(self, nodes: Sequence[Node], rank: int) -> list[Node]:
        """The nodes in which a rank takes part."""
        return [node for node in self.in_turn(nodes) if rank in self.ranks_of(node)]

    def in_turn(self, nodes: Sequence[Node]) -> list[Node]:
        """The one order that all ranks follow, level by level, so that none can wait for another in a circle.

        Within a level, shared nodes go first, and every other one of them before the rest, so that no wait
        runs down the whole line.
        """
        turns: list[tuple[int, int, int]] = []
        shared = dict.fromkeys((node.level for node in nodes), 0)
        for index, node in enumerate(nodes):
            is_shared = len(self.ranks_of(node)) > 1
            shared[node.level] += is_shared
            turns.append((node.level, shared[node.level] % 2 if is_shared else 2, index))
        return [nodes[index] for *_, index in sorted(turns)]
