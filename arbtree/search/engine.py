"""The search's loop: one queue of trials, ordered by Levin complexity and fitness."""

import math
from collections.abc import Callable, Sequence
from concurrent.futures import FIRST_COMPLETED, Future, wait
from dataclasses import dataclass, field, replace
from random import Random

from arbtree.learners.recipe import Recipe
from arbtree.search.board import Board
from arbtree.search.hands import Workers
from arbtree.search.jobs import CUT_SHORT, OVERRUN, Answer, Failure, Job
from arbtree.search.lines import Line
from arbtree.search.parts import is_committee, parts
from arbtree.search.schedule import Schedule
from arbtree.search.trials import PLAIN, Trial

_WINDOW = 8  # jobs under way when there is no clock, whatever the number of ranks
_LONG_SHOTS = 0.03  # the share of picks that ignore fitness
_STALE = 4  # trials with no gain that add 1 to the odds against a line's next
_LOST = 1.0  # standard errors behind its line's champion, at which a trial is dropped
_OVERRUN = 4  # times its predicted seconds
_LEAST_ALLOWANCE = 2.5  # seconds, since a new process costs one
_SLACK = 0.3  # seconds by which a job may eat into the final fit's time
_CLOSE = 2.0  # bits of regret within which a trial is seen through after the last has started
_PLAIN_BY = 1 / 3  # of the budget or the trials
_MEMBERS = 3  # of a standard committee
_MOST_FAILURES = 5  # of a line that has no success

Entry = tuple[Line, Trial]


