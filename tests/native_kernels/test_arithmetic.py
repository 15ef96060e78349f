import numpy as np
from hypothesis import given
from scipy import special, stats

from arbtree.data.seeds import derive_seed, uniform_hashes
from arbtree.learners.numerics.counting import class_counts
from arbtree.learners.numerics.scores import logs, softmax
from native_kernels.tables import sum_rows
from tests.samples import any_rows, codes_of


def test_softmax_and_log_agree_with_the_system_library():
    scores = np.random.default_rng(0).normal(0, 6, (500, 5)).astype(np.float32)
    shares = softmax(scores.copy())
    np.testing.assert_allclose(shares, special.softmax(scores.astype(float), axis=1), rtol=2e-5)
    np.testing.assert_allclose(logs(shares), np.log(np.maximum(shares, 1e-15)), rtol=1e-6, atol=1e-7)


def test_draws_are_uniform_and_follow_the_id():
    ids = np.arange(20_000)
    drawn = uniform_hashes(derive_seed(0, "a"), ids)
    assert stats.kstest(drawn, "uniform").pvalue > 0.01
    assert abs(np.corrcoef(drawn, uniform_hashes(derive_seed(0, "b"), ids))[0, 1]) < 0.03
    np.testing.assert_array_equal(uniform_hashes(derive_seed(0, "a"), ids[::-7]), drawn[::-7])


@given(any_rows(most=3000))
def test_the_histogram_counts_as_numpy_does(rows):
    expected = np.zeros((rows.layout.bins, rows.layout.classes))
    for first, codes in zip(rows.layout.packing.first_bin, codes_of(rows).T, strict=False):
        np.add.at(expected, (first + codes, rows.labels), rows.counts())
    np.testing.assert_allclose(class_counts(rows), expected, rtol=1e-8)


@given(any_rows())
def test_sums_by_byte_equal_sums_by_attribute(rows):
    layout = rows.layout
    table = np.random.default_rng(0).random((layout.bins, layout.classes), np.float32)
    expected = table[layout.packing.first_bin[:-1] + codes_of(rows)].sum(axis=1)
    np.testing.assert_allclose(sum_rows(layout.packing, table, rows.packed), expected, rtol=1e-5)
