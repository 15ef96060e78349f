"""Shards with their own schema give their table's answers, or say how to shard for the model."""

import io
import re
import shlex
from pathlib import Path

import numpy as np
import pandas
import pytest

from arbtree import load
from arbtree.data.schema import MAX_CATEGORIES, CategoryColumn
from arbtree.data.store import ShardFolder
from arbtree.data.tables.reading import Reading
from arbtree.data.tables.stream import open_stream


def save(name, cells):
    """Each cell has a class that goes by its place, beside a column that says nothing."""
    frame = pandas.DataFrame({"x": cells, "z": 5, "y": np.resize(["a", "b"], len(cells))})
    frame.to_csv(name, index=False)


def answers(result):
    frame = pandas.read_csv(io.StringIO(result.output))
    return (frame.sort_values("row") if "row" in frame else frame)["p_a"].tolist()


@pytest.fixture
def prepare(arbtree):
    def train_and_shard(trained, training, new, sharding=""):
        save("train.csv", trained * 20)
        save("new.csv", new)
        command = "baseline", "train.csv", "--learner", "id3", "-o", "model.arb"
        assert arbtree(*command, *training.split()).output
        assert arbtree("shard", "new.csv", *shlex.split(sharding)).status == 0
        return answers(arbtree("predict", "model.arb", "new.csv"))

    return train_and_shard


NAMES = [f"n{place}" for place in range(30)]
DAYS = ["01/02/2020", "02/01/2020"]


@pytest.mark.parametrize(
    ("trained", "training", "new", "sharding"),
    [
        (["1", "2"], "--categorical x", ["2", "1", "3", ""], ""),
        (["1.0", "2.0"], "--categorical x", ["2.0", "1.0"], ""),
        (["1", "-999", "3", ""], "--missing -999", ["-999", "1", "3"], ""),
        (["p", "q"], "", ["p", "q", "none"], "--missing none"),
        (["1", "", "3", ""], "--missing void", ["void", "1"], "--categorical x"),
        ([DAYS[0], "", "31/01/2020", ""], "--missing 31/12/9999", ["31/12/9999", DAYS[0]], ""),
        (["p", ""], "", ["", ""], ""),
        (NAMES, "", NAMES, ""),
        (["ACGTAC", ""], "", ["", "ACGTNC"], ""),
    ],
)
def test_shards_that_still_know_enough_give_their_table_s_answers(
    arbtree, prepare, trained, training, new, sharding
):
    expected = prepare(trained, training, new, sharding)
    assert answers(arbtree("predict", "model.arb", "shards")) == expected


@pytest.mark.parametrize(
    ("trained", "training", "new", "sharding"),
    [
        (["01234", "1234"], "--categorical x", ["01234", "1234"], "--numeric x"),
        (["250", "250.0"], "--categorical x", ["250.0", "250"], ""),
        (["NA", "", "1", "2"], "--categorical x", ["NA", "1", ""], ""),
        (["2020-01-01", "2020-01-02"], "--categorical x", ["2020-01-01", "2020-01-02"], ""),
        (["1", "2"], "", ["1", "2"], "--ignore x"),
        (NAMES, "", NAMES, "--group x"),
        (["0101", "1101"], "--sequence x", ["0101", "1101"], "--numeric x"),
        (["ACGTAC", "acgtac"], "--categorical x", ["ACGTAC", "acgtac"], ""),
        (DAYS, "--date-format %d/%m/%Y", DAYS, "--date-format %m/%d/%Y"),
        (["01022020", "02012020"], "--date-format %d%m%Y", ["01022020", "02012020"], "--numeric x"),
        (["1,5", "900,5", "1100,5", "2,5"], "", ["1.250", "2.500"], ""),
        (["1 kg", "2 kg"], "--categorical x", ["1 kg", "2 kg"], "--numeric x"),
        (["-999", "", "1", "2"], "", ["-999", "1"], "--missing -999"),
        (["p", "", "q", ""], "", ["p", "q"], "--missing p"),
    ],
)
def test_shards_that_have_lost_something_name_options_that_work(
    arbtree, prepare, trained, training, new, sharding
):
    expected = prepare(trained, training, new, sharding)
    error = arbtree("evaluate", "model.arb", "shards").error
    assert error == arbtree("predict", "model.arb", "shards").error and "'x'" in error
    options = re.fullmatch(r".* shard it again (?:with (.*)|without .*)\.", error)[1] or ""
    assert arbtree("shard", "new.csv", *shlex.split(options)).status == 0
    assert answers(arbtree("predict", "model.arb", "shards")) == expected


