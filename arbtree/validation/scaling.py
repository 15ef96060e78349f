"""The three measures of speed-up, for runs that were made and for those that are projected."""

from dataclasses import dataclass, replace

from arbtree.cluster.network import Network
from arbtree.data.store import ShardFolder
from arbtree.training.timing import seconds_by_activity
from arbtree.tree.plan import Node, Placement
from arbtree.validation.projection import Traffic, project
from arbtree.validation.runs import Run


@dataclass(frozen=True)
class Speedup:
    folder: ShardFolder
    serial: Run  # the tree on one rank
    baseline: Run | None
    network: Network

    def projected(self, ranks: int) -> Run:
        """What lies outside the tree's nodes, such as starting Python, takes as long as on one rank."""
        serial, in_nodes = self.serial, [span for span in self.serial.spans if span.node]
        spans = project(in_nodes, Placement(len(self.folder.sizes), ranks), self.network, self._traffic)
        outside = serial.seconds - sum(span.seconds for span in in_nodes)
        seconds = outside + max(span.start + span.seconds for span in spans)
        spans = [replace(span, start=span.start + in_nodes[0].start) for span in spans]
        return replace(serial, ranks=ranks, seconds=seconds, spans=spans)

    def figures(self, run: Run) -> dict[str, float | None]:
        spent = seconds_by_activity(run.spans, run.ranks)
        return {
            "seconds": run.seconds,
            "over_serial_tree": self.serial.seconds / run.seconds,
            "over_baseline": self.baseline.seconds / run.seconds if self.baseline else None,
            "rows_that_fit": self._rows_that_fit(run.ranks),
            **spent,
            "other": run.seconds - sum(spent.values()),
        }

    def _rows_that_fit(self, ranks: int) -> int:
        """A formula: ranks have a shard each and the baseline's memory, until the largest set fills one."""
        rows = sum(self.folder.sizes)
        is_shared = any(span.collectives for span in self.serial.spans)
        largest = max(self.serial.largest_arbiter_set // (ranks if is_shared else 1), *self.folder.sizes)
        return min(rows * ranks, rows * rows // largest)

    def _traffic(self, node: Node) -> Traffic:
        """A subtree is its shards' share of the model, and an arbiter's set at most the largest."""
        entries = self.folder.manifest.entries
        row_bytes = sum(entry.size for entry in entries) / sum(self.folder.sizes)
        if not node.level:
            return Traffic(0, sum(entries[shard].size for shard in node.shards))
        children = self.serial.model_bytes * len(node.shards) / len(entries)
        return Traffic(children, self.serial.largest_arbiter_set * row_bytes)
