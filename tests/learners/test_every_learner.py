import dataclasses

import numpy as np
import pytest
from hypothesis import given, settings

from arbtree import codec
from arbtree.errors import DamagedError
from arbtree.learners.notation import parse_recipe
from tests.samples import any_rows, noisy_rows, rows_of, with_extremes

RECIPES = ["id3", "cart", "bayes", "wpebls", "boost"]
RECIPES += ["ssv", "forest(trees=10)", "forest(trees=10, cuts=random)", "linear", "fsm"]
RECIPES += [
    "mlp(units=64, epochs=20)",
    "adjust(learner=stack(id3, bayes, final=bayes, inputs=all), sharpness=1.5)",
]
RECIPES += ["standardize | svm", "standardize | svm(kernel=linear)", "standardize | knn(k=25)"]
RECIPES += [
    "select(keep=2) | knn(distance=manhattan, weights=distance)",
    "knn(k=25, distance=value_difference)",
]
RECIPES += ["standardize | select(keep=3) | bayes", "weighted_vote(id3, bayes)"]
RECIPES += ["competence(cart, bayes)", "stack(id3, bayes)", "stack(id3, bayes, final=linear)"]
RECIPES += ['sklearn("sklearn.tree.DecisionTreeClassifier", min_samples_leaf=5)']
RECIPES += ["one_hot | pca(keep=40) | linear", "class_shares | cart", "discretize(by=ssv) | bayes"]
OF_ANY_LENGTH = ("flagged", "present", "kept")  # lists of places, any of which may be left out

pytestmark = [pytest.mark.parametrize("recipe", [*map(parse_recipe, RECIPES)], ids=RECIPES)]


@pytest.mark.filterwarnings("error")
@settings(max_examples=25)
@given(rows=any_rows().map(with_extremes))
def test_any_rows_give_a_sound_model_that_survives_the_codec(recipe, rows):
    model = codec.decode(codec.encode(recipe.fit(rows, 0)))
    model.check(rows.layout)
    shares = model.probabilities(rows)
    assert shares.shape == (len(rows), rows.layout.classes) and shares.min() >= 0
    np.testing.assert_allclose(shares.sum(axis=1), 1, rtol=1e-4)
    assert set(model.classify(rows)) <= set(rows.labels)
    np.testing.assert_array_equal(model.probabilities(rows[-1:]), shares[-1:])
    assert model.probabilities(rows[:0]).shape == (0, rows.layout.classes)


def test_it_learns(recipe):
    tested = noisy_rows(1000, seed=1, noise=0.1)
    assert (recipe.fit(noisy_rows(1000, noise=0.1), 0).classify(tested) == tested.labels).mean() > 0.8


def test_heavy_rows_outvote_many_light_ones(recipe):
    labels = np.arange(600) % 3 == 0
    rows = rows_of(np.ones((600, 1)), labels, weights=np.where(labels, 10, 1))
    assert recipe.fit(rows, 0).classify(rows).all()


def test_the_scale_of_the_weights_does_not_matter(recipe):
    rows = noisy_rows(400)
    weights = np.random.default_rng(0).integers(1, 4, 400)
    small, large = (recipe.fit(rows.weighted(weights * scale), 0) for scale in (2.0**-20, 2.0**20))
    np.testing.assert_array_equal(small.probabilities(rows), large.probabilities(rows))


@pytest.mark.filterwarnings("error")
def test_classes_whose_weights_lie_very_far_apart_give_a_sound_model(recipe):
    rows = noisy_rows(100, classes=2)
    model = recipe.fit(rows.weighted(np.where(rows.labels, 1e30, 1e-30)), 0)
    model.check(rows.layout)
    np.testing.assert_allclose(model.probabilities(rows).sum(axis=1), 1, rtol=1e-4)


def damaged(value, name=""):
    """Copies of a stored value, each with one array too long, too short or out of range."""
    if isinstance(value, np.ndarray):
        yield from [np.concatenate([value, value[-1:]])] if value.size else []
        yield from [value[:-1]] if value.size and name not in OF_ANY_LENGTH else []
        yield from (
            np.full_like(value, wild) for wild in (-1, 10**6) if value.size and value.dtype == np.int32
        )
    elif isinstance(value, tuple) and value:
        yield from ((*value[:-1], part) for part in damaged(value[-1]))
    elif dataclasses.is_dataclass(value):
        # Any list of edges or losses is sound, and so are a plug-in's bytes until they are trusted.
        for name in {field.name for field in dataclasses.fields(value)} - {"edges", "curve", "archive"}:
            yield from (
                dataclasses.replace(value, **{name: part}) for part in damaged(getattr(value, name), name)
            )


def test_a_model_with_an_index_out_of_range_or_an_array_of_the_wrong_length_is_refused(recipe):
    rows = noisy_rows(400)
    for model in damaged(recipe.fit(rows, 0)):
        with pytest.raises(DamagedError):
            model.check(rows.layout)
