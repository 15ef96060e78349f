import threading
import time
from contextlib import closing

import numpy as np
import pytest

from arbtree import codec
from arbtree.learners import pipeline
from arbtree.learners.notation import parse_recipe
from arbtree.search.budget import Budget
from arbtree.search.execution.cache import Cache
from arbtree.search.execution.jobs import CANCELLED, TIMED_OUT, Fitter, Job, JobResult
from arbtree.search.execution.workers import Child, WorkerProcess, Workers
from tests.search.searches import final_model, searched

ENDLESS = "boost(rounds=100000, leaves=256, min_leaf=1, rate=0.0001)"


@pytest.mark.parametrize("text", ["select(keep=3) | cart", "weighted_vote(standardize | bayes, cart)"])
def test_sharing_steps_gives_the_model_of_a_plain_fit(splits, text):
    fitter = Fitter(splits)
    fitter.run(Job("select(keep=3) | bayes", splits.refit))
    assert fitter.run(Job(text, splits.refit)).models[0].tobytes() == codec.encode(
        parse_recipe(text).fit(splits.rows, 0)
    )


def test_a_transform_that_a_plain_fit_samples_for_is_sampled_for_in_a_search(splits, monkeypatch):
    monkeypatch.setattr(pipeline, "_SAMPLE", 100)
    recipe = parse_recipe("standardize | boost(rounds=2)")
    shared = Fitter(splits).run(Job(str(recipe), splits.refit)).models[0].tobytes()
    assert shared == codec.encode(recipe.fit(splits.rows, 0))


def test_a_job_that_times_out_fails_or_dies_costs_only_itself(splits):
    with closing(WorkerProcess(codec.encode(splits), threading.Event())) as process:
        assert process.run(Job(ENDLESS, splits.refit, cpu_timeout=0.5)) == TIMED_OUT
        assert "no learner" in process.run(Job("nonsense", splits.refit)).reason
        start = time.monotonic()
        assert process.run(Job(ENDLESS, splits.refit, timeout=0.1)) == CANCELLED
        assert time.monotonic() - start < 5
        process._child.process.kill()
        assert "status -9" in process.run(Job("bayes", splits.refit)).reason
        assert isinstance(process.run(Job("bayes", splits.refit)), JobResult)


def test_what_a_child_says_becomes_a_note_of_its_parent(caplog):
    with caplog.at_level("INFO"), closing(Child("no_such_module")) as child:
        assert "status 1" in child.cause_of_death()
        for _ in range(100):
            time.sleep(0 if caplog.text else 0.05)
    assert "No module named no_such_module" in caplog.text


def test_a_worker_that_raises_leaves_no_later_job_waiting(splits):
    workers = Workers([lambda job: 1 / 0], Cache())
    errors = [workers.submit(Job("bayes", splits.refit)).exception(5) for _ in range(2)]
    assert [*map(type, errors)] == [ZeroDivisionError] * 2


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
    assert codec.encode(final_model(second)) == codec.encode(final_model(first))


def test_the_cache_gives_a_plug_in_only_to_a_recipe_that_names_one(splits, tmp_path):
    cache, plain = Cache.of(tmp_path, splits), Job("bayes", splits.refit)
    named = Job('sklearn("sklearn.naive_bayes.GaussianNB")', splits.refit)
    result = Fitter(splits).run(named)
    for job in (plain, named):
        cache.keep(job, result)
    assert cache.find(named) and not cache.find(plain)


def test_a_committee_of_trials_is_judged_on_rows_that_it_did_not_learn_from(splits):
    """An unpruned tree would remember every row by these answers, which say nothing of the class."""
    noise = np.random.default_rng(0).dirichlet([1] * 3, (2, len(splits.tested))).astype(np.float32)
    job = Job("stack(bayes, cart, final=id3, inputs=scores)", splits.steps[-1], tuple(noise))
    assert np.mean(Fitter(splits).run(job).answers.argmax(axis=1) == splits.tested.labels) < 0.55