@dataclass
class Search:
    board: Board
    schedule: Schedule
    hands: Workers
    watch: Callable[["Search"], None] = lambda _: None
    queue: list[Entry] = field(default_factory=list)
    running: dict[Future[Answer | Failure], tuple[Line, Trial, Job, float]] = field(default_factory=dict)
    tried: set[str] = field(default_factory=set)
    failures: list[tuple[Line, str]] = field(default_factory=list)
    gained_at: int = 0  # the number of trials when the lead last changed

    def __post_init__(self) -> None:
        self.limits, self.random = self.schedule.limits, Random(self.board.exam.seed)

    def run(self) -> None:
        window = self.hands.count if self.limits.timed else _WINDOW
        for line in self.board.lines:
            self._propose(line)
        while True:
            while len(self.running) < window and (entry := self._pick()):
                self._start(*entry)
            if not self.running:
                return
            if self.limits.timed:
                done = wait(self.running, return_when=FIRST_COMPLETED).done.pop()
            else:
                done = next(iter(self.running))
            self._apply(*self.running.pop(done), done.result())
            self.watch(self)

    def _priority(self, line: Line, trial: Trial) -> float:
        """`L + log T`, plus regret. T counts the line's past, so its share of time halves with each bit."""
        levin = trial.description + math.log2(line.spent + self._seconds(trial))
        novelty = 0 if trial.started else math.log2(2 + line.stale / _STALE)
        return levin + self.board.regret(line) + novelty

    def _pick(self) -> Entry | None:
        self._propose(self.random.choice(self.board.lines))  # a dear candidate must not block its line
        entries = self._admissible()
        return self._choose(entries) if entries else None

    def _choose(self, entries: list[Entry]) -> Entry:
        """The cheapest trial is first, for a model to fall back on. The one to beat is not left half done."""
        if self._needs_a_model():
            return min(entries, key=lambda entry: self._seconds(entry[1]))
        plain = [entry for entry in entries if entry[1].name == PLAIN]
        if plain and self.limits.share_spent(len(self.tried)) >= _PLAIN_BY:
            return plain[0]
        if ahead := [entry for entry in entries if self.board.is_ahead(entry[1])]:
            return ahead[0]
        long_shot = self.random.random() < _LONG_SHOTS
        return min(
            entries, key=lambda entry: self._priority(*entry) - long_shot * self.board.regret(entry[0])
        )

    def _admissible(self) -> list[Entry]:
        limits, waiting = self.limits, {line for line, trial in self.queue if self._holds_up(line, trial)}
        entries = [(line, trial) for line, trial in self.queue if trial.started or line not in waiting]
        if self._is_over():
            entries = []
        elif len(self.tried) >= min(limits.trials, self.gained_at + limits.patience):
            entries = [(line, trial) for line, trial in entries if self._is_close(line, trial)]
        left = self.schedule.left_to_search()
        affordable = [(line, trial) for line, trial in entries if self._seconds(trial) <= left]
        return self.queue if self._needs_a_model() and len(self.tried) < 100 else affordable

    def _holds_up(self, line: Line, trial: Trial) -> bool:
        """Variations on a champion are of no use until it has shown that it can go on."""
        return line.best[:1] == [trial] and trial is not self.board.leader and not line.openings

    def _is_over(self) -> bool:
        return self.limits.interrupted.is_set() or self.board.reaches(self.limits.target)

    def _is_close(self, line: Line, trial: Trial) -> bool:
        return trial.started and self.board.regret(line) <= _CLOSE

    def _needs_a_model(self) -> bool:
        return not self.board.leader and not any(job.vital for _, _, job, _ in self.running.values())

    def _seconds(self, trial: Trial) -> float:
        return self.schedule.seconds(trial, self.board.exam.steps[trial.step])

    def _propose(self, line: Line) -> None:
        """Put a line's next candidate in the queue, in place of the one that waits there."""
        self.queue = [(its, trial) for its, trial in self.queue if its is not line or trial.started]
        if not line.best and sum(its is line for its, _ in self.failures) >= _MOST_FAILURES:
            return
        members = [each.recipe for each in self.board.champions() if not is_committee(each.recipe)]
        if self._awaits_members(line, members):
            return
        for trial in line.candidates(members):
            if trial.name not in self.tried:
                self._inherit(line, trial)
                if not line.best or self._seconds(trial) <= self.schedule.left_to_search():
                    self.queue.append((line, trial))
                    return
        line.openings.clear()

    def _awaits_members(self, line: Line, members: Sequence[Recipe]) -> bool:
        """What the knowledge expects of a committee holds only for one of good and different members."""
        to_come = (other for other in self.board.lines if not is_committee(other.start))
        return len(members) < _MEMBERS and is_committee(line.start) and len([*to_come]) >= _MEMBERS

    def _inherit(self, line: Line, trial: Trial) -> None:
        """A candidate is expected to be like its line's champion, and skips the samples that say little."""
        if line.best:
            champion, steps = line.best[0], self.board.exam.steps
            trial.pace, trial.length = champion.pace, champion.length
            trial.step = max(sum(step.fold == 0 for step in steps[: max(champion.losses) + 1]) - 2, 0)
            old = {part.name for part in parts(champion.recipe)}
            trial.novelties = [part.name for part in parts(trial.recipe) if part.name not in old]

    def _start(self, line: Line, trial: Trial) -> None:
        expected = self._seconds(trial)
        job = Job(trial.name, self.board.exam.steps[trial.step], vital=self._needs_a_model())
        if self.limits.timed:
            allowance = math.inf if trial.name == PLAIN else max(_OVERRUN * expected, _LEAST_ALLOWANCE)
            job = replace(job, allowance=allowance, seconds=self.schedule.left_to_search() + _SLACK)
        self.running[self.hands.submit(job)] = line, trial, job, expected
        self.queue.remove((line, trial))
        line.spent += expected
        if not trial.started:
            trial.started = True
            self.tried.add(trial.name)
            line.openings = [other for other in line.openings if other.name != trial.name]
            self._propose(line)

    def _apply(self, line: Line, trial: Trial, job: Job, expected: float, outcome: Answer | Failure) -> None:
        if isinstance(outcome, Answer):
            if self.limits.timed and outcome.seconds is not None:
                self.schedule.measure(trial, job.step, outcome.seconds)
                line.spent += self._seconds(trial) - expected
            self._advance(line, trial, outcome)
        elif outcome == OVERRUN:
            line.spent += job.allowance - expected
            self.schedule.measure(trial, job.step, 2 * job.allowance)
            self.queue.append((line, trial))
        elif outcome != CUT_SHORT:
            self.failures.append((line, f"{trial.name}: {outcome.reason}"))
            line.conclude(trial)

    def _advance(self, line: Line, trial: Trial, answer: Answer) -> None:
        """Record a step, and race: a trial goes on while it keeps up with its line's champion."""
        leader, champions = self.board.leader, line.best[:1]
        self.board.record(line, trial, answer, self.limits.elapsed())
        if self.board.leader is not leader:
            self.gained_at = len(self.tried)
        rival = champions[0] if champions else trial
        twin = rival is not trial and rival.losses.get(trial.step) == trial.loss
        trial.step += 1
        if trial.step < len(self.board.exam.steps) and trial.behind(rival) <= _LOST and not twin:
            self.queue.append((line, trial))
        else:
            line.conclude(trial)
        if line.best[:1] != champions:
            self._propose(line)
