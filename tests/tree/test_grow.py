import math

import numpy as np
import pytest

from arbtree import codec
from arbtree.cluster.team import Team
from arbtree.data.rows import ShardsInMemory
from arbtree.learners.cart import Cart
from arbtree.learners.id3 import Id3
from arbtree.tree.grow import Growth, leaf_a_shard, one_leaf
from arbtree.tree.settings import MERGES, Settings
from tests.samples import dealt, noisy_rows


def grown(shards, leaves_of=leaf_a_shard, **settings):
    return Growth(shards, leaves_of(shards), Settings(**{"learner": Id3(), **settings}), Team()).grow()


@pytest.mark.parametrize("merge", ["different", "different-incorrect"])
def test_an_uncapped_arbiter_learns_from_exactly_the_rows_of_its_rule(merge):
    rows = noisy_rows(600)
    tree = grown(dealt(rows, 2), learner=Cart(), merge=merge, cap=math.inf)
    first, second = (child.classify(rows) for child in tree.model.children)
    expected = (first != second) | ((first != rows.labels) & (merge == "different-incorrect"))
    assert codec.encode(tree.model.arbiter) == codec.encode(Cart().fit(rows[expected], 0))


@pytest.mark.parametrize(("cap", "rows"), [(None, 100), (0.5, 50), (2, 200)])
def test_the_cap_is_counted_in_shards(cap, rows):
    assert grown(dealt(noisy_rows(1600), 16), merge="different", cap=cap).outline.largest_arbiter_set == rows


def test_children_that_always_agree_need_no_arbiter():
    rows = noisy_rows(100)
    assert grown(ShardsInMemory([rows, rows]), merge="different").outline.kept == "first child"


@pytest.mark.parametrize("merge", MERGES)
def test_empty_shards_get_no_leaf_and_shards_of_one_class_still_merge(merge):
    rows = noisy_rows(300)
    parts = [rows[:0], *(rows[rows.labels == label] for label in range(3)), rows[:0]]
    tree = grown(ShardsInMemory(parts), merge=merge)
    assert (tree.outline.shards, tree.outline.rows) == (3, 300)
    np.testing.assert_allclose(tree.model.probabilities(rows).sum(axis=1), 1, rtol=1e-5)


def test_the_baseline_is_the_learner_on_all_rows_however_they_were_dealt():
    rows = noisy_rows(500)
    assert codec.encode(grown(dealt(rows, 7), one_leaf).model) == codec.encode(Id3().fit(rows, 0))
