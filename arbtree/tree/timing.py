"""Where a run's time went, from the ranks' traces."""

from collections import defaultdict
from collections.abc import Iterable, Sequence

from arbtree.cluster.trace import Span
from arbtree.tree.plan import Node

ACTIVITIES = ("read", "fit", "classify", "exchange", "wait")


def seconds_by_activity(spans: Iterable[Span], ranks: int) -> dict[str, float]:
    """The mean over the ranks, so that the activities add up to about the run's time."""
    seconds = dict.fromkeys(ACTIVITIES, 0.0)
    for span in spans:
        seconds[span.activity] += span.seconds / ranks
    return seconds


def critical_path(root: Node, spans: Sequence[Span]) -> float:
    """The longest chain of CPU time, were each shard given a core.

    A node takes as long as its slowest child, then its slowest shard, then its busiest rank's other work.
    """
    by_shard: dict[str, dict[int, float]] = defaultdict(lambda: defaultdict(float))
    by_rank: dict[str, dict[int, float]] = defaultdict(lambda: defaultdict(float))
    for span in spans:
        if span.shard is not None:
            by_shard[span.node][span.shard] += span.cpu_seconds
        elif span.activity != "wait":
            by_rank[span.node][span.rank] += span.cpu_seconds

    def path(node: Node) -> float:
        steps = map(path, node.children), by_shard[node.name].values(), by_rank[node.name].values()
        return sum(max(step, default=0.0) for step in steps)

    return path(root)
