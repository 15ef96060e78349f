import copy
import subprocess
import sys
from pathlib import Path

import numpy as np
import pandas
import polars
import pyarrow as pa
import pytest
from scipy import sparse
from sklearn.base import clone
from sklearn.calibration import CalibratedClassifierCV
from sklearn.inspection import permutation_importance
from sklearn.model_selection import GridSearchCV
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import StandardScaler
from sklearn.utils.estimator_checks import check_estimator

from arbtree import Classifier, UserError, load

QUICK = "boost(rounds=10)"


@pytest.fixture(scope="module")
def table():
    rng = np.random.default_rng(0)
    dose, noise, pet = rng.normal(size=600), rng.normal(size=600), rng.choice(["cat", "dog", "emu"], 600)
    features = {"dose": np.where(noise > 1.5, np.nan, dose), "noise": noise, "pet": pet}
    outcome = np.where(dose + 2 * (pet == "dog") + rng.logistic(size=600) / 3 > 1, "Well", "ill")
    return pandas.DataFrame(
        {**features, "w": rng.integers(3, size=600) / 2, "ward": np.arange(600) % 40, "outcome": outcome}
    )


@pytest.fixture(scope="module")
def rows(table):
    return table[["dose", "noise", "pet"]], table["outcome"]


def saved(model):
    model.save("python.arb")
    return Path("python.arb").read_bytes()


@pytest.mark.filterwarnings("ignore")
def test_it_passes_scikit_learns_checks():
    reason = "a weight is not a number of copies: leaves' sizes and hold-outs count rows"
    unmet = {f"check_sample_weight_equivalence_on_{kind}_data": reason for kind in ("dense", "sparse")}
    results = check_estimator(Classifier(QUICK), expected_failed_checks=unmet, on_fail=None)
    assert len(results) > 50
    assert {each["check_name"]: each["exception"] for each in results if each["status"] == "failed"} == {}


@pytest.mark.parametrize(
    "form", [pandas.DataFrame, pa.table, polars.from_pandas, lambda frame: frame.to_dict("list")]
)
def test_a_frame_gives_the_bytes_that_train_gives(arbtree, rows, form):
    X, y = rows
    X.assign(outcome=y).to_parquet("table.parquet")
    assert arbtree("train", "table.parquet", "--learner", QUICK).output
    assert saved(Classifier(QUICK).fit(form(X), y)) == Path("model.arb").read_bytes()


def test_feature_importances_are_those_of_explain_in_the_order_of_the_features(arbtree, rows):
    X, y = rows
    with pytest.warns(UserWarning, match="ids"):
        model = Classifier(QUICK).fit(X.assign(case_id=np.arange(len(X)) * 3).iloc[:, ::-1], y)
    model.save("model.arb")
    shares = {
        each["name"]: each["importance"] for each in arbtree("explain", "model.arb", "--json").json["columns"]
    }
    assert model.feature_importances_.tolist() == [0, shares["pet"], shares["noise"], shares["dose"]]
    assert not hasattr(Classifier("bayes").fit(X, y), "feature_importances_")


def test_slips_in_a_notebook_get_a_remedy_in_python(rows):
    X, y = rows
    with pytest.warns(UserWarning, match="drop it from X"):
        Classifier(QUICK).fit(X.assign(outcome=y), y)
    with pytest.raises(ValueError, match=r"frame\.pop"):
        Classifier(QUICK).fit(X, "outcome")
    with pytest.raises(ValueError, match=r"pandas\.to_numeric"):
        Classifier(QUICK).fit(X.assign(noise=["unknown", *X.noise[1:]]), y)


def test_weights_groups_and_a_whole_tree_give_the_bytes_that_train_gives(arbtree, table, rows):
    table[["dose", "noise", "pet", "outcome", "w", "ward"]].to_parquet("table.parquet")
    options = "--label outcome --weight w --group ward --learner cart --merge different --shards 4 --seed 7"
    assert arbtree("train", "table.parquet", *options.split()).output
    model = Classifier("cart", "different", shards=4, random_state=7, n_jobs=1)
    assert saved(model.fit(*rows, table["w"], table["ward"])) == Path("model.arb").read_bytes()


@pytest.mark.parametrize(("class_weight", "option"), [("balanced", "balanced"), ({"ill": 3}, "ill=3")])
def test_validation_rows_and_class_weights_give_the_bytes_that_train_gives(
    arbtree, rows, class_weight, option
):
    X, y = rows
    X.assign(outcome=y)[:400].to_parquet("early.parquet")
    X.assign(outcome=y)[400:].to_parquet("late.parquet")
    assert arbtree("train", "early.parquet", "--validation", "late.parquet", "--class-weight", option).output
    model = Classifier(class_weight=class_weight).fit(X[:400], y[:400], validation=(X[400:], [*y[400:]]))
    assert saved(model) == Path("model.arb").read_bytes()


def test_validation_rows_that_do_not_suit_are_refused(rows):
    X, y = rows
    for validation, message in [
        ([(X, y)], "one tuple"),
        ((X, y + "!"), "no row with a label"),
        ((X[["dose"]], y), "validation lacks the columns"),
        ((np.zeros((600, 2)), y), "has 2 features"),
    ]:
        with pytest.raises(UserError, match=message):
            Classifier().fit(X, y, validation=validation)


