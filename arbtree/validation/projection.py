"""What ranks would do on cores that this machine lacks, played through from the trace of one rank."""

from collections import Counter, defaultdict
from collections.abc import Callable, Iterable, Sequence
from dataclasses import dataclass, field, replace

from arbtree.cluster.network import Network
from arbtree.cluster.trace import Span
from arbtree.tree.plan import Node, Placement


@dataclass(frozen=True)
class Traffic:
    """The bytes that a node's ranks pass around."""

    children: float  # from their owners to all
    rows: float  # from all to the node's owner, for a learner that is not fitted in place


def project(
    spans: Sequence[Span], placement: Placement, network: Network, traffic: Callable[[Node], Traffic]
) -> list[Span]:
    """The trace that `placement` would give, from time 0. Every step takes as long as it did in `spans`."""
    by_node: dict[str, list[Span]] = defaultdict(list)
    for span in spans:
        by_node[span.node].append(span)
    replay = _Replay(placement, network)
    for node in placement.in_turn([_node_of(name, own) for name, own in by_node.items() if name]):
        replay.grow(node, by_node[node.name], traffic(node))
    return replay.spans


def _node_of(name: str, spans: Iterable[Span]) -> Node:
    """The trace, unlike the plan, knows how the leaves were paired."""
    level, first = map(int, name.split("."))
    read = (span.shard for span in spans if span.shard is not None)
    return Node(level, tuple(dict.fromkeys([first, *read])))


@dataclass
class _Replay:
    placement: Placement
    network: Network
    spans: list[Span] = field(default_factory=list)
    clocks: dict[int, float] = field(default_factory=lambda: defaultdict(float))

    def grow(self, node: Node, spans: Sequence[Span], traffic: Traffic) -> None:
        """The ranks get the children and do their own shards. They then share a fit, or its owner does it."""
        shards = Counter(map(self.placement.rank_of, node.shards))
        ranks, others = list(shards), [span for span in spans if span.shard is None]
        self._meet(node, ranks, traffic.children)
        for span in spans:
            if span.shard is not None:
                self._add(span, self.placement.rank_of(span.shard))
        self._meet(node, ranks, 0 if any(span.collectives for span in others) else traffic.rows)
        for span in others:
            sums = self.network.allreduces(span.collectives, span.collective_bytes, len(ranks))
            for rank in ranks if span.shared_seconds else ranks[:1]:
                spared = span.shared_seconds * (1 - shards[rank] / len(node.shards))
                seconds, collective_seconds = span.seconds - spared + sums, span.collective_seconds + sums
                self._add(replace(span, seconds=seconds, collective_seconds=collective_seconds), rank)
        self._meet(node, ranks, 0)

    def _meet(self, node: Node, ranks: Sequence[int], size: float) -> None:
        ready, passing = max(self.clocks[rank] for rank in ranks), self.network.broadcast(size, len(ranks))
        for rank in ranks:
            for activity, seconds in (("wait", ready - self.clocks[rank]), ("exchange", passing)):
                if seconds > 0:
                    self._add(Span(rank, activity, node.name, None, 0, seconds, 0), rank)

    def _add(self, span: Span, rank: int) -> None:
        self.spans.append(replace(span, rank=rank, start=self.clocks[rank]))
        self.clocks[rank] += span.seconds
