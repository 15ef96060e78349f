"""`--time`: models are stopped and tested on later rows."""

import json
from pathlib import Path

import numpy as np
import pandas as pd
import pytest


@pytest.fixture
def weather(arbtree):
    """Each of 100 days has its own chance of rain, which no later day shares. The rows are shuffled."""
    rng = np.random.default_rng(0)
    day = rng.permutation(2000) // 20
    dates = pd.Timestamp("2020-01-01") + pd.to_timedelta(day, "D")
    rain = rng.random(2000) < rng.choice([0.1, 0.9], 100)[day]
    table = pd.DataFrame({"date": dates.strftime("%d/%m/%Y"), "pressure": rng.random(100)[day], "rain": rain})
    table.to_csv("weather.csv", index=False)
    table.iloc[np.argsort(day, kind="stable")].drop(columns="date").to_csv("sorted.csv", index=False)
    return day


def test_each_fold_is_later_than_all_the_rows_before_it(arbtree, weather):
    result = arbtree("cv", "weather.csv", "--time", "date", "--learner", "bayes", "--predictions", "p.csv")
    table = pd.read_csv("p.csv")
    days = pd.Series(weather[table.row - 1]).groupby(table.fold)
    assert result.status == 0 and "--time" not in result.stderr
    assert [*days.min(), 100] == [17, *days.max() + 1] and set(days.size()) == {320, 340}


@pytest.mark.parametrize(("table", "time"), [("weather.csv", "date"), ("sorted.csv", "row")])
def test_random_folds_flatter_and_say_so_and_folds_in_time_do_not(arbtree, weather, table, time):
    random = arbtree("cv", table, "--learner", "id3", "--json")
    assert random.json["accuracy"] > 0.8 and f"--time {time}" in random.stderr
    assert arbtree("cv", table, "--learner", "id3", "--time", time, "--json").json["accuracy"] < 0.65


def test_a_table_in_random_order_or_sorted_by_its_label_gets_no_note(arbtree, weather):
    table = pd.read_csv("weather.csv").drop(columns="date")
    for rows in table, table.sort_values("rain"):
        rows.to_csv("t.csv", index=False)
        result = arbtree("cv", "t.csv", "--learner", "bayes")
        assert result.status == 0 and "--time" not in result.stderr


def test_boosting_stops_on_the_latest_rows_and_so_does_not_learn_the_days_by_heart(arbtree, weather):
    def spread(*options):
        assert arbtree("train", "weather.csv", *options).status == 0
        assert arbtree("predict", "model.arb", "weather.csv", "-o", "p.csv").status == 0
        return pd.read_csv("p.csv").p_True.std()

    assert spread("--time", "date") < 0.75 * spread("--ignore", "date")


def test_a_folder_keeps_its_times_which_are_no_attribute(arbtree, weather):
    assert arbtree("shard", "weather.csv", "--time", "date", "--shards", 3).status == 0
    facts = arbtree("show", "shards", "--json").json
    assert facts["time"] == "date" and list(facts["columns"]) == ["pressure"]
    sweep = "--learner", "bayes", "--shards", "1,4", "--json"
    own, direct = (arbtree("cv", *data, *sweep).output for data in [(), ("weather.csv", "--time", "date")])
    assert [json.loads(row)["log_loss"] for row in own.splitlines()] == [
        json.loads(row)["log_loss"] for row in direct.splitlines()
    ]
    assert arbtree("search", "--trials", 1).status == 0


@pytest.mark.parametrize(
    ("times", "options", "complaint"),
    [
        (["1", "2", "", "4"], (), "every row needs one"),
        (["spring", "summer", "autumn", "winter"], (), "numbers or dates"),
        (["1", "2", "3", "4"], (), "need 6 different times"),
        (["1", "2", "3", "4"], ("--group", "x"), "Pick one"),
        (["1", "2", "3", "4"], ("--repeats", 2), "same in every repeat"),
    ],
)
def test_times_that_cannot_split_the_rows_are_refused(arbtree, times, options, complaint):
    Path("t.csv").write_text(
        "t,x,z,y\n" + "".join(f"{times[n % 4]},{n % 7},{n % 5},{n % 3}\n" for n in range(40))
    )
    assert complaint in arbtree("cv", "t.csv", "--time", "t", "--learner", "bayes", *options).error
