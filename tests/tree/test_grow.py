import math

import numpy as np
import pytest

from arbtree import codec
from arbtree.cluster.communicator import Communicator
from arbtree.data.rows import ShardsInMemory
from arbtree.learners.bayes import Bayes, BayesModel
from arbtree.learners.ensembles.combination import Combination, as_predicted
from arbtree.learners.ensembles.multistrategy import Mix
from arbtree.learners.neighbours.wpebls import Wpebls, WpeblsModel
from arbtree.learners.trees.cart import Cart
from arbtree.learners.trees.decision_tree import DecisionTree
from arbtree.learners.trees.id3 import Id3
from arbtree.tree.grow import Growth, leaf_a_shard, one_leaf
from arbtree.tree.settings import MERGES, TreeSettings
from tests.samples import dealt, noisy_rows, rows_of


def grown(shards, leaves_of=leaf_a_shard, comm=None, **settings):
    counts = np.bincount(np.concatenate([rows.labels for rows in shards.parts]))
    return Growth(
        shards,
        shards.read(0).layout,
        leaves_of(shards),
        TreeSettings(**{"learner": Id3(), "cap": 1, **settings}),
        comm or Communicator(),
        1 - counts.max() / counts.sum(),
    ).grow()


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


def test_a_vote_is_the_plurality_of_all_leaves_and_a_soft_vote_their_mean():
    shards, tested = dealt(noisy_rows(700), 7), noisy_rows(300, seed=1)
    shares = np.array([Id3().fit(rows, 0).probabilities(tested) for rows in shards.parts])
    tallies = np.eye(3)[shares.argmax(axis=2)].sum(axis=0)
    answers = grown(shards, merge="vote").model.classify(tested)
    np.testing.assert_array_equal(tallies[np.arange(300), answers], tallies.max(axis=1))
    soft = grown(shards, merge="soft-vote", arity=3).model.probabilities(tested)
    np.testing.assert_allclose(soft, shares.mean(axis=0), atol=1e-6)


def test_a_weighted_vote_weighs_each_leaf_by_its_accuracy_on_the_other_shards():
    rows = noisy_rows(600)
    vote = grown(dealt(rows, 3), merge="weighted-vote").model
    others = [rows[rows.ids % 3 != shard] for shard in range(3)]
    expected = [
        (leaf.classify(rest) == rest.labels).mean() for leaf, rest in zip(vote.members, others, strict=True)
    ]
    assert vote.weights == pytest.approx(expected)


def test_a_combiner_learns_to_name_a_class_that_takes_both_children_to_know():
    """Each child knows one of two attributes, and the class is whether they differ."""
    first, second = np.tile([[1, 1, 2, 2], [1, 2, 1, 2]], 50)
    both = rows_of(np.c_[first, second], first != second)
    children = [Id3().fit(rows_of(np.c_[first, second], labels == 2), 0) for labels in (first, second)]
    model = Combination(tuple(children), Id3().fit(as_predicted(children, both), 0))
    np.testing.assert_array_equal(model.classify(both), both.labels)


@pytest.mark.parametrize(("pairing", "sizes"), [("min-size", [0, 0]), ("max-size", [100, 100])])
def test_pairing_puts_the_most_or_the_least_alike_leaves_together(pairing, sizes):
    rows = noisy_rows(400, classes=2)
    halves = [rows[rows.labels == label][:50] for label in (0, 1)]
    others = [rows[rows.labels == label][50:100] for label in (0, 1)]
    order = [*halves, *others] if pairing == "min-size" else [halves[0], others[0], halves[1], others[1]]
    tree = grown(ShardsInMemory(order), merge="different", pairing=pairing, cap=math.inf)
    assert [child.learned_from for child in tree.outline.children] == sizes


def test_mixed_learners_take_turns_and_the_arbiter_may_be_another():
    tree = grown(
        dealt(noisy_rows(800), 4), learner=Mix((Id3(), Bayes())), arbiter=Wpebls(), merge="different"
    )
    kinds = [[type(model) for model in (*pair.children, pair.arbiter)] for pair in tree.model.children]
    assert kinds == [[DecisionTree, BayesModel, WpeblsModel]] * 2
