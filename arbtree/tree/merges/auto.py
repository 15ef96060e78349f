"""The default merge: arbiters learn from weighted hard rows, and held-out rows decide what a node keeps."""

import math
from collections.abc import Sequence
from dataclasses import replace

import numpy as np

from arbtree.data.rows import Rows
from arbtree.data.seeds import derive_seed, uniform_hashes
from arbtree.learners.ensembles.vote import Mean, Pool
from arbtree.learners.recipe import Ability, Corrector, Model, Recipe
from arbtree.tree.merges.candidates import Candidate, Judge
from arbtree.tree.merges.rule import Merge, Scope, Strategy, Subtree, Task
from arbtree.tree.trained import ALL_ROWS, LEAF
from arbtree.tree.union import Rule, SelectedRows

MOST_MEMBERS = 128  # above this a node drops children, so that messages grow only with the tree's depth
_FLOOR = 0.3  # what every row is wanted for, as a share of the mean hardness
_LEAST_ROWS = 5000  # rows that a node judges by, or a leaf learns from, if there are so many
_ROWS_PER_EVENT = 8  # a weighted sample of so many for each row outside the largest class is as good as all
_FEW = 0.25  # of all rows


def policy(scope: Scope, recipes: Sequence[Recipe], minority: float, is_cap_given: bool) -> Scope:
    """What the tree does. `minority` is the share of the rows that lie outside the largest class.

    ONE_MODEL: all ranks fit one model on all rows, which no tree of that learner could beat.
    HARD_ROWS: the tree finds the few hard rows, and the root's arbiter learns from those and answers alone.
    ARBITERS: every node fits an arbiter, and keeps the best of what it then has.
    """
    if len(recipes) > 1 or Ability.SAMPLES_HARD_ROWS not in recipes[0].abilities:
        return scope
    hard_rows = math.ceil(_ROWS_PER_EVENT * minority * scope.rows)
    root_cap = scope.root_cap if is_cap_given else max(scope.root_cap, hard_rows)
    if root_cap >= (scope.rows if is_cap_given else _FEW * scope.rows):
        return replace(scope, root_cap=scope.rows, strategy=Strategy.ONE_MODEL)
    return replace(scope, root_cap=root_cap, strategy=Strategy.HARD_ROWS) if hard_rows <= root_cap else scope


class Auto(Merge):
    validates = True

    def leaf(self, task: Task) -> Subtree:
        if task.is_root:
            kept = ALL_ROWS if task.tree.strategy is Strategy.ONE_MODEL else LEAF
            return task.subtree(task.fit(task.union.own_rows(), task.validation), kept, len(task.union))
        held = task.holdout.holds(rows := task.union.own_rows())
        if held.all():
            return super().leaf(task)
        learned = _for_a_leaf(task, rows[~held])
        validation = _for_a_leaf(task, rows[held]) if task.validation is None else task.validation
        leaf = task.subtree(task.fit(learned, validation), LEAF, len(learned))
        judge = Judge(validation, task.union.comm, task.recalling)
        return replace(leaf, outline=judge.scored(leaf.outline, leaf.model))

    def join(self, task: Task, children: Sequence[Subtree]) -> Subtree:
        union, sizes = task.union, tuple(float(child.outline.rows) for child in children)
        mean, seeks_hard_rows = (
            Mean(tuple(child.model for child in children), sizes),
            task.tree.strategy is Strategy.HARD_ROWS,
        )
        scorer = task.recalling(
            children[0].model if seeks_hard_rows else mean
        )  # one child can tell a hard row
        judge = Judge(_validation_rows(task, scorer), union.comm, task.recalling)
        alone = [Candidate("one child", child.model, child.members) for child in children]
        base = Candidate("mean", mean, sum(child.members for child in children))
        if seeks_hard_rows and not task.is_root:
            return _subtree(task, judge.least_loss(alone), 0, children, judge)
        floor = _FLOOR * _difficulty(judge, mean)
        hard = union.select(_by_hardness(scorer, floor, lambda rows: ~task.holdout.holds(rows)), task.cap)
        if not hard.count:
            return _subtree(task, base, 0, children, judge)
        arbiter = Candidate("arbiter", task.fit(hard.weighted_up(), judge.own))
        if seeks_hard_rows:
            return _subtree(task, judge.best([arbiter, base]), hard.count, children, judge)
        base = judge.best(alone) if base.members >= MOST_MEMBERS else base
        candidates = [_corrected(task, base, hard, judge), arbiter, base]
        if task.is_root and task.cap == task.tree.rows:
            return _or_on_all_rows(task, candidates, hard, children, judge)
        choose = judge.cheapest_of_the_best if task.is_root else judge.best
        return _subtree(task, choose(candidates), hard.count, children, judge)


