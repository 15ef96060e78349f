import numpy as np
import pytest

from arbtree import codec
from arbtree.errors import UserError
from arbtree.learners.notation import parse_recipe
from tests.samples import noisy_rows


@pytest.mark.parametrize(
    ("gains", "table"),
    [("1:2:4", np.diag([1, 2, 4])), ("1:0:0.5/0:1:0/0:3:4", [[1, 0, 0.5], [0, 1, 0], [0, 3, 4]])],
)
def test_probabilities_are_raised_to_a_power_and_become_shares_of_the_expected_gain(gains, table):
    rows, recipe = noisy_rows(200), parse_recipe(f'adjust(learner=bayes, sharpness=0.5, gains="{gains}")')
    plain, model = (
        recipe.learner.fit(rows, 0).probabilities(rows),
        codec.decode(codec.encode(recipe.fit(rows, 0))),
    )
    model.check(rows.layout)
    expected = plain**0.5 @ table
    for shares in model.probabilities(rows), recipe.answers(plain):
        np.testing.assert_allclose(shares, expected / expected.sum(axis=1, keepdims=True), atol=1e-3)


@pytest.mark.parametrize("settings", ["", 'gains="1:x"', 'gains="0:0:0"', 'gains="1:2"', "gains=3"])
def test_gains_that_do_not_suit_the_classes_are_refused(settings):
    with pytest.raises(UserError, match="adjust"):
        parse_recipe(f"adjust({settings and 'learner=bayes, '}{settings})").fit(noisy_rows(50), 0)
