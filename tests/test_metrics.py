import math

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from sklearn import metrics as peer
from sklearn.calibration import calibration_curve

from arbtree import metrics


@st.composite
def scored_rows(draw):
    """Every class occurs. Coarse probabilities give ties."""
    rng = np.random.default_rng(draw(st.integers(0, 1000)))
    classes, coarseness = draw(st.integers(2, 4)), draw(st.sampled_from([2, 5, 10**6]))
    labels = np.r_[np.arange(classes), rng.integers(0, classes, draw(st.integers(0, 60)))]
    votes = rng.integers(0, coarseness, (len(labels), classes)) + 1e-30
    weights = rng.uniform(0.1, 9, len(labels)) if draw(st.booleans()) else np.full(len(labels), 2.0)
    return labels, votes / votes.sum(axis=1, keepdims=True), weights


@given(scored_rows())
def test_overall_metrics_agree_with_scikit_learn(rows):
    labels, probabilities, weights = rows
    scores, predicted = metrics.Scores.of(*rows), probabilities.argmax(axis=1)
    expected = {
        "accuracy": peer.accuracy_score(labels, predicted, sample_weight=weights),
        "balanced_accuracy": peer.balanced_accuracy_score(labels, predicted, sample_weight=weights),
        "log_loss": peer.log_loss(labels, probabilities, sample_weight=weights),
        "confusion": peer.confusion_matrix(labels, predicted, sample_weight=weights),
    }
    for name, value in expected.items():
        assert getattr(metrics, name)(*rows) == pytest.approx(value)
        assert getattr(scores, name) == pytest.approx(value)


@given(scored_rows())
def test_a_class_s_metrics_agree_with_scikit_learn(rows):
    labels, probabilities, weights = rows
    scores, positive, called = (
        metrics.Scores.of(*rows).per_class[1],
        labels == 1,
        probabilities.argmax(1) == 1,
    )
    precision, recall, *_ = peer.precision_recall_fscore_support(
        positive, called, average="binary", sample_weight=weights, zero_division=np.nan
    )
    assert (scores.precision, scores.recall) == pytest.approx((precision, recall), nan_ok=True)
    ranked = (peer.average_precision_score, peer.roc_auc_score)
    expected = [metric(positive, probabilities[:, 1], sample_weight=weights) for metric in ranked]
    assert [scores.average_precision, scores.roc_auc] == pytest.approx(expected)


@pytest.mark.parametrize(
    ("positive", "scores", "weights", "expected"),
    [
        ([1, 0, 1, 0], [4, 3, 2, 1], [1, 1, 1, 1], 1 / 2),
        ([1, 1, 0, 0], [4, 3, 2, 1], [1, 1, 1, 1], 1),
        ([0, 0, 0, 1], [4, 3, 2, 1], [1, 1, 1, 1], 0),
        ([1, 0, 0, 0], [1, 1, 1, 1], [1, 1, 1, 1], 1 / 4),
        ([1, 0, 1, 0], [4, 3, 2, 1], [1, 1, 3, 1], 3 / 4),
    ],
)
def test_top_k_accuracy_is_the_share_of_the_class_among_its_number_of_best_rows(
    positive, scores, weights, expected
):
    curve = metrics.Curve.of(np.array(positive, bool), np.array(scores, float), np.array(weights, float))
    assert curve.top_k_accuracy == pytest.approx(expected)


def test_mean_average_precision_leaves_out_the_largest_class():
    labels, positive = np.array([0, 0, 0, 1]), np.array([0.9, 0.1, 0.2, 0.8])
    assert metrics.average_precision(labels, np.c_[1 - positive, positive], np.ones(4)) == 1 / 2


def test_an_absent_class_has_no_figures_and_leaves_the_means_alone():
    scores = metrics.Scores.of(np.array([0, 1, 1]), np.eye(3)[[0, 1, 0]], np.ones(3))
    absent = scores.per_class[2]
    assert all(map(math.isnan, [absent.recall, absent.average_precision, absent.roc_auc]))
    assert scores.balanced_accuracy == 3 / 4


def test_calibration_is_scikit_learns_with_weights_as_copies():
    rng = np.random.default_rng(0)
    scores, copies = rng.random(300) ** 2 * 0.8, rng.integers(1, 4, 300)
    positive = rng.random(300) < scores
    bins = metrics.Calibration.of(positive, scores, copies.astype(float))
    expected = calibration_curve(positive.repeat(copies), scores.repeat(copies), n_bins=10)
    np.testing.assert_allclose([bins.observed, bins.predicted], expected)
