"""The learners that scikit-learn also has, against its own, and the others against their definitions."""

import itertools
from dataclasses import replace

import numpy as np
import pytest
from hypothesis import given
from sklearn.ensemble import ExtraTreesClassifier, RandomForestClassifier
from sklearn.linear_model import LogisticRegression
from sklearn.naive_bayes import GaussianNB
from sklearn.neighbors import KNeighborsClassifier
from sklearn.svm import SVC

from arbtree.learners import linear, svm
from arbtree.learners.notation import parse_recipe
from arbtree.learners.numerics.features import Features
from tests.samples import any_rows, codes_of, measured_rows, noisy_rows, rows_of


def fit(text, rows):
    return parse_recipe(text).fit(rows, 0)


def one_hot(rows):
    """The two numbers of `measured_rows`, and a column for each category."""
    flags = [
        codes[:, None] == np.arange(1, size)
        for codes, size in zip(codes_of(rows).T[:5], rows.layout.sizes, strict=False)
    ]
    return np.hstack([rows.numbers, *flags])


@pytest.mark.parametrize("classes", [2, 4])
def test_linear_finds_scikit_learns_optimum(classes, monkeypatch):
    monkeypatch.setattr(linear, "_CACHED_CELLS", 0 if classes == 2 else 10**6)
    rows = measured_rows(700, classes)
    rows = rows.weighted(1.0 + rows.ids % 3)
    table = one_hot(rows)
    table[:, :2] = Features.standardised(rows).numbers(rows)
    # Of two classes scikit-learn fits only the scores' difference, which has half the penalty.
    peer = LogisticRegression(C=(2 if classes == 2 else 1) / 3, tol=1e-8, max_iter=1000)
    expected = peer.fit(table, rows.labels, rows.counts()).predict_proba(table)
    np.testing.assert_allclose(fit("linear(l2=3)", rows).probabilities(rows), expected, atol=0.01)


@pytest.mark.parametrize(("distance", "weights"), [("euclidean", "uniform"), ("manhattan", "distance")])
def test_knn_votes_as_scikit_learns(distance, weights):
    learned, tested = measured_rows(500), measured_rows(200, seed=1)
    peer = KNeighborsClassifier(7, weights=weights, metric=distance).fit(one_hot(learned), learned.labels)
    shares = fit(f"knn(k=7, distance={distance}, weights={weights})", learned).probabilities(tested)
    np.testing.assert_allclose(shares, peer.predict_proba(one_hot(tested)), atol=0.015)


def test_knn_under_value_differences_finds_the_nearest_by_the_definition():
    sample = noisy_rows(300)
    codes = codes_of(sample)[:, :5]
    rows = rows_of(codes, sample.labels)
    shares = [
        [np.bincount(rows.labels[column == code], minlength=3) / (column == code).sum() for code in column]
        for column in codes.T
    ]
    squares = sum(np.abs(own[:, None] - own).sum(axis=2) ** 2 for own in np.array(shares))
    _, distances = fit("knn(distance=value_difference)", rows).known.nearest(rows, 9)
    np.testing.assert_allclose(distances, np.sqrt(np.sort(squares)[:, :9]), atol=1e-5)


@pytest.mark.parametrize(("kernel", "peer_kernel"), [("gaussian", "rbf"), ("linear", "poly")])
@pytest.mark.parametrize(("classes", "tabled"), [(2, 1000), (4, 1000), (3, 0)])
def test_svm_has_scikit_learns_margins(kernel, peer_kernel, classes, tabled, monkeypatch):
    monkeypatch.setattr(svm, "_PRECOMPUTED_ROWS", tabled)
    rows = measured_rows(256, classes)
    model = fit(f"svm(kernel={kernel}, c=2, gamma=0.1)", rows)
    peer = SVC(kernel=peer_kernel, degree=1, C=2, gamma=0.1, decision_function_shape="ovo")
    expected = peer.fit(one_hot(rows), rows.labels).decision_function(one_hot(rows)).reshape(256, -1)
    margins = model.margins(rows).transpose(0, 3, 1, 2).reshape(256, classes, classes)
    pairs = margins[:, *np.triu_indices(classes, 1)]
    np.testing.assert_allclose(pairs, expected if classes > 2 else -expected, atol=0.02)


@pytest.mark.parametrize(
    ("cuts", "peer"), [("best", RandomForestClassifier), ("random", ExtraTreesClassifier)]
)
def test_a_forest_gives_about_scikit_learns_probabilities(cuts, peer):
    samples = noisy_rows(600), noisy_rows(300, seed=1)
    learned, tested = (
        rows_of(codes_of(rows), rows.labels, rows.layout.sizes, [True] * 7) for rows in samples
    )
    expected = peer(100, max_features=3, random_state=0).fit(learned.numbers, learned.labels)
    shares = fit(f"forest(cuts={cuts}, share=0.43)", learned).probabilities(tested)
    assert np.abs(shares - expected.predict_proba(tested.numbers)).mean() < 0.05


def separability(rows, left):
    one, other = (np.bincount(rows.labels[side], minlength=rows.layout.classes) for side in (left, ~left))
    return 2 * (one * (other.sum() - other)).sum() - np.minimum(one, other).sum()


@given(any_rows(weighted=False, sizes=(3, 5)))
def test_an_ssv_stump_is_the_most_separating_split(rows):
    codes = codes_of(rows)
    rows = rows_of(codes, rows.labels)
    subsets = [subset for size in (1, 2) for subset in itertools.combinations(range(5), size)]
    best = max(separability(rows, np.isin(column, subset)) for column in codes.T for subset in subsets)
    left = fit("ssv(folds=0, depth=1)", rows).leaves_of(rows) == 0
    assert best <= 0 or separability(rows, left) == best


def test_fsm_with_a_node_a_class_is_gaussian_naive_bayes():
    sample = measured_rows(3000)
    rows = replace(
        rows_of(codes_of(sample)[:, 5:], sample.labels, ordered=[True] * 2), numbers=sample.numbers
    )
    shares = replace(fit("fsm(rounds=0, smoothing=1e-4)", rows), sharpness=1.0).probabilities(rows)
    np.testing.assert_allclose(
        shares, GaussianNB().fit(rows.numbers, rows.labels).predict_proba(rows.numbers), atol=0.01
    )


def test_fsm_adds_nodes_until_it_learns_exclusive_or():
    codes = np.random.default_rng(0).integers(1, 101, (1000, 2))
    rows = rows_of(codes, (codes > 50).sum(axis=1) % 2, ordered=[True] * 2)
    plain, grown = (
        (fit(text, rows).classify(rows) == rows.labels).mean() for text in ("fsm(rounds=0)", "fsm")
    )
    assert plain < 0.7 and grown > 0.9
