"""The state of a search: the best trials, each generator's regret, and the choice of the winner."""

import math
from collections import Counter
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, field

import numpy as np

from arbtree.learners.ensembles.blend import Blend
from arbtree.learners.recipe import Recipe
from arbtree.search.evaluation import DEFAULT_RECIPE, EQUAL, CvScore, Loss, Scorer, Trial
from arbtree.search.generators import TrialGenerator
from arbtree.search.jobs import JobResult
from arbtree.search.knowledge import Knowledge, RunningMean
from arbtree.search.schemes import abstracted, is_committee
from arbtree.search.splits import SearchSplits

_ENSEMBLE_SIZE = 10  # picks of ensemble selection, with replacement
_MOST_MEMBERS = 5
_POOL = 20
_KEPT_REGRET = 3.0  # bits of regret within which a recipe enters the knowledge


@dataclass(frozen=True, eq=False)
class Contender:
    """One trial, or a blend of several."""

    shares: Mapping[Trial, int]  # the largest first
    loss: Loss
    cv: CvScore

    @property
    def recipe(self) -> Recipe:
        members = tuple(trial.recipe for trial in self.shares)
        return Blend(members, shares=":".join(map(str, self.shares.values()))) if members[1:] else members[0]

    @property
    def out_of_fold(self) -> list[np.ndarray]:
        return _blended(self.shares, lambda result: result.test_probabilities)

    def audit(self, scorer: Scorer) -> float:
        return scorer.audit(_blended(self.shares, lambda result: result.audit_probabilities))


def leaderboard(trials: Sequence[Trial], scorer: Scorer) -> list[Contender]:
    """The winner, then the rest by score."""
    folds, sign = max(len(trial.results) for trial in trials), scorer.criterion.sign
    peers = sorted((trial for trial in trials if len(trial.results) == folds), key=lambda its: its.sort_key)
    contenders = [Contender({trial: 1}, trial.loss, trial.cv) for trial in peers]
    if (
        len(
            shares := _selected_ensemble([trial for trial in peers if not is_committee(trial.recipe)], scorer)
        )
        > 1
    ):
        tested = _blended(shares, lambda result: result.test_probabilities)
        contenders.append(Contender(shares, scorer.loss(tested), scorer.cv_score(tested)))
    contenders.sort(key=lambda contender: -sign * contender.cv.score)
    winner = _winner(contenders, scorer)
    return [winner, *(each for each in contenders if each is not winner)]


def _winner(contenders: Sequence[Contender], scorer: Scorer) -> Contender:
    """Chosen in three steps, from contenders in order of score:

    1. Drop those whose score is more than a deviation below the best.
    2. Of those whose smooth loss is about the least, take the simplest.
    3. Keep the default recipe unless that one clearly beats it, since the best of many is partly lucky.
    """
    deviation, sign = np.median([contender.cv.deviation for contender in contenders]), scorer.criterion.sign
    close = [each for each in contenders if not sign * (contenders[0].cv.score - each.cv.score) > deviation]
    least = min((each.loss for each in close), key=lambda loss: loss.mean)
    equal = [each for each in close if each.loss.behind(least) <= EQUAL]
    best = min(equal, key=lambda contender: sum(trial.description_length for trial in contender.shares))
    plain = next((each for each in close if str(each.recipe) == DEFAULT_RECIPE), best)
    return best if scorer.beats(best.out_of_fold, plain.out_of_fold) else plain


