from pathlib import Path

import pytest

from tests.cluster.faults import write_table


@pytest.mark.parametrize(
    ("command", "options", "words"),
    [
        ("train", ("--arbiter", 'sklearn("sklearn.tree.DecisionTreeClassifier", max_depth=-1)'), "max_depth"),
        ("train", ("--learner", "mix(bayes, composition | bayes)"), "composition needs"),
        ("cv", ("--learner", "composition | bayes"), "composition needs"),
    ],
)
def test_a_later_recipe_that_cannot_be_fitted_is_refused_with_nothing_saved(arbtree, command, options, words):
    result = arbtree(
        command, write_table("table.csv"), "--merge", "different", "--learner", "bayes", *options
    )
    assert words in result.error and result.stdout == ""
    assert [path.name for path in Path().iterdir()] == ["table.csv"]
