import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from arbtree.data.feature_layout import FeatureLayout
from arbtree.data.rows import Rows
from arbtree.data.splits.partition import Partitioner, default_shards, partitioned
from arbtree.data.tables.reading import PARTITIONS, Sharding

LAYOUT = FeatureLayout((2,), (False,), 4)
labels = st.lists(st.integers(0, 3), min_size=1, max_size=200)


def rows_of(labels):
    count = len(labels)
    packed, numbers = np.zeros((count, 1), np.uint8), np.zeros((count, 0))
    return Rows(LAYOUT, packed, numbers, np.array(labels, np.int32), np.ones(count), np.arange(count))


@given(labels, st.integers(1, 40), st.integers(0, 9))
def test_proportional_shards_differ_by_at_most_one_row_in_all_and_by_class(labels, shards, seed):
    counts = np.array(
        [part.class_weights() for part in partitioned(rows_of(labels), Sharding(shards, seed=seed))]
    )
    assert counts.sum() == len(labels)
    assert np.ptp(counts, axis=0).max() <= 1 and np.ptp(counts.sum(axis=1)) <= 1


@pytest.mark.parametrize("partition", PARTITIONS)
@given(labels, st.integers(1, 9), st.integers(0, 200))
def test_a_row_goes_to_the_same_shard_however_the_rows_are_batched(partition, labels, shards, cut):
    rows = rows_of(labels)
    whole, in_two = (
        Partitioner(Sharding(shards, partition), LAYOUT, np.bincount(labels, minlength=4)) for _ in "12"
    )
    assert whole.assign(rows).tolist() == [*in_two.assign(rows[:cut]), *in_two.assign(rows[cut:])]


def test_contiguous_shards_are_runs_of_the_file():
    parts = partitioned(rows_of([0] * 6), Sharding(3, "contiguous"))
    assert [part.ids.tolist() for part in parts] == [[0, 1], [2, 3], [4, 5]]


@pytest.mark.parametrize("partition", ["proportional", "random"])
def test_a_period_in_the_file_does_not_line_up_with_the_shards(partition):
    first, other = (partitioned(rows_of([0] * 4000), Sharding(4, partition, seed))[0] for seed in (0, 1))
    assert np.bincount(first.ids % 4) == pytest.approx([250] * 4, rel=0.25)
    assert first.ids.tolist() != other.ids.tolist()


@pytest.mark.parametrize(("rows", "shards"), [(10, 1), (149, 2), (3190, 32), (10**8, 32), (10**10, 352)])
def test_the_default_is_32_shards_of_at_least_50_rows_and_at_most_256_mb(rows, shards):
    assert default_shards(rows, LAYOUT) == shards  # a row takes 9 bytes
