"""A training job: see that it can finish, then grow its tree on the ranks, or on one process's cores."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass
from itertools import chain
from operator import add

from arbtree.cluster.team import Team
from arbtree.cluster.threads import in_threads, most_threads
from arbtree.cluster.trace import Span
from arbtree.data.rows import Shards
from arbtree.data.store import ShardFolder
from arbtree.tree.cutoffs import SetAside
from arbtree.tree.filtered import copies_in, for_learning, tied
from arbtree.tree.grow import Growth, Watcher
from arbtree.tree.local import present_shards
from arbtree.tree.memory import Allowance, MemoryPlan, root_room
from arbtree.tree.plan import Node
from arbtree.tree.rehearsal import rehearse
from arbtree.tree.saved import SavedWork
from arbtree.tree.settings import Settings
from arbtree.tree.timing import Account
from arbtree.tree.trained import TrainedTree

_THREADED_ROWS = 4_000  # in a leaf; with fewer, threads spend their time waiting for the GIL


@dataclass(frozen=True)
class Result:
    tree: TrainedTree
    account: Account
    critical_path: float
    spans: Sequence[Span]  # of all ranks, if the job is traced


@dataclass(frozen=True)
class Job:
    shards: ShardFolder
    leaves_of: Callable[[Shards], Sequence[Node]]
    settings: Settings
    saved: SavedWork
    traced: bool
    memory: int | None = None  # a rank's bytes, if the user has set them

    def run(self, team: Team, watch: Watcher) -> Result | None:
        """Called by the whole team, whose leader gets the result."""
        plan, allowed = self._memory(team)
        plan.check(allowed)
        threads = min(most_threads(team), plan.busy_ranks, plan.threads_within(allowed))
        if threads == 1 or max(plan.sizes) < _THREADED_ROWS:
            return self._grow(team, watch)
        return in_threads(threads, lambda crew: self._grow(crew, watch if crew.leads else lambda *_: None))

    def fits(self, team: Team) -> bool:
        """Called by the whole team: whether every rank has the memory to run it."""
        plan, allowed = self._memory(team)
        return not team.total(not plan.fits(allowed))

    @property
    def _room(self) -> int:
        return root_room(self.shards.manifest, self.settings, self.memory)

    def _memory(self, team: Team) -> tuple[MemoryPlan, Allowance]:
        sizes = [
            sum(self.shards.sizes[shard] for shard in leaf.shards) for leaf in self.leaves_of(self.shards)
        ]
        plan = MemoryPlan(self.shards.schema.space, self.settings, sizes, self._room)
        return plan, Allowance.of(team, self.memory, plan.busy_ranks)

    def _grow(self, team: Team, watch: Watcher) -> Result | None:
        settings, schema = self.settings, self.shards.schema
        self._check_shards(team)
        rehearse([settings], self.shards, team)
        shards = for_learning(tied(self.shards, copies_in(self.shards, team)), self.shards.manifest)
        aside = SetAside.of(shards, schema, settings.seed, team)
        leaves = self.leaves_of(learned := aside.rest())
        growth = Growth(learned, schema.space, leaves, settings, team, self._room, watch, self.saved)
        root, own = growth.grow(), tuple(team.trace.spans)
        cutoffs = aside.cutoffs(root.model if root else None)
        account, traces = team.reduce(Account.of(own), add), team.gather(own if self.traced else ())
        if not (root and account):
            return None
        names = str(settings.learner), str(settings.arbiter_in_force)
        merge = settings.merge if len(leaves) > 1 else "none"
        tree = TrainedTree(schema, *names, merge, settings.seed, root.model, root.outline, cutoffs)
        return Result(tree, account, account.critical_path(growth.root), [*chain.from_iterable(traces)])

    def _check_shards(self, team: Team) -> None:
        """A damaged shard is found now, and not hours in. The time counts toward its leaf."""
        for shard in present_shards(self.shards, team):
            team.trace.node = Node(0, (shard,)).name
            with team.trace.span("read", shard):
                self.shards.read(shard)
        team.trace.node = ""
