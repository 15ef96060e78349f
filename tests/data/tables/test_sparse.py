"""Sparse tables with many rare features, which are bundled."""

from pathlib import Path

import numpy as np
import pandas as pd
import pytest
from scipy import sparse
from sklearn.datasets import dump_svmlight_file

import arbtree as library
from arbtree.data.schema import BundledColumn
from arbtree.data.tables.readers import arff, gathering

ROWS, FEATURES = 2000, 120
NAMES = [f"feature{index + 1}" for index in range(FEATURES)]


@pytest.fixture(autouse=True)
def few_are_many(monkeypatch):
    for module in arff, gathering:
        monkeypatch.setattr(module, "FEW_FEATURES", 50)


@pytest.fixture
def table(tmp_path):
    """A common feature, three that are in 5 rows, and rare ones. Any of the first 20 gives class 1."""
    random = np.random.default_rng(0)
    cells = random.integers(1, 4, (ROWS, FEATURES)) * (random.random((ROWS, FEATURES)) < 0.012)
    cells[:, 0], cells[:, -3:] = random.integers(3, size=ROWS), (np.arange(ROWS) < 5)[:, None]
    labels = cells[:, 1:21].any(axis=1).astype(int)
    dump_svmlight_file(cells, labels, str(tmp_path / "t.svm"), zero_based=False)
    return cells, labels


def test_bundles_lose_no_value_of_the_training_rows(sharded, table):
    cells, _ = table
    shards = sharded("t.svm")
    common, bundled = shards.schema.columns
    assert common.name == "feature1" and sorted(bundled.features) == sorted(NAMES[1:-3])
    assert "under 10 rows are left out: 3;" in shards.summary["notes"][0]
    assert len(bundled.sizes) < len(bundled.features) * 0.6 and shards.rows.numbers.shape[1] == 1
    codes = shards.rows.layout.unpack(shards.rows.packed)[1:]
    for bundle, own in enumerate(codes):
        members = [NAMES.index(name) for name in np.array(bundled.features)[bundled.bundles == bundle]]
        np.testing.assert_array_equal(own, 1 + (cells[:, members] > 0) @ np.arange(1, len(members) + 1))


def test_a_bundle_has_a_code_for_each_bin_and_keeps_the_rarer_of_two_values():
    edges = np.array([[1.0, 5], [np.inf, np.inf], [2, np.inf]])
    column = BundledColumn("b", ("p", "q", "r"), np.array([0, 0, 1], np.int32), edges)
    rows, features, values = np.array([[0, 1, 2, 3, 3, 3], [0, 0, 0, 1, 0, 2], [1, 3, 9, 7, 1, 4]])
    assert column.sizes == (6, 4)
    assert column.bundle(rows, features, values, 5).tolist() == [[2, 3, 4, 5, 1], [1, 1, 1, 3, 1]]


def test_a_feature_of_many_rows_gets_bins_of_equal_frequency(sharded, write):
    values = np.random.default_rng(0).permutation(10_000)
    rare = [f"2:{1 + value}" if value < 256 else f"{3 + value % 100}:1" for value in values]
    shards = sharded(
        write("".join(f"{row % 2} 1:{row % 3} {pair}\n" for row, pair in enumerate(rare)), "t.svm")
    )
    assert shards.schema.columns[-1].features[0] == "feature2"
    assert shards.schema.columns[-1].edges[0].tolist() == [64, 128, 192]


def test_sparse_arff_gives_the_rows_of_libsvm(sharded, write, table):
    cells, labels = table
    kinds = ["numeric"] * (FEATURES - 1) + ["{0,1}"]
    header = "".join(f"@attribute {name} {kind}\n" for name, kind in zip(NAMES, kinds, strict=True))
    whole = np.c_[cells, labels]
    rows = ["{" + ", ".join(f"{index} {row[index]}" for index in np.flatnonzero(row)) + "}" for row in whole]
    rows[7], rows[8] = ",".join(map(str, whole[7])), f"{rows[8]} % it's a comment\n"
    path = write(f"@relation t\n{header}@attribute label {{0,1}}\n@data\n" + "\n".join(rows), "t.arff")
    assert sharded(path).content == sharded("t.svm").content


@pytest.mark.parametrize(
    ("row", "fault"),
    [("{61 1}", "'61' is no attribute's index"), ("{1 1}, {2}", "no weight"), ("{3 7}", "'7'")],
)
def test_a_faulty_row_of_sparse_arff_is_named(arbtree, write, row, fault):
    header = "".join(f"@attribute f{index} {{0,1}}\n" for index in range(61))
    message = arbtree("shard", write(f"{header}@data\n{{0 1}}\n{row}\n", "t.arff")).error
    assert "line 64" in message and fault in message


def test_a_model_of_bundles_gives_one_answer_from_any_source(arbtree, table):
    cells, labels = table
    assert (
        arbtree("shard", "t.svm").status == arbtree("baseline", "--learner", "bayes", "-o", "m").status == 0
    )
    model, frame = library.load("m"), pd.DataFrame(cells, columns=NAMES)
    answers = model.predict_proba("t.svm")
    assert (answers.argmax(axis=1) == labels).all() and arbtree("evaluate", "m", "shards").status == 0
    frame.to_csv("t.csv", index=False)
    for source in "t.csv", frame, sparse.csr_array(frame[list(model.columns)].to_numpy()):
        np.testing.assert_array_equal(model.predict_proba(source), answers)
    np.testing.assert_array_equal(model.predict_proba(frame.iloc[9].to_dict()), answers[9:10])
    assert "bundles" in arbtree("export", "m", "-o", "m.onnx").error
    assert arbtree("shard", "t.svm", "--dense", "--json").json["numbers"] == NAMES
    assert "Name the table itself" in arbtree("predict", "m", "shards").error


def test_parts_that_name_different_features_are_bundled_as_one_file(sharded, table):
    lines = Path("t.svm").read_text().splitlines(keepends=True)
    Path("parts").mkdir()
    Path("parts/1.svm").write_text("".join(lines[:1990]))
    Path("parts/2.svm").write_text("".join(lines[1990:]))
    assert (
        sharded("parts").content == sharded("parts/1.svm", "parts/2.svm").content == sharded("t.svm").content
    )


def test_a_sparse_matrix_is_bundled_as_its_file_is(arbtree, table):
    cells, labels = table
    with pytest.warns(UserWarning, match="left out: 3"):
        fitted = library.Classifier("bayes").fit(matrix := sparse.csc_array(cells), labels)
    assert arbtree("train", "t.svm", "--learner", "bayes").status == 0
    np.testing.assert_array_equal(
        fitted.predict_proba(matrix), library.load("model.arb").predict_proba("t.svm")
    )
