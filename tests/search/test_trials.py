import threading
import time
from collections import Counter
from contextlib import closing
from dataclasses import replace

import numpy as np
import pytest

from arbtree import codec
from arbtree.learners.notation import parse_recipe
from arbtree.search.board import Board
from arbtree.search.cache import Cache
from arbtree.search.criteria import CRITERIA, default_criterion
from arbtree.search.engine import Search
from arbtree.search.exam import Step, cross_validated, validated_on
from arbtree.search.final import final_fit
from arbtree.search.hands import Runner, Workers
from arbtree.search.jobs import CUT_SHORT, OVERRUN, Answer, Failure, Fitter, Job
from arbtree.search.knowledge import Knowledge, Tally, profile_of
from arbtree.search.limits import Budget
from arbtree.search.openings import lines_for
from arbtree.search.process import Child
from arbtree.search.schedule import Schedule
from arbtree.search.schemes import Scheme
from arbtree.search.standings import Contender, _winner
from arbtree.search.trials import EQUAL, Scorer, Trial
from tests.samples import noisy_rows, rows_of

ENDLESS = "boost(rounds=100000, leaves=256, min_leaf=1, rate=0.0001)"


@pytest.fixture(scope="module")
def exam():
    return cross_validated(noisy_rows(400), 0)


def searched(exam, limits, schemes=("bayes", "cart", "boost"), hand=None, knowledge=None, cache=None):
    lines = lines_for([Scheme(text) for text in schemes], knowledge or Knowledge(), exam)
    board = Board(Scorer(exam, CRITERIA["accuracy"]), lines)
    hands = Workers([hand or Fitter(exam).answer], cache or Cache())
    (search := Search(board, Schedule(board, limits, 1), hands)).run()
    return search


@pytest.mark.parametrize("count", [7, 400, 30_000])
def test_no_step_learns_from_its_test_rows_or_the_audits(count):
    exam = cross_validated(noisy_rows(count), 0)
    for step in exam.steps:
        ids = exam.training(step).ids
        assert len(ids) == step.rows
        assert not np.isin(ids, np.r_[exam.tests[step.fold].ids, exam.audit.ids]).any()
    assert not np.isin(exam.audit.ids, exam.tested[-1].ids).any()
    assert len(exam.training(exam.final)) == count


def test_a_validation_set_is_never_learned_from():
    rows = noisy_rows(300)
    exam = validated_on(rows[:200], rows[200:], 0)
    assert all(exam.training(step).ids.max() < 200 for step in [*exam.steps, exam.final])
    assert sorted([*exam.tests[0].ids, *exam.audit.ids]) == list(range(200, 300))


def test_the_score_is_the_mean_over_the_folds_less_their_deviation(exam):
    folds = [Fitter(exam).answer(Job("bayes", step)).tested for step in exam.steps]
    right = [np.mean(its.argmax(axis=1) == rows.labels) for its, rows in zip(folds, exam.tests, strict=True)]
    assert Scorer(exam, CRITERIA["accuracy"]).mark(folds).score == pytest.approx(
        np.mean(right) - np.std(right)
    )


def test_a_rare_class_turns_the_default_criterion_from_accuracy():
    assert default_criterion(rows_of([[1]] * 200, [0] * 199 + [1])).name == "log-loss"


@pytest.mark.parametrize("text", ["select(keep=3) | cart", "weighted_vote(standardize | bayes, cart)"])
def test_sharing_steps_gives_the_model_of_a_plain_fit(exam, text):
    fitter = Fitter(exam)
    fitter.answer(Job("select(keep=3) | bayes", exam.final))
    assert fitter.answer(Job(text, exam.final)).model.tobytes() == codec.encode(
        parse_recipe(text).fit(exam.rows, 0)
    )


def test_a_job_that_overruns_fails_or_dies_costs_only_itself(exam):
    with closing(Runner(codec.encode(exam), threading.Event())) as runner:
        assert runner.run(Job(ENDLESS, exam.final, allowance=0.5)) == OVERRUN
        assert "no learner" in runner.run(Job("nonsense", exam.final)).reason
        start = time.monotonic()
        assert runner.run(Job(ENDLESS, exam.final, seconds=0.1)) == CUT_SHORT
        assert time.monotonic() - start < 5
        runner._child.process.kill()
        assert "status -9" in runner.run(Job("bayes", exam.final)).reason
        assert isinstance(runner.run(Job("bayes", exam.final)), Answer)


def test_what_a_child_says_becomes_a_note_of_its_parent(caplog):
    with caplog.at_level("INFO"), closing(Child("no_such_module")) as child:
        assert "status 1" in child.cause_of_death()
        for _ in range(100):
            time.sleep(0 if caplog.text else 0.05)
    assert "No module named no_such_module" in caplog.text


def test_a_hand_that_raises_leaves_no_later_job_waiting(exam):
    hands = Workers([lambda job: 1 / 0], Cache())
    errors = [hands.submit(Job("bayes", exam.final)).exception(5) for _ in range(2)]
    assert [*map(type, errors)] == [ZeroDivisionError] * 2


def test_an_overrun_is_queued_again_with_a_larger_allowance(exam):
    allowances = []

    def hand(job):
        allowances.append(job.allowance)
        return OVERRUN if len(allowances) == 1 else Fitter(exam).answer(job)

    search = searched(exam, Budget(budget=1000, trials=1), ["bayes"], hand)
    assert allowances[1] > allowances[0] and search.board.leader.name == "bayes"