def _selected_ensemble(ranked: Sequence[Trial], scorer: Scorer) -> dict[Trial, int]:
    """Caruana's ensemble selection: each pick is the trial that most lowers the loss of the mean."""
    if not ranked:
        return {}
    pool = {trial: np.concatenate(trial.out_of_fold) for trial in ranked[:_POOL]}
    rows, picks = scorer.splits.tested[len(ranked[0].results) - 1], [ranked[0]]
    total, kept, least = pool[ranked[0]], 1, ranked[0].loss.mean
    for count in range(2, _ENSEMBLE_SIZE + 1):
        eligible = pool if len(set(picks)) < _MOST_MEMBERS else dict.fromkeys(picks)
        losses = {its: scorer.criterion.losses(rows, (total + pool[its]) / count).mean() for its in eligible}
        picks.append(chosen := min(losses, key=losses.__getitem__))
        total = total + pool[chosen]
        if losses[chosen] < least - EQUAL / _ENSEMBLE_SIZE * ranked[0].loss.standard_error:
            kept, least = count, losses[chosen]
    shares = Counter(picks[:kept])
    return {trial: share // math.gcd(*shares.values()) for trial, share in shares.most_common()}


def _blended(shares: Mapping[Trial, int], of: Callable[[JobResult], np.ndarray]) -> list[np.ndarray]:
    folds = zip(*(trial.results.values() for trial in shares), strict=True)
    return [np.average([*map(of, results)], axis=0, weights=[*shares.values()]) for results in folds]


@dataclass
class SearchState:
    scorer: Scorer
    generators: list[TrialGenerator]
    leader: Trial | None = None
    history: list[tuple[float, float]] = field(default_factory=list)  # seconds and score of each full trial
    _regrets: dict[TrialGenerator, float] = field(default_factory=dict)
    _leaders_prior: float = 0.0  # priors are relative to a search's winner, and regrets to its leader now

    @property
    def splits(self) -> SearchSplits:
        return self.scorer.splits

    def record(self, generator: TrialGenerator, trial: Trial, result: JobResult, elapsed: float) -> None:
        trial.results[self.splits.steps[trial.step].fold or 0] = result
        trial.model_bytes = result.model_bytes or trial.model_bytes
        trial.losses[trial.step] = self.scorer.loss(trial.out_of_fold)
        generator.rank(trial)
        if trial in generator.best:
            trial.cv = self.scorer.cv_score(trial.out_of_fold)
            self.leader = leader = self.incumbents()[0]
            self._regrets = {
                each: _bits(each.best[0].behind(leader)) for each in self.generators if each.best
            }
            if trial is leader and not is_committee(generator.start):
                self._leaders_prior = generator.prior
            if len(trial.results) == len(self.splits.tests):
                self.history.append((elapsed, trial.cv.score))

    def regret(self, generator: TrialGenerator) -> float:
        """Bits by which a generator is behind. Until its warm start is over, a better prior counts half."""
        if (measured := self._regrets.get(generator)) is None:
            return generator.prior - (0 if is_committee(generator.start) else self._leaders_prior)
        return min(measured, (measured + generator.prior) / 2) if generator.warm_start else measured

    def is_ahead(self, trial: Trial) -> bool:
        """Whether a trial leads, or is clearly better than the leader on the steps that it has taken."""
        if not (self.leader and trial.losses):
            return False
        return trial is self.leader or trial.behind(self.leader) < -1

    def reaches(self, target: float | None) -> bool:
        sign = self.scorer.criterion.sign
        return target is not None and any(sign * score >= sign * target for _, score in self.history)

    def incumbents(self) -> list[Trial]:
        """The best trial of each generator, the leader first."""
        return sorted(
            (generator.best[0] for generator in self.generators if generator.best),
            key=lambda trial: trial.sort_key,
        )

    def leaderboard(self) -> list[Contender]:
        """The winner first."""
        return leaderboard([trial for generator in self.generators for trial in generator.best], self.scorer)

    def knowledge(self, profile: str) -> Knowledge:
        """What this search adds to the meta-knowledge."""
        lessons = Knowledge()
        for generator, regret in self._regrets.items():
            lessons.add("rules", profile, generator.name, RunningMean(regret, 1))
            for part, statistic in generator.part_gains.items():
                if statistic.count:
                    lessons.add("together", profile, f"{part} {generator.name}", statistic)
            if regret <= _KEPT_REGRET and not is_committee(recipe := generator.best[0].recipe):
                lessons.add("recipes", profile, str(recipe), RunningMean(2**-regret, 1))
                lessons.add("schemes", profile, abstracted(recipe), RunningMean(2**-regret, 1))
        return lessons


def _bits(standard_errors: float) -> float:
    return 2 * math.log2(1 + max(standard_errors, 0) / 2)
