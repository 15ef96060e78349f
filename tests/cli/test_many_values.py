"""Every value of a many-valued column counts, and only by what other rows say of it."""

import numpy as np
import pandas
import pytest


def write_shops(shops, spread, rows=30_000):
    """Returns the best possible accuracy."""
    rng = np.random.default_rng(0)
    own, x = rng.integers(shops, size=rows + 10_000), rng.normal(size=rows + 10_000)
    scores = x + rng.normal(0, spread, shops)[own]
    frame = pandas.DataFrame({"x": x, "shop": [f"s{shop}" for shop in own]})
    frame = frame.assign(y=(scores + rng.logistic(size=len(x)) > 0).astype(int))
    frame[:rows].to_csv("train.csv", index=False)
    frame[rows:].to_csv("test.csv", index=False)
    return np.mean((scores > 0) == frame.y)


def accuracy(arbtree, *options, command="train"):
    assert arbtree(command, "train.csv", *options, "-o", "model.arb").status == 0
    return arbtree("evaluate", "model.arb", "test.csv", "--json").json["accuracy"]


@pytest.mark.parametrize(
    "options", [(), ("--learner", "cart"), ("--learner", "linear"), ("--cap", 1, "--shards", 4)]
)
def test_values_past_the_most_frequent_are_learned(arbtree, options):
    best = write_shops(10_000, 8, rows=80_000)
    assert accuracy(arbtree, *options) > best - 0.03


def test_a_search_learns_them_too(arbtree):
    best = write_shops(6000, 8, rows=48_000)
    assert accuracy(arbtree, "--trials", 1, "--scheme", "bayes", command="search") > best - 0.04


def test_the_model_is_the_same_on_any_ranks(arbtree, mpirun, tmp_path):
    write_shops(1000, 2, rows=5000)
    options = "train.csv", "--shards", 3, "--cap", 1, "--learner", "boost(rounds=5)"
    assert arbtree("train", *options).status == mpirun(4, "train", *options, "-o", "ranks.arb").status == 0
    assert (tmp_path / "ranks.arb").read_bytes() == (tmp_path / "model.arb").read_bytes()


@pytest.mark.parametrize("learner", ["boost", "cart", "forest"])
def test_a_column_of_meaningless_codes_costs_under_a_point(arbtree, learner):
    write_shops(1500, 0, rows=900)
    ignoring = accuracy(arbtree, "--learner", learner, "--ignore", "shop")
    assert accuracy(arbtree, "--learner", learner) > ignoring - 0.01


def test_the_other_rows_of_a_contest_do_not_give_its_winner_away(arbtree):
    x = np.random.default_rng(0).normal(size=(4000, 2))
    frame = pandas.DataFrame({"x": x.ravel(), "match": [f"m{row // 2}" for row in range(x.size)]})
    frame = frame.assign(won=(x == x.max(axis=1, keepdims=True)).ravel())
    frame[:6000].to_csv("train.csv", index=False)
    frame[6000:].to_csv("test.csv", index=False)
    assert accuracy(arbtree) > 0.73  # the best possible is 0.75
    assert arbtree("cv", "train.csv", "--json").json["accuracy"] < 0.77


def test_with_times_a_value_that_tells_only_of_its_own_day_is_not_trusted(arbtree):
    rng = np.random.default_rng(0)
    events = np.arange(30_000) // 5  # each has five rows, all of one day and one label
    frame = pandas.DataFrame({"day": events // 100, "x": rng.normal(size=len(events))})
    frame = frame.assign(event=[f"e{event}" for event in events], y=rng.integers(2, size=6000)[events])
    frame.to_csv("train.csv", index=False)
    facts = arbtree("train", "train.csv", "--time", "day", "--categorical", "event", "--json").json
    assert facts["validation_log_loss"] > 0.68
