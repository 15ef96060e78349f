"""The contenders of a search, which are single trials and blends of them, and the choice of the winner."""

import math
from collections import Counter, defaultdict
from collections.abc import Collection, Mapping, Sequence
from dataclasses import dataclass
from itertools import chain
from random import Random

import numpy as np

from arbtree import codec
from arbtree.learners.ensembles.adjustment import Adjust, sharpened, spelled
from arbtree.learners.ensembles.blend import Blend
from arbtree.learners.ensembles.committees import Committee
from arbtree.learners.ensembles.vote import Mean
from arbtree.learners.recipe import Model, Recipe
from arbtree.search.evaluation import EQUAL, CvScore, Footprint, Loss, Scorer, Trial

_PICKS = 20  # of ensemble selection, with replacement
_BAGS, _PICKS_A_BAG = 8, 8
_MOST_MEMBERS = 12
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
    winner = _winner([each for each in contenders if proven >= each.shares.keys()], blend, scorer)
    return [winner, *(each for each in contenders if each is not winner)]


def _winner(contenders: Sequence[Contender], blend: Contender, scorer: Scorer) -> Contender:
    """Of those within a deviation of the first's score, and then of about the least loss, the simplest.

    On few rows the best of many trials is largely lucky, so the blend stands unless it is clearly behind.
    """
    deviation, sign = np.median([contender.cv.deviation for contender in contenders]), scorer.criterion.sign
    close = [each for each in contenders if not sign * (contenders[0].cv.score - each.cv.score) > deviation]
    least = min((each.loss for each in close), key=lambda loss: loss.value)
    if not scorer.splits.is_watched and blend in close and blend.loss.behind(least) < 1:
        return blend
    equal = [each for each in close if not each.loss.behind(least) > EQUAL]
    return min(equal, key=lambda contender: sum(trial.description_length for trial in contender.leaves))


def best_blend(peers: Sequence[Trial], scorer: Scorer, limits: Footprint) -> Contender:
    """A committee has learned from the tested rows, so it joins only if it clearly beats the rest's blend."""
    plain = [trial for trial in peers if not trial.members] or peers
    blend = Contender.of(_selected(plain, scorer, limits), scorer)
    better = [trial for trial in peers if trial not in plain and trial.loss.behind(blend.loss) < -1]
    return Contender.of(_selected([*better, *plain], scorer, limits), scorer) if better else blend


def _selected(trials: Sequence[Trial], scorer: Scorer, limits: Footprint) -> dict[Trial, int]:
    """Caruana's ensemble selection. On few rows it is bagged, each run seeing a random half of the trials."""
    right = {trial: scorer.right_shares(trial.answers) for trial in trials}
    bags, count = [list(trials)], _PICKS
    if not scorer.splits.is_watched and len(trials) > _MOST_MEMBERS:
        random = Random(scorer.splits.seed)
        bags, count = [random.sample(trials, len(trials) // 2) for _ in range(_BAGS)], _PICKS_A_BAG
    runs = (_picks({trial: right[trial] for trial in bag}, count, scorer, limits) for bag in bags)
    shares: dict[Trial, int] = {}
    for trial, share in Counter(chain.from_iterable(runs)).most_common():
        if _go_together([*shares, trial], limits):
            shares[trial] = share
    return {trial: share // math.gcd(*shares.values()) for trial, share in shares.items()}


def _picks(right: Mapping[Trial, np.ndarray], count: int, scorer: Scorer, limits: Footprint) -> list[Trial]:
    """Each is the trial that makes the mean likeliest, given its probabilities of the rows' own classes."""
    trials, table, picks = [*right], np.array([*right.values()]), list[Trial]()
    total = np.zeros_like(table[0])
    while len(picks) < count:
        surprises = scorer.surprise((total + table) / (len(picks) + 1), trials[0].tested)
        ranked = (trials[at] for at in np.argsort(surprises, kind="stable"))
        picks.append(next(trial for trial in ranked if _go_together(dict.fromkeys([*picks, trial]), limits)))
        total += right[picks[-1]]
    return picks


def _go_together(trials: Collection[Trial], limits: Footprint) -> bool:
    return len(trials) <= _MOST_MEMBERS and limits.allows(Footprint.total(its.footprint for its in trials))
