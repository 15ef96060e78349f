"""What a rank must hold to grow a tree, so that a job which cannot fit is refused before it starts."""

import bisect
import math
import tempfile
from collections.abc import Sequence
from dataclasses import dataclass, replace
from pathlib import Path

from arbtree.cluster.communicator import Communicator
from arbtree.cluster.resources import host_memory, is_in_memory, process_memory
from arbtree.data.feature_layout import FeatureLayout
from arbtree.data.tables.reading import MAX_SHARDS
from arbtree.errors import UserError
from arbtree.learners.recipe import Ability
from arbtree.tree.merges.rule import Scope, Strategy
from arbtree.tree.settings import TreeSettings

PROGRAM = 170_000_000  # resident bytes of Python, Numba and MPI
_LIBRARIES = 80_000_000  # the part of those that the ranks of a host share
_COPIES = 5  # of a row: as it is read, filtered, joined with others, put in order, and laid out by a learner
_STREAMED_COPIES = 3  # the same, for a learner that goes through its rows in blocks
_SAMPLE_ROWS = 1_000_000  # as much as such a learner needs for its samples, or for its copies of small data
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


@dataclass(frozen=True)
class MemoryPlan:
    layout: FeatureLayout
    settings: TreeSettings
    sizes: Sequence[int]  # the rows of each shard
    leaves: int
    minority: float

    @property
    def is_one_model(self) -> bool:
        return self.leaves == 1 or self._scope(self.leaves).strategy is Strategy.ONE_MODEL

    @property
    def busy_ranks(self) -> int:
        """The most that can have rows to learn from."""
        return 1 if self.is_one_model and not self._can(Ability.IN_PLACE) else len(self.sizes)

    def needs_mapped_files(self, allowed: MemoryLimit, ranks: int) -> bool:
        """Whether a rank's share of one model's rows would outgrow its memory."""
        held, _ = _row_bytes(self.layout, self.settings)
        own = (
            sum(self.sizes)
            / min(ranks, self.busy_ranks)
            * (_STREAMED_COPIES * held + 8 * self.layout.classes)
        )
        return self.is_one_model and self._need(max(self.sizes), self.leaves, allowed) + own > allowed.bytes

    def fits(self, allowed: MemoryLimit) -> bool:
        return self._need(max(self.sizes), self.leaves, allowed) <= allowed.bytes

    def check(self, allowed: MemoryLimit) -> None:
        if not self.fits(allowed):
            need = self._need(max(self.sizes), self.leaves, allowed)
            raise UserError(
                f"A rank needs about {_size(need)} and may use {_size(allowed.bytes)} ({allowed.source}). "
                f"Give each rank more memory, as with fewer ranks on a host{self._remedy(allowed)}."
            )

    def check_mapped_files(self, job: MemoryLimit, ranks: int) -> None:
        """`job` is what the job has, whatever --memory says."""
        if self.needs_mapped_files(job, ranks) and is_in_memory(folder := Path(tempfile.gettempdir())):
            raise UserError(
                f"The rows do not fit in a rank's {_size(job.bytes)} ({job.source}), and {folder}, where "
                "they would go, is in memory too. Set TMPDIR to a folder on a disk, or ask for more memory."
            )

    def threads_within(self, allowed: MemoryLimit) -> int:
        """How many threads of one process may each work as a rank."""
        need = self._need(max(self.sizes), self.leaves, replace(allowed, sharers=1))
        return max(1, (allowed.bytes - PROGRAM) // (need - PROGRAM))

    def _remedy(self, allowed: MemoryLimit) -> str:
        for option, plan in {
            "": self,
            "--cap 1": replace(self, settings=replace(self.settings, cap=1.0)),
        }.items():
            if shards := plan._fewest_shards(allowed):
                steps = {
                    f"shard the data with --shards {shards} or more": shards > len(self.sizes),
                    "run `train`": self.leaves == 1,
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

    def _need(self, shard_rows: int, leaves: int, allowed: MemoryLimit) -> int:
        """A rank holds a leaf's rows, or a shard and an arbiter's set. Most share the root's."""
        scope, (held, worked) = self._scope(leaves), _row_bytes(self.layout, self.settings)
        if leaves == 1 or scope.strategy is Strategy.ONE_MODEL:
            if self._can(Ability.OUT_OF_CORE):
                return (
                    PROGRAM + (_STREAMED_COPIES * shard_rows + min(_COPIES * scope.rows, _SAMPLE_ROWS)) * held
                )
            return PROGRAM + scope.rows * worked
        is_copied = self._can(Ability.IN_PLACE) and not self._can(Ability.DIVIDES_ROWS)
        arbiter_rows = max(scope.cap, scope.root_cap // (1 if is_copied else allowed.sharers))
        return PROGRAM + max(shard_rows, arbiter_rows) * worked + min(shard_rows, arbiter_rows) * held

    def _scope(self, leaves: int) -> Scope:
        return self.settings.scope(sum(self.sizes), leaves, self.minority)

    def _can(self, ability: Ability) -> bool:
        return ability in self.settings.recipes[0].abilities


def _row_bytes(layout: FeatureLayout, settings: TreeSettings) -> tuple[int, int]:
    """Of a row that is held, and of one that is worked on."""
    held = layout.width + 8 * sum(layout.ordered) * settings.reads_numbers + _ROW_BYTES
    return held, _COPIES * held + _WORK_BYTES + _CLASS_BYTES * layout.classes


def _size(count: int) -> str:
    return f"{count / 1e6:,.0f} MB" if count < 1e10 else f"{count / 1e9:,.0f} GB"
