import csv
import gzip
import io
import sys
from pathlib import Path

import pandas
import pytest
from pyarrow import parquet

from arbtree import UserError, load

pytestmark = pytest.mark.usefixtures("doses")


def predictions(arbtree, data):
    return list(csv.DictReader(io.StringIO(arbtree("predict", "model.arb", data).output)))


def test_rows_come_in_order_with_their_id_and_the_most_probable_class(arbtree, monkeypatch):
    monkeypatch.setattr("arbtree.serving.pieces._MOST_ROWS", 70)
    rows = predictions(arbtree, "doses.csv")
    assert list(rows[0]) == ["name", "prediction", "p_high", "p_low"]
    assert [row["name"] for row in rows] == [f"case{row}" for row in range(400)]
    assert all(float(row["p_" + row["prediction"]]) >= 0.5 for row in rows)


def test_a_shard_folder_gives_the_table_s_answers_with_their_places(arbtree):
    by_place = {int(row.pop("row")): row for row in predictions(arbtree, "shards")}
    assert by_place == dict(enumerate(predictions(arbtree, "doses.csv"), 1))


def test_every_format_holds_the_same_predictions_and_replaces_its_own(arbtree):
    for name in ["p.parquet", "p.tsv.gz"] * 2:
        assert arbtree("predict", "model.arb", "doses.csv", "-o", name).output == ""
    rows = predictions(arbtree, "doses.csv")
    with gzip.open("p.tsv.gz", "rt") as file:
        assert list(csv.DictReader(file, delimiter="\t")) == rows
    assert parquet.read_table("p.parquet")["p_low"].to_pylist() == [float(row["p_low"]) for row in rows]


def test_an_unseen_category_is_counted_in_a_note(arbtree):
    Path("new.csv").write_text("pet,dose\nemu,1\nemu,99\n")
    result = arbtree("predict", "model.arb", "new.csv")
    assert result.output.startswith("prediction,") and "pet (2)" in result.stderr


def test_a_missing_column_is_named_and_nothing_is_written(arbtree):
    Path("new.csv").write_text("pet,note\ncat,a\n")
    assert "dose" in arbtree("predict", "model.arb", "new.csv", "-o", "p.csv").error
    assert not list(Path().glob("*p.csv"))


def test_an_id_cannot_steer_the_terminal(arbtree, monkeypatch):
    monkeypatch.setattr(sys.stdout, "isatty", lambda: True)
    Path("new.csv").write_text("name,pet,dose\na\x1b[2J,cat,1\n")
    assert "a\\x1b[2J,low" in arbtree("predict", "model.arb", "new.csv").output


def test_the_input_is_never_replaced(arbtree):
    assert "input" in arbtree("predict", "model.arb", "doses.csv", "-o", "doses.csv", "--force").error


@pytest.mark.parametrize("ranks", [2, 5])
def test_ranks_give_the_same_predictions_once(arbtree, mpirun, ranks):
    command = "predict", "model.arb", "shards"
    assert mpirun(ranks, *command).output == arbtree(*command).output


def test_csv_is_not_written_under_the_ending_of_another_format(arbtree):
    for name in ["p.XLS", "p.json.gz", "p.parquet.gz", "p.xlsx.gz"]:
        assert (
            f"writes no {name[1:].lower()}" in arbtree("predict", "model.arb", "doses.csv", "-o", name).error
        )
        assert not Path(name).exists()


def test_a_row_of_empty_cells_keeps_its_place(arbtree):
    Path("new.csv").write_text("dose,pet\n99,cat\n,\n1,cat\n,\n")
    found = [row["prediction"] for row in predictions(arbtree, "new.csv")]
    assert len(found) == 4 and found[::2] == ["high", "low"]
    assert load("model.arb").predict("new.csv").tolist() == found


@pytest.mark.parametrize("ending", ["csv", "parquet"])
def test_a_folder_of_parts_is_one_table(arbtree, ending):
    frame = pandas.read_csv("doses.csv")
    Path("parts").mkdir()
    Path("parts/_SUCCESS").touch()
    for number, part in enumerate([frame[:150], frame[:0], frame[150:]]):
        getattr(part, f"to_{ending}")(f"parts/part-{number}.{ending}", index=False)
    for command in ("predict", "evaluate"):
        assert (
            arbtree(command, "model.arb", "parts").output == arbtree(command, "model.arb", "doses.csv").output
        )
    model = load("model.arb")
    assert model.predict_proba("parts").tolist() == model.predict_proba(frame).tolist()
    with pytest.raises(UserError, match="shard folder"):
        model.predict("shards")
