import itertools

import numpy as np
import pytest
from hypothesis import given
from scipy.stats import entropy
from sklearn.tree import DecisionTreeClassifier

from arbtree.learners.trees.cart import Cart
from arbtree.learners.trees.id3 import Id3
from tests.samples import any_rows, codes_of, noisy_rows, rows_of


def gini_of_sides(rows, left):
    sides = [np.bincount(rows.labels[side], rows.weights[side]) for side in (left, ~left)]
    return sum(side.sum() - (side**2).sum() / side.sum() for side in sides if side.size)


def every_split(codes, ordered):
    present = np.unique(codes)
    if ordered:
        for last, missing in itertools.product(range(256), (False, True)):
            yield np.where(codes == 0, missing, codes <= last)
    else:
        for size in range(len(present)):
            yield from (np.isin(codes, subset) for subset in itertools.combinations(present, size))


@given(any_rows(sizes=(1, 2, 5, 8)))
def test_a_stump_is_the_best_of_all_splits(rows):
    columns = zip(codes_of(rows).T, rows.layout.ordered, strict=True)
    best = min(gini_of_sides(rows, left) for column in columns for left in every_split(*column))
    shares = Cart(folds=0, depth=1).fit(rows, 0).probabilities(rows)
    assert gini_of_sides(rows, (shares == shares[0]).all(axis=1)) == pytest.approx(best, abs=1e-6)


@pytest.mark.parametrize("recipe", [Cart(folds=0), Id3()])
@given(rows=any_rows(weighted=False))
def test_an_unpruned_tree_gives_equal_rows_their_most_common_class(recipe, rows):
    _, twins = np.unique(rows.packed, axis=0, return_inverse=True)
    counts = np.zeros((len(rows), rows.layout.classes))
    np.add.at(counts, (twins, rows.labels), 1)
    answers = recipe.fit(rows, 0).classify(rows)
    np.testing.assert_array_equal(counts[twins, answers], counts[twins].max(axis=1))


@pytest.mark.parametrize(("price", "min_leaf"), [(0.0, 150), (4.0, 1), (9.0, 20)])
def test_growing_and_pruning_on_numbers_agree_with_scikit_learn(price, min_leaf):
    sample = noisy_rows(3000)
    codes = codes_of(sample)
    rows = rows_of(codes, sample.labels, ordered=[True] * 7)
    model = Cart(min_leaf=min_leaf).grow(rows).pruned(price).model()
    peer = DecisionTreeClassifier(ccp_alpha=price / 3000, min_samples_leaf=min_leaf, random_state=0)
    peer.fit(codes, rows.labels)
    assert len(model.shares) == peer.get_n_leaves() > 5
    np.testing.assert_allclose(model.probabilities(rows), peer.predict_proba(codes), atol=0.03)


def test_cross_validation_prunes_noise_away():
    rows = noisy_rows(2000, classes=2, noise=1e6)
    assert len(Cart().fit(rows, 0).shares) < 4 < 300 < len(Cart(folds=0).fit(rows, 0).shares)


def plain_id3(codes, labels, query):
    """The classes' counts at the node where the query ends, or None where a tie leaves the path open."""
    counts = np.bincount(labels, minlength=3)
    remainders = sorted(
        (
            sum(
                entropy(np.bincount(labels[column == code])) * (column == code).sum() for code in set(column)
            ),
            at,
        )
        for at, column in enumerate(codes.T)
        if len(set(column)) > 1
    )
    if len(set(labels)) == 1 or not remainders:
        return counts
    if len(remainders) > 1 and remainders[1][0] - remainders[0][0] < 1e-6:
        return None
    branch = codes[:, remainders[0][1]] == query[remainders[0][1]]
    return plain_id3(codes[branch], labels[branch], query) if branch.any() else counts


def test_id3_agrees_with_the_textbook_on_seen_and_unseen_values():
    learned, tested = noisy_rows(500), noisy_rows(150, seed=1)
    codes, queries = codes_of(learned)[:, :5], codes_of(tested)[:, :5]
    queries[::5, 4] = 0
    sizes = [5, 5, 5, 5, 12]
    answers = (
        Id3().fit(rows_of(codes, learned.labels, sizes), 0).classify(rows_of(queries, tested.labels, sizes))
    )
    expected = [
        (plain_id3(codes, learned.labels, query), answer)
        for query, answer in zip(queries, answers, strict=True)
    ]
    settled = [counts[answer] == counts.max() for counts, answer in expected if counts is not None]
    assert len(settled) > 80 and all(settled)


@pytest.mark.parametrize("recipe", [Cart(folds=0), Id3()])
def test_two_hundred_classes_are_told_apart(recipe):
    codes = np.random.default_rng(0).integers(1, 201, (3000, 3))
    rows = rows_of(codes, codes[:, 1] - 1, ordered=[True] * 3)
    np.testing.assert_array_equal(recipe.fit(rows, 0).classify(rows), rows.labels)
