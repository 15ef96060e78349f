"""Choosing the winner among the best trials and a committee made from their out-of-fold answers."""

import math
from collections import Counter
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass

import numpy as np

from arbtree.learners.ensembles.blend import Blend
from arbtree.learners.recipe import Recipe
from arbtree.search.jobs import Answer
from arbtree.search.parts import is_committee
from arbtree.search.trials import EQUAL, PLAIN, Loss, Mark, Scorer, Trial

_SEATS = 10  # in a committee; a member may hold several
_MOST_MEMBERS = 5
_POOL = 20


@dataclass(frozen=True, eq=False)
class Contender:
    """One trial, or a blend of several."""

    shares: Mapping[Trial, int]  # the largest first
    loss: Loss
    mark: Mark

    @property
    def recipe(self) -> Recipe:
        members = tuple(trial.recipe for trial in self.shares)
        return Blend(members, shares=":".join(map(str, self.shares.values()))) if members[1:] else members[0]

    @property
    def tested(self) -> list[np.ndarray]:
        return _blended(self.shares, lambda answer: answer.tested)

    def audit(self, marker: Scorer) -> float:
        return marker.audit(_blended(self.shares, lambda answer: answer.audited))


def standings(trials: Sequence[Trial], marker: Scorer) -> list[Contender]:
    """The winner, then the rest by score."""
    folds, sign = max(len(trial.answers) for trial in trials), marker.criterion.sign
    peers = sorted((trial for trial in trials if len(trial.answers) == folds), key=lambda its: its.standing)
    field = [Contender({trial: 1}, trial.loss, trial.mark) for trial in peers]
    if len(shares := _seated([trial for trial in peers if not is_committee(trial.recipe)], marker)) > 1:
        tested = _blended(shares, lambda answer: answer.tested)
        field.append(Contender(shares, marker.loss(tested), marker.mark(tested)))
    field.sort(key=lambda contender: -sign * contender.mark.score)
    winner = _winner(field, marker)
    return [winner, *(each for each in field if each is not winner)]


def _winner(field: Sequence[Contender], marker: Scorer) -> Contender:
    """The criterion rules out those that it can tell from the first. Among the others luck decides it, so
    there the smooth loss takes over, and of those that it cannot tell apart the simplest wins.

    The best of many is partly the luckiest, so the plain recipe stands unless it is clearly beaten.
    """
    doubt, sign = np.median([contender.mark.deviation for contender in field]), marker.criterion.sign
    close = [each for each in field if not sign * (field[0].mark.score - each.mark.score) > doubt]
    least = min((each.loss for each in close), key=lambda loss: loss.mean)
    equal = [each for each in close if each.loss.behind(least) <= EQUAL]
    best = min(equal, key=lambda contender: sum(trial.description for trial in contender.shares))
    plain = next((each for each in close if str(each.recipe) == PLAIN), best)
    return best if marker.beats(best.tested, plain.tested) else plain


def _seated(ranked: Sequence[Trial], marker: Scorer) -> dict[Trial, int]:
    """Caruana's ensemble selection: each seat goes to the trial that lowers the loss of the mean most."""
    if not ranked:
        return {}
    pool = {trial: np.concatenate(trial.tested) for trial in ranked[:_POOL]}
    rows, seats = marker.exam.tested[len(ranked[0].answers) - 1], [ranked[0]]
    total, kept, least = pool[ranked[0]], 1, ranked[0].loss.mean
    for count in range(2, _SEATS + 1):
        eligible = pool if len(set(seats)) < _MOST_MEMBERS else dict.fromkeys(seats)
        losses = {its: marker.criterion.losses(rows, (total + pool[its]) / count).mean() for its in eligible}
        seats.append(chosen := min(losses, key=losses.__getitem__))
        total = total + pool[chosen]
        if losses[chosen] < least - EQUAL / _SEATS * ranked[0].loss.noise:
            kept, least = count, losses[chosen]
    shares = Counter(seats[:kept])
    return {trial: share // math.gcd(*shares.values()) for trial, share in shares.most_common()}


def _blended(shares: Mapping[Trial, int], of: Callable[[Answer], np.ndarray]) -> list[np.ndarray]:
    folds = zip(*(trial.answers.values() for trial in shares), strict=True)
    return [np.average([*map(of, answers)], axis=0, weights=[*shares.values()]) for answers in folds]
