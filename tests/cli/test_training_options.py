"""`--validation`, `--class-weight`, and progress by round."""

import re
from pathlib import Path

import numpy as np
import pandas as pd
import pytest

from arbtree.cli.output import report


@pytest.fixture
def tables(arbtree):
    """past.csv and same.csv follow one rule, and opposite.csv its opposite. A fifth of the rows are `yes`."""
    rng = np.random.default_rng(0)
    for name, sign in ("past", 1), ("same", 1), ("opposite", -1):
        x, shop = rng.normal(size=1500), rng.integers(300, size=1500)
        y = np.where(sign * (x + 2 * (shop % 2) - 1) + rng.normal(size=1500) > 1.5, "yes", "no")
        pd.DataFrame({"x": x, "shop": [f"shop {n}" for n in shop], "y": y}).to_csv(f"{name}.csv", index=False)


def test_validation_rows_stop_boosting_and_their_loss_is_reported(arbtree, tables, monkeypatch):
    monkeypatch.setattr(report, "LOG_SECONDS", 0)
    result = arbtree("train", "past.csv", "--validation", "same.csv", "--json")
    facts, loss = result.json, arbtree("evaluate", "model.arb", "same.csv", "--json").json["log_loss"]
    assert facts["rounds"] > 10 and facts["validation_log_loss"] == pytest.approx(loss, abs=1e-3)
    assert re.search(r"round \d+, validation loss 0\.\d+", result.stderr)
    assert arbtree("baseline", "past.csv", "--validation", "opposite.csv", "--json").json["rounds"] == 0
    assert "same.csv" in arbtree("train", "past.csv", "--validation", "same.csv", "-o", "same.csv").error


def test_validation_rows_judge_the_nodes_alike_on_any_number_of_ranks(arbtree, mpirun, tables):
    arguments = "train", "past.csv", "--validation", "same.csv", "--shards", 3, "--cap", 1
    assert arbtree(*arguments).status == 0 == mpirun(2, *arguments, "-o", "ranks.arb").status
    assert Path("model.arb").read_bytes() == Path("ranks.arb").read_bytes()
    root, scores = (
        arbtree("show", "model.arb", "--json").json["tree"],
        arbtree("evaluate", "model.arb", "same.csv", "--json"),
    )
    assert root["held_out_log_loss"] == pytest.approx(scores.json["log_loss"], abs=1e-4)
    assert root["children"][-1]["learned_from"] == root["children"][-1]["rows"]


def test_class_weights_are_row_weights(arbtree, tables):
    table = pd.read_csv("past.csv")
    odds = (table.y == "no").sum() / (table.y == "yes").sum()
    table.assign(row_weight=np.where(table.y == "yes", odds, 1)).to_csv("weighted.csv", index=False)

    def predictions(*arguments):
        assert arbtree("train", *arguments, "--learner", "cart(depth=3, folds=0)", "--shards", 1).status == 0
        assert arbtree("predict", "model.arb", "same.csv", "-o", "p.csv").status == 0
        return pd.read_csv("p.csv").p_yes

    for weight in "balanced", f"yes={odds}":
        np.testing.assert_allclose(
            predictions("past.csv", "--class-weight", weight), predictions("weighted.csv"), atol=1e-4
        )
    plain, balanced = (
        arbtree("cv", "past.csv", "--json", *more).json for more in [(), ("--class-weight", "balanced")]
    )
    assert (
        balanced["balanced_accuracy"] > plain["balanced_accuracy"]
        and balanced["log_loss"] > plain["log_loss"]
    )
    assert "are no, yes" in arbtree("train", "past.csv", "--class-weight", "Y=2").error
