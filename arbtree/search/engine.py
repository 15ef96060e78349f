"""The search's loop: one queue of trials, ordered by Levin complexity and regret."""

import math
from collections.abc import Callable, Sequence
from concurrent.futures import FIRST_COMPLETED, Future, wait
from dataclasses import dataclass, field, replace
from random import Random

from arbtree.search.budget import Schedule
from arbtree.search.evaluation import DEFAULT_RECIPE, Footprint, Trial
from arbtree.search.execution.jobs import CANCELLED, TIMED_OUT, Failure, Job, JobResult
from arbtree.search.execution.workers import Workers
from arbtree.search.generators import TrialGenerator
from arbtree.search.schemes import is_committee
from arbtree.search.state import SearchState

_UNTIMED_JOBS = (8, 96)  # the fewest and the most under way when there is no clock, whatever the ranks
_TRIALS_A_JOB = 3  # between those, so that later trials can still learn from earlier ones
_UNTIMED_REVIEW = 8  # steps between two choices of the blend
_REVIEW_SHARE = 0.02  # with a clock, the share of the time that may go to them
_EXPLORATION = 0.03  # the share of picks that ignore regret
_STALE = 4  # trials with no gain that add 1 to the odds against a generator's next
_LOST = 1.0  # standard errors behind its generator's incumbent, at which a trial is dropped
_HOPELESS = 3.0  # standard errors behind the leader, at which the default recipe is no longer pressed on
_TIMEOUT_FACTOR = 4  # times its predicted seconds
_LEAST_TIMEOUT = 2.5  # seconds, since starting a new process takes one
_SLACK = 0.3  # seconds by which a job may eat into the final fit's time
_CLOSE = 2.0  # bits of regret within which a started trial is finished when no more may start
_DEFAULT_RECIPE_BY = 1 / 3  # of the budget or the trials, after which the default recipe goes first
_MEMBERS = 3  # of a standard committee
_MOST_FAILURES = 5  # of a generator that has no success

Entry = tuple[TrialGenerator, Trial]
_Running = tuple[TrialGenerator, Trial, Job, float]  # with its predicted seconds


