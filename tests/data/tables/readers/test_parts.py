"""Folders of parts, and the columns in their names."""

import gzip
from pathlib import Path

import pandas as pd
import pytest

import arbtree as package

PLANS = ["a/b c", "free", "gold", None]
FRAME = pd.DataFrame({"plan": PLANS * 30, "x": [0, 1, 2] * 40, "y": ["no", "no", "yes", "no"] * 30})


def folder(files):
    for name, text in files.items():
        (path := Path("data", name)).parent.mkdir(parents=True, exist_ok=True)
        content = text.replace(" / ", "\n").encode()
        path.write_bytes(gzip.compress(content) if name.endswith(".gz") else content)
    return "data"


def test_parts_are_one_table_in_their_natural_order(sharded):
    parts = {"part-10.csv": "y,x / c,3", "part-2.csv.gz": "x,y / 1,a / 2,b", "part-0.csv": "", "3.csv": "x,y"}
    others = {"_SUCCESS": "", ".part-2.csv.crc": "crc", "_temporary/part-1.csv": "x,y / 9,z", "4.csv.gz": ""}
    table = sharded(folder(parts | others))
    assert table.labels == ["a", "b", "c"] and table.rows.numbers[:, 0].tolist() == [1, 2, 3]


@pytest.mark.parametrize("pattern", ["data", "data/*", "data/*/*/*"])
def test_folder_names_are_columns_and_never_the_label(sharded, pattern):
    FRAME.assign(year=[2023] * 60 + [2024] * 60).to_parquet("data", partition_cols=["plan", "year"])
    table = sharded(*Path().glob(pattern))
    assert table.schema.column_order == ("plan", "year", "x", "y") and table.summary["missing"] == {
        "plan": 30
    }
    assert table.schema.columns[0].categories == tuple(PLANS[:3])


def test_a_folder_that_holds_all_the_data_is_no_column(sharded):
    assert sharded(folder({"lr=1/t.csv": "x,y / 1,a / 2,b"}) + "/lr=1/t.csv").schema.column_order == (
        "x",
        "y",
    )


def test_a_model_predicts_a_folder_and_one_of_its_partitions(arbtree):
    FRAME.to_parquet("data", partition_cols=["plan"])
    assert arbtree("train", "data", "--learner", "cart").status == 0
    assert arbtree("evaluate", "model.arb", "data", "--json").json["accuracy"] == 1
    assert package.load("model.arb").predict("data/plan=gold").tolist() == ["yes"] * 30


def test_parts_may_differ_in_their_types(sharded):
    Path("data").mkdir()
    for part, xs in enumerate([[], [1, 2], [None, None], [None, 0.5]]):
        pd.DataFrame({"x": xs, "y": ["a", "b"][: len(xs)]}).to_parquet(f"data/part.{part}.parquet")
    summary = sharded("data").summary
    assert (summary["rows"], summary["numbers"], summary["missing"]) == (6, ["x"], {"x": 3})


@pytest.mark.parametrize(
    ("other", "cause"),
    [
        ({"p.csv": "prediction / a"}, "data/p.csv has 'prediction' and lacks 'x', 'y', unlike data/1.csv"),
        ({"2.csv": "x,y / 3,a / oops,b"}, "data/2.csv, row 3, column 'x'"),
        ({"_delta_log/0.json": "{}"}, "Delta Lake"),
        ({"1.csv": ""}, "holds no table"),
    ],
)
def test_a_fault_in_a_folder_is_named(arbtree, other, cause):
    assert cause in arbtree("shard", folder({"1.csv": "x,y / 1,a / 2,b"} | other), "--numeric", "x").error


def test_parts_without_a_header_are_refused_with_the_option(arbtree, sharded):
    data = folder({"k=a/1.csv": "1,a / 2,b", "k=b/1.csv": "3,a / 4,b"})
    assert "--no-header" in arbtree("shard", data).error
    assert sharded(data, "--no-header").schema.column_order == ("k", "column1", "column2")