def _validation_rows(task: Task, scorer: Model) -> Rows:
    """This rank's part of the user's, or else of a sample of the held-out rows that favours the hard ones."""
    if task.validation is not None:
        return task.validation
    wanted = _by_hardness(scorer, 0.01, task.holdout.holds)
    return task.union.select(wanted, max(_LEAST_ROWS, task.cap // 4), "judges").weighted_up()


def _for_a_leaf(task: Task, rows: Rows) -> Rows:
    """Where hard rows are few, a case-control sample: the largest class is sampled and weighted up."""
    if task.tree.strategy is not Strategy.HARD_ROWS or len(rows) == 0:
        return rows
    share = max(2 * task.tree.root_cap / task.tree.rows, _LEAST_ROWS / len(rows))
    chances = np.where(rows.labels == np.bincount(rows.labels).argmax(), min(share, 1), 1)
    drawn = uniform_hashes(derive_seed(task.union.seed, "controls"), rows.ids) < chances
    return rows.weighted(rows.weights / chances)[drawn]


def _subtree(
    task: Task, kept: Candidate, learned_from: int, children: Sequence[Subtree], judge: Judge
) -> Subtree:
    subtree = task.subtree(kept.model, kept.name, learned_from, children, kept.members)
    return replace(subtree, outline=judge.scored(subtree.outline, kept.model))


def _or_on_all_rows(
    task: Task, candidates: Sequence[Candidate], hard: SelectedRows, children: Sequence[Subtree], judge: Judge
) -> Subtree:
    """The root's arbiter has had every row. The best such learner stands unless clearly beaten."""
    corrected, arbiter, base = candidates
    affordable = [each for each in task.recipes if each != task.recipe and each.comfortable_rows >= task.cap]
    recipes = {arbiter.model: task.recipe}
    recipes |= {
        task.fit(hard.own, judge.own, f"rival {at}", each): each for at, each in enumerate(affordable)
    }
    single = judge.least_loss([Candidate(ALL_ROWS, model) for model in recipes])
    kept = judge.cheapest_of_the_best([single, corrected, base])
    if kept is not single:
        return _subtree(task, kept, hard.count, children, judge)
    refitted = task.fit(task.union.own_rows(), task.validation, "all rows", recipes[single.model])
    return replace(_subtree(task, single, task.cap, children, judge), model=refitted)


def _corrected(task: Task, base: Candidate, hard: SelectedRows, judge: Judge) -> Candidate:
    """An arbiter that cannot start from `base` stresses the hard rows, and gets one voice among all below."""
    name, model = f"{base.name} + arbiter", base.model
    if isinstance(task.recipe, Corrector):
        return Candidate(
            name, task.fit(hard.weighted_up(), judge.own, "correction", init=model), base.members + 1
        )
    members, voices = (model.members, model.weights) if type(model) is Mean else ((model,), (1.0,))
    share = 1 / (2 * len(task.union.node.shards) - 1)
    weights = (*((1 - share) * voice / sum(voices) for voice in voices), share)
    pool = Pool((*members, task.fit(hard.own, judge.own, "voter")), weights)
    return Candidate(name, judge.calibrated(pool) if task.is_root else pool, base.members + 1)


def _hardness(probabilities: np.ndarray, labels: np.ndarray) -> np.ndarray:
    """sqrt(gradient² + hessian² / 4) of the log loss, by the score of the row's own class."""
    own = probabilities[np.arange(len(labels)), labels].astype(float).clip(0, 1)
    return (1 - own) * np.sqrt(1 + own * own / 4)


def _difficulty(judge: Judge, model: Model) -> float:
    """The mean hardness, with two hard rows added so that a few easy ones cannot pass for proof."""
    rows = judge.rows
    counts = rows.counts() if len(rows) else rows.weights
    return ((_hardness(judge.probabilities(model), rows.labels) * counts).sum() + 2) / (counts.sum() + 2)


def _by_hardness(model: Model, floor: float, eligible: Rule) -> Rule:
    def wanted(rows: Rows) -> np.ndarray:
        among, wants = eligible(rows), np.zeros(len(rows))
        hardness = _hardness(model.probabilities(rows[among]), rows.labels[among])
        wants[among] = np.minimum(1, (hardness + floor) / (1 + floor))
        return wants

    return wanted
