"""The final fit: the winner on all rows, as far as the time allows."""

from dataclasses import dataclass

from arbtree import codec
from arbtree.errors import UserError
from arbtree.learners.ensembles.vote import Mean
from arbtree.learners.recipe import Model
from arbtree.search.exam import Step
from arbtree.search.hands import Workers
from arbtree.search.jobs import Answer, Failure, Job
from arbtree.search.schedule import Schedule
from arbtree.search.standings import Contender
from arbtree.search.trials import Trial

_LONGEST = 1000.0  # predicted seconds of a final fit


@dataclass(frozen=True)
class Fitted:
    model: Model
    rows: int  # the fewest that a member learned from


def final_fit(winner: Contender, schedule: Schedule, hands: Workers) -> Fitted:
    """A member whose fit does not end in time is represented by its model from the first fold."""
    left = schedule.limits.left_at_most()
    steps = {trial: schedule.largest_fit(trial, min(left, _LONGEST)) for trial in winner.shares}
    fits = {trial: hands.submit(Job(trial.name, step, seconds=left)) for trial, step in steps.items() if step}
    members = []
    for trial, step in steps.items():
        if step and isinstance(answer := fits[trial].result(), Answer):
            members.append(Fitted(codec.decode(answer.model.tobytes()), step.rows))
        else:
            members.append(_stand_in(trial, schedule.first_fit(trial), hands))
    if len(members) == 1:
        return members[0]
    blend = Mean(tuple(member.model for member in members), tuple(map(float, winner.shares.values())))
    return Fitted(blend, min(member.rows for member in members))


def _stand_in(trial: Trial, step: Step, hands: Workers) -> Fitted:
    answer: Answer | Failure = trial.answers[0]
    if not trial.answers[0].model.size:  # the cache does not keep the quick ones
        answer = hands.submit(Job(trial.name, step, vital=True)).result()
    if isinstance(answer, Failure):
        raise UserError(f"The winner, {trial.name}, could not be fitted again: {answer.reason}.")
    return Fitted(codec.decode(answer.model.tobytes()), step.rows)