def test_shards_in_another_unit_are_refused_as_their_table_is(arbtree, prepare):
    prepare(["1 kg", "2 kg"], "--numeric x", ["1 kg", "2 kg"])
    save("new.csv", ["1 lb", "2 lb"])
    assert arbtree("shard", "new.csv", "--numeric", "x").status == 0
    assert "'kg'" in arbtree("predict", "model.arb", "new.csv").error
    assert "'lb'" in arbtree("predict", "model.arb", "shards").error


def shops(first, count):
    return [f"shop{shop}" for shop in range(first, first + count)] * 2


def test_values_beyond_the_listed_ones_reach_the_model_as_from_the_table(arbtree):
    for name, cells in {"old": shops(0, 6000), "new": [*shops(2000, 7000), "", ""]}.items():
        save(f"{name}.csv", cells)
        assert (
            arbtree("shard", f"{name}.csv", "-o", name, "--shards", 2, "--partition", "contiguous").status
            == 0
        )

    def rows(data):
        with open_stream(Path(data), ShardFolder(Path("old")).schema, Reading()) as stream:
            return np.vstack([np.c_[batch.rows.packed, batch.rows.hashes] for batch in stream.labelled()])

    np.testing.assert_array_equal(rows("new"), rows("new.csv"))


def test_the_first_format_s_lost_categories_are_named_as_the_cause(arbtree, monkeypatch):
    def truncated(name, stats, notes):
        return CategoryColumn(name, tuple(stats.counted()[0].to_pylist()[:MAX_CATEGORIES]))

    monkeypatch.setattr("arbtree.data.tables.inference.kinds._category_column", truncated)
    save("old.csv", shops(0, 4070))
    save("new.csv", shops(0, 4070)[::-1])
    assert arbtree("baseline", "old.csv", "--learner", "bayes", "-o", "model.arb").output
    assert arbtree("shard", "new.csv").status == 0
    assert "with this release" in arbtree("predict", "model.arb", "shards").error
    assert (
        "too rare, or are new, count as missing: x (12)" in arbtree("predict", "model.arb", "old.csv").stderr
    )
    with pytest.warns(UserWarning, match="too rare.* 12 cells"):
        load("model.arb").predict("old.csv")


@pytest.mark.parametrize("ending", ["csv", "parquet"])
@pytest.mark.parametrize("kind", [int, str])
def test_ids_and_labels_from_shards_equal_those_of_their_source(arbtree, ending, kind):
    name, frame = f"table.{ending}", pandas.DataFrame({"k": range(40), "x": [0, 1] * 20, "y": [1, 2] * 20})
    getattr(frame.astype({"k": kind, "y": kind}), f"to_{ending}")(name, index=False)
    source = getattr(pandas, f"read_{ending}")(name)
    assert arbtree("shard", name, "--id", "k").status == 0 and arbtree("train", "--learner", "id3").output
    assert arbtree("predict", "model.arb", "shards", "-o", "p.parquet").output == ""
    found = pandas.read_parquet("p.parquet").sort_values("row")
    assert found["k"].tolist() == source["k"].tolist()
    assert found["prediction"].tolist() == source["y"].tolist()
    assert (load("model.arb").predict(source) == source["y"]).all()
