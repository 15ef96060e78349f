"""Rows that judge a model are new to it, and no class is held out whole."""

import numpy as np
import pandas
import pytest

import arbtree as package


def noisy(count, seed):
    """Half of the best possible accuracy's margin is noise, so a model that recalls rows stands out."""
    rng = np.random.default_rng(seed)
    frame = pandas.DataFrame(rng.normal(size=(count, 6)).round(3)).add_prefix("x")
    return frame.assign(y=(frame.x0 + frame.x1 + rng.logistic(size=count) > 0).astype(int))


def copied(frame, how):
    if how == "thrice":
        return pandas.concat([frame] * 3).sample(frac=1, random_state=0)
    if how == "some":
        return pandas.concat([frame, *[frame[::2]] * 2])
    return frame.sample(3 * len(frame), replace=True, random_state=0)


@pytest.mark.parametrize("how", ["thrice", "some", "drawn"])
def test_copies_neither_prolong_boosting_nor_flatter_cv(arbtree, how):
    noisy(1500, 0).to_csv("once.csv", index=False)
    copied(noisy(1500, 0), how).to_csv("copied.csv", index=False)
    noisy(5000, 1).to_csv("new.csv", index=False)
    scores = {}
    for name in "once", "copied":
        assert arbtree("train", f"{name}.csv").status == 0
        scores[name] = arbtree("evaluate", "model.arb", "new.csv", "--json").json
    assert scores["copied"]["log_loss"] < 1.1 * scores["once"]["log_loss"]
    result = arbtree("cv", "copied.csv", "--json")
    assert result.json["accuracy"] == pytest.approx(scores["copied"]["accuracy"], abs=0.04)
    assert "copies" in result.stderr


def test_copies_flatter_neither_a_search_nor_a_tree_on_any_ranks(arbtree, mpirun, tmp_path):
    copied(noisy(1500, 0), "thrice").to_csv("copied.csv", index=False)
    found = arbtree(
        "search", "copied.csv", "--trials", 2, "--scheme", "id3", "--criterion", "accuracy", "--json"
    )
    assert found.json["score"] < 0.8  # the best possible is 0.73
    assert arbtree("shard", "copied.csv", "--shards", 4).status == 0
    assert arbtree("train", "--learner", "id3", "--cap", 1).status == 0
    assert arbtree("show", "model.arb", "--json").json["tree"]["held_out_accuracy"] < 0.8
    assert mpirun(3, "train", "--learner", "id3", "--cap", 1, "-o", "ranks.arb").status == 0
    assert (tmp_path / "ranks.arb").read_bytes() == (tmp_path / "model.arb").read_bytes()


def by_chance(kind):
    rng = np.random.default_rng(0)
    if kind == "two flags":
        frame = pandas.DataFrame(rng.integers(2, size=(400, 2))).add_prefix("x")
        return frame.assign(y=frame.x0 ^ frame.x1)
    products = rng.integers(40, size=2000 if kind == "products" else 500)
    frame = pandas.DataFrame(rng.normal(size=(40, 8))[products]).add_prefix("x")
    return frame.assign(y=(products % 2) ^ (rng.random(len(products)) < 0.1 * (kind != "products")))


@pytest.mark.parametrize("kind", ["two flags", "products", "products with noisy labels"])
def test_rows_that_repeat_by_chance_are_learned_and_tested_alike(arbtree, kind):
    by_chance(kind).to_csv("table.csv", index=False)
    result = arbtree("cv", "table.csv", "--json")
    assert result.json["accuracy"] > 0.85 and "copies" not in result.stderr


@pytest.mark.parametrize("options", [(), ("--cap", 2, "--shards", 4)])
def test_a_class_with_one_group_is_learned(arbtree, monkeypatch, options):
    monkeypatch.setattr("arbtree.learners.boost.styles.SMALL", 5000)  # as on over 100,000 rows
    patients = np.arange(6000) % 60
    labels = np.where(patients < 20, patients, 20 + patients % 2)
    frame = pandas.DataFrame({"patient": patients, "x": labels + np.random.default_rng(0).random(6000) / 2})
    frame.assign(y=labels).to_csv("table.csv", index=False)
    assert arbtree("train", "table.csv", "--group", "patient", *options).status == 0
    assert set(package.load("model.arb").predict(frame)) == set(labels)
