"""Searches in the tests' own process."""

from dataclasses import replace

import numpy as np

from arbtree.learners.notation import parse_recipe
from arbtree.search.budget import Schedule
from arbtree.search.criteria import criterion_for
from arbtree.search.engine import Search
from arbtree.search.evaluation import Footprint, Scorer, Trial
from arbtree.search.execution.cache import Cache
from arbtree.search.execution.jobs import Fitter, JobResult
from arbtree.search.execution.workers import Workers
from arbtree.search.final import final_fits
from arbtree.search.generators import generators_for
from arbtree.search.knowledge import Knowledge
from arbtree.search.schemes import Scheme
from arbtree.search.state import SearchState


def scorer_of(splits, name="accuracy", costs=(), alpha=1.0):
    return Scorer(
        splits,
        replace(criterion_for(splits.rows, "abc"[: splits.rows.layout.classes], name, costs), alpha=alpha),
    )


def searched(
    splits, budget, schemes=("bayes", "cart", "id3"), worker=None, knowledge=None, cache=None, **given
):
    generators = generators_for([Scheme(text) for text in schemes], knowledge or Knowledge(), splits)
    state = SearchState(
        given.get("scorer") or scorer_of(splits), generators, given.get("limits", Footprint())
    )
    workers = Workers([worker or Fitter(splits).run] * given.get("ranks", 1), cache or Cache())
    (search := Search(state, Schedule(state, budget, workers.count), workers)).run()
    return search


def final_model(search, winner=None):
    winner = winner or search.state.leaderboard()[0]
    members = final_fits(winner, search.schedule, search.workers)
    return winner.model({trial: member.model for trial, member in members.items()}, search.state.scorer)


def answering(answers, scorer, text="bayes", size=1000, members=()):
    """A finished trial that gave these answers."""
    splits = scorer.splits
    trial = Trial(parse_recipe(text), members=members, step=len(splits.steps) - 1)
    step = splits.step(tuple(range(len(splits.tests))))
    trial.record(step, JobResult(np.asarray(answers, np.float32), (), size, 1.0), scorer)
    return trial
