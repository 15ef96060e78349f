import numpy as np
from hypothesis import given
from sklearn.naive_bayes import CategoricalNB

from arbtree.learners.bayes import Bayes
from arbtree.learners.numerics.counting import class_counts, pool_bins
from tests.samples import any_rows, codes_of, noisy_rows, rows_of


def test_on_evenly_spread_values_it_is_add_one_smoothing():
    rng = np.random.default_rng(0)
    codes = np.column_stack([rng.permutation(np.arange(200) % 4) for _ in range(7)])
    labels = (codes[:, 0] + rng.integers(0, 2, 200)) % 3
    rows = rows_of(codes + 1, labels)
    expected = CategoricalNB(alpha=1).fit(codes, labels).predict_proba(codes)
    np.testing.assert_allclose(Bayes(smoothing=4).fit(rows, 0).probabilities(rows), expected, atol=1e-5)


def test_an_unknown_value_leaves_the_prior():
    model = Bayes().fit(rows_of([[1], [1], [0], [2]], [0, 0, 0, 1]), 0)
    unknown = rows_of([[0]], [0], sizes=[3], classes=2)
    np.testing.assert_allclose(model.probabilities(unknown), [[0.75, 0.25]], rtol=1e-5)


def test_the_bins_of_a_number_are_pooled_into_runs_of_equal_weight():
    rows = noisy_rows(4000)
    pool, counts = pool_bins(rows.layout, class_counts(rows), 4)
    pools = np.unique(pool[rows.layout.packing.first_bin[6] + codes_of(rows)[:, 6]])
    np.testing.assert_allclose(counts[pools].sum(axis=1), [1000] * 4, atol=30)


@given(any_rows())
def test_no_pool_of_a_number_is_empty_and_none_spans_two_categories(rows):
    pool, counts = pool_bins(rows.layout, class_counts(rows), 5)
    for ordered, pools in zip(
        rows.layout.ordered, np.split(pool, rows.layout.packing.first_bin[1:-1]), strict=True
    ):
        weights = counts[np.unique(pools[1:])].sum(axis=1)
        assert (len(weights) <= 1 or weights.all()) if ordered else len(set(pools)) == len(pools)
