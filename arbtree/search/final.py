"""The end of a search: more fits of the winner's members, and the model that they make together."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass

import numpy as np

from arbtree import codec
from arbtree.errors import UserError
from arbtree.learners.ensembles.vote import Mean
from arbtree.learners.recipe import Model
from arbtree.search.budget import Schedule
from arbtree.search.contenders import Contender
from arbtree.search.evaluation import Footprint, Trial
from arbtree.search.execution.jobs import Failure, Job, JobResult
from arbtree.search.execution.workers import Workers
from arbtree.search.splits import Step


@dataclass(frozen=True, eq=False)
class Member:
    """The models of one trial, which are averaged."""

    models: Sequence[Model]
    rows: int  # that they learned from between them

    @property
    def model(self) -> Model:
        return Mean(tuple(self.models), (1.0,) * len(self.models)) if self.models[1:] else self.models[0]


def final_fits(winner: Contender, schedule: Schedule, workers: Workers) -> dict[Trial, Member]:
    """A member with no time or no room for a further fit keeps the models of its trial."""
    planned = schedule.final_fits(winner, schedule.left_for_final_fits())
    timeout = schedule.budget.left_at_most()
    futures = [workers.submit(Job(trial.name, step, timeout=timeout)) for trial, step in planned]
    fits: dict[Trial, dict[Step, JobResult]] = {trial: {} for trial in winner.leaves}
    for (trial, step), future in zip(planned, futures, strict=True):
        if isinstance(result := future.result(), JobResult):
            fits[trial][step] = result
    for trial, further in fits.items():
        if not any(schedule.supersedes(step, trial) for step in further):
            fits[trial] = _own_fits(trial, schedule, workers) | further
    members = {trial: _member(own, schedule) for trial, own in fits.items()}
    if within := _trimmed(members, winner, schedule):
        return within
    members = {trial: _member(_own_fits(trial, schedule, workers), schedule) for trial in fits}
    return {trial: Member(member.models[:1], trial.trained) for trial, member in members.items()}


def _own_fits(trial: Trial, schedule: Schedule, workers: Workers) -> dict[Step, JobResult]:
    """The cache does not keep the quick ones' models, so those are fitted again."""
    fits = {}
    for step in schedule.kept_steps(trial):
        result: JobResult | Failure = trial.results[step]
        if not trial.results[step].models:
            result = workers.submit(Job(trial.name, step, required=True)).result()
        if isinstance(result, Failure):
            raise UserError(f"The winner, {trial.name}, could not be fitted again: {result.reason}.")
        fits[step] = result
    return fits


def _member(fits: Mapping[Step, JobResult], schedule: Schedule) -> Member:
    splits, distinct = schedule.state.splits, dict[bytes, None]()
    learned = np.zeros(len(splits.rows), bool)
    for step, result in fits.items():
        for fold, model in zip(step.folds or [None], result.models, strict=False):
            learned[splits.places(fold, step.rows)] = True
            distinct[model.tobytes()] = None
    return Member([*map(codec.decode, distinct)], int(learned.sum()))


def _trimmed(members: Mapping[Trial, Member], winner: Contender, schedule: Schedule) -> dict[Trial, Member]:
    """Without as many models as the limits demand, or empty if one for each member is too many."""
    kept, state = dict(members), schedule.state
    while state.limits != Footprint():
        if state.limits.allows(
            winner.footprint({t: member.model for t, member in kept.items()}, state.scorer)
        ):
            break
        trial = max(kept, key=lambda trial: len(kept[trial].models))
        if len(models := kept[trial].models[:-1]) == 0:
            return {}
        kept[trial] = Member(models, kept[trial].rows if models[1:] else trial.trained)
    return kept
