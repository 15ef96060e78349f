import threading
import time
from collections import Counter
from contextlib import closing
from dataclasses import replace

import numpy as np
import pytest

from arbtree import codec
from arbtree.learners import pipeline
from arbtree.learners.notation import parse_recipe
from arbtree.search.budget import Budget, Schedule
from arbtree.search.cache import Cache
from arbtree.search.engine import Search
from arbtree.search.evaluation import CRITERIA, EQUAL, Scorer, Trial, default_criterion
from arbtree.search.generators import generators_for
from arbtree.search.jobs import CANCELLED, TIMED_OUT, Failure, Fitter, Job, JobResult
from arbtree.search.knowledge import Knowledge, RunningMean, profile_of
from arbtree.search.run import final_fit
from arbtree.search.schemes import Scheme
from arbtree.search.splits import Step, cross_validated, validated_on
from arbtree.search.state import Contender, SearchState, _winner
from arbtree.search.workers import Child, WorkerProcess, Workers
from tests.samples import noisy_rows, rows_of

ENDLESS = "boost(rounds=100000, leaves=256, min_leaf=1, rate=0.0001)"


@pytest.fixture(scope="module")
def splits():
    return cross_validated(noisy_rows(400), 0)


def searched(splits, budget, schemes=("bayes", "cart", "boost"), worker=None, knowledge=None, cache=None):
    generators = generators_for([Scheme(text) for text in schemes], knowledge or Knowledge(), splits)
    state = SearchState(Scorer(splits, CRITERIA["accuracy"]), generators)
    workers = Workers([worker or Fitter(splits).run], cache or Cache())
    (search := Search(state, Schedule(state, budget, 1), workers)).run()
    return search


@pytest.mark.parametrize("count", [7, 400, 30_000])
def test_no_step_learns_from_its_test_rows_or_the_audits(count):
    splits = cross_validated(noisy_rows(count), 0)
    for step in splits.steps:
        ids = splits.training(step).ids
        assert len(ids) == step.rows
        assert not np.isin(ids, np.r_[splits.tests[step.fold].ids, splits.audit.ids]).any()
    assert not np.isin(splits.audit.ids, splits.tested[-1].ids).any()
    assert len(splits.training(splits.final)) == count


def test_a_validation_set_is_never_learned_from():
    rows = noisy_rows(300)
    splits = validated_on(rows[:200], rows[200:], 0)
    assert all(splits.training(step).ids.max() < 200 for step in [*splits.steps, splits.final])
    assert sorted([*splits.tests[0].ids, *splits.audit.ids]) == list(range(200, 300))


def test_the_score_is_the_mean_over_the_folds_less_their_deviation(splits):
    folds = [Fitter(splits).run(Job("bayes", step)).test_probabilities for step in splits.steps]
    right = [
        np.mean(its.argmax(axis=1) == rows.labels) for its, rows in zip(folds, splits.tests, strict=True)
    ]
    assert Scorer(splits, CRITERIA["accuracy"]).cv_score(folds).score == pytest.approx(
        np.mean(right) - np.std(right)
    )


def test_a_rare_class_turns_the_default_criterion_from_accuracy():
    assert default_criterion(rows_of([[1]] * 200, [0] * 199 + [1])).name == "log-loss"


@pytest.mark.parametrize("text", ["select(keep=3) | cart", "weighted_vote(standardize | bayes, cart)"])
def test_sharing_steps_gives_the_model_of_a_plain_fit(splits, text):
    fitter = Fitter(splits)
    fitter.run(Job("select(keep=3) | bayes", splits.final))
    assert fitter.run(Job(text, splits.final)).model.tobytes() == codec.encode(
        parse_recipe(text).fit(splits.rows, 0)
    )


def test_a_transform_that_a_plain_fit_samples_for_is_sampled_for_in_a_search(splits, monkeypatch):
    monkeypatch.setattr(pipeline, "_SAMPLE", 100)
    recipe = parse_recipe("standardize | boost(rounds=2)")
    shared = Fitter(splits).run(Job(str(recipe), splits.final)).model.tobytes()
    assert shared == codec.encode(recipe.fit(splits.rows, 0))


def test_a_job_that_times_out_fails_or_dies_costs_only_itself(splits):
    with closing(WorkerProcess(codec.encode(splits), threading.Event())) as process:
        assert process.run(Job(ENDLESS, splits.final, cpu_timeout=0.5)) == TIMED_OUT
        assert "no learner" in process.run(Job("nonsense", splits.final)).reason
        start = time.monotonic()
        assert process.run(Job(ENDLESS, splits.final, timeout=0.1)) == CANCELLED
        assert time.monotonic() - start < 5
        process._child.process.kill()
        assert "status -9" in process.run(Job("bayes", splits.final)).reason
        assert isinstance(process.run(Job("bayes", splits.final)), JobResult)


