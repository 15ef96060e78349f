"""When a search stops, what its fits will cost, and how much time it must reserve for the final fit."""

import functools
import math
import threading
import time
from collections.abc import Iterable
from dataclasses import dataclass, field

from arbtree.search.evaluation import Trial
from arbtree.search.splits import Step
from arbtree.search.state import Contender, SearchState
from arbtree.search.workers import STOP_SECONDS

_GRACE_SHARE, _GRACE_SECONDS = 0.04, 0.5  # by which a fit that is under way may pass the budget
_OVERHEAD = 0.003  # seconds that any job takes
_LONGEST_UNTIMED = 300.0  # predicted seconds that a step may cost where there is no time limit
_NEARLY_ALL = 0.9  # no time is reserved to refit a model that learned from this share of the rows
_MARGIN = 1.2  # on the predicted time of the final fit
_FINAL_SHARE = 0.5  # of the budget; a final fit that would take longer is made on a sample
_MEMBERS_SHARE = 0.25  # of the budget, for the final fits of a committee's lesser members
_TREE_SHARE = 0.6  # of the budget, for growing the winner as a tree
_TREE_FITS = 3  # a tree costs about so many fits of each rank's rows
_REVIEW_SHARE = 0.03  # the share of the time that may go to choosing committees


@dataclass(frozen=True)
class Budget:
    """With no limit in seconds, nothing that the search does depends on a clock."""

    seconds: float = math.inf
    trials: float = math.inf
    patience: float = math.inf  # trials in a row that bring no gain
    target: float | None = None  # a score that is good enough
    interrupted: threading.Event = field(default_factory=threading.Event)
    start: float = field(default_factory=time.monotonic)

    @property
    def timed(self) -> bool:
        return math.isfinite(self.seconds)

    def elapsed(self) -> float:
        return time.monotonic() - self.start

    def left(self) -> float:
        return self.seconds - self.elapsed()

    def share_spent(self, trials: int) -> float:
        return max(self.elapsed() / self.seconds, trials / self.trials)

    def left_at_most(self) -> float:
        """Seconds for the final fit, which may run a little past the budget."""
        left = self.left() + _GRACE_SHARE * self.seconds + _GRACE_SECONDS
        return min(left, STOP_SECONDS) if self.interrupted.is_set() else left


@dataclass
class Schedule:
    """Predicts the seconds of each fit, and reserves those of the final one."""

    state: SearchState
    budget: Budget
    worker_count: int
    tree_rows: float = 0  # for each rank, where the winner is to be grown as a tree
    _finalists: list[Trial] = field(default_factory=list)  # the winner's members when it was last chosen
    _next_review: float = 0.0

    def __post_init__(self) -> None:
        self._splits = splits = self.state.splits
        self._declared = functools.lru_cache(1024)(lambda recipe, rows: recipe.cost(splits.rows.layout, rows))

    def seconds(self, trial: Trial, step: Step) -> float:
        return trial.cost_factor * (self._declared(trial.recipe, step.rows) + _OVERHEAD)

    def measure(self, trial: Trial, step: Step, seconds: float) -> None:
        trial.cost_factor *= (seconds + _OVERHEAD) / self.seconds(trial, step)

    def first_fit(self, trial: Trial) -> Step:
        """The largest step that the trial has taken on the first fold. That step's model is kept."""
        return max(
            (self._splits.steps[at] for at in trial.losses), key=lambda step: (not step.fold, step.rows)
        )

    def left_to_search(self) -> float:
        """Seconds, after those kept back for the final fit."""
        if not self.budget.timed:
            return _LONGEST_UNTIMED
        finalists, final = self._likely_winners(), self._splits.final
        due = [trial for trial in finalists if self.first_fit(trial).rows < _NEARLY_ALL * final.rows]
        costs = [min(self.seconds(trial, final), _FINAL_SHARE * self.budget.seconds) for trial in due]
        first, *rest = [_MARGIN * cost for cost in costs] or [0.0]
        fitting = max(
            first, (first + min(sum(rest), _MEMBERS_SHARE * self.budget.seconds)) / self.worker_count
        )
        growing = self._tree_seconds(finalists)
        return self.budget.left() - fitting - (growing if growing < _TREE_SHARE * self.budget.seconds else 0)

    def largest_fit(self, trial: Trial, seconds: float) -> Step | None:
        """The largest final fit that these seconds allow, or None if it is no larger than the first fit."""
        step = self._splits.final
        while step.rows > self.first_fit(trial).rows:
            if self.seconds(trial, step) < seconds:
                return step
            step = Step(None, step.rows * 2 // 3)
        return None

    def allows_a_tree(self, winner: Contender) -> bool:
        seconds = self._tree_seconds(winner.shares)
        return 0 < seconds < self.budget.left_at_most() and not self.budget.interrupted.is_set()

    def _tree_seconds(self, members: Iterable[Trial]) -> float:
        final = self._splits.final
        fits = self.tree_rows and _TREE_FITS * self.tree_rows / final.rows + 1
        return fits * sum(self.seconds(trial, final) for trial in members)

    def _likely_winners(self) -> list[Trial]:
        """The leader and the members of the current winner. Choosing one is slow, so it is done rarely."""
        if not self.state.leader:
            return []
        if (now := self.budget.elapsed()) >= self._next_review:
            self._finalists = list(self.state.leaderboard()[0].shares)
            taken = self.budget.elapsed() - now
            self._next_review = now + max(taken / _REVIEW_SHARE, self.budget.seconds / 100)
        return list(dict.fromkeys([self.state.leader, *self._finalists]))
