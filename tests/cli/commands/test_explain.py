from pathlib import Path

import numpy as np
import pandas as pd
import pytest


@pytest.fixture
def claims(arbtree):
    """`payout` is known only after the class is. `agent` has many values, and tells a little."""
    rng = np.random.default_rng(0)
    table = pd.DataFrame({"age": rng.integers(18, 80, 3000), "agent": rng.integers(300, size=3000)})
    fraud = table.age / 30 + 2 * (table.agent % 2) + rng.normal(size=3000) > 3
    table = table.assign(agent="agent " + table.agent.astype(str), pet=rng.choice(["cat", "dog", ""], 3000))
    table = table.assign(payout=fraud + rng.normal(0, 0.25, 3000), fraud=np.where(fraud, "yes", "no"))
    table[:2000].to_csv("train.csv", index=False)
    table[2000:].to_csv("test.csv", index=False)
    assert arbtree("train", "train.csv", "--learner", "boost(rounds=15)").status == 0
    return table[2000:]


def test_a_leak_comes_first_by_gain_and_by_permutation(arbtree, claims):
    for data, method in ((), "gain"), (("test.csv",), "permutation"):
        result = arbtree("explain", "model.arb", *data, "--json", "--plot", "why.svg").json
        ranked = {column["name"]: column["importance"] for column in result["columns"]}
        assert result["method"] == method and list(ranked)[0::3] == ["payout", "pet"]
        assert list(ranked.values()) == sorted(ranked.values(), reverse=True)
        assert "payout" in Path("why.svg").read_text()


@pytest.mark.parametrize(("column", "values"), [("age", 20), ("agent", 20), ("pet", 3)])
def test_an_effect_is_the_mean_prediction_with_the_column_set_to_each_value(arbtree, claims, column, values):
    effect = arbtree("explain", "model.arb", "test.csv", "--column", column, "--json").json["effect"]
    assert len(effect) == values
    for point in effect[0], effect[-1]:
        claims.assign(**{column: point["value"]}).to_csv("set.csv", index=False)
        assert arbtree("predict", "model.arb", "set.csv", "-o", "p.csv").status == 0
        assert point["p_yes"] == pytest.approx(pd.read_csv("p.csv").p_yes.mean(), abs=1e-7)


def test_an_effect_takes_its_column_in_any_case_and_spells_out_dates_and_gaps(arbtree):
    Path("t.csv").write_text("Paid On,late\n" + "2024-01-31,no\n2024-02-29 12:30:00,yes\n,yes\n" * 9)
    assert arbtree("train", "t.csv", "--learner", "boost(rounds=2)").status == 0
    lines = arbtree("explain", "model.arb", "t.csv", "--column", "paid on").output.splitlines()
    assert [line.split("\t")[0] for line in lines[1:]] == ["2024-01-31", "2024-02-29 12:30:00", "(missing)"]


def test_ranks_give_the_same_importances_and_contributions(arbtree, mpirun, claims):
    assert arbtree("shard", "test.csv", "--shards", 3).status == 0
    importances = arbtree("explain", "model.arb", "test.csv", "--rows", 500).output
    assert mpirun(2, "explain", "model.arb", "shards", "--rows", 500).output == importances
    arguments = "predict", "model.arb", "test.csv", "--contributions", "-o"
    assert arbtree(*arguments, "own.csv").status == 0 == arbtree(*arguments, "own.csv").status
    assert mpirun(2, *arguments, "-").output == Path("own.csv").read_text()
    table = pd.read_csv("own.csv")
    assert list(table)[3:] == ["base", "c_age", "c_agent", "c_pet", "c_payout"]
    np.testing.assert_allclose(table.iloc[:, 3:].sum(axis=1), np.log(table.p_yes / table.p_no), atol=1e-5)


def test_a_model_without_trees_is_explained_by_permutation_and_says_so_otherwise(arbtree, doses):
    assert arbtree("explain", "model.arb", doses).output.splitlines()[1].startswith("dose\t")
    assert arbtree("explain", "model.arb", doses, "--column", "pet", "--plot", "pet.svg").status == 0
    assert "Name labelled rows" in arbtree("explain", "model.arb").error
    assert "arbtree explain" in arbtree("predict", "model.arb", doses, "--contributions").error
    assert "'dose'?" in arbtree("explain", "model.arb", doses, "--column", "doze").error
