import numpy as np
import pytest
from sklearn import metrics

from arbtree.errors import UserError
from arbtree.learners.ensembles.adjustment import sharpened
from arbtree.search.contenders import Contender, leaderboard
from arbtree.search.criteria import criterion_for
from arbtree.search.evaluation import Footprint
from arbtree.search.splits import validated_on
from tests.samples import rows_of
from tests.search.searches import answering, scorer_of


def with_truth(priors, count=4000):
    """Splits, and the true probabilities of their tested rows."""
    rng = np.random.default_rng(0)
    truth = rng.dirichlet(2 * np.array(priors), count).clip(1e-6).astype(np.float32)
    labels = (rng.random((count, 1)) > truth.cumsum(axis=1)[:, :-1]).sum(axis=1)
    rows = rows_of(np.ones((count, 1)), labels)
    splits = validated_on(rows, rows, 0)
    return splits, truth[splits.tested.ids]


def test_the_score_is_the_mean_over_five_parts_less_their_deviation():
    splits, truth = with_truth([0.5, 0.5])
    right = (truth.argmax(axis=1) == splits.tested.labels)[~splits.audited]
    parts = [part.mean() for part in np.array_split(right, 5)]
    score = scorer_of(splits).cv_score(truth)
    assert score.score == pytest.approx(np.mean(parts) - np.std(parts)) and score.tested == len(right)


def test_a_rare_class_turns_the_default_criterion_from_accuracy():
    assert criterion_for(rows_of([[1]] * 200, [0] * 199 + [1]), "ab").name == "log-loss"


def test_alpha_decides_between_a_better_mean_and_a_steadier_trial():
    splits, _ = with_truth([0.5, 0.5])
    is_own = np.eye(2)[splits.tested.labels]
    steady = 0.4 + 0.2 * is_own
    erratic = np.where(np.arange(len(is_own))[:, None] % 20, 0.1 + 0.8 * is_own, 0.999 - 0.998 * is_own)
    for alpha, first in (0, erratic), (10, steady):
        scorer = scorer_of(splits, "log-loss", alpha=alpha)
        assert min(steady, erratic, key=lambda it: scorer.loss(it).value)[0, 0] == pytest.approx(first[0, 0])


@pytest.mark.parametrize("priors", [[0.8, 0.2], [0.5, 0.3, 0.2]])
def test_f1_and_the_loss_of_roc_auc_agree_with_scikit_learn(priors):
    splits, truth = with_truth(priors)
    rows, shares = scorer_of(splits).judged(truth := truth.round(2))
    f1 = metrics.f1_score(rows.labels, shares.argmax(axis=1), average="macro" if priors[2:] else "binary")
    auc = np.mean([metrics.roc_auc_score(rows.labels == at, own) for at, own in enumerate(shares.T)])
    assert scorer_of(splits, "f1").criterion.metric(rows.labels, shares, rows.weights) == pytest.approx(f1)
    assert scorer_of(splits, "roc-auc").loss(truth).mean == pytest.approx(1 - auc)


@pytest.mark.parametrize("name", ["balanced-accuracy", "f1"])
def test_the_decisions_move_to_suit_the_criterion(name):
    splits, truth = with_truth([0.9, 0.1])
    scorer = scorer_of(splits, name)
    moved = Contender.of({answering(truth, scorer): 1}, scorer)
    assert moved.cv.mean > scorer.cv_score(truth).mean + 0.02 and "gains=" in str(moved.recipe)


def test_a_table_of_costs_gives_the_decision_of_least_expected_cost():
    splits, truth = with_truth([0.5, 0.3, 0.2])
    scorer = scorer_of(splits, None, [("c:a", 10), ("c:b", 2), ("a:c", 0.4)])
    trial = answering(truth, scorer)
    best = (trial.answers @ np.array([[0, 1, 0.4], [1, 0, 1], [10, 2, 0]])).argmin(axis=1)
    assert np.mean(Contender.of({trial: 1}, scorer).answers.argmax(axis=1) == best) > 0.999


@pytest.mark.parametrize("costs", [[("a:z", 1)], [("a", 1)], [("a:b", 0), ("b:a", 0)]])
def test_costs_that_cannot_steer_are_refused(costs):
    with pytest.raises(UserError, match="--cost"):
        criterion_for(rows_of([[1], [1]], [0, 1]), "ab", None, costs)


def test_a_users_function_picks_the_winner(tmp_path):
    (source := tmp_path / "own.py").write_text(
        "def timid(labels, probabilities, weights, classes):\n"
        "    return -abs(probabilities[:, classes.index('b')] - 0.5).mean()\n"
        "def broken(labels): pass\n"
    )
    splits, truth = with_truth([0.5, 0.5])
    scorer = scorer_of(splits, f"{source}:timid")
    trials = [answering(truth, scorer, "cart"), answering(np.full_like(truth, 0.5), scorer, "bayes")]
    assert str(leaderboard(trials, scorer, Footprint())[0].recipe) == "bayes"
    with pytest.raises(UserError, match="must take labels"):
        scorer_of(splits, f"{source}:broken").cv_score(truth)
    with pytest.raises(UserError, match="Cannot load"):
        scorer_of(splits, f"{source}:absent")


def test_calibration_undoes_a_power():
    splits, truth = with_truth([0.5, 0.3, 0.2])
    assert scorer_of(splits).sharpness(sharpened(truth, 0.5)) == pytest.approx(2, rel=0.1)


def test_members_that_err_apart_are_blended_and_a_useless_one_is_left_out():
    splits, truth = with_truth([0.5, 0.5])
    scorer, is_even = scorer_of(splits, "log-loss"), np.arange(len(truth))[:, None] % 2 == 0
    halves = [answering(np.where(is_even == side, truth, 0.5), scorer) for side in (0, 1)]
    winner = leaderboard([*halves, answering(1 - truth, scorer)], scorer, Footprint())[0]
    assert winner.shares.keys() == {*halves}


def test_of_two_equal_models_the_smaller_wins_and_comes_far_sooner():
    splits, truth = with_truth([0.5, 0.5])
    large, small = (answering(truth, scorer_of(splits), size=size) for size in (10**8, 1000))
    assert [*leaderboard([large, small], scorer_of(splits), Footprint())[0].shares] == [small]
    assert 2 ** (large.description_length - small.description_length) == pytest.approx(100, rel=0.02)
