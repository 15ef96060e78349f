import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

import arbtree
from arbtree.errors import UserError


def table(seed, count=600):
    """The label goes up and down with both numbers."""
    rng = np.random.default_rng(seed)
    a, b = rng.normal(size=(2, count))
    columns = {"kind": rng.choice(["p", "q", "r"], count), "a": a, "b, c": b}
    return columns, (np.sin(3 * a) + a / 2 - b * (a + 1) + rng.normal(size=count) > 0).astype(int)


def steps_along(model, name, seed):
    """[row, step] changes of the last class's probability, as one column rises."""
    columns, grid = table(seed + 1, 40)[0], np.linspace(-3, 3, 60)
    asked = {key: cells.repeat(len(grid)) for key, cells in columns.items()} | {name: np.tile(grid, 40)}
    return np.diff(model.predict_proba(asked)[:, 1].reshape(40, -1))


@settings(max_examples=4)
@given(st.integers(0, 99), st.sampled_from(["", "rounds=40, min_leaf=2,"]))
def test_the_probability_never_goes_against_a_constraint(seed, others):
    model = arbtree.Classifier(f"boost({others} increasing=A, decreasing='b, c')").fit(*table(seed))
    up, down = steps_along(model, "a", seed), steps_along(model, "b, c", seed)
    assert up.min() >= -1e-6 and up.max() > 0.01 and down.max() <= 1e-6 and down.min() < -0.01
    assert steps_along(arbtree.Classifier(f"boost({others})").fit(*table(seed)), "a", seed).min() < -0.01


@pytest.mark.parametrize(
    ("learner", "message"),
    [
        ("boost(increasing='a, kind')", "'kind' is no number column"),
        ("boost(increasing=a, decreasing=a)", "both"),
        ("boost(increasing=3)", "a text in quotes"),
        ("pca | boost(increasing=a)", "stand alone"),
    ],
)
def test_a_constraint_that_cannot_be_kept_is_refused(learner, message):
    with pytest.raises(UserError, match=message):
        arbtree.Classifier(learner).fit(*table(0))


def test_constraints_need_two_classes():
    with pytest.raises(UserError, match="two classes"):
        arbtree.Classifier("boost(increasing=a)").fit(table(0)[0], np.arange(600) % 3)
