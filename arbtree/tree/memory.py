"""What a rank must hold to grow a tree, so that a job which cannot fit is refused before it starts."""

import bisect
import math
from collections.abc import Sequence
from dataclasses import dataclass, replace

from arbtree.cluster.allowance import host_memory
from arbtree.cluster.team import Team
from arbtree.data.space import Space
from arbtree.data.tables.reading import MAX_SHARDS
from arbtree.errors import UserError
from arbtree.tree.settings import Settings

PROGRAM = 170_000_000  # resident bytes of Python, Numba and MPI
_LIBRARIES = 80_000_000  # the part of those that the ranks of a host share
_COPIES = 5  # of a row: as it is read, filtered, joined with others, put in order, and laid out by a learner
_ROW_BYTES = 20  # label, weight and id
_WORK_BYTES = 160  # a row's draws, keys and places
_CLASS_BYTES = 48  # a row's scores, probabilities and gradients


@dataclass(frozen=True)
class MemoryPlan:
    space: Space
    settings: Settings
    sizes: Sequence[int]  # the rows of each leaf

    @property
    def rows_bytes(self) -> int:
        """A rank holds a leaf's rows, or a shard and an arbiter's set."""
        return self._bytes(max(self.sizes), len(self.sizes))

    def check(self, allowed: int, source: str) -> None:
        """`source` says where the `allowed` bytes come from."""
        if (need := PROGRAM + self.rows_bytes) > allowed:
            raise UserError(
                f"A rank needs about {_size(need)} and may use {_size(allowed)} ({source}). "
                f"{self._remedy(allowed - PROGRAM)}"
            )

    def ranks_within(self, allowed: int) -> int:
        """How many threads of one process may each work as a rank."""
        return (allowed - PROGRAM) // self.rows_bytes

    def _remedy(self, room: int) -> str:
        more = "Give each rank more memory, as with fewer ranks on a host"
        for cap, command in ((self.settings.cap, "train"), (1.0, "train --cap 1")):
            if shards := replace(self, settings=replace(self.settings, cap=cap))._fewest_shards(room):
                return f"{more}, or shard the data with --shards {shards} and run `{command}`."
        return f"{more}: no number of shards would fit."

    def _fewest_shards(self, room: int) -> int | None:
        rows = sum(self.sizes)
        counts = range(2, min(rows, MAX_SHARDS) + 1)
        place = bisect.bisect(counts, False, key=lambda n: self._bytes(math.ceil(rows / n) + 1, n) <= room)
        return counts[place] if place < len(counts) else None

    def _bytes(self, leaf_rows: int, leaves: int) -> int:
        space = self.space
        row = space.width + 8 * sum(space.ordered) + _ROW_BYTES
        arbiter_rows = self.settings.scope(sum(self.sizes), leaves).root_cap if leaves > 1 else 0
        held = max(leaf_rows, arbiter_rows) * (_COPIES * row + _WORK_BYTES + _CLASS_BYTES * space.classes)
        return held + min(leaf_rows, arbiter_rows) * row


def allowance(team: Team, memory: int | None, leaves: int) -> tuple[int, str]:
    """A rank's bytes, and where the figure comes from. Ranks without a leaf hold next to nothing."""
    ranks = min(team.on_this_node().size, leaves)
    if memory and memory < host_memory():
        return memory, "--memory"
    share = "the job's memory" + (f" over {ranks} ranks of a host" if ranks > 1 else "")
    return _LIBRARIES + (host_memory() - _LIBRARIES) // ranks, share


def _size(count: int) -> str:
    return f"{count / 1e6:,.0f} MB" if count < 1e10 else f"{count / 1e9:,.0f} GB"