def test_threads_change_neither_the_model_nor_its_answers(arbtree, rows, monkeypatch):
    monkeypatch.setattr("arbtree.api.core_share", lambda: 2)
    monkeypatch.setattr("arbtree.training.frames._WORKER_CELLS", 1000)
    monkeypatch.setattr("arbtree.training.job._THREADED_ROWS", 1)
    monkeypatch.setattr("arbtree.serving.pieces._MOST_ROWS", 100)
    one, two = (Classifier(QUICK, n_jobs=jobs).fit(*rows) for jobs in (1, 2))
    assert saved(one) == saved(two)
    assert one.predict_proba(rows[0]).tolist() == two.predict_proba(rows[0]).tolist()


def test_a_sparse_matrix_is_its_dense_array(rows, monkeypatch):
    monkeypatch.setattr("arbtree.data.tables.readers.frames.SPARSE_BLOCK_ROWS", 250)
    X, y = rows[0][["dose", "noise"]].clip(0).to_numpy(), rows[1]
    expected = Classifier(QUICK).fit(X, y).predict_proba(X).tolist()
    assert (
        Classifier(QUICK).fit(sparse.csc_array(X), y).predict_proba(sparse.coo_array(X)).tolist() == expected
    )


def test_a_wide_sparse_matrix_keeps_its_order_though_bundling_changes_that_of_the_attributes(monkeypatch):
    monkeypatch.setattr("arbtree.data.tables.readers.gathering.FEW_FEATURES", 10)
    words = np.random.default_rng(0).integers(60, size=2000)
    X, y = sparse.csr_array(np.eye(60)[words]), words % 3 == 0
    model = Classifier("id3").fit(X, y)
    assert model.columns == tuple(f"x{word}" for word in range(60))
    assert model.score(X, y) == 1


def test_classes_are_sorted_as_scikit_learn_expects_also_after_saving(arbtree, rows):
    X, y = rows
    fitted = Classifier(QUICK).fit(X, y)
    fitted.save("model.arb")
    for model in (fitted, load("model.arb"), copy.deepcopy(fitted)):
        assert model.classes_.tolist() == sorted(set(y)) == ["Well", "ill"]
        assert ((model.predict_proba(X)[:, 0] > 0.5) == (y == "Well")).mean() == model.score(X, y) > 0.85
    assert clone(load("model.arb")).get_params() == fitted.get_params()


@pytest.mark.filterwarnings("error")
def test_scikit_learns_tools_work(rows):
    X, y = rows
    grid = {"learner": ["boost(rounds=1)", QUICK]}
    search = GridSearchCV(Classifier(), grid, scoring="neg_log_loss", cv=2).fit(X, y)
    assert search.best_params_ == {"learner": QUICK}
    assert CalibratedClassifierCV(Classifier(QUICK), cv=2).fit(X, y).score(X, y) > 0.85
    importances = permutation_importance(search.best_estimator_, X, y, n_repeats=1, random_state=0)
    assert X.columns[importances.importances_mean.argmin()] == "noise"
    numbers = X[["dose", "noise"]]
    assert make_pipeline(StandardScaler(), Classifier(QUICK)).fit(numbers, y).score(numbers, y) > 0.7


def test_an_id_is_left_out_with_a_warning_and_arrays_may_still_hold_it(arbtree, rows):
    X, y = rows[0].assign(patient_id=np.arange(600)), rows[1]
    with pytest.warns(UserWarning, match="'patient_id'"):
        model = Classifier(QUICK).fit(X, y)
    assert (model.columns, model.n_features_in_) == (("dose", "noise", "pet"), 4)
    assert model.predict(X.to_numpy()).tolist() == model.predict(rows[0]).tolist()


def test_a_column_of_pandas_categories_is_categorical_even_if_they_are_numbers(rows):
    X = pandas.DataFrame({"code": pandas.Categorical(np.arange(600) % 30)})
    with pytest.warns(UserWarning, match="new to the model"):
        Classifier(QUICK).fit(X, rows[1]).predict({"code": 31})


@pytest.mark.parametrize(
    ("parameters", "message"),
    [
        ({"learner": "bost"}, "boost"),
        ({"learner": 3}, "recipe"),
        ({"merge": "mean"}, "soft-vote"),
        ({"shards": 0}, "shards"),
        ({"class_weight": {"ill": 0}}, "class_weight"),
        ({"class_weight": {"sick": 2}}, "class_weight"),
        ({"class_weight": "even"}, "class_weight"),
        ({"n_jobs": 0}, "n_jobs"),
        ({"random_state": -1}, "random_state"),
    ],
)
def test_a_bad_parameter_is_named(rows, parameters, message):
    with pytest.raises(ValueError, match=message):
        Classifier(**parameters).fit(*rows)


def test_missing_labels_and_repeated_names_are_refused(rows):
    X, y = rows
    with pytest.raises(UserError, match="NaN or None in 1 rows"):
        Classifier().fit(X, y.mask(y.index == 0))
    with pytest.raises(UserError, match="two columns"):
        Classifier().fit(X[["dose", "dose"]], y)


def test_saving_spares_a_file_that_is_no_model(arbtree, rows):
    Path("notes.txt").write_text("mine")
    with pytest.raises(UserError, match="is not a model"):
        Classifier(QUICK).fit(*rows).save("notes.txt")


def test_importing_the_package_loads_no_library():
    code = "import sys, arbtree; assert not {'sklearn', 'numpy', 'numba'} & set(sys.modules)"
    subprocess.run([sys.executable, "-c", code], check=True)
