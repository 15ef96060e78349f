"""What ranks would do on cores that this machine lacks, played through from the trace of one rank."""

import math
from collections import defaultdict
from collections.abc import Callable, Iterable, Sequence
from dataclasses import dataclass, field, replace

from arbtree.cluster.trace import Span
from arbtree.tree.plan import Node, Placement

LATENCY = 1e-3  # seconds a message, for waking a rank that polls
BANDWIDTH = 5e8  # bytes a second, with encoding and decoding


@dataclass(frozen=True)
class Traffic:
    """The bytes that a node's ranks pass around."""

    children: float  # from their owners to all
    rows: float  # from all to the node's owner


def project(spans: Sequence[Span], placement: Placement, traffic: Callable[[Node], Traffic]) -> list[Span]:
    """The trace that `placement` would give, from time 0. Every step takes as long as it did in `spans`."""
    by_node: dict[str, list[Span]] = defaultdict(list)
    for span in spans:
        by_node[span.node].append(span)
    replay = _Replay(placement)
    nodes = placement.in_turn([_node_of(name, own) for name, own in by_node.items() if name])
    root = max(nodes, key=lambda node: node.level)
    by_node[root.name] = [_on_threads(span, len(placement.ranks_of(root))) for span in by_node[root.name]]
    for node in nodes:
        replay.grow(node, by_node[node.name], traffic(node))
    return replay.spans


def _node_of(name: str, spans: Iterable[Span]) -> Node:
    """The trace, unlike the plan, knows how the leaves were paired."""
    level, first = map(int, name.split("."))
    read = (span.shard for span in spans if span.shard is not None)
    return Node(level, tuple(dict.fromkeys([first, *read])))


def _on_threads(span: Span, cores: int) -> Span:
    """The root's fit, when the other ranks have lent it so many cores."""
    saved = span.shared_seconds - max(span.shared_seconds / cores, span.longest_seconds)
    return replace(span, seconds=span.seconds - saved)


@dataclass
class _Replay:
    placement: Placement
    spans: list[Span] = field(default_factory=list)
    clocks: dict[int, float] = field(default_factory=lambda: defaultdict(float))

    def grow(self, node: Node, spans: Sequence[Span], traffic: Traffic) -> None:
        """The ranks meet and get the children, each rank does its shards, and the owner does the rest."""
        ranks = self.placement.ranks_of(node)
        self._meet(node, ranks, ranks, traffic.children)
        for span in spans:
            if span.shard is not None:
                self._add(span, self.placement.rank_of(span.shard))
        self._meet(node, ranks, ranks[:1], traffic.rows)
        for span in spans:
            if span.shard is None:
                self._add(span, ranks[0])

    def _meet(self, node: Node, ranks: Sequence[int], receivers: Sequence[int], size: float) -> None:
        """A message takes a hop for each level of the binomial tree."""
        ready = max(self.clocks[rank] for rank in ranks)
        passing = math.ceil(math.log2(len(ranks))) * (LATENCY + size / BANDWIDTH)
        for rank in receivers:
            for activity, seconds in (("wait", ready - self.clocks[rank]), ("exchange", passing)):
                if seconds > 0:
                    self._add(Span(rank, activity, node.name, None, 0, seconds, 0), rank)

    def _add(self, span: Span, rank: int) -> None:
        self.spans.append(replace(span, rank=rank, start=self.clocks[rank]))
        self.clocks[rank] += span.seconds
