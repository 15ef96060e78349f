"""The split search weighs evidence fairly, between rare values and between many."""

import numpy as np
import pytest

from arbtree.learners.notation import parse_recipe
from tests.samples import rows_of


@pytest.mark.parametrize("recipe", ["boost", "boost(min_leaf=20)", "cart", "forest(trees=10)"])
def test_a_flag_that_is_the_label_is_learned_however_rare(recipe):
    flags = np.arange(50_000) % 1000 == 0
    rows = rows_of(1 + flags[:, None], flags, ordered=[True])
    np.testing.assert_array_equal(parse_recipe(recipe).fit(rows, 0).classify(rows), flags)


def test_a_leaf_is_no_smaller_than_the_user_allows():
    flags = np.arange(5000) % 100 == 0
    rows = rows_of(1 + flags[:, None], flags, ordered=[True])
    assert not parse_recipe("boost(min_leaf=200)").fit(rows, 0).classify(rows).any()


def with_codes(count, seed, values):
    """Two numbers that decide, and a code that means nothing."""
    rng = np.random.default_rng(seed)
    codes = rng.integers(1, 200, (count, 3))
    labels = codes[:, 0] + codes[:, 1] + 20 * rng.logistic(size=count) > 200
    codes[:, 2] = rng.integers(1, values + 1, count)
    return rows_of(codes, labels, [200, 200, values + 1], [True, True, False])


@pytest.mark.parametrize("recipe", ["boost", "cart", "forest(trees=30)", "ssv"])
def test_meaningless_codes_cost_under_a_point(recipe):
    def accuracy(values, seed):
        tested = with_codes(5000, 100, values)
        model = parse_recipe(recipe).fit(with_codes(900, seed, values), 0)
        return np.mean(model.classify(tested) == tested.labels)

    assert np.mean([accuracy(1, seed) - accuracy(250, seed) for seed in range(8)]) < 0.01


@pytest.mark.parametrize("recipe", ["boost", "cart"])
def test_one_decisive_category_is_found_among_many_that_mean_nothing(recipe):
    rng = np.random.default_rng(0)
    codes = np.r_[np.full(60, 1), rng.integers(2, 250, 20_000)]
    rows = rows_of(codes[:, None], (codes == 1) | (rng.random(len(codes)) < 0.2))
    np.testing.assert_array_equal(parse_recipe(recipe).fit(rows, 0).classify(rows), codes == 1)


def test_a_modest_flag_beats_the_best_subset_of_meaningless_codes():
    """Uncharged, the subset would gain about 0.64 for each of its 250 codes, and the flag gains about 50."""
    rng = np.random.default_rng(0)
    codes = np.c_[rng.integers(1, 251, 2000), rng.integers(1, 3, 2000)]
    rows = rows_of(codes, rng.random(2000) < np.where(codes[:, 1] == 1, 0.42, 0.58), [251, 3])
    assert parse_recipe("boost(rounds=1, leaves=2)").fit(rows, 0).attribute.tolist() == [1]
