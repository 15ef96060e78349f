import threading
from collections import Counter
from dataclasses import replace

import numpy as np
import pytest

from arbtree import codec
from arbtree.learners.notation import parse_recipe
from arbtree.search.budget import Budget
from arbtree.search.contenders import Contender
from arbtree.search.evaluation import Footprint
from arbtree.search.execution.jobs import TIMED_OUT, Failure, Fitter
from arbtree.search.knowledge import ALWAYS, Knowledge, RunningMean
from arbtree.search.splits import Step, cross_validated, validated_on
from tests.samples import noisy_rows
from tests.search.searches import final_model, searched


@pytest.mark.parametrize("count", [7, 400, 30_000])
def test_no_fit_learns_from_its_test_rows_or_stops_on_the_audits(count):
    splits = cross_validated(noisy_rows(count), 0)
    audit = splits.tested.ids[splits.audited]
    for step in splits.steps:
        for fold in step.folds:
            assert not np.isin(splits.training(fold, step.rows).ids, splits.tests[fold].ids).any()
            if splits.is_watched:
                assert {*splits.watched(fold).ids} == {*splits.tests[fold].ids} - {*audit}
    assert len(splits.training(None, splits.refit.rows)) == count and splits.is_watched == (count > 400)


def test_a_validation_set_is_never_learned_from():
    rows = noisy_rows(300)
    splits = validated_on(rows[:200], rows[200:], 0)
    assert splits.rows.ids.max() < 200 and sorted(splits.tested.ids) == list(range(200, 300))
    schemes = ["bayes", "cart", "id3", "stack(?classifier, ?classifier)"]
    (knowledge := Knowledge()).statements["rules", ALWAYS, "stack"] = -20
    stacks = searched(splits, Budget(trials=25), schemes, knowledge=knowledge).state.generators[-1].best
    assert stacks and not any(trial.members for trial in stacks)


def test_no_choice_depends_on_the_labels_that_the_audit_is_scored_by(splits):
    ends = np.cumsum([0, *map(len, splits.tests)])
    tests = [
        replace(rows, labels=((rows.labels + splits.audited[start:][: len(rows)]) % 3).astype(np.int32))
        for rows, start in zip(splits.tests, ends, strict=False)
    ]
    one, other = (searched(its, Budget(trials=12)) for its in (splits, replace(splits, tests=tuple(tests))))
    winners = [search.state.leaderboard()[0] for search in (one, other)]
    assert one.tried == other.tried and winners[0].recipe == winners[1].recipe
    assert one.state.scorer.audit(winners[0].answers) > other.state.scorer.audit(winners[1].answers)


def test_a_job_that_times_out_is_queued_again_with_a_longer_timeout(splits):
    jobs = []

    def worker(job):
        jobs.append(job)
        return TIMED_OUT if len(jobs) == 1 else Fitter(splits).run(job)

    search = searched(splits, Budget(seconds=1000, trials=1), ["bayes"], worker)
    first, second, *_ = (job.cpu_timeout for job in jobs if job.recipe == jobs[0].recipe)
    assert second > first and jobs[0].recipe in [trial.name for trial in search.state.generators[0].best]


def test_plain_boost_may_take_far_longer_than_predicted(splits):
    jobs, fitter = [], Fitter(splits)
    searched(
        splits, Budget(seconds=1000, trials=1), ["boost"], lambda job: jobs.append(job) or fitter.run(job)
    )
    assert jobs and all(job.timeout <= 1001 < job.cpu_timeout for job in jobs)


def test_the_search_goes_on_past_a_learner_that_always_fails(splits):
    def worker(job):
        return Failure("broken") if "bayes" in job.recipe else Fitter(splits).run(job)

    search = searched(splits, Budget(trials=30), ["bayes", "cart"], worker)
    assert "cart" in search.state.leader.name and len(search.failures) < 15


def test_it_stops_on_the_count_on_the_target_and_without_gain(splits):
    assert len(searched(splits, Budget(trials=9)).tried) == 9
    assert len(searched(splits, Budget(trials=500, target=0.1)).tried) < 50
    assert len(searched(splits, Budget(trials=500, patience=5)).tried) < 100


def steps_taken(splits, trials, regrets):
    """By recipe, in the order of starting. The knowledge holds `regrets`, for the classifiers searched."""
    knowledge, fitter, started = Knowledge(), Fitter(splits), Counter()
    for name, regret in regrets.items():
        knowledge.add("rules", ALWAYS, name, RunningMean(100 * regret, 100))
    schemes = [name.replace("stack", "stack(?classifier, ?classifier, ?classifier)") for name in regrets]

    def worker(job):
        started[job.recipe] += 1
        return replace(fitter.run(job), seconds=None)

    searched(splits, Budget(seconds=1e6, trials=trials), schemes, worker, knowledge)
    return started


