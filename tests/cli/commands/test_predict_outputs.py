import csv
import io
from datetime import UTC, date, datetime
from decimal import Decimal
from pathlib import Path

import openpyxl
import pandas
import pyarrow as pa
import pytest
from pyarrow import parquet

from arbtree import load


def save(name, **columns):
    if name.endswith(".parquet"):
        parquet.write_table(pa.table(columns), name)
        return
    with Path(name).open("w", newline="") as file:
        csv.writer(file).writerows([columns, *zip(*columns.values(), strict=True)])


@pytest.fixture
def learn(arbtree):
    """Trains a model that gives the n-th label to x = n."""

    def train(labels, name="train.csv"):
        save(name, x=[*range(len(labels))] * 20, y=[*labels] * 20)
        assert arbtree("baseline", name, "--learner", "id3", "-o", "model.arb").output

    return train


@pytest.fixture
def predict(arbtree):
    def run(output, *options, source="new.csv", **columns):
        save(source, **columns)
        return arbtree("predict", "model.arb", source, "-o", output, *options)

    return run


def sheet(name):
    """Each column's values under its header. No cell may be a formula or an error."""
    columns = list(openpyxl.load_workbook(name).active.columns)
    assert {cell.data_type for column in columns for cell in column} <= set("snb")
    return {header.value: [cell.value for cell in cells] for header, *cells in columns}


def same(values, expected):
    return list(map(repr, values)) == list(map(repr, expected))


@pytest.mark.parametrize(("name", "separator"), [("p.csv", ","), ("p.tsv", "\t")])
def test_only_what_could_run_as_a_formula_is_escaped_and_counted(learn, predict, name, separator):
    plain = ["-Xk3_a9", "+été", "-1.5e-3", "-1,5", "-", "a=b"]
    formulas = ["=1+1", "@x", "=x", "-a-b", "+SUM(A1)", "-a b", "-2+3", "-a\n=1", "--x", "-1.2.3"]
    learn(["+ve", "-ve", "=ve"])
    result = predict(name, "--id", "@k", x=[0, 1, 2, 2] + [0] * 12, **{"@k": plain + formulas})
    header, *rows = csv.reader(io.StringIO(Path(name).read_text()), delimiter=separator)
    assert header[:2] == ["'@k", "prediction"]
    assert [row[0] for row in rows] == plain + [f"'{text}" for text in formulas]
    assert [row[1] for row in rows[:3]] == ["+ve", "-ve", "'=ve"]
    assert "apostrophe: 13." in result.stderr
    assert "apostrophe" not in predict(name, x=[0, 1]).stderr


def test_ranks_count_the_same_escapes_and_write_the_same_types(arbtree, mpirun, learn):
    learn(["=a", "b"])
    save("new.csv", k=range(100), x=[0, 1] * 50, y=["=a", "b"] * 50)
    assert arbtree("shard", "new.csv", "--shards", 2).status == 0
    assert "apostrophe: 50." in mpirun(2, "predict", "model.arb", "shards").stderr
    command = "predict", "model.arb", "new.csv", "--id", "k", "--id", "y", "-o"
    assert mpirun(2, *command, "two.xlsx").output == arbtree(*command, "one.xlsx").output
    assert Path("two.xlsx").read_bytes() == Path("one.xlsx").read_bytes()


def test_every_id_is_carried_and_the_output_replaces_its_like(learn, predict):
    learn("ab")
    columns = {"x": [1], "a": ["007"], "prediction": ["p"], "id_prediction": ["q"]}
    options = [f"--id={name}" for name in ("prediction", "a", "x", "id_prediction", "A")]
    for _ in range(2):
        assert predict("p.csv", *options, **columns).output == ""
    header, row = Path("p.csv").read_text().splitlines()
    assert header.startswith("id_id_prediction,a,x,id_prediction,prediction,")
    assert row.startswith("p,007,1,q,b,")
    assert "--force" in predict("p.csv", **columns).error


