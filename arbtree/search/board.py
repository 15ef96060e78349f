"""The state of the race: who leads, and how far each line is behind."""

import math
from dataclasses import dataclass, field

from arbtree.search.exam import Exam
from arbtree.search.jobs import Answer
from arbtree.search.knowledge import Knowledge, Tally
from arbtree.search.lines import Line
from arbtree.search.parts import is_committee
from arbtree.search.schemes import abstracted
from arbtree.search.standings import Contender, standings
from arbtree.search.trials import Scorer, Trial

_NOTABLE = 3.0  # bits of regret within which a recipe enters the knowledge


@dataclass
class Board:
    marker: Scorer
    lines: list[Line]
    leader: Trial | None = None
    history: list[tuple[float, float]] = field(default_factory=list)  # seconds and score of each full trial
    _regrets: dict[Line, float] = field(default_factory=dict)
    _leaders_prior: float = 0.0  # priors count from a search's last leader, and regrets from its present one

    @property
    def exam(self) -> Exam:
        return self.marker.exam

    def record(self, line: Line, trial: Trial, answer: Answer, elapsed: float) -> None:
        trial.answers[self.exam.steps[trial.step].fold or 0] = answer
        trial.length = answer.length or trial.length
        trial.losses[trial.step] = self.marker.loss(trial.tested)
        line.rank(trial)
        if trial in line.best:
            trial.mark = self.marker.mark(trial.tested)
            self.leader = leader = self.champions()[0]
            self._regrets = {each: _bits(each.best[0].behind(leader)) for each in self.lines if each.best}
            if trial is leader and not is_committee(line.start):
                self._leaders_prior = line.prior
            if len(trial.answers) == len(self.exam.tests):
                self.history.append((elapsed, trial.mark.score))

    def regret(self, line: Line) -> float:
        """Bits by which a line is behind. While it has openings left, it gets the benefit of the doubt."""
        if (measured := self._regrets.get(line)) is None:
            return line.prior - (0 if is_committee(line.start) else self._leaders_prior)
        return min(measured, (measured + line.prior) / 2) if line.openings else measured

    def is_ahead(self, trial: Trial) -> bool:
        """Whether a trial leads, or is set to, and should be seen through."""
        if not (self.leader and trial.losses):
            return False
        return trial is self.leader or trial.behind(self.leader) < -1

    def reaches(self, target: float | None) -> bool:
        sign = self.marker.criterion.sign
        return target is not None and any(sign * score >= sign * target for _, score in self.history)

    def champions(self) -> list[Trial]:
        """The best of each line, the leader first."""
        return sorted((line.best[0] for line in self.lines if line.best), key=lambda trial: trial.standing)

    def standings(self) -> list[Contender]:
        """The winner first."""
        return standings([trial for line in self.lines for trial in line.best], self.marker)

    def lessons(self, profile: str) -> Knowledge:
        """What this search has to tell later ones."""
        lessons = Knowledge()
        for line, regret in self._regrets.items():
            lessons.note("rules", profile, line.name, Tally(regret, 1))
            for part, tally in line.helps.items():
                if tally.count:
                    lessons.note("together", profile, f"{part} {line.name}", tally)
            if regret <= _NOTABLE and not is_committee(recipe := line.best[0].recipe):
                lessons.note("recipes", profile, str(recipe), Tally(2**-regret, 1))
                lessons.note("schemes", profile, abstracted(recipe), Tally(2**-regret, 1))
        return lessons


def _bits(standard_errors: float) -> float:
    return 2 * math.log2(1 + max(standard_errors, 0) / 2)
