import sys

import lightgbm
import numpy as np
import pytest

from arbtree import codec
from arbtree.errors import UserError
from arbtree.learners.notation import parse_recipe
from tests.samples import noisy_rows, rows_of

NEIGHBOURS = 'sklearn("sklearn.neighbors.KNeighborsClassifier")'


@pytest.fixture
def table(tmp_path):
    lines = [f"{index % 97},{'abc'[index % 3]},{'yes' if index % 97 > 40 else 'no'}" for index in range(400)]
    (tmp_path / "table.csv").write_text("\n".join(["size,kind,class", *lines]))
    return "table.csv"


def test_a_stored_lightgbm_gives_lightgbms_own_probabilities(capfd):
    sample = noisy_rows(500)
    rows = rows_of(sample.numbers, sample.labels * 2, ordered=[True] * 2)
    model = parse_recipe('sklearn("lightgbm.LGBMClassifier", n_estimators=5)').fit(rows, 0)
    assert capfd.readouterr() == ("", "")
    peer = lightgbm.LGBMClassifier(n_estimators=5, verbose=-1, n_jobs=1).fit(rows.numbers, rows.labels)
    shares = codec.decode(codec.encode(model)).probabilities(rows)
    np.testing.assert_allclose(shares[:, ::2], peer.predict_proba(rows.numbers), atol=1e-6)


def test_settings_may_be_words_lists_and_other_plug_ins():
    inner = 'sklearn("sklearn.svm.SVC", kernel="linear")'
    text = f'sklearn("sklearn.ensemble.VotingClassifier", estimators=[["a", {inner}]], weights=None)'
    recipe, rows = parse_recipe(text.replace('"linear"', "linear")), noisy_rows(60, noise=0)
    assert str(recipe) == text and (recipe.fit(rows, 0).classify(rows) == rows.labels).mean() > 0.9


def test_a_class_that_takes_no_weights_gets_rows_drawn_by_weight():
    rows = rows_of(np.arange(1, 201)[:, None], np.arange(200) % 2, ordered=[True], weights=[1, 30] * 100)
    assert parse_recipe(NEIGHBOURS).fit(rows, 0).classify(rows).all()


def test_rows_too_few_for_the_class_give_their_own_shares():
    rows = rows_of([[1], [2], [3], [4]], [0, 1, 1, 1])
    assert parse_recipe(NEIGHBOURS).fit(rows, 0).probabilities(rows[:1]).tolist() == [[0.25, 0.75]]


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ("sklearn", "full name in quotes"),
        ('sklearn("sklearn.tree.Tree")', "Cannot import"),
        ('sklearn("math.sqrt")', "no class with fit and predict"),
        ('sklearn("sklearn.linear_model.Ridge")', "no classifier"),
        ('sklearn("sklearn.svm.SVC", cost=1)', "unexpected keyword argument 'cost'"),
        ('sklearn("sklearn.svm.SVC", C=-1)', "'C' parameter"),
    ],
)
def test_a_bad_plug_in_is_refused_with_its_cause(text, message):
    with pytest.raises(UserError, match=message):
        parse_recipe(text).fit(noisy_rows(10), 0)


def test_nothing_that_a_model_names_is_imported_without_trust(arbtree, table, tmp_path, monkeypatch):
    (tmp_path / "own_learner.py").write_text(
        "from sklearn.naive_bayes import GaussianNB\nclass Own(GaussianNB): pass"
    )
    monkeypatch.syspath_prepend(tmp_path)
    assert arbtree("train", table, "--learner", 'vote(bayes, rescale | sklearn("own_learner.Own"))').output
    del sys.modules["own_learner"]
    assert "own_learner.Own" in arbtree("show", "model.arb").output
    for command in ("predict", "evaluate"):
        assert "add --trust" in arbtree(command, "model.arb", table).error
    assert "own_learner" not in sys.modules
    assert arbtree("evaluate", "model.arb", table, "--trust", "--json").json["accuracy"] > 0.9


def test_the_ranks_of_a_run_trust_each_other(arbtree, mpirun, table):
    training = "train", table, "--shards", 4, "--merge", "different", "--learner", NEIGHBOURS
    assert mpirun(2, *training).output and arbtree(*training, "-o", "alone.arb").output
    together, alone = (
        arbtree("predict", model, table, "--trust").output for model in ("model.arb", "alone.arb")
    )
    assert together == alone
