import json
from dataclasses import replace
from pathlib import Path

import numpy as np
import onnx
import onnxruntime
import pandas
import pytest

from arbtree.data.schema import MAX_CATEGORIES, DateColumn, NumberColumn
from arbtree.errors import UserError
from arbtree.serving.onnx_export import to_onnx
from arbtree.serving.predictor import Predictor
from arbtree.tree.trained import load_tree


def onnx_answers(exported, schema, frame):
    inputs = {}
    for column in schema.columns:
        cells = frame[column.name]
        if isinstance(column, DateColumn):
            cells = (pandas.to_datetime(cells) - pandas.Timestamp(0)) / pandas.Timedelta(days=1)
        values = cells.to_numpy(float) if isinstance(column, NumberColumn) else cells.fillna("").to_numpy()
        inputs[column.name] = values[:, None]
    return onnxruntime.InferenceSession(exported).run(["label", "probabilities"], inputs)


def made_awkward(frame, schema):
    """With gaps, new categories, other cases, and numbers on the bins' edges and one step to either side."""
    rng, frame = np.random.default_rng(0), frame.copy()
    for column in schema.columns:
        if type(column) is NumberColumn:
            edges = column.edges
            odd = np.r_[edges, np.nextafter(edges, np.inf), np.nextafter(edges, -np.inf), np.inf, -np.inf]
        elif hasattr(column, "categories"):
            odd = np.array(["never seen", "?", column.categories[0].upper()], object)
        else:
            continue
        lots, cells = rng.random(len(frame)), frame[column.name].astype(odd.dtype)
        frame[column.name] = cells.mask(lots < 0.3, rng.choice(odd, len(frame))).mask(lots < 0.05)
    return frame


def assert_agrees(tree, frame):
    exported, frame = to_onnx(tree), made_awkward(frame, tree.schema)
    onnx.checker.check_model(exported, full_check=True)
    labels, probabilities = onnx_answers(exported.SerializeToString(), tree.schema, frame)
    np.testing.assert_allclose(probabilities, Predictor(tree).score(frame)[0], rtol=0, atol=1e-5)
    assert [*map(str, labels)] == [tree.schema.classes[place] for place in probabilities.argmax(axis=1)]


@pytest.mark.parametrize("learner", ["ensembles", "boost(rounds=8)", "cart(folds=0)", "forest(trees=3)"])
def test_onnxruntime_gives_the_same_probabilities(frame, trained, ensembles, learner):
    assert_agrees(ensembles if learner == "ensembles" else trained("--learner", learner), frame[:1500])


def test_onnxruntime_agrees_on_the_census(arbtree, data):
    frame = pandas.read_csv(data / "tables/adult.csv.gz", nrows=6000)
    frame[:4000].to_csv("adult.csv", index=False)
    assert arbtree("train", "adult.csv", "--learner", "boost(rounds=30)").output
    assert_agrees(load_tree(Path("model.arb")), frame[4000:])


@pytest.mark.parametrize(
    ("options", "part"),
    [
        (("--learner", "linear"), "'linear"),
        (("--learner", "cart(folds=0)", "--merge", "vote"), "'plurality'"),
        (("--learner", "select(keep=2) | id3"), "'select"),
    ],
)
def test_another_model_is_refused_by_name(trained, options, part):
    with pytest.raises(UserError, match=part):
        to_onnx(trained(*options))


def test_values_that_are_known_only_by_their_hashes_are_refused(ensembles):
    columns = list(ensembles.schema.columns)
    columns[3] = replace(columns[3], categories=tuple(map(str, range(MAX_CATEGORIES))))
    with pytest.raises(UserError, match=r"'shop' has .* hashes"):
        to_onnx(replace(ensembles, schema=replace(ensembles.schema, columns=tuple(columns))))


def test_the_command_replaces_only_its_own_output(arbtree):
    Path("table.csv").write_text("x,pet,y\n" + "1,cat,True\n2,dog,False\n" * 20)
    assert arbtree("train", "table.csv", "--learner", "id3").output
    assert "double inputs" in arbtree("export", "model.arb").output
    assert arbtree("export", "model.arb", "--json").json["inputs"] == {"x": "double", "pet": "string"}
    session = onnxruntime.InferenceSession("model.onnx")
    (labels,) = session.run(["label"], {"x": [[1.0], [2.0]], "pet": [["cat"], ["dog"]]})
    assert labels.tolist() == [True, False]
    assert json.loads(session.get_modelmeta().custom_metadata_map["classes"]) == [False, True]
    assert "--force" in arbtree("export", "model.arb", "-o", "table.csv").error


def test_a_column_with_an_outputs_name_is_refused(arbtree):
    Path("table.csv").write_text("label,y\n" + "1,a\n2,b\n" * 20)
    assert arbtree("train", "table.csv", "--label", "y", "--learner", "id3").output
    assert "'label' has the name of an output" in arbtree("export", "model.arb").error
    assert not Path("model.onnx").exists()
