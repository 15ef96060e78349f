import csv
import io

import numpy as np
import pyarrow as pa
import pytest

from arbtree import UserError, load

DOSES = np.random.default_rng(0).normal(size=300).round(2)
PETS = np.array(["cat", "dog", "emu"])[np.arange(300) % 3]
WARDS = np.arange(300) % 4


@pytest.fixture
def model(arbtree, tmp_path):
    labels = np.where((DOSES > 0) ^ (PETS == "dog") ^ (WARDS == 1), "yes", "no")
    lines = (",".join(map(str, row)) + "\n" for row in zip(DOSES, PETS, WARDS, labels, strict=True))
    (tmp_path / "table.csv").write_text("dose,pet,ward,y\n" + "".join(lines))
    assert arbtree("train", "table.csv", "--learner", "id3", "--categorical", "ward").output
    return load(tmp_path / "model.arb")


@pytest.mark.parametrize(
    "data",
    [
        {"ward": WARDS, "note": PETS, "pet": PETS, "dose": DOSES},
        pa.table({"dose": DOSES, "pet": pa.array(PETS).dictionary_encode(), "ward": WARDS.astype(float)}),
        [[*row] for row in zip(DOSES, PETS, WARDS, strict=True)],
        np.c_[DOSES, PETS, WARDS],
    ],
    ids=["dict", "arrow", "lists", "array of text"],
)
def test_python_gives_the_commands_answers(arbtree, model, data):
    printed = list(csv.DictReader(io.StringIO(arbtree("predict", "model.arb", "table.csv").output)))
    assert (model.columns, model.classes) == (("dose", "pet", "ward"), ("no", "yes"))
    assert model.predict(data).tolist() == [row["prediction"] for row in printed]
    assert model.predict_proba(data)[:, 1].tolist() == [float(row["p_yes"]) for row in printed]


def test_a_lacking_column_and_a_wrong_shape_are_errors_and_a_new_category_is_a_warning(model):
    with pytest.raises(UserError, match="'pet'"):
        model.predict({"dose": [1.0], "ward": [1]})
    with pytest.raises(UserError, match=r"\(rows, 3\)"):
        model.predict(np.zeros((4, 2)))
    with pytest.warns(UserWarning, match="'pet'"):
        assert len(model.predict([[None, "yak", 1]])) == 1