@dataclass
class Search:
    state: SearchState
    schedule: Schedule
    workers: Workers
    watch: Callable[["Search"], None] = lambda _: None
    queue: list[Entry] = field(default_factory=list)
    running: dict[Future[JobResult | Failure], _Running] = field(default_factory=dict)
    tried: set[str] = field(default_factory=set)
    failures: list[tuple[TrialGenerator, str]] = field(default_factory=list)
    too_large: list[Footprint] = field(default_factory=list)  # of the trials that were over the limits
    gained_at: int = 0  # the number of trials when the lead last changed

    def __post_init__(self) -> None:
        self.budget, self.random = self.schedule.budget, Random(self.state.splits.seed)
        self._steps_taken, self._next_review = 0, 0.0

    def run(self) -> None:
        for generator in self.state.generators:
            self._propose(generator)
        while True:
            while len(self.running) < self._window() and (entry := self._pick()):
                self._start(*entry)
            if not self.running:
                return
            if self.budget.timed:
                done = wait(self.running, return_when=FIRST_COMPLETED).done.pop()
            else:
                done = next(iter(self.running))
            self._apply(*self.running.pop(done), done.result())
            self._review()
            self.watch(self)

    def _window(self) -> float:
        """How many jobs may be under way. Without a clock, it goes by the trials that are sure to be run."""
        budget, (fewest, most) = self.budget, _UNTIMED_JOBS
        if budget.timed:
            return self.workers.count
        may_end = budget.target is not None or math.isfinite(budget.patience)
        return min(max(fewest, (len(self.tried) if may_end else budget.trials) / _TRIALS_A_JOB), most)

    def _review(self) -> None:
        """Choosing the blend is slow, so it is done only now and then."""
        self._steps_taken += 1
        start = self.budget.elapsed()
        is_due = start >= self._next_review if self.budget.timed else self._steps_taken % _UNTIMED_REVIEW == 0
        if is_due and self.state.leader:
            self.state.review()
            assert self.state.blend
            self.schedule.reserve_for(self.state.blend)
            self._next_review = start + (self.budget.elapsed() - start) / _REVIEW_SHARE

    def _priority(self, generator: TrialGenerator, trial: Trial) -> float:
        """Levin's `L + log T`, plus regret. T includes the generator's past, so each bit halves its time."""
        levin = trial.description_length + math.log2(generator.spent + self._seconds(trial))
        novelty = 0 if trial.started else math.log2(2 + generator.stale / _STALE)
        return levin + self.state.regret(generator, trial) + generator.stated_regret(trial) + novelty

    def _pick(self) -> Entry | None:
        self._propose(self.random.choice(self.state.generators))  # replaces a trial that may be too costly
        entries = self._admissible()
        return self._choose(entries) if entries else None

    def _choose(self, entries: list[Entry]) -> Entry:
        """In order: the cheapest while there is no model, the default recipe, a leader, the best priority."""
        if self._needs_a_model():
            return min(entries, key=lambda entry: self._seconds(entry[1]))
        plain = [entry for entry in entries if entry[1].name == DEFAULT_RECIPE and self._may_win(entry[1])]
        if plain and self.budget.share_spent(len(self.tried)) >= _DEFAULT_RECIPE_BY:
            return plain[0]
        if ahead := [entry for entry in entries if self.state.is_ahead(entry[1])]:
            return ahead[0]
        explores = self.random.random() < _EXPLORATION
        return min(entries, key=lambda entry: self._priority(*entry) - explores * self.state.regret(*entry))

    def _may_win(self, trial: Trial) -> bool:
        return not (trial.losses and self.state.leader) or trial.behind(self.state.leader) < _HOPELESS

    def _admissible(self) -> list[Entry]:
        waiting = {generator for generator, trial in self.queue if self._blocks_variations(generator, trial)}
        entries = [(its, trial) for its, trial in self.queue if trial.started or its not in waiting]
        if self._is_over():
            entries = []
        elif len(self.tried) >= min(self.budget.trials, self.gained_at + self.budget.patience):
            entries = [(generator, trial) for generator, trial in entries if self._is_close(generator, trial)]
        left = self.schedule.left_to_search()
        affordable = [(generator, trial) for generator, trial in entries if self._seconds(trial) <= left]
        return self.queue if self._needs_a_model() and len(self.tried) < 100 else affordable

    def _blocks_variations(self, generator: TrialGenerator, trial: Trial) -> bool:
        """Variations of an incumbent wait until it has taken its remaining steps."""
        return generator.best[:1] == [trial] and trial is not self.state.leader and not generator.warm_start

    def _is_over(self) -> bool:
        return self.budget.interrupted.is_set() or self.state.reaches(self.budget.target)

    def _is_close(self, generator: TrialGenerator, trial: Trial) -> bool:
        return trial.started and self.state.regret(generator, trial) <= _CLOSE

    def _needs_a_model(self) -> bool:
        return not self.state.leader and not any(job.required for _, _, job, _ in self.running.values())

    def _seconds(self, trial: Trial) -> float:
        return self.schedule.seconds(trial, self.state.step_of(trial))

    def _propose(self, generator: TrialGenerator) -> None:
        """Queue the generator's next trial, in place of any of its own that has not started.

        The default recipe is always in the queue, beside the rest of the warm start, since it may be slow.
        """
        self.queue = [(its, trial) for its, trial in self.queue if its is not generator or trial.started]
        if not generator.best and sum(its is generator for its, _ in self.failures) >= _MOST_FAILURES:
            return
        leaders = self.state.candidates_for_committees()
        if is_committee(generator.start):
            leaders = [trial for trial in leaders if len(self.state.splits.steps) - 1 in trial.losses]
        if self._awaits_members(generator, leaders):
            return
        plain = [its for its in generator.warm_start if its.name == DEFAULT_RECIPE][:1]
        self.queue += [(generator, trial) for trial in plain]
        for trial in generator.warm_start if plain else generator.candidates(leaders):
            if trial.name not in self.tried and not (plain and trial.name == DEFAULT_RECIPE):
                self._estimate_from_incumbent(generator, trial)
                if not generator.best or self._seconds(trial) <= self.schedule.left_to_search():
                    self.queue.append((generator, trial))
                    return
        generator.warm_start = plain

    def _awaits_members(self, generator: TrialGenerator, members: Sequence[Trial]) -> bool:
        """A committee is worth trying only once there are enough different members for it."""
        to_come = (other for other in self.state.generators if not is_committee(other.start))
        return len(members) < _MEMBERS and is_committee(generator.start) and len([*to_come]) >= _MEMBERS

    def _estimate_from_incumbent(self, generator: TrialGenerator, trial: Trial) -> None:
        """Predict a trial's cost and size from the incumbent's.

        It skips the smallest samples, and one from the portfolio, which is there to be blended, skips all.
        """
        if generator.best:
            incumbent, steps = generator.best[0], self.state.splits.steps
            trial.cost_factor, trial.footprint = incumbent.cost_factor, incumbent.footprint
            samples = sum(0 in step.folds for step in steps[: max(incumbent.losses) + 1])
            trial.step = max(samples - (1 if math.isfinite(trial.prior) else 2), trial.step)
            old = incumbent.part_names
            trial.new_parts = [name for name in trial.part_names if name not in old]

    def _start(self, generator: TrialGenerator, trial: Trial) -> None:
        expected, answers = self._seconds(trial), tuple(member.raw_answers for member in trial.members)
        job = Job(trial.name, self.state.step_of(trial), answers, required=self._needs_a_model())
        if self.budget.timed:
            job = replace(job, timeout=self.schedule.left_to_search() + _SLACK)
            if trial.name != DEFAULT_RECIPE:
                job = replace(job, cpu_timeout=max(_TIMEOUT_FACTOR * expected, _LEAST_TIMEOUT))
        self.running[self.workers.submit(job)] = generator, trial, job, expected
        self.queue.remove((generator, trial))
        generator.spent += expected
        if not trial.started:
            trial.started = True
            self.tried.add(trial.name)
            generator.warm_start = [other for other in generator.warm_start if other.name != trial.name]
            self._propose(generator)

    def _apply(
        self, generator: TrialGenerator, trial: Trial, job: Job, expected: float, outcome: JobResult | Failure
    ) -> None:
        if isinstance(outcome, JobResult) and not self.state.limits.allows(trial.footprint_of(outcome)):
            self.too_large.append(trial.footprint_of(outcome))
            generator.conclude(trial)
        elif isinstance(outcome, JobResult):
            if self.budget.timed and outcome.seconds is not None:
                self.schedule.measure(trial, job.step, outcome.seconds)
                generator.spent += self._seconds(trial) - expected
            self._advance(generator, trial, outcome)
        elif outcome == TIMED_OUT:
            generator.spent += job.cpu_timeout - expected
            self.schedule.measure(trial, job.step, 2 * job.cpu_timeout)
            self.queue.append((generator, trial))
        elif outcome != CANCELLED:
            self.failures.append((generator, f"{trial.name}: {outcome.reason}"))
            generator.conclude(trial)

    def _advance(self, generator: TrialGenerator, trial: Trial, result: JobResult) -> None:
        """Record a step. As in racing, a trial goes on only while it keeps up with the incumbent."""
        leader, incumbents = self.state.leader, generator.best[:1]
        self.state.record(generator, trial, result, self.budget.elapsed())
        if self.state.leader is not leader:
            self.gained_at = len(self.tried)
        rival = incumbents[0] if incumbents else trial
        twin = rival is not trial and rival.losses.get(trial.step) == trial.loss
        trial.step += 1
        if trial.step < len(self.state.splits.steps) and trial.behind(rival) <= _LOST and not twin:
            self.queue.append((generator, trial))
        else:
            generator.conclude(trial)
        if generator.best[:1] != incumbents:
            self._propose(generator)
