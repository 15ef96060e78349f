"""The contenders of a search, which are single trials and blends of them, and the choice of the winner."""

import math
from collections import Counter, defaultdict
from collections.abc import Mapping, Sequence
from dataclasses import dataclass

import numpy as np

from arbtree import codec
from arbtree.learners.ensembles.adjustment import Adjust, sharpened, spelled
from arbtree.learners.ensembles.blend import Blend
from arbtree.learners.ensembles.committees import Committee
from arbtree.learners.ensembles.vote import Mean
from arbtree.learners.recipe import Model, Recipe
from arbtree.search.evaluation import EQUAL, CvScore, Footprint, Loss, Scorer, Trial

_PICKS = 20  # of ensemble selection, with replacement
_MOST_MEMBERS = 8
_SHOWN = 10  # single trials


@dataclass(frozen=True, eq=False)
class Contender:
    shares: Mapping[Trial, int]  # the largest first
    adjustment: Adjust  # of the members' mean, each of which has been calibrated
    answers: np.ndarray
    loss: Loss
    cv: CvScore

    @classmethod
    def of(cls, shares: Mapping[Trial, int], scorer: Scorer) -> "Contender":
        first, *others = shares
        if others:
            members = tuple(_simplest(Adjust(trial.recipe, trial.sharpness)) for trial in shares)
            recipe: Recipe = Blend(members, shares=":".join(map(str, shares.values())))
            mean = np.average([trial.answers for trial in shares], axis=0, weights=[*shares.values()])
            sharpness = scorer.sharpness(mean := mean.astype(np.float32))
        else:
            recipe, mean, sharpness = first.recipe, first.raw_answers, first.sharpness
        gains = scorer.gains(sharpened(mean, sharpness))
        adjustment = Adjust(recipe, sharpness, "" if gains is None else spelled(gains))
        return cls.adjusted(shares, adjustment, mean, scorer)

    @classmethod
    def adjusted(
        cls, shares: Mapping[Trial, int], adjustment: Adjust, mean: np.ndarray, scorer: Scorer
    ) -> "Contender":
        """A smooth loss judges the probabilities, and not the gains that were tuned for the metric."""
        answers, calibrated = adjustment.answers(mean), sharpened(mean, adjustment.sharpness)
        loss = scorer.loss(scorer.decided(calibrated) if scorer.criterion.losses else answers)
        return cls(shares, adjustment, answers, loss, scorer.cv_score(answers))

    @property
    def recipe(self) -> Recipe:
        return _simplest(self.adjustment)

    @property
    def trained(self) -> int:
        return max(trial.trained for trial in self.shares)

    @property
    def leaves(self) -> dict[Trial, float]:
        """The trials that learn from the rows themselves, with about their share of the say."""
        found = defaultdict[Trial, float](float)

        def add(trial: Trial, share: float) -> None:
            for member in trial.members:
                add(member, share / len(trial.members))
            if not trial.members:
                found[trial] += share

        for trial, share in self.shares.items():
            add(trial, share / sum(self.shares.values()))
        return dict(found)

    def model(self, leaves: Mapping[Trial, Model], scorer: Scorer) -> Model:
        """Given a model for each of its leaves. Committees learn to join them from all the tested rows."""
        splits, classes = scorer.splits, scorer.splits.rows.layout.classes

        def model_of(trial: Trial) -> Model:
            if not trial.members:
                return leaves[trial]
            assert isinstance(trial.recipe, Committee)
            order = np.argsort(splits.tested.ids)
            models, answers = (
                [*map(model_of, trial.members)],
                [its.raw_answers[order] for its in trial.members],
            )
            return trial.recipe.join(models, answers, splits.tested[order], splits.seed)

        first, *others = self.shares
        if not others:
            return self.adjustment.applied(model_of(first), classes)
        members = (Adjust(its.recipe, its.sharpness).applied(model_of(its), classes) for its in self.shares)
        return self.adjustment.applied(Mean(tuple(members), tuple(map(float, self.shares.values()))), classes)

    def footprint(self, leaves: Mapping[Trial, Model], scorer: Scorer) -> Footprint:
        model = self.model(leaves, scorer)
        size = len(codec.encode(model)) + 2 * len(str(self.recipe))
        return Footprint(size, model.cost(scorer.splits.rows.layout))


def _simplest(adjustment: Adjust) -> Recipe:
    return adjustment if adjustment.gains or adjustment.sharpness != 1 else adjustment.learner


def leaderboard(trials: Sequence[Trial], scorer: Scorer, limits: Footprint) -> list[Contender]:
    """The winner, then the rest by score."""
    tested, sign = max(trial.tested for trial in trials), scorer.criterion.sign
    peers = sorted((trial for trial in trials if trial.tested == tested), key=lambda trial: trial.sort_key)
    contenders = [Contender.of({trial: 1}, scorer) for trial in peers[:_SHOWN]]
    blend = best_blend(peers, scorer, limits)
    if all(blend.shares != contender.shares for contender in contenders):
        contenders.append(blend)
    contenders.sort(key=lambda contender: -sign * contender.cv.score)
    proven = {*blend.shares, *(trial for trial in peers if not trial.members)}
    winner = _winner([each for each in contenders if proven >= each.shares.keys()], scorer)
    return [winner, *(each for each in contenders if each is not winner)]


def _winner(contenders: Sequence[Contender], scorer: Scorer) -> Contender:
    """Of those within a deviation of the first's score, and then of about the least loss, the simplest."""
    deviation, sign = np.median([contender.cv.deviation for contender in contenders]), scorer.criterion.sign
    close = [each for each in contenders if not sign * (contenders[0].cv.score - each.cv.score) > deviation]
    least = min((each.loss for each in close), key=lambda loss: loss.value)
    equal = [each for each in close if not each.loss.behind(least) > EQUAL]
    return min(equal, key=lambda contender: sum(trial.description_length for trial in contender.leaves))


def best_blend(peers: Sequence[Trial], scorer: Scorer, limits: Footprint) -> Contender:
    """A committee has learned from the tested rows, so it joins only if it clearly beats the rest's blend."""
    plain = [trial for trial in peers if not trial.members] or peers
    blend = Contender.of(_selected(plain, scorer, limits), scorer)
    better = [trial for trial in peers if trial not in plain and trial.loss.behind(blend.loss) < -1]
    return Contender.of(_selected([*better, *plain], scorer, limits), scorer) if better else blend


def _selected(trials: Sequence[Trial], scorer: Scorer, limits: Footprint) -> dict[Trial, int]:
    """Caruana's ensemble selection: each pick is the trial that makes the mean likeliest."""
    right = np.array([scorer.right_shares(trial.answers) for trial in trials])
    picks: list[Trial] = []
    total, kept, least = np.zeros_like(right[0]), 1, math.inf

    def is_eligible(trial: Trial) -> bool:
        members = dict.fromkeys([*picks, trial])
        return len(members) <= _MOST_MEMBERS and limits.allows(Footprint.total(t.footprint for t in members))

    for count in range(1, _PICKS + 1):
        surprises = scorer.surprise((total + right) / count, trials[0].tested)
        place = next(at for at in np.argsort(surprises, kind="stable") if is_eligible(trials[at]))
        picks.append(trials[place])
        total += right[place]
        if surprises[place] < least:
            kept, least = count, surprises[place]
    shares = Counter(picks[:kept])
    return {trial: share // math.gcd(*shares.values()) for trial, share in shares.most_common()}
