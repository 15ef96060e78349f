"""The default merge: arbiters learn from weighted hard rows, and held-out rows decide what a node keeps."""

import math
from collections.abc import Iterator, Sequence
from dataclasses import dataclass

import numpy as np

from arbtree.data.rows import Rows
from arbtree.data.seeds import derive_seed, uniform_hashes
from arbtree.learners.ensembles.vote import Mean, Pool
from arbtree.learners.recipe import Corrector, Model
from arbtree.tree.merges import candidates
from arbtree.tree.merges.candidates import Candidate
from arbtree.tree.merges.rule import Merge, Subtree, Task
from arbtree.tree.trained import ALL_ROWS, LEAF
from arbtree.tree.union import Rule, SelectedRows, UnionSet

MOST_MEMBERS = 128  # above this a node drops children, so that messages grow only with the tree's depth
_FLOOR = 0.3  # what every row is wanted for, as a share of the mean hardness
_LEAST_HELD_OUT = 5000  # rows that a node gathers, if there are so many
ROWS_PER_ERROR = 4  # a weighted sample of so many rows for each unit of hardness is as good as all rows


@dataclass(frozen=True)
class _Evidence:
    held_out: Rows
    hard: SelectedRows | None  # None where the node needs no arbiter
    root_suffices: bool


class Auto(Merge):
    validates = True

    def leaf(self, task: Task, rows: Rows) -> Subtree:
        held = task.holdout.holds(rows)
        if task.is_root or held.all():
            return super().leaf(task, rows)
        learned, held_out = (_thinned(task, part) for part in (rows[~held], rows[held]))
        model = task.recipe.fit_watching(learned, held_out, task.seed)
        return candidates.scored(task.subtree(model, LEAF, len(learned)), held_out)

    def select(self, task: Task, children: Sequence[Subtree], union: UnionSet) -> _Evidence | None:
        """Where the root alone can hold the hard rows of all shards, lower nodes only hand up a scorer."""
        mean, comm = _mean(children), union.comm
        rule = _by_hardness(mean, 0.01, task.holdout.holds)
        sample = union.select(rule, max(_LEAST_HELD_OUT, task.cap // 4), "judges")
        held_out = sample.weighted_up() if sample else None
        with comm.trace.span("classify"):
            difficulty = None if held_out is None else _difficulty(mean, held_out)
        difficulty = float(comm.broadcast(difficulty))
        holds_hard_rows = task.tree.rows * min(ROWS_PER_ERROR * difficulty, 0.5) <= task.tree.root_cap
        rule = _by_hardness(mean, _FLOOR * difficulty, lambda rows: ~task.holdout.holds(rows))
        cap = _rows_to_learn_from(task, holds_hard_rows)
        hard = union.select(rule, cap) if cap else None
        root_suffices = holds_hard_rows or task.tree.outgrows_leaves
        return None if held_out is None else _Evidence(held_out, hard, root_suffices)

    def join(self, task: Task, children: Sequence[Subtree], selection: _Evidence) -> Subtree:
        choose = candidates.cheapest_of_the_best if task.is_root else candidates.best
        kept = choose(list(_candidates(task, children, selection)), selection.held_out)
        learned_from = len(selection.hard.rows) if selection.hard else 0
        subtree = task.subtree(kept.model, kept.name, learned_from, children, kept.members)
        return candidates.scored(subtree, selection.held_out)


class AllRows(Auto):
    """For a root with room for every row. Nothing below could add to its arbiter, so nothing is fitted."""

    def leaf(self, task: Task, rows: Rows) -> Subtree:
        return task.subtree(task.recipe.fit(rows, task.seed), ALL_ROWS, len(rows))


def _thinned(task: Task, rows: Rows) -> Rows:
    """Leaves that only find the root's rows need not be good. Together they get half as many as the root."""
    if not task.tree.outgrows_leaves:
        return rows
    kept = math.ceil(len(rows) * task.tree.root_cap / (2 * task.tree.rows))
    return rows[np.sort(np.argsort(uniform_hashes(derive_seed(task.seed, "thinning"), rows.ids))[:kept])]


def _rows_to_learn_from(task: Task, holds_hard_rows: bool) -> int:
    """0 for a node that fits no arbiter, since the root's would undo or outdo it."""
    tree = task.tree
    has_small_shards = 2 * tree.cap < tree.root_cap
    if task.is_root or not (holds_hard_rows or has_small_shards):
        return task.cap
    # A small shard's leaf is too weak to find the root's rows among many, so the root's children learn to.
    scouts = holds_hard_rows and has_small_shards and 4 * tree.root_cap < tree.rows < 3 * task.rows
    return max(tree.cap, tree.root_cap // 4) if scouts else 0


def _candidates(task: Task, children: Sequence[Subtree], evidence: _Evidence) -> Iterator[Candidate]:
    """The most trusted first, since that one stands where the held-out rows are too few to judge."""
    held_out, hard = evidence.held_out, evidence.hard
    alone = [Candidate("one child", child.model, child.members) for child in children]
    base = Candidate("mean", _mean(children), sum(child.members for child in children))
    if hard is None or len(hard.rows) == 0:
        yield from alone if evidence.root_suffices or base.members >= MOST_MEMBERS else (base, *alone)
        return
    weighted = hard.weighted_up()
    arbiter = Candidate("arbiter", task.recipe.fit_watching(weighted, held_out, task.seed), 1)
    if base.members >= MOST_MEMBERS:
        base = candidates.best(alone, held_out)
    if not evidence.root_suffices:
        if isinstance(task.recipe, Corrector):
            model = task.recipe.correct(base.model, weighted, held_out, task.seed)
        else:
            model = _pooled(task, base.model, hard.rows, held_out)
        yield Candidate(f"{base.name} + arbiter", model, base.members + 1)
    yield from (arbiter, base, *alone)


def _pooled(task: Task, base: Model, hard: Rows, held_out: Rows) -> Model:
    """An arbiter that stresses the hard rows gets one voice among all the leaves and arbiters below it."""
    members, voices = (base.members, base.weights) if type(base) is Mean else ((base,), (1.0,))
    share = 1 / (2 * len(task.node.shards) - 1)
    weights = (*((1 - share) * voice / sum(voices) for voice in voices), share)
    pool = Pool((*members, task.recipe.fit_watching(hard, held_out, task.seed)), weights)
    return candidates.calibrated(pool, held_out) if task.is_root else pool


def _mean(children: Sequence[Subtree]) -> Mean:
    models, sizes = zip(*((child.model, float(child.outline.rows)) for child in children), strict=True)
    return Mean(models, sizes)


def _hardness(model: Model, rows: Rows) -> np.ndarray:
    """sqrt(gradient² + hessian² / 4) of the log loss, by the score of the row's own class."""
    own = model.probabilities(rows)[np.arange(len(rows)), rows.labels].astype(float).clip(0, 1)
    return (1 - own) * np.sqrt(1 + own * own / 4)


def _difficulty(model: Model, held_out: Rows) -> float:
    """The mean hardness, with two hard rows added so that a few easy ones cannot pass for proof."""
    counts = held_out.counts() if len(held_out) else held_out.weights
    return ((_hardness(model, held_out) * counts).sum() + 2) / (counts.sum() + 2)


def _by_hardness(model: Model, floor: float, eligible: Rule) -> Rule:
    def wanted(rows: Rows) -> np.ndarray:
        among, wants = eligible(rows), np.zeros(len(rows))
        wants[among] = np.minimum(1, (_hardness(model, rows[among]) + floor) / (1 + floor))
        return wants

    return wanted