def test_a_workbook_keeps_every_text_and_every_digit(learn, predict):
    labels = ["=1+1", "007", "1-2", "MARCH1", "{=A1}", "http://a.example", "#N/A", "<r>a</r>"]
    learn(labels)
    long, short = [2**62 + row for row in range(8)], [10**14 + row for row in range(8)]
    columns = {"=long": long, "short": short, "x": range(8)}
    assert predict("p.xlsx", "--id", "=long", "--id", "short", **columns).output == ""
    found = sheet("p.xlsx")
    assert (found["prediction"], found["=long"], found["short"]) == (labels, [*map(str, long)], short)
    assert found["p_007"][1] > 0.5


def test_only_a_workbook_of_nothing_but_predictions_is_replaced(learn, predict):
    learn("ab")
    assert predict("p.xlsx", x=[0]).output == predict("p.xlsx", x=[1]).output == ""
    extended = openpyxl.load_workbook("p.xlsx")
    extended.create_sheet("my notes")
    for book in (extended, openpyxl.Workbook()):
        book.save("p.xlsx")
        before = Path("p.xlsx").read_bytes()
        assert "--force" in predict("p.xlsx", x=[0]).error and Path("p.xlsx").read_bytes() == before
    assert predict("p.xlsx", "--force", x=[0]).output == "" and sheet("p.xlsx")["prediction"] == ["a"]


def test_what_excel_cannot_hold_is_refused_and_the_earlier_workbook_stays(
    arbtree, learn, predict, monkeypatch
):
    learn("ab")
    assert predict("p.xlsx", "--id", "k", x=[0], k=["é" * 32_767]).output == ""
    assert "'k' has 32,768" in predict("p.xlsx", "--id", "k", x=[0], k=["😀" * 16_384]).error
    Path("new.csv").write_text("x\n" + "0\n" * 2**20)
    assert "1,048,575 rows" in arbtree("predict", "model.arb", "new.csv", "-o", "p.xlsx").error
    monkeypatch.setattr("arbtree.data.outputs.workbook._MOST_COLUMNS", 2)
    assert "there are 3" in predict("p.xlsx", x=[0]).error
    assert sheet("p.xlsx")["k"] == ["é" * 32_767]


@pytest.mark.parametrize(
    "values", [[-1, 10], [False, True], [0.5, 2.0], ["007", "8"], ["1", "x"], [1, 2**63 + 1]], ids=str
)
def test_ids_and_labels_of_a_text_file_come_out_as_what_they_spell(learn, predict, values):
    learn(values)
    assert predict("p.parquet", "--id", "k", k=values, x=[0, 1]).output == ""
    found = parquet.read_table("p.parquet").to_pydict()
    assert same(found["k"], values) and same(found["prediction"], values)
    assert same(load("model.arb").predict({"x": [0, 1]}).tolist(), values)


@pytest.mark.parametrize("last", ["007", "+4930", "1.10", "9" * 20])
def test_one_late_code_keeps_a_whole_id_column_text(learn, predict, last):
    learn("ab")
    ids = [*map(str, range(40_000)), last]
    assert predict("p.parquet", "--id", "k", k=ids, x=[0] * len(ids)).output == ""
    assert parquet.read_table("p.parquet")["k"].to_pylist() == ids


@pytest.mark.parametrize(
    "ids",
    [
        pa.array([7, None], pa.int32()),
        pa.array(["1", " 2"]),
        pa.array([0.1, 1e20]),
        pa.array([Decimal("1.10"), None]),
        pa.array([date(2024, 2, 29), None]),
        pa.array([datetime(2024, 2, 29, 1, 2, 3, 4, UTC), None]),
    ],
    ids=lambda ids: str(ids.type),
)
def test_an_id_keeps_the_type_that_parquet_declares(learn, predict, ids):
    learn("ab")
    for name in ("p.parquet", "p.xlsx", "p.csv"):
        assert predict(name, "--id", "k", source="new.parquet", k=ids, x=[0, 1]).output == ""
    assert parquet.read_table("p.parquet")["k"].combine_chunks() == ids
    assert len(pandas.read_csv("p.csv")) == len(sheet("p.xlsx")["k"]) == 2
