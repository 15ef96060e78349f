import dataclasses

import numpy as np
import pytest
from hypothesis import given, settings

from arbtree import codec
from arbtree.errors import DamagedError
from arbtree.learners.notation import parse_recipe
from tests.samples import any_rows, noisy_rows, rows_of

RECIPES = ["id3", "cart", "bayes", "wpebls", "boost"]
RECIPES += ["standardize | select(keep=3) | bayes", "weighted_vote(id3, bayes)"]

pytestmark = [pytest.mark.parametrize("recipe", [*map(parse_recipe, RECIPES)], ids=RECIPES)]


@pytest.mark.filterwarnings("error")
@settings(max_examples=25)
@given(rows=any_rows())
def test_any_rows_give_a_sound_model_that_survives_the_codec(recipe, rows):
    model = codec.decode(codec.encode(recipe.fit(rows, 0)))
    model.check(rows.space)
    shares = model.probabilities(rows)
    assert shares.shape == (len(rows), rows.space.classes) and shares.min() >= 0
    np.testing.assert_allclose(shares.sum(axis=1), 1, rtol=1e-4)
    assert set(model.classify(rows)) <= set(rows.labels)
    np.testing.assert_array_equal(model.probabilities(rows[-1:]), shares[-1:])
    assert model.probabilities(rows[:0]).shape == (0, rows.space.classes)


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


def test_a_model_with_an_index_out_of_range_or_a_short_array_is_refused(recipe):
    rows = noisy_rows(400)
    model = recipe.fit(rows, 0)
    for name, array in vars(model).items():
        if isinstance(array, np.ndarray):
            wild = [np.full_like(array, value) for value in (-1, 10**6) if array.dtype == np.int32]
            for damaged in (array[:-1], *wild):
                with pytest.raises(DamagedError):
                    dataclasses.replace(model, **{name: damaged}).check(rows.space)
