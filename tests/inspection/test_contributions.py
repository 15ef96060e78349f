import itertools
import math
from dataclasses import replace

import numpy as np
import pytest

from arbtree.data.schema import CategoryColumn, Schema, SequenceColumn
from arbtree.inspection.contributions import Explainer
from arbtree.inspection.importance import gain_shares
from arbtree.inspection.trees import NoTreesError, Origins, TreeSum
from arbtree.learners.boost.model import Corrected
from arbtree.learners.ensembles.vote import Constant, Mean, Plurality, Pool
from arbtree.learners.notation import parse_recipe
from arbtree.serving.flat_trees import forest_trees
from tests.samples import noisy_rows

PLAYERS = [0, 0, 0, 1, 2, 3, 4]  # the column of each attribute


def schema_of(rows):
    categories = [CategoryColumn(name, ("a",)) for name in "wxyz"]
    return Schema((SequenceColumn("bases", 3), *categories), tuple("abc")[: rows.layout.classes], "class")


def fitted(recipe, rows):
    return parse_recipe(recipe).fit(rows, 0)


def expected_value(tree, packed, byte, known):
    """Lundberg's definition: a split on an unknown column sends the row both ways, by their covers."""
    leaf, attribute, members, covers, values = tree
    below, shares = covers.astype(float), np.empty(len(leaf))
    for split in reversed(range(len(leaf))):
        below[leaf[split]] += below[split + 1]
        shares[split] = below[split + 1] / below[leaf[split]]
    reach = np.zeros((len(packed), len(covers)))
    reach[:, 0] = 1
    for split, old in enumerate(leaf):
        value = packed[:, byte[attribute[split]]]
        moves = members[split][value % 16 + value // 128 * 16] >> (value // 16 % 8) & 1
        reach[:, split + 1] = reach[:, old] * (moves if PLAYERS[attribute[split]] in known else shares[split])
        reach[:, old] -= reach[:, split + 1]
    return reach @ values


def brute_force(trees, rows):
    """[row, 1 + column] the base and the Shapley values, from every subset of the five columns."""
    subsets = [frozenset(some) for size in range(6) for some in itertools.combinations(range(5), size)]
    byte = rows.layout.packing.byte
    worth = {
        known: sum(expected_value(tree, rows.packed, byte, known) for tree in trees) for known in subsets
    }
    values = [
        sum((worth[s | {player}] - worth[s]) / (5 * math.comb(4, len(s))) for s in subsets if player not in s)
        for player in range(5)
    ]
    return np.column_stack([worth[frozenset()], *values])


def log_odds(model, rows, labels):
    shares = model.probabilities(rows).astype(float)
    is_own = np.arange(shares.shape[1]) == labels[:, None]
    return np.log(shares[is_own] / (shares * ~is_own).sum(axis=1))


def test_boosted_trees_give_the_shapley_values_of_the_log_odds():
    rows = noisy_rows(600, classes=2)
    model, trees = fitted("boost(rounds=4, leaves=24, min_leaf=3)", rows), []
    for tree, (low, high) in enumerate(itertools.pairwise(model.starts)):
        splits = (part[low:high] for part in (model.leaf, model.attribute, model.members))
        leaves = (part[low + tree : high + tree + 1] for part in (model.covers, model.leaf_values))
        trees.append((*splits, *leaves))
    expected = brute_force(trees, rows[:70])
    expected[:, 0] += model.priors[1] - model.priors[0]
    found = Explainer(model, schema_of(rows)).contributions(rows[:70], rows.labels[:70])
    np.testing.assert_allclose(found, expected, atol=1e-6)


def test_a_deep_tree_gives_the_shapley_values_of_the_log_odds_by_its_training_rows():
    rows = noisy_rows(400, classes=2)
    tree = fitted("cart(folds=0)", rows)
    np.testing.assert_array_equal(tree.covers, np.bincount(tree.leaves_of(rows)))
    odds = np.log(tree.shares[:, 1].astype(float) / tree.shares[:, 0])
    expected = brute_force([(tree.leaf, tree.attribute, tree.members, tree.covers, odds)], rows[:70])
    found = Explainer(tree, schema_of(rows)).contributions(rows[:70], rows.labels[:70])
    np.testing.assert_allclose(found, expected, atol=1e-6)


def test_a_forest_gives_the_shapley_values_of_the_probability_on_the_scale_of_the_log_odds():
    rows = noisy_rows(200, classes=2)
    forest, trees, some = fitted("forest(trees=3)", rows), [], rows[:20]
    for tree in forest.trees:
        owners = np.arange(len(tree.covers)).repeat(np.diff(tree.firsts))
        shares = np.bincount(owners, tree.shares * tree.labels) / 3.5
        trees.append((tree.leaf, tree.attribute, tree.members, tree.covers, shares))
    expected, joined = (
        brute_force(trees, some)[:, 1:],
        TreeSum(*forest_trees(forest), Origins.of(schema_of(rows))),
    )
    np.testing.assert_allclose(joined.shapley_values(some, np.tile([0.0, 1], (20, 1))), expected, atol=1e-6)
    found = Explainer(forest, schema_of(rows)).contributions(some, some.labels)[:, 1:]
    factors = np.abs(found).sum(axis=1, keepdims=True) / np.abs(expected).sum(axis=1, keepdims=True)
    np.testing.assert_allclose(found, factors * expected, atol=1e-5)


@pytest.mark.parametrize("classes", [2, 3])
def test_contributions_sum_to_the_log_odds_in_all_that_the_default_merge_makes(classes):
    rows = noisy_rows(300, classes)
    recipes = "boost(rounds=5)", "cart(depth=4)", "forest(trees=3)", "select(keep=3) | boost(rounds=3)"
    models = (*(fitted(recipe, rows) for recipe in recipes), Constant.of(rows))
    mean, weights = Mean(models, (1.0, 2.0, 3.0, 4.0, 5.0)), (0.5, 0.7)
    nested = Mean((Corrected(mean, models[0]), Pool((mean, models[2]), weights)), weights)
    labels = rows.labels if classes > 2 else np.ones(len(rows), int)
    for model in *models, mean, nested, *nested.members:
        found = Explainer(model, schema_of(rows)).contributions(rows, labels)
        np.testing.assert_allclose(found.sum(axis=1), log_odds(model, rows, labels), atol=1e-4)


@pytest.mark.parametrize("recipe", ["boost(rounds=5)", "cart", "forest(trees=5)", "select(keep=3) | cart"])
def test_the_columns_that_tell_the_class_have_the_most_gain_and_contribute_most(recipe):
    rows = noisy_rows(1000, noise=0.3)
    model = fitted(recipe, rows)
    sizes = np.abs(Explainer(model, schema_of(rows)).contributions(rows[:50], rows.labels[:50])[:, 1:])
    for importances in gain_shares(model, schema_of(rows)), sizes.mean(axis=0):
        assert set(importances.argsort()[-2:]) == {0, 3}


def test_a_vote_another_learner_and_a_tree_without_covers_are_refused():
    rows = noisy_rows(100)
    tree = fitted("cart", rows)
    for model in Plurality((tree,), (1.0,)), fitted("bayes", rows), replace(tree, covers=tree.covers[:0]):
        with pytest.raises(NoTreesError):
            Explainer(model, schema_of(rows))
