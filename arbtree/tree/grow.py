"""Growing a tree: the one routine behind training, the baseline and cross-validation."""

from collections import defaultdict
from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass, field, replace
from itertools import chain, count

import numpy as np

from arbtree.cluster.communicator import Communicator
from arbtree.data.feature_layout import FeatureLayout
from arbtree.data.rows import ChangedShards, Rows, Shards
from arbtree.data.seeds import derive_seed, uniform_hashes
from arbtree.data.splits.holdout import HoldOut, validation_share
from arbtree.errors import UserError
from arbtree.learners.pipeline import Piped
from arbtree.learners.plugin import refuse_planted
from arbtree.learners.recipe import SILENT, Ability, Monitor, ReportingMonitor, RoundReport
from arbtree.learners.transforms.target_statistics import FoldedStatistics, ValueStatistics
from arbtree.tree.answers import AnswerCache, is_slow
from arbtree.tree.filtered import parts_of
from arbtree.tree.lookahead import Lookahead
from arbtree.tree.merges.rule import Strategy, Subtree, Task
from arbtree.tree.pairing import paired
from arbtree.tree.plan import Node, Placement, plan
from arbtree.tree.resume import CheckpointStore, RoundCheckpoints, restored
from arbtree.tree.settings import MERGES, PAIRINGS, TreeSettings
from arbtree.tree.union import ARBITER, UnionSet

# Told of each node that this rank has done its part of, of its next one, and of how many such steps
# would make up the tree.
Watcher = Callable[[Node, Node | None, int], None]

_LEAST_VALIDATED = 5000  # rows


def leaf_a_shard(shards: Shards) -> list[Node]:
    """An empty shard gets no leaf, and so no vote."""
    if not any(shards.sizes):
        raise UserError("There are no rows to learn from.")
    return [Node(0, (shard,)) for shard, size in enumerate(shards.sizes) if size]


def one_leaf(shards: Shards) -> list[Node]:
    """The sequential baseline's plan."""
    return [Node(0, tuple(leaf.shards[0] for leaf in leaf_a_shard(shards)))]


