import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from arbtree.data.feature_layout import FeatureLayout, bin_edges, bin_numbers
from arbtree.errors import DamagedError


@given(st.lists(st.integers(1, 256), min_size=1, max_size=12) | st.lists(st.integers(1, 7), min_size=1))
def test_unpacking_undoes_packing(sizes):
    layout = FeatureLayout(tuple(sizes), (False,) * len(sizes), 2)
    codes = np.array([np.random.default_rng(size).integers(0, size, 700) for size in sizes])
    packed = layout.pack(codes)
    layout.check(packed)
    np.testing.assert_array_equal(layout.unpack(packed), codes)


def test_sixty_bases_take_twenty_bytes():
    assert FeatureLayout((5,) * 60, (False,) * 60, 3).width == 20


@pytest.mark.parametrize("row", [0, 70, 129])
def test_a_byte_beyond_its_attributes_is_refused(row):
    packed = np.zeros((130, 1), np.uint8)
    packed[row] = 125
    with pytest.raises(DamagedError):
        FeatureLayout((5, 5, 5), (False,) * 3, 2).check(packed)


@given(st.lists(st.floats(), max_size=200))
def test_few_values_get_a_bin_each_and_nan_is_missing(values):
    numbers = np.array(values, float)
    distinct = np.unique(numbers[~np.isnan(numbers)])
    expected = np.where(np.isnan(numbers), 0, np.searchsorted(distinct, numbers) + 1)
    np.testing.assert_array_equal(bin_numbers(bin_edges(numbers), numbers), expected)


def test_a_frequent_value_leaves_the_other_bins_to_the_rest():
    numbers = np.r_[np.zeros(90_000), np.arange(1, 10_001)]
    counts = np.bincount(bin_numbers(bin_edges(numbers), numbers))
    assert counts[1] == 90_000 and len(counts) > 250 and counts[2:].max() < 60
