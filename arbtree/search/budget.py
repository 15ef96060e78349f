"""When a search stops, what its fits will cost, and how much time it must reserve for the final ones."""

import functools
import math
import threading
import time
from collections.abc import Iterator
from dataclasses import dataclass, field, replace

from arbtree.learners.ensembles.committees import Committee
from arbtree.learners.pipeline import pipe
from arbtree.learners.recipe import Ability, Recipe
from arbtree.search.contenders import Contender
from arbtree.search.evaluation import DEFAULT_RECIPE, Trial
from arbtree.search.execution.jobs import averages_folds
from arbtree.search.execution.workers import STOP_SECONDS
from arbtree.search.schemes import head, transforms
from arbtree.search.splits import PARTS, Step
from arbtree.search.state import SearchState

_GRACE_SHARE, _GRACE_SECONDS = 0.04, 0.5  # by which a fit that is under way may pass the budget
_OVERHEAD = 0.003  # seconds that any fit takes
_LONGEST_UNTIMED = 300.0  # predicted seconds that a step may cost where there is no time limit
_LONGEST_FINAL = 1000.0  # predicted seconds of one final fit
_CLOSING = 0.3  # seconds to join the models and write them
_NEARLY_ALL = 0.95  # a model that learned from this share of the rows is not refitted
_REFITS = 4  # of a learner that stops early, where its fold models are not kept
_MARGIN = 1.15  # on the predicted time of the final fits
_FINAL_SHARE = 0.4  # of the budget
_TREE_SHARE = 0.8  # of the budget, for the final fits together with those on all the rows of large data
_TREE_MARGIN = 2  # on a time that is predicted from a small sample
_TREE_FITS = 3  # an arbiter tree costs about so many fits of each rank's rows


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

    def allows(self, seconds: float) -> bool:
        return seconds < self.left_at_most() and not self.interrupted.is_set()

    def left_at_most(self) -> float:
        """Seconds for the final fit, which may run a little past the budget."""
        left = self.left() + _GRACE_SHARE * self.seconds + _GRACE_SECONDS
        return min(left, STOP_SECONDS) if self.interrupted.is_set() else left


@dataclass
class Schedule:
    """Predicts the seconds of each fit, and reserves those of the final ones."""

    state: SearchState
    budget: Budget
    worker_count: int
    all_rows: int = 0  # where the search holds only a sample of them
    sharers: int = 1  # ranks or threads that share a fit on all of them
    _reserved: float = 0.0

    def __post_init__(self) -> None:
        self._splits, self._declared = self.state.splits, functools.lru_cache(1024)(self._cost)

    def _cost(self, recipe: Recipe, step: Step) -> float:
        if step.folds and self._splits.is_watched:
            recipe = pipe(*transforms(recipe), head(recipe).when_watched())
        return recipe.cost(self._splits.rows.layout, step.rows)

    def seconds(self, trial: Trial, step: Step) -> float:
        if trial.members and isinstance(trial.recipe, Committee):
            joining = trial.recipe.joining_cost(self._splits.rows.layout, len(self._splits.tested))
            return trial.cost_factor * PARTS * (joining + _OVERHEAD)
        return trial.cost_factor * step.fits * (self._declared(trial.recipe, step) + _OVERHEAD)

    def measure(self, trial: Trial, step: Step, seconds: float) -> None:
        trial.cost_factor *= (seconds + _OVERHEAD) / self.seconds(trial, step)

    def left_to_search(self) -> float:
        return self.budget.left() - self._reserved if self.budget.timed else _LONGEST_UNTIMED

    def left_for_final_fits(self) -> float:
        if self.budget.interrupted.is_set() or not self.state.blend:
            return self.budget.left_at_most()
        return self.budget.left() - _CLOSING - self._for_trees(self.state.blend)

    def reserve_for(self, winner: Contender) -> None:
        seconds = sum(
            self.seconds(*fit) for fit in self.final_fits(winner, _FINAL_SHARE * self.budget.seconds)
        )
        fitting = _CLOSING + _MARGIN * seconds / self.worker_count
        self._reserved = min(fitting + self._for_trees(winner), _TREE_SHARE * self.budget.seconds)

    def final_fits(self, winner: Contender, seconds: float) -> list[tuple[Trial, Step]]:
        """As many as the workers can do in these seconds, those that gain most for their time first."""
        wanted = [
            (share * gain / self.seconds(trial, step), trial, step)
            for trial, share in winner.leaves.items()
            for gain, step in self._further_fits(trial, min(seconds, _LONGEST_FINAL))
        ]
        fits, loads = [], [0.0] * self.worker_count
        for _, trial, step in sorted(wanted, key=lambda fit: -fit[0]):
            if (load := loads[0] + self.seconds(trial, step)) <= seconds:
                fits.append((trial, step))
                loads = sorted([load, *loads[1:]])
        return fits

    def _further_fits(self, trial: Trial, seconds: float) -> Iterator[tuple[float, Step]]:
        """Each with its rough gain. The mean of n models has 1/n of the variance of one."""
        splits, is_averaged = self._splits, averages_folds(trial.recipe, self._splits)
        step = whole = splits.step((0,)) if is_averaged else splits.refit
        while step.rows > trial.trained and self.seconds(trial, step) > seconds:
            step = replace(step, rows=step.rows * 2 // 3)
        if self.supersedes(step, trial):
            yield math.log2(step.rows / trial.trained), step
        if step == whole and is_averaged:
            for fold in range(sum(its.fits for its in trial.results), splits.fold_count):
                yield 1 / (fold * (fold + 1)), splits.step((fold,))
        elif step == whole and self.supersedes(step, trial) and head(trial.recipe).stops_early:
            for repeat in range(1, _REFITS):
                yield 0.2 / (repeat * (repeat + 1)), replace(step, repeat=repeat)

    def supersedes(self, step: Step, trial: Trial) -> bool:
        """Whether a fit's model has so many more rows that it replaces the trial's own."""
        return not any(step.folds) and trial.trained < _NEARLY_ALL * step.rows

    def kept_steps(self, trial: Trial) -> list[Step]:
        """Those of a trial whose models count."""
        return [*trial.results][: None if averages_folds(trial.recipe, self._splits) else 1]

    def trees(self, winner: Contender) -> dict[str, float]:
        """The recipes to fit on all rows, with their seconds: the default one, then the winner's members."""
        if not self.all_rows:
            return {}
        leaves, kept = winner.leaves, (trial for each in self.state.generators for trial in each.best)
        plain = [trial for trial in kept if trial.name == DEFAULT_RECIPE]
        return {
            its.name: self._tree_seconds(its) for its in [*plain, *sorted(leaves, key=lambda t: -leaves[t])]
        }

    def _tree_seconds(self, trial: Trial) -> float:
        if Ability.IN_PLACE in trial.recipe.abilities:
            return self.seconds(trial, Step((), self.all_rows)) / self.sharers
        return _TREE_FITS * self.seconds(trial, Step((), math.ceil(self.all_rows / self.sharers)))

    def _for_trees(self, winner: Contender) -> float:
        """For the first two that are predicted to fit in the budget."""
        costs = [seconds for seconds in self.trees(winner).values() if seconds < self.budget.seconds]
        return min(_TREE_MARGIN * sum(costs[:2]), _TREE_SHARE * self.budget.seconds)
