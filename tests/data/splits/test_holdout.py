from dataclasses import replace

import numpy as np
from hypothesis import given
from hypothesis import strategies as st

from arbtree.data.parts import Parts
from arbtree.data.rows import concatenate
from arbtree.data.splits.copies import find_copies
from arbtree.data.splits.folds import fold_of_each
from arbtree.data.splits.holdout import HoldOut
from tests.samples import any_rows, measured_rows


def in_parts(rows, count):
    return Parts(lambda: [rows[part::count] for part in range(count)])


@given(any_rows(), st.integers(1, 40), st.floats(0, 1), st.integers(1, 5))
def test_groups_stay_whole_and_each_class_keeps_half_however_rows_are_parted(rows, groups, share, parts):
    rows = replace(rows, groups=rows.ids * rows.labels % groups)
    held = HoldOut.of(in_parts(rows, parts), 0, share).holds(rows)
    np.testing.assert_array_equal(held, HoldOut.of(Parts.of(rows), 0, share).holds(rows))
    assert not set(rows.groups[held]) & set(rows.groups[~held])
    assert all(held[rows.labels == label].mean() <= 0.5 for label in set(rows.labels))


@given(st.integers(50, 500), st.integers(2, 25), st.integers(1, 9), st.integers(1, 5))
def test_copies_share_a_fold_and_a_side(count, times, step, parts):
    once = measured_rows(count)
    rows = concatenate([once, *[once[::step]] * (times - 1)])
    origins, rows = rows.ids, replace(rows, ids=np.arange(len(rows)))
    rows = find_copies(in_parts(rows, parts), np.bincount(rows.labels)).tied(rows)
    for sides in fold_of_each(rows, 5, 0), HoldOut.of(Parts.of(rows), 0, 0.2).holds(rows):
        assert len(set(zip(origins, sides, strict=True))) == count
