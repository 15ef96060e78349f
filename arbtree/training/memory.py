"""What a rank must hold to grow a tree, so that a job which cannot fit is refused before it starts."""

import bisect
import math
from collections.abc import Sequence
from dataclasses import dataclass, replace

from arbtree.cluster.communicator import Communicator
from arbtree.cluster.resources import host_memory, process_memory
from arbtree.data.feature_layout import FeatureLayout
from arbtree.data.store import Manifest
from arbtree.data.tables.reading import MAX_SHARDS
from arbtree.errors import UserError
from arbtree.tree.merges.auto import ROWS_PER_ERROR
from arbtree.tree.settings import TreeSettings

PROGRAM = 170_000_000  # resident bytes of Python, Numba and MPI
_LIBRARIES = 80_000_000  # the part of those that the ranks of a host share
_ROOT_BYTES = (
    800_000_000  # so that a job of 1 GB holds it; the same on every machine, as it decides the model
)
_COPIES = 5  # of a row: as it is read, filtered, joined with others, put in order, and laid out by a learner
_ROW_BYTES = 20  # label, weight and id
_WORK_BYTES = 160  # a row's draws, keys and places
_CLASS_BYTES = 48  # a row's scores, probabilities and gradients


@dataclass(frozen=True)
class MemoryLimit:
    bytes: int  # of a rank
    source: str  # where the figure comes from
    sharers: int = 1  # ranks that draw on one limit, so that the root's owner can use what the others leave

    @classmethod
    def of(cls, comm: Communicator, memory: int | None, leaves: int) -> "MemoryLimit":
        """Ranks without a leaf hold next to nothing."""
        ranks = min(comm.on_this_host().size, leaves)
        if memory and memory < process_memory():
            return cls(memory, "--memory")
        source = "the job's memory" + (f" over {ranks} ranks of a host" if ranks > 1 else "")
        share = _LIBRARIES + (host_memory() - _LIBRARIES) // ranks
        if process_memory() < share:
            return cls(process_memory(), "what the limit on its virtual memory leaves")
        return cls(share, source, ranks)


def root_room(manifest: Manifest, settings: TreeSettings, memory: int | None) -> int:
    """The rows that the root could need, as far as _ROOT_BYTES hold them, or the user's `memory`.

    A model of the classes' shares alone has about two units of hardness for each row outside the largest.
    """
    rarer = sum(manifest.class_counts) - max(manifest.class_counts)
    held, worked = _row_bytes(manifest.schema.layout, settings)
    room = min(_ROOT_BYTES, memory - PROGRAM) if memory else _ROOT_BYTES
    return min(2 * ROWS_PER_ERROR * rarer, room // (held + worked))


@dataclass(frozen=True)
class MemoryPlan:
    layout: FeatureLayout
    settings: TreeSettings
    sizes: Sequence[int]  # the rows of each leaf
    room: int

    @property
    def busy_ranks(self) -> int:
        """The most that can have rows to learn from."""
        scope = self.settings.scope(sum(self.sizes), len(self.sizes), self.room)
        return 1 if self.settings.needs_no_tree(scope) else len(self.sizes)

    def fits(self, allowed: MemoryLimit) -> bool:
        return self._need(max(self.sizes), len(self.sizes), allowed) <= allowed.bytes

    def check(self, allowed: MemoryLimit) -> None:
        if not self.fits(allowed):
            need = self._need(max(self.sizes), len(self.sizes), allowed)
            raise UserError(
                f"A rank needs about {_size(need)} and may use {_size(allowed.bytes)} ({allowed.source}). "
                f"Give each rank more memory, as with fewer ranks on a host{self._remedy(allowed)}."
            )

    def threads_within(self, allowed: MemoryLimit) -> int:
        """How many threads of one process may each work as a rank."""
        need = self._need(max(self.sizes), len(self.sizes), replace(allowed, sharers=1))
        return max(1, (allowed.bytes - PROGRAM) // (need - PROGRAM))

    def _remedy(self, allowed: MemoryLimit) -> str:
        attempts = {
            "": (self, allowed),
            f"--memory {allowed.bytes >> 20}M": (replace(self, room=0), replace(allowed, sharers=1)),
            "--cap 1": (replace(self, settings=replace(self.settings, cap=1.0)), allowed),
        }
        for option, (plan, limit) in attempts.items():
            if shards := plan._fewest_shards(limit):
                steps = {
                    f"shard the data with --shards {shards} or more": shards > len(self.sizes),
                    "run `train`": len(self.sizes) == 1,
                    f"add {option}": bool(option),
                }
                return ", or " + " and ".join(step for step, is_due in steps.items() if is_due)
        return ": no number of shards would fit"

    def _fewest_shards(self, allowed: MemoryLimit) -> int | None:
        """As many as there are, or more."""
        rows = sum(self.sizes)
        counts = range(max(2, len(self.sizes)), min(rows, MAX_SHARDS) + 1)
        place = bisect.bisect(
            counts, False, key=lambda n: self._need(math.ceil(rows / n) + 1, n, allowed) <= allowed.bytes
        )
        return counts[place] if place < len(counts) else None

    def _need(self, leaf_rows: int, leaves: int, allowed: MemoryLimit) -> int:
        """A rank holds a leaf's rows, or a shard and an arbiter's set. Only one holds the root's."""
        scope = self.settings.scope(sum(self.sizes), leaves, self.room)
        arbiter_rows = max(scope.cap, scope.root_cap // allowed.sharers) if leaves > 1 else 0
        held, worked = _row_bytes(self.layout, self.settings)
        return PROGRAM + max(leaf_rows, arbiter_rows) * worked + min(leaf_rows, arbiter_rows) * held


def _row_bytes(layout: FeatureLayout, settings: TreeSettings) -> tuple[int, int]:
    """Of a row that is held, and of one that is worked on."""
    held = layout.width + 8 * sum(layout.ordered) * settings.reads_numbers + _ROW_BYTES
    return held, _COPIES * held + _WORK_BYTES + _CLASS_BYTES * layout.classes


def _size(count: int) -> str:
    return f"{count / 1e6:,.0f} MB" if count < 1e10 else f"{count / 1e9:,.0f} GB"
