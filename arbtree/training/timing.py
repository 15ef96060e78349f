"""Where a run's time and memory went, from the ranks' traces."""

from collections import defaultdict
from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

from arbtree.cluster.resources import peak_resident_bytes
from arbtree.cluster.trace import Span
from arbtree.codec import Doubles, DoubleTable, stored
from arbtree.tree.plan import Node

ACTIVITIES = ("read", "fit", "classify", "exchange", "wait")


def seconds_by_activity(spans: Sequence[Span], ranks: int) -> dict[str, float]:
    """The mean over the ranks, so that the activities add up to about the run's time."""
    seconds = dict.fromkeys(ACTIVITIES, 0.0)
    for span in spans:
        seconds[span.activity] += (span.seconds - span.collective_seconds) / ranks
        seconds["exchange"] += span.collective_seconds / ranks
    return seconds


@stored("timing")
@dataclass(frozen=True, eq=False)
class Timing:
    """Of one rank, or of several added up. It has a line a node, where their traces have many a shard."""

    ranks: int
    peak_bytes: int  # of the largest rank
    seconds: Doubles  # by activity, summed over the ranks
    nodes: tuple[str, ...]
    steps: DoubleTable  # [node, 2]: CPU seconds of its slowest shard, and of its busiest rank's other work

    @classmethod
    def of(cls, spans: Sequence[Span]) -> "Timing":
        """Of this rank's spans."""
        seconds = np.array([*seconds_by_activity(spans, 1).values()])
        work: dict[str, dict[int | None, float]] = defaultdict(lambda: defaultdict(float))
        shared: dict[str, float] = defaultdict(float)
        for span in spans:
            if span.activity != "wait":
                work[span.node][span.shard] += span.cpu_seconds - span.shared_seconds
                shared[span.node] += span.shared_seconds
        other = [by_shard.pop(None, 0.0) for by_shard in work.values()]
        slowest = [
            max(own.values(), default=0) + shared[node] / max(len(own), 1) for node, own in work.items()
        ]
        return cls(1, peak_resident_bytes(), seconds, tuple(work), np.column_stack([slowest, other]))

    def __add__(self, other: "Timing") -> "Timing":
        nodes, lines = np.unique(np.array(self.nodes + other.nodes, str), return_inverse=True)
        steps = np.zeros((len(nodes), 2))
        np.maximum.at(steps, lines, np.concatenate([self.steps, other.steps]))
        ranks, peak = self.ranks + other.ranks, max(self.peak_bytes, other.peak_bytes)
        return Timing(ranks, peak, self.seconds + other.seconds, tuple(nodes.tolist()), steps)

    def mean_seconds(self) -> dict[str, float]:
        return dict(zip(ACTIVITIES, (self.seconds / self.ranks).tolist(), strict=True))

    def critical_path(self, root: Node) -> float:
        """The longest chain of CPU time, were each shard given a core."""
        own = dict(zip(self.nodes, self.steps.sum(axis=1).tolist(), strict=True))

        def path(node: Node) -> float:
            return max(map(path, node.children), default=0.0) + own.get(node.name, 0.0)

        return path(root)
