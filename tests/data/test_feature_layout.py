import numpy as np
import pytest

from arbtree.data.feature_layout import bin_edges, bin_numbers


@pytest.mark.parametrize("share", [3e-4, 1e-3, 3e-3])
@pytest.mark.parametrize("sign", [1, -1])
def test_some_edge_sets_a_tail_apart_to_within_a_fifth_of_its_rows(share, sign):
    numbers = sign * np.random.default_rng(0).lognormal(size=200_000)
    beyond = np.array([np.mean(sign * numbers > sign * edge) for edge in bin_edges(numbers)])
    assert np.abs(beyond / share - 1).min() < 0.2


@pytest.mark.parametrize("rows", [300, 2000, 20_000, 2**18])
def test_the_tails_leave_most_of_the_255_bins_to_the_middle(rows):
    numbers = np.random.default_rng(0).normal(size=rows)
    counts = np.bincount(bin_numbers(bin_edges(numbers), numbers))[1:]
    assert len(counts) == 255 and counts.max() <= 1 + rows / 225


def test_frequent_values_keep_a_bin_each():
    numbers = np.r_[np.random.default_rng(0).normal(size=100_000), np.repeat([7, 8, 9], 5000)]
    assert len(set(bin_numbers(bin_edges(numbers), np.array([7, 8, 9])))) == 3