def test_plain_boost_is_seen_through_whatever_the_knowledge_says(splits):
    assert steps_taken(splits, 3, {"bayes": 0, "cart": 0, "boost": 50})["boost"] == len(splits.steps)


def test_a_leader_that_is_known_to_be_poor_does_not_keep_the_better_waiting(splits):
    assert [*steps_taken(splits, 2, {"bayes": 40, "cart": 20})] == ["bayes", "cart"]


def test_a_committee_waits_for_three_members(splits):
    started = steps_taken(splits, 40, {"bayes": 9, "cart": 9, "id3": 9, "stack": -20})
    committee = parse_recipe(next(text for text in started if text.startswith("stack")))
    assert len({*committee.members}) == 3 and all(started[str(member)] for member in committee.members)
    assert started[str(committee)] == 1


def test_an_experts_rule_moves_a_classifier_in_the_queue(splits):
    knowledge = Knowledge()
    knowledge.statements["rules", "rows < 1000", "bayes"] = 30
    knowledge.statements["rules", "rows > 1000", "id3"] = 30
    started = searched(splits, Budget(trials=30), ["bayes", "id3"], knowledge=knowledge).tried
    plain = searched(splits, Budget(trials=30), ["bayes", "id3"]).tried
    assert sum("bayes" in name for name in started) < min(10, sum("bayes" in name for name in plain))


def test_with_a_count_of_trials_32_workers_are_busy_at_once_and_change_nothing(splits):
    busy, all_busy, fitter, lock = [], threading.Event(), Fitter(splits), threading.Lock()

    def worker(job):
        busy.append(job)
        if len(busy) == 32:
            all_busy.set()
        assert all_busy.wait(10)
        with lock:
            return fitter.run(job)

    many = searched(splits, Budget(trials=96), ["bayes", "id3"], worker, ranks=32)
    one = searched(splits, Budget(trials=96), ["bayes", "id3"])
    assert codec.encode(final_model(many)) == codec.encode(final_model(one))


def test_on_small_data_the_winners_recipe_gives_the_model_that_is_saved(splits):
    search = searched(splits, Budget(trials=12))
    blend = Contender.of(dict(zip(search.state.incumbents(), (3, 2, 1), strict=True)), search.state.scorer)
    assert codec.encode(final_model(search, blend)) == codec.encode(
        parse_recipe(str(blend.recipe)).fit(splits.rows, 0)
    )


def test_a_learner_that_stops_on_its_fold_keeps_a_model_for_every_fold():
    splits, jobs = cross_validated(noisy_rows(5000), 0), []
    fitter = Fitter(splits)
    search = searched(
        splits, Budget(trials=1), ["boost(rounds=2)"], lambda job: jobs.append(job) or fitter.run(job)
    )
    search.state.leader.sharpness = 1
    assert len(final_model(search).members) == 10 > len(splits.tests)
    assert sorted(fold for job in jobs for fold in job.step.folds) == [*range(10)]


@pytest.mark.parametrize("limit", ["bytes", "nanoseconds"])
def test_the_final_model_keeps_to_a_limit(limit):
    splits = cross_validated(noisy_rows(2000), 0)

    def footprint(limits):
        model = final_model(searched(splits, Budget(trials=2), ["boost(rounds=5)", "bayes"], limits=limits))
        return getattr(Footprint(len(codec.encode(model)), model.cost(splits.rows.layout)), limit)

    free = footprint(Footprint())
    assert footprint(Footprint(**{limit: free / 3})) <= free / 3


def test_a_refit_that_time_does_not_allow_takes_the_rows_that_it_does(splits):
    search = searched(splits, Budget(trials=1), ["bayes"])
    schedule, trial, winner = search.schedule, search.state.leader, search.state.leaderboard()[0]
    trial.results = {Step((0,), 10): next(iter(trial.results.values()))}
    whole = schedule.seconds(trial, splits.refit)
    assert schedule.final_fits(winner, 2 * whole) == [(trial, splits.refit)]
    ((_, smaller),) = schedule.final_fits(winner, 0.9999 * whole)
    assert 10 < smaller.rows < len(splits.rows) and not schedule.final_fits(winner, 0)
