"""What fits will cost, and how much of the budget must be kept for the last of them."""

import functools
from collections.abc import Iterable
from dataclasses import dataclass, field

from arbtree.search.board import Board
from arbtree.search.exam import Step
from arbtree.search.limits import Budget
from arbtree.search.standings import Contender
from arbtree.search.trials import Trial

_OVERHEAD = 0.003  # seconds that any job takes
_LONGEST_UNTIMED = 300.0  # declared seconds of a trial's step, where no budget limits it
_NEARLY_ALL = 0.9  # a model that learned from this share of the rows is worth no time for another fit
_MARGIN = 1.2  # on the predicted time of the final fit
_FINAL_SHARE = 0.5  # of the budget; a final fit that would take longer is made on a sample
_MEMBERS_SHARE = 0.25  # of the budget, for the final fits of a committee's lesser members
_TREE_SHARE = 0.6  # of the budget, for growing the winner as a tree
_TREE_FITS = 3  # a tree costs about so many fits of each rank's rows
_REVIEWING = 0.03  # the share of the time that may go to choosing committees


@dataclass
class Schedule:
    board: Board
    limits: Budget
    hands: int
    tree_rows: float = 0  # for each rank, where the winner is to be grown as a tree
    _finalists: list[Trial] = field(default_factory=list)  # the winner's members at the last review
    _next_review: float = 0.0

    def __post_init__(self) -> None:
        self._exam = exam = self.board.exam
        self._declared = functools.lru_cache(1024)(lambda recipe, rows: recipe.cost(exam.rows.layout, rows))

    def seconds(self, trial: Trial, step: Step) -> float:
        return trial.pace * (self._declared(trial.recipe, step.rows) + _OVERHEAD)

    def measure(self, trial: Trial, step: Step, seconds: float) -> None:
        trial.pace *= (seconds + _OVERHEAD) / self.seconds(trial, step)

    def first_fit(self, trial: Trial) -> Step:
        """The step that made the model in its answer for the first fold."""
        return max((self._exam.steps[at] for at in trial.losses), key=lambda step: (not step.fold, step.rows))

    def left_to_search(self) -> float:
        """Seconds, after those kept back for the final fit."""
        if not self.limits.timed:
            return _LONGEST_UNTIMED
        finalists, final = self._reviewed(), self._exam.final
        due = [trial for trial in finalists if self.first_fit(trial).rows < _NEARLY_ALL * final.rows]
        costs = [min(self.seconds(trial, final), _FINAL_SHARE * self.limits.budget) for trial in due]
        first, *rest = [_MARGIN * cost for cost in costs] or [0.0]
        fitting = max(first, (first + min(sum(rest), _MEMBERS_SHARE * self.limits.budget)) / self.hands)
        growing = self._tree_seconds(finalists)
        return self.limits.left() - fitting - (growing if growing < _TREE_SHARE * self.limits.budget else 0)

    def largest_fit(self, trial: Trial, seconds: float) -> Step | None:
        """The final fit on as many rows as these seconds allow, if they are more than the trial has had."""
        step = self._exam.final
        while step.rows > self.first_fit(trial).rows:
            if self.seconds(trial, step) < seconds:
                return step
            step = Step(None, step.rows * 2 // 3)
        return None

    def allows_a_tree(self, winner: Contender) -> bool:
        seconds = self._tree_seconds(winner.shares)
        return 0 < seconds < self.limits.left_at_most() and not self.limits.interrupted.is_set()

    def _tree_seconds(self, members: Iterable[Trial]) -> float:
        final = self._exam.final
        fits = self.tree_rows and _TREE_FITS * self.tree_rows / final.rows + 1
        return fits * sum(self.seconds(trial, final) for trial in members)

    def _reviewed(self) -> list[Trial]:
        """The leader, and the members of the committee that would have won a moment ago."""
        if not self.board.leader:
            return []
        if (now := self.limits.elapsed()) >= self._next_review:
            self._finalists = list(self.board.standings()[0].shares)
            taken = self.limits.elapsed() - now
            self._next_review = now + max(taken / _REVIEWING, self.limits.budget / 100)
        return list(dict.fromkeys([self.board.leader, *self._finalists]))