def test_what_a_child_says_becomes_a_note_of_its_parent(caplog):
    with caplog.at_level("INFO"), closing(Child("no_such_module")) as child:
        assert "status 1" in child.cause_of_death()
        for _ in range(100):
            time.sleep(0 if caplog.text else 0.05)
    assert "No module named no_such_module" in caplog.text


def test_a_worker_that_raises_leaves_no_later_job_waiting(splits):
    workers = Workers([lambda job: 1 / 0], Cache())
    errors = [workers.submit(Job("bayes", splits.final)).exception(5) for _ in range(2)]
    assert [*map(type, errors)] == [ZeroDivisionError] * 2


def test_a_job_that_times_out_is_queued_again_with_a_longer_timeout(splits):
    timeouts = []

    def worker(job):
        timeouts.append(job.cpu_timeout)
        return TIMED_OUT if len(timeouts) == 1 else Fitter(splits).run(job)

    search = searched(splits, Budget(seconds=1000, trials=1), ["bayes"], worker)
    assert timeouts[1] > timeouts[0] and search.state.leader.name == "bayes"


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
        knowledge.add("rules", profile_of(splits.rows), name, RunningMean(100 * regret, 100))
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
    assert {member.name for member in committee.members} == {"bayes", "cart", "id3"}


@pytest.mark.parametrize(("gained", "winner"), [(12, "boost"), (20, "cart")])
def test_plain_boost_stands_unless_beaten_by_a_standard_error(splits, gained, winner):
    """With 10 rows lost, the standard error is about the root of all that differ: 4.7, or 5.5."""
    scorer, labels = Scorer(splits, CRITERIA["accuracy"]), splits.tested[-1].labels
    trials = [Trial(parse_recipe(text)) for text in ("boost", "cart")]
    for trial, unsure in zip(trials, (slice(gained), slice(gained, gained + 10)), strict=True):
        shares = np.eye(splits.rows.layout.classes)[labels]
        shares[unsure] = 0.6 * shares[unsure] + 0.4 * np.roll(shares[unsure], 1, axis=1)
        trial.results = {
            fold: JobResult(shares[part], None, None, 0) for fold, part in enumerate(splits.parts(5))
        }
        trial.losses[0], trial.cv = scorer.loss(trial.out_of_fold), scorer.cv_score(trial.out_of_fold)
    field = [Contender({trial: 1}, trial.loss, trial.cv) for trial in trials]
    assert field[1].loss.behind(field[0].loss) < -EQUAL and str(_winner(field, scorer).recipe) == winner


def test_a_second_search_fits_nothing_that_the_first_has(splits, tmp_path):
    first = searched(splits, Budget(trials=10), cache=Cache.of(tmp_path, splits))
    fitted = []
    second = searched(
        splits,
        Budget(trials=10),
        worker=lambda job: fitted.append(job) or Fitter(splits).run(job),
        cache=Cache.of(tmp_path, splits),
    )
    assert second.tried == first.tried and all(job.required for job in fitted)


def test_the_cache_gives_a_plug_in_only_to_a_recipe_that_names_one(splits, tmp_path):
    cache, plain = Cache.of(tmp_path, splits), Job("bayes", splits.final)
    named = Job('sklearn("sklearn.naive_bayes.GaussianNB")', splits.final)
    result = Fitter(splits).run(named)
    for job in (plain, named):
        cache.keep(job, result)
    assert cache.find(named) and not cache.find(plain)


def test_the_winners_recipe_gives_the_model_that_is_saved(splits):
    search = searched(splits, Budget(trials=12))
    (blend,) = (each for each in search.state.leaderboard() if len(each.shares) > 1)
    model = final_fit(blend, search.schedule, search.workers).model
    assert codec.encode(model) == codec.encode(parse_recipe(str(blend.recipe)).fit(splits.rows, 0))


def test_a_final_fit_that_time_does_not_allow_takes_the_rows_that_it_does(splits):
    schedule = searched(splits, Budget(trials=1), ["bayes"]).schedule
    schedule.first_fit = lambda _: Step(0, 10)
    trial, whole = schedule.state.leader, schedule.seconds(schedule.state.leader, splits.final)
    assert schedule.largest_fit(trial, 2 * whole) == splits.final
    smaller = schedule.largest_fit(trial, whole)
    assert 10 < len(splits.training(smaller)) < len(splits.rows) and schedule.largest_fit(trial, 0) is None
