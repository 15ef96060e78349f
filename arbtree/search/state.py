"""The state of a search: the best trials, each generator's regret, and the lessons to be drawn."""

import math
from dataclasses import dataclass, field

from arbtree.search.contenders import Contender, best_blend, leaderboard
from arbtree.search.evaluation import Footprint, Scorer, Trial
from arbtree.search.execution.jobs import JobResult
from arbtree.search.generators import TrialGenerator
from arbtree.search.knowledge import Knowledge, RunningMean
from arbtree.search.schemes import abstracted, head, is_committee
from arbtree.search.splits import SearchSplits, Step

_PORTFOLIO_HEED = 0.25  # how much of its generator's regret a recipe of the portfolio bears


@dataclass
class SearchState:
    scorer: Scorer
    generators: list[TrialGenerator]
    limits: Footprint = field(default_factory=Footprint)
    leader: Trial | None = None  # the best that learns from the rows itself
    blend: Contender | None = None  # at the last review
    history: list[tuple[float, float]] = field(default_factory=list)  # seconds and score of each full trial
    _regrets: dict[TrialGenerator, float] = field(default_factory=dict)
    _leaders_prior: float = 0.0  # priors are relative to a search's winner, and regrets to its leader now

    @property
    def splits(self) -> SearchSplits:
        return self.scorer.splits

    def step_of(self, trial: Trial) -> Step:
        """Its next. A committee of trials takes all the folds at once."""
        if trial.members:
            return Step(tuple(range(len(self.splits.tests))), self.splits.steps[-1].rows)
        return self.splits.steps[trial.step]

    def record(self, generator: TrialGenerator, trial: Trial, result: JobResult, elapsed: float) -> None:
        trial.record(self.step_of(trial), result, self.scorer)
        generator.rank(trial)
        if trial in generator.best:
            trial.cv = self.scorer.cv_score(self.scorer.decided(trial.answers))
            self.leader = next(each for each in self.incumbents() if not each.members)
            self._weigh_generators()
            if trial is self.leader and not is_committee(generator.start):
                self._leaders_prior = generator.prior
            if trial.tested == len(self.splits.tested):
                self.history.append((elapsed, trial.cv.score))

    def review(self) -> None:
        """Choose the blend anew."""
        trials = self._pool()
        peers = [trial for trial in trials if trial.tested == trials[0].tested]
        self.blend = best_blend(peers, self.scorer, self.limits)
        self._weigh_generators()

    def _weigh_generators(self) -> None:
        """A classifier is worth time if it is near the leader, or if the blend gives it a say."""
        assert self.leader
        says = dict.fromkeys((generator.name for generator in self.generators), 1e-9)
        for trial, share in self.blend.leaves.items() if self.blend else ():
            says[head(trial.recipe).name] += share
        for generator in (each for each in self.generators if each.best):
            if (incumbent := generator.best[0]).members and self.blend:
                self._regrets[generator] = _bits(incumbent.loss.behind(self.blend.loss))
            else:
                by_say = 1 + math.log2(max(says.values()) / says[generator.name]) if self.blend else math.inf
                self._regrets[generator] = min(_bits(incumbent.behind(self.leader)), by_say)

    def regret(self, generator: TrialGenerator, trial: Trial) -> float:
        """Bits by which a trial is expected to be behind."""
        if (regret := self._regrets.get(generator)) is None:
            regret = generator.prior - (0 if is_committee(generator.start) else self._leaders_prior)
        return min(regret, trial.prior + _PORTFOLIO_HEED * regret)

    def is_ahead(self, trial: Trial) -> bool:
        """Whether a trial leads, or is clearly better than the leader on the steps that it has taken."""
        if not (self.leader and trial.losses):
            return False
        return trial is self.leader or trial.behind(self.leader) < -1

    def reaches(self, target: float | None) -> bool:
        sign = self.scorer.criterion.sign
        return target is not None and any(sign * score >= sign * target for _, score in self.history)

    def incumbents(self) -> list[Trial]:
        """The best trial of each generator, the best first."""
        return sorted(
            (generator.best[0] for generator in self.generators if generator.best),
            key=lambda trial: trial.sort_key,
        )

    def candidates_for_committees(self) -> list[Trial]:
        """Those that the blend has a use for, and then the other incumbents."""
        return [*dict.fromkeys([*(self.blend.shares if self.blend else ()), *self.incumbents()])]

    def leaderboard(self) -> list[Contender]:
        """The winner first."""
        return leaderboard(self._pool(), self.scorer, self.limits)

    def _pool(self) -> list[Trial]:
        kept = [trial for generator in self.generators for trial in generator.best]
        trials = dict.fromkeys([*kept, *(self.blend.shares if self.blend else ())])
        allowed = (trial for trial in trials if self.limits.allows(trial.footprint))
        return sorted(allowed, key=lambda trial: trial.sort_key)

    def knowledge(self, profile: str, winner: Contender) -> Knowledge:
        """What this search adds to the meta-knowledge."""
        lessons = Knowledge()
        for generator, regret in self._regrets.items():
            lessons.add("rules", profile, generator.name, RunningMean(regret, 1))
            for part, statistic in generator.part_gains.items():
                if statistic.count:
                    lessons.add("together", profile, f"{part} {generator.name}", statistic)
        for trial, share in winner.leaves.items():
            if not is_committee(trial.recipe):
                lessons.add("portfolio", profile, trial.name, RunningMean(share, 1))
                lessons.add("schemes", profile, abstracted(trial.recipe), RunningMean(share, 1))
        return lessons


def _bits(standard_errors: float) -> float:
    return 2 * math.log2(1 + min(max(0, standard_errors), 1e6) / 2)
