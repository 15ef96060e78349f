import lightgbm
import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from scipy.special import softmax
from sklearn.metrics import log_loss

from arbtree.learners.boost.model import BoostedTrees
from arbtree.learners.boost.recipe import Boost
from tests.samples import any_rows, codes_of, noisy_rows, rows_of


def leaves_of(model, tree, rows):
    first, leaves = model.starts[tree], np.zeros(len(rows), int)
    for split in range(first, model.starts[tree + 1]):
        values = rows.packed[:, rows.layout.packing.byte[model.attribute[split]]]
        member = model.members[split, values % 16 + values // 128 * 16] >> values // 16 % 8 & 1
        leaves[(leaves == model.leaf[split]) & (member == 1)] = split - first + 1
    return leaves


@given(any_rows(most=600))
def test_scoring_by_tiles_equals_following_each_split(rows):
    model = Boost(rounds=3, min_leaf=2, leaves=40).fit(rows, 0)
    scores = np.tile(model.priors.astype(float), (len(rows), 1))
    for tree, output in enumerate(model.outputs):
        scores[:, output] += model.leaf_values[model.starts[tree] + tree + leaves_of(model, tree, rows)]
    np.testing.assert_allclose(model.probabilities(rows), softmax(scores, axis=1), atol=1e-5)


@pytest.mark.parametrize("classes", [2, 3])
def test_without_sampling_it_grows_the_trees_of_lightgbm(classes):
    sample = noisy_rows(3000, classes)
    codes = codes_of(sample)
    codes[::9, 5] = 0
    rows = rows_of(codes, sample.labels, ordered=[True] * 7)
    settings = {"num_leaves": 6, "reg_lambda": 0, "min_data_in_bin": 1, "n_jobs": 1, "verbose": -1}
    peer = lightgbm.LGBMClassifier(n_estimators=4, **settings).fit(rows.numbers, rows.labels)
    rate = 0.1 if classes == 2 else 0.1 * (classes - 1) / classes  # LightGBM shortens a softmax's steps
    model = Boost(rounds=4, leaves=6, l2=0, sampling=0, rate=rate).fit(rows, 0)
    np.testing.assert_allclose(model.probabilities(rows), peer.predict_proba(rows.numbers), atol=1e-3)


@pytest.mark.parametrize("size", [5, 30])
def test_one_split_takes_any_subset_of_categories(size):
    codes = np.arange(1200) % (size - 1) + 1
    rows = rows_of(codes[:, None], codes % 3 == 1)
    assert (Boost(rounds=1, leaves=2, rate=1).fit(rows, 0).classify(rows) == rows.labels).all()


def test_sampling_costs_no_quality_and_a_rare_class_stays_calibrated():
    learned, tested = (noisy_rows(60_000, classes=100, seed=seed) for seed in (0, 1))
    learned, tested = (
        rows_of(codes_of(rows), rows.labels == 99, ordered=rows.layout.ordered) for rows in (learned, tested)
    )
    sampled, whole = (recipe.fit(learned, 0).probabilities(tested) for recipe in (Boost(), Boost(sampling=0)))
    assert log_loss(tested.labels, sampled) < 1.02 * log_loss(tested.labels, whole)
    assert sampled[:, 1].mean() == pytest.approx(0.01, rel=0.15)


def test_given_rounds_are_all_made_and_otherwise_noise_stops_it():
    rows = noisy_rows(2000, classes=2, noise=1e6)
    assert len(Boost(rounds=70).fit(rows, 0).outputs) == 70
    assert Boost().fit(rows, 0).rounds < 20


def test_a_class_that_was_sampled_and_weighted_up_stays_calibrated():
    rows, tested = (noisy_rows(40_000, classes=20, seed=seed) for seed in (0, 1))
    rare = rows_of(codes_of(rows), rows.labels == 19, rows.layout.sizes, rows.layout.ordered)
    thinned = rare.weighted(np.where(rare.labels == 1, 1.0, 10.0))[(rare.labels == 1) | (rare.ids % 10 == 0)]
    asked = rows_of(codes_of(tested), tested.labels == 19, rows.layout.sizes, rows.layout.ordered)
    assert Boost().fit(thinned, 0).probabilities(asked)[:, 1].mean() == pytest.approx(0.05, rel=0.12)


def test_a_few_nearly_weightless_rows_change_next_to_nothing():
    rows = noisy_rows(3000, classes=2)
    light = rows.weighted(np.where((rows.labels == 0) & (rows.ids % 20 == 0), 1e-6, 1))
    assert Boost().fit(light, 0).probabilities(rows)[:, 1].mean() == pytest.approx(0.5, abs=0.03)


def test_a_sample_that_is_held_to_its_bound_still_aims_at_the_same_probabilities(monkeypatch):
    rows = noisy_rows(40_000)
    whole = Boost(rounds=20, rate=0.06).fit(rows, 0).probabilities(rows)
    monkeypatch.setattr("arbtree.learners.boost.styles._MOST_SAMPLE", 5000)
    assert 0 < abs(Boost(rounds=20, rate=0.06).fit(rows, 0).probabilities(rows) - whole).mean() < 0.02


@given(any_rows(most=300), st.integers(1, 20))
def test_a_tree_of_coarse_bins_routes_its_rows_as_it_did_while_it_grew(rows, bins):
    rows = rows.weighted(np.ones(len(rows)))
    model = Boost(rounds=1, bins=bins, min_leaf=1, sampling=0, rate=1, l2=0).fit(rows, 0)
    shares = softmax(model.priors)
    for tree, output in enumerate(model.outputs):
        leaves = leaves_of(model, tree, rows)
        covers = model.covers[model.starts[tree] + tree :][: leaves.max() + 1]
        expected = np.bincount(leaves) * shares[output] * (1 - shares[output])
        np.testing.assert_allclose(covers, expected, atol=1e-3, rtol=1e-3)


def test_random_cuts_find_a_sharp_threshold_in_time():
    codes = np.arange(5100) % 255 + 1
    rows = rows_of(codes[:, None], codes > 101, ordered=[True])
    assert (Boost(rounds=1, bins=16).fit(rows, 0).classify(rows) != rows.labels).any()
    assert (Boost(rounds=400, bins=16).fit(rows, 0).classify(rows) == rows.labels).all()


def test_a_split_chooses_among_its_share_of_the_columns():
    codes = np.random.default_rng(0).integers(1, 9, (2000, 10))
    rows = rows_of(codes, codes[:, 3] > 4, ordered=[True] * 10)
    firsts = [Boost(rounds=1, leaves=2, columns=0.3).fit(rows, seed).attribute for seed in range(100)]
    assert 15 < np.count_nonzero(np.concatenate(firsts) == 3) < 45
    assert set(Boost(rounds=5, leaves=2).fit(rows, 0).attribute) == {3}


def test_two_columns_that_act_only_together_are_found_among_many():
    codes = np.random.default_rng(0).integers(1, 30, (3000, 400))
    rows = rows_of(codes, (codes[:, 17] > 10) ^ (codes[:, 333] > 10), ordered=[True] * 400)
    assert (Boost(folds=1).fit(rows[:2000], 0).classify(rows[2000:]) == rows.labels[2000:]).all()


def test_the_mean_of_fold_models_beats_one_model():
    rows, tested = noisy_rows(600), noisy_rows(5000, seed=1)
    mean, one = (recipe.fit(rows, 0).probabilities(tested) for recipe in (Boost(), Boost(folds=1)))
    assert log_loss(tested.labels, mean) < log_loss(tested.labels, one)


def test_the_mean_of_models_has_the_mean_of_their_scores():
    rows = noisy_rows(500)
    one, other = (Boost(rounds=rounds).fit(rows[first::2], 0) for first, rounds in ((0, 3), (1, 5)))
    (mean := BoostedTrees.mean([(one, 1), (other, 3)])).check(rows.layout)
    scores = (np.log(one.probabilities(rows)) + 3 * np.log(other.probabilities(rows))) / 4
    np.testing.assert_allclose(mean.probabilities(rows), softmax(scores, axis=1), atol=1e-5)