def test_plain_boost_may_take_far_longer_than_predicted(exam):
    jobs, fitter = [], Fitter(exam)
    searched(
        exam, Budget(budget=1000, trials=1), ["boost"], lambda job: jobs.append(job) or fitter.answer(job)
    )
    assert jobs and all(job.seconds <= 1001 < job.allowance for job in jobs)


def test_the_search_goes_on_past_a_learner_that_always_fails(exam):
    def hand(job):
        return Failure("broken") if "bayes" in job.recipe else Fitter(exam).answer(job)

    search = searched(exam, Budget(trials=30), ["bayes", "cart"], hand)
    assert "cart" in search.board.leader.name and len(search.failures) < 15


def test_it_stops_on_the_count_on_the_target_and_without_gain(exam):
    assert len(searched(exam, Budget(trials=9)).tried) == 9
    assert len(searched(exam, Budget(trials=500, target=0.1)).tried) < 50
    assert len(searched(exam, Budget(trials=500, patience=5)).tried) < 100


def steps_taken(exam, trials, regrets):
    """By recipe, in the order of starting. The knowledge holds `regrets`, for the classifiers searched."""
    knowledge, fitter, started = Knowledge(), Fitter(exam), Counter()
    for name, regret in regrets.items():
        knowledge.note("rules", profile_of(exam.rows), name, Tally(100 * regret, 100))
    schemes = [name.replace("stack", "stack(?classifier, ?classifier, ?classifier)") for name in regrets]

    def hand(job):
        started[job.recipe] += 1
        return replace(fitter.answer(job), seconds=None)

    searched(exam, Budget(budget=1e6, trials=trials), schemes, hand, knowledge)
    return started


def test_plain_boost_is_seen_through_whatever_the_knowledge_says(exam):
    assert steps_taken(exam, 3, {"bayes": 0, "cart": 0, "boost": 50})["boost"] == len(exam.steps)


def test_a_leader_that_is_known_to_be_poor_does_not_keep_the_better_waiting(exam):
    assert [*steps_taken(exam, 2, {"bayes": 40, "cart": 20})] == ["bayes", "cart"]


def test_a_committee_waits_for_three_members(exam):
    started = steps_taken(exam, 40, {"bayes": 9, "cart": 9, "id3": 9, "stack": -20})
    committee = parse_recipe(next(text for text in started if text.startswith("stack")))
    assert {member.name for member in committee.members} == {"bayes", "cart", "id3"}


@pytest.mark.parametrize(("gained", "winner"), [(12, "boost"), (20, "cart")])
def test_plain_boost_stands_unless_beaten_by_a_standard_error(exam, gained, winner):
    """With 10 rows lost, the standard error is about the root of all that differ: 4.7, or 5.5."""
    marker, labels = Scorer(exam, CRITERIA["accuracy"]), exam.tested[-1].labels
    trials = [Trial(parse_recipe(text)) for text in ("boost", "cart")]
    for trial, unsure in zip(trials, (slice(gained), slice(gained, gained + 10)), strict=True):
        shares = np.eye(exam.rows.layout.classes)[labels]
        shares[unsure] = 0.6 * shares[unsure] + 0.4 * np.roll(shares[unsure], 1, axis=1)
        trial.answers = {fold: Answer(shares[part], None, None, 0) for fold, part in enumerate(exam.parts(5))}
        trial.losses[0], trial.mark = marker.loss(trial.tested), marker.mark(trial.tested)
    field = [Contender({trial: 1}, trial.loss, trial.mark) for trial in trials]
    assert field[1].loss.behind(field[0].loss) < -EQUAL and str(_winner(field, marker).recipe) == winner


def test_a_second_search_fits_nothing_that_the_first_has(exam, tmp_path):
    first = searched(exam, Budget(trials=10), cache=Cache.of(tmp_path, exam))
    fitted = []
    second = searched(
        exam,
        Budget(trials=10),
        hand=lambda job: fitted.append(job) or Fitter(exam).answer(job),
        cache=Cache.of(tmp_path, exam),
    )
    assert second.tried == first.tried and all(job.vital for job in fitted)


def test_the_cache_gives_a_plug_in_only_to_a_recipe_that_names_one(exam, tmp_path):
    cache, plain = Cache.of(tmp_path, exam), Job("bayes", exam.final)
    named = Job('sklearn("sklearn.naive_bayes.GaussianNB")', exam.final)
    answer = Fitter(exam).answer(named)
    for job in (plain, named):
        cache.keep(job, answer)
    assert cache.find(named) and not cache.find(plain)


def test_the_winners_recipe_gives_the_model_that_is_saved(exam):
    search = searched(exam, Budget(trials=12))
    (blend,) = (each for each in search.board.standings() if len(each.shares) > 1)
    model = final_fit(blend, search.schedule, search.hands).model
    assert codec.encode(model) == codec.encode(parse_recipe(str(blend.recipe)).fit(exam.rows, 0))


def test_a_final_fit_that_time_does_not_allow_takes_the_rows_that_it_does(exam):
    schedule = searched(exam, Budget(trials=1), ["bayes"]).schedule
    schedule.first_fit = lambda _: Step(0, 10)
    trial, whole = schedule.board.leader, schedule.seconds(schedule.board.leader, exam.final)
    assert schedule.largest_fit(trial, 2 * whole) == exam.final
    smaller = schedule.largest_fit(trial, whole)
    assert 10 < len(exam.training(smaller)) < len(exam.rows) and schedule.largest_fit(trial, 0) is None
