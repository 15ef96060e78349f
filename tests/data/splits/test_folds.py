from dataclasses import replace

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from arbtree.data.splits.folds import UnitCounts, fold_of_each
from arbtree.errors import UserError
from tests.samples import rows_of


def labelled(labels, groups=None):
    return replace(rows_of(np.ones((len(labels), 1)), labels), groups=groups)


def class_counts(rows, folds, count):
    return np.array([rows[folds == fold].class_weights() for fold in range(count)])


@given(st.lists(st.integers(0, 3), min_size=7, max_size=200), st.integers(2, 7), st.integers(0, 9))
def test_no_fold_is_empty_and_folds_differ_by_at_most_one_row_of_a_class(labels, count, seed):
    rows = labelled(labels)
    counts = class_counts(rows, fold_of_each(rows, count, seed), count)
    assert counts.sum() == len(labels) and counts.sum(axis=1).min() > 0
    assert np.ptp(counts, axis=0).max() <= 1


def test_a_large_table_has_even_folds_that_do_not_depend_on_its_shards():
    rows = labelled(np.random.default_rng(0).random(300_000) < 0.002)
    folds = fold_of_each(rows, 5, 0)
    assert np.ptp(class_counts(rows, folds, 5), axis=0).max() <= 2
    unit_counts = UnitCounts.of(rows[1::2]) + UnitCounts.of(rows[:0]) + UnitCounts.of(rows[::2])
    assert (unit_counts.folds(5, 0).of(rows[1::2]) == folds[1::2]).all()


def test_groups_stay_whole_and_a_rare_class_reaches_every_fold():
    groups = np.repeat(np.arange(40) * -(10**15), np.arange(40) + 5)
    rows = labelled(np.isin(groups, np.unique(groups)[::8]), groups)
    folds = fold_of_each(rows, 5, 0)
    assert all(len(set(folds[groups == group])) == 1 for group in set(groups))
    counts = class_counts(rows, folds, 5)
    assert counts.min() > 0 and np.ptp(counts[:, 0]) <= 10


def test_each_seed_and_repeat_has_folds_of_its_own():
    rows = labelled([0, 1] * 500)
    first, *others = (fold_of_each(rows, 5, seed, repeat) for seed, repeat in [(0, 0), (0, 1), (1, 0)])
    assert [(first == other).mean() for other in others] == pytest.approx([0.2, 0.2], abs=0.05)


def test_more_folds_than_groups_are_refused_unless_fewer_will_do():
    rows = labelled([0, 1, 0, 1], np.array([7, 7, 8, 8]))
    with pytest.raises(UserError, match="the data has 2"):
        UnitCounts.of(rows).folds(3, 0)
    assert fold_of_each(rows, 3, 0).tolist() in ([0, 0, 1, 1], [1, 1, 0, 0])
