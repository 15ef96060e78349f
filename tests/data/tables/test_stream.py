import shutil

import numpy as np
import pytest

from arbtree.data.tables.encoding import UNKNOWN
from arbtree.errors import UserError

PETS = "age,pet,note,y / 0,cat,a,no / 9,dog,b,yes"


@pytest.fixture
def pets(sharded, write):
    return sharded(write(PETS), "--ignore", "note")


@pytest.mark.parametrize(
    "text",
    [
        "pet,age / cat,0 / dog,9",
        "age,extra,pet / 0,x,cat / 9,y,dog",
        " AGE ;Pet / 0,0;cat / 9,0;dog",
        "age,pet,y / 0,Cat, / 9,dog.,",
    ],
)
def test_columns_are_matched_by_name_and_others_have_no_effect(pets, write, text):
    rows, _ = pets.stream(write(text), "unlabelled")
    assert rows.packed.tolist() == pets.rows.packed.tolist() and rows.numbers.tolist() == [[0], [9]]


def test_a_missing_column_is_named(pets, write):
    with pytest.raises(UserError, match="lacks the column 'age'"):
        pets.stream(write("pet / cat"), "unlabelled")


def test_an_unseen_category_is_missing_and_counted(pets, write):
    rows, stream = pets.stream(write("age,pet / 0,emu / 0, / 0,emu / 0,cat"), "unlabelled")
    assert rows.layout.unpack(rows.packed)[1].tolist() == [0, 0, 0, 1]
    assert stream.unseen == {"pet": 2}


def test_a_row_without_values_is_counted(pets, write):
    assert pets.stream(write("age,pet / -, / 0, / ,cat"), "unlabelled")[1].rows_without_values == 1


def test_labels_spelled_differently_are_matched_and_unknown_ones_reported(pets, write):
    rows, stream = pets.stream(write("age,pet,y / 0,cat,YES / 0,cat,no. / 0,cat,2 / 0,cat,"))
    assert rows.labels.tolist() == [1, 0, UNKNOWN]
    assert stream.unknown_labels == {"2": 1} and stream.left_out == {"no label": 1}


def test_among_numbers_na_is_no_label_in_scoring_as_in_training(sharded, write):
    path = write("x,y / 1,0 / 5,NA / 3,1")
    rows, stream = sharded(path).stream(path)
    assert (rows.labels.tolist(), stream.left_out, stream.unknown_labels) == ([0, 1], {"no label": 1}, {})


def test_scoring_needs_the_label_column_and_takes_another_name_for_it(pets, write):
    path = write("truth,age,pet,row_weight / yes,0,cat,2.5")
    with pytest.raises(UserError, match=r"'y'.*--label"):
        pets.stream(path)
    rows, _ = pets.stream(path, label="truth")
    assert (rows.labels.tolist(), rows.weights.tolist()) == ([1], [2.5])


@pytest.mark.parametrize("text", ["no,0,cat / yes,9,dog", "0,cat / 9,dog", "column3,column2 / cat,0 / dog,9"])
def test_a_model_of_a_headerless_file_reads_its_like_with_or_without_the_label(sharded, write, text):
    trained = sharded(write("no,0,cat / yes,9,dog"), "--no-header", "--label", 1)
    assert trained.stream(write(text), "unlabelled")[0].packed.tolist() == trained.rows.packed.tolist()


def test_missing_texts_are_remembered(sharded, write):
    trained = sharded(write("x,y / 1,a / -999,b / 3,b"), "--missing", "-999")
    assert np.isnan(trained.stream(write("x / -999.0"), "unlabelled")[0].numbers).all()


def test_shards_of_another_schema_give_the_rows_of_their_table(sharded, write):
    head = "name,when,x,pet,dna,y / "
    many = " / ".join(f"r{row},2024-01-0{row % 9 + 1},{row / 7},p{row % 300},ACGTAC,a" for row in range(900))
    other = write(f"{head}{many} / s,,,,,c / t,2024-03-01 10:30:15,1,p1,TTNTAC,b", "other.csv")
    sharded(other)
    shutil.move("shards", "other")
    trained = sharded(
        write(f"{head}u,2024-01-05,5,p299,AAAAAA,b / v,2024-01-07,70,p7,CCCCCC,c"), "--id", "name"
    )
    (expected, by_table), (rows, by_shards) = trained.stream(other), trained.stream("other")
    rows = rows[np.argsort(rows.ids)]
    for field in ("packed", "numbers", "labels", "ids"):
        np.testing.assert_array_equal(getattr(rows, field), getattr(expected, field))
    assert (by_shards.unseen, by_shards.unknown_labels) == (by_table.unseen, {"a": 900})


def test_ranks_share_the_shards_out_with_their_ids(sharded, write):
    trained = sharded(
        write("k,x,y / p,1,a / q,2,b / r,3,a / s,4,b"), "--id", "k", "--partition", "contiguous"
    )
    assert [batch.names["k"].to_pylist() for batch in trained.batches("shards", [1])] == [["r", "s"]]