@dataclass
class Growth:
    """One tree on its way up. Every rank makes one, and calls `grow`."""

    shards: Shards
    layout: FeatureLayout
    leaves: Sequence[Node]
    settings: TreeSettings
    comm: Communicator
    minority: float  # the share of the rows that lie outside the largest class
    watch: Watcher = lambda *_: None
    checkpoints: CheckpointStore | None = None
    validation: Rows | None = None  # the user's, all of them on every rank
    on_round: RoundReport = lambda *_: None
    grown: dict[str, Subtree] = field(default_factory=dict)  # this rank's, until their parents take them
    cache: AnswerCache = field(default_factory=AnswerCache)
    lookaheads: dict[str, Lookahead] = field(default_factory=dict)  # of the nodes to come

    def __post_init__(self) -> None:
        self.placement = Placement(len(self.shards.sizes), self.comm.size)
        self.scope = self.settings.scope(sum(self.shards.sizes), len(self.leaves), self.minority)
        self.statistics = self._statistics()
        if not self.settings.reads_numbers:
            self.shards = ChangedShards(self.shards, Rows.binned)
        if self.validation is not None:
            self.validation = self._as_shards_are(self.validation)
        self.merge = MERGES[self.settings.merge]
        if self.scope.strategy is Strategy.ONE_MODEL:
            self.leaves = one_leaf(self.shards)
        self.holdout = self._holdout()
        self._plan(self.leaves)

    def grow(self) -> Subtree | None:
        """The whole tree on the leader, and None elsewhere."""
        self._run(self.leaves)
        if self.settings.pairing != PAIRINGS[0] and self.root.level > 1:
            self._pair()
        self._run([node for node in self.root.walk() if node.children])
        tree = self._hand_over(self.root)
        return replace(tree, model=Piped(self.statistics, tree.model)) if tree and self.statistics else tree

    def _statistics(self) -> ValueStatistics | None:
        """Those of many-valued columns come from all shards at once, and every node learns from them."""
        if self.layout.many_valued and (
            folded := FoldedStatistics.of(parts_of(self.shards, self.comm), self.settings.seed)
        ):
            self.shards = ChangedShards(self.shards, folded.out_of_fold)
            self.layout = folded.statistics.check(self.layout)
            return folded.for_new_rows()
        return None

    def _as_shards_are(self, rows: Rows) -> Rows:
        """Validation rows get ids that no training row has, since answers are cached by id."""
        rows = replace(rows, ids=np.arange(-len(rows), 0), groups=None, times=None)
        rows = self.statistics.apply(rows) if self.statistics else rows
        return rows if self.settings.reads_numbers else rows.binned()

    def _own_validation(self, union: UnionSet) -> Rows | None:
        """This rank's part. A node below the root takes a sample, so that its time follows its own size."""
        if (rows := self.validation) is None:
            return None
        if union.node is not self.root:
            rows = rows[uniform_hashes(union.seed, rows.ids) * len(rows) < max(len(union), _LEAST_VALIDATED)]
        return rows[union.comm.place :: union.comm.size]

    def _holdout(self) -> HoldOut:
        seed = derive_seed(self.settings.seed, "held out")
        if len(self.leaves) == 1 or not self.merge.validates or self.validation is not None:
            return HoldOut(seed, 0)
        return HoldOut.of(parts_of(self.shards, self.comm), seed, validation_share(self.scope.rows))

    def _check_checkpoint(self, subtree: Subtree) -> None:
        subtree.model.check(self.layout)
        refuse_planted(subtree.model, f"{self.settings.learner} {self.settings.arbiter}")

    def _plan(self, leaves: Sequence[Node]) -> None:
        self.root = plan(leaves, self.settings.arity)
        counters: dict[int, Iterator[int]] = defaultdict(count)
        self.turns = {node.name: next(counters[node.level]) for node in self.root.walk()}

    def _run(self, nodes: Sequence[Node]) -> None:
        mine = self.placement.schedule(nodes, self.comm.place)
        for before, node, following in zip([None, *mine], mine, [*mine[1:], None], strict=False):
            self.comm.trace.node = node.name
            if node.children and (before is None or before.level < node.level):
                self._plan_lookaheads(node.level)
            self.grown[node.name] = self._restored_or_grown(self._union(node))
            for child in node.children:
                self.grown.pop(child.name, None)
            self.watch(node, following, len(mine) * (2 if self.root.children else 1))

    def _plan_lookaheads(self, level: int) -> None:
        """Siblings of this level tell one another their children, where one rank fits an arbiter."""
        if Ability.IN_PLACE in self.settings.arbiter_in_force.abilities or not self.merge.fits_arbiters:
            return
        for parent in self.placement.schedule([*self.root.walk()], self.comm.place):
            nodes = parent.children
            if {node.level for node in nodes} == {level} and len(self.placement.ranks_of(parent)) > len(
                nodes
            ):
                above = self._union(parent)
                children = [[each.model for each in self._children(node, above.comm)] for node in nodes]
                for node in self.placement.schedule(nodes, self.comm.place):
                    others = (own for each, own in zip(nodes, children, strict=True) if each is not node)
                    models, union = [*chain.from_iterable(others)], self._union(node)
                    if union.comm.size > 1 and all(is_slow(model, self.layout) for model in models):
                        seed = derive_seed(above.seed, ARBITER)
                        self.lookaheads[node.name] = Lookahead(union, models, seed, self.cache)

    def _children(self, node: Node, comm: Communicator) -> list[Subtree]:
        return [comm.broadcast(self.grown.get(child.name), self._owner(child)) for child in node.children]

    def _restored_or_grown(self, union: UnionSet) -> Subtree:
        """The node's owner keeps its checkpoint."""
        store, name = self.checkpoints, union.node.name
        if store and (subtree := restored(store, name, Subtree, self._check_checkpoint, union.comm)):
            return subtree
        subtree = self._grow(union)
        if store and union.comm.is_leader:
            store.save(name, subtree)
        return subtree

    def _pair(self) -> None:
        if self.comm.place in self.placement.ranks_of(self.root):
            union = self._union(self.root)
            own = {shard: self.grown[Node(0, (shard,)).name].model for shard in union.own}
            self._plan(paired(self.settings.pairing, union, own))

    def _grow(self, union: UnionSet) -> Subtree:
        """A rank waits only for this node's other ranks, so subtrees go at their own pace."""
        task, children = self._task(union), self._children(union.node, union.comm)
        return self.merge.join(task, children) if children else self.merge.leaf(task)

    def _union(self, node: Node) -> UnionSet:
        subcomm = self.comm.among([self.comm.ranks[place] for place in self.placement.ranks_of(node)])
        own = [shard for shard in node.shards if self.placement.rank_of(shard) == self.comm.place]
        seed = self.settings.seed
        return UnionSet(
            node,
            self.shards,
            self.layout,
            own,
            subcomm,
            seed if node is self.root else derive_seed(seed, node.name),
        )

    def _task(self, union: UnionSet) -> Task:
        node, settings = union.node, self.settings
        recipe = settings.arbiter_in_force if node.children else settings.learner
        recipe = recipe.for_turn(self.turns[node.name])

        def monitor(fit: str) -> Monitor:
            store = self.checkpoints
            inner = RoundCheckpoints(store, f"{node.name} {fit}", union.comm) if store else SILENT
            return ReportingMonitor(inner, self.on_round)

        shared = settings.recipes, self.scope, self.holdout, self.cache
        own = self._own_validation(union), self.lookaheads.pop(node.name, None)
        return Task(union, node is self.root, recipe, *shared, monitor, *own)

    def _owner(self, node: Node) -> int:
        return self.comm.ranks[self.placement.owner(node)]

    def _hand_over(self, root: Node) -> Subtree | None:
        """The leader owns the root unless its shards are all empty."""
        leader, owner = self.comm.ranks[0], self._owner(root)
        if self.comm.rank not in (leader, owner):
            return None
        pair = self.comm.among(list(dict.fromkeys((leader, owner))))
        tree = pair.broadcast(self.grown.pop(root.name, None), owner)
        return tree if self.comm.is_leader else None
