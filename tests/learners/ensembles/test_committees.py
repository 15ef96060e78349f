from dataclasses import dataclass, replace

import numpy as np
import pytest

from arbtree.learners.ensembles.committees import out_of_fold
from arbtree.learners.notation import parse_recipe
from arbtree.learners.recipe import Model
from tests.samples import noisy_rows, rows_of

ROWS = rows_of(np.arange(1, 201)[:, None], np.arange(200) % 2, ordered=[True])


@dataclass(frozen=True)
class RightBetween(Model):
    """Sure of itself everywhere, and right only on a stretch of the rows."""

    first: int
    last: int
    check = cost = None

    def probabilities(self, rows):
        right = (self.first <= rows.ids) & (rows.ids < self.last)
        return np.eye(2, dtype=np.float32)[np.where(right, rows.labels, 1 - rows.labels)]


def joined(text, *members):
    return parse_recipe(text).join(members, [member.probabilities(ROWS) for member in members], ROWS, 0)


def test_a_vote_is_the_mean_of_its_members_fitted_alone():
    rows = noisy_rows(300)
    together, *alone = (
        parse_recipe(text).fit(rows, 0).probabilities(rows) for text in ("vote(id3, bayes)", "id3", "bayes")
    )
    np.testing.assert_allclose(together, np.mean(alone, axis=0), atol=1e-6)


def test_a_weighted_vote_weighs_by_the_odds_of_being_right():
    model = joined("weighted_vote(id3, bayes)", RightBetween(0, 150), RightBetween(0, 100))
    assert model.weights == (151 / 51, 1)


def test_competence_follows_each_member_where_it_is_right():
    model = joined("competence(id3, bayes, k=5)", RightBetween(0, 120), RightBetween(120, 200))
    np.testing.assert_array_equal(model.classify(ROWS), ROWS.labels)


def test_a_stack_mixes_members_that_are_never_both_right_in_their_shares_of_the_rows():
    model = joined("stack(id3, bayes)", RightBetween(0, 150), RightBetween(150, 200))
    assert model.weights == pytest.approx((0.75, 0.25), abs=0.01)


def test_a_stacks_final_learner_can_turn_wrong_answers_round():
    model = joined("stack(id3, bayes, final=linear)", RightBetween(0, 0), RightBetween(0, 100))
    np.testing.assert_array_equal(model.classify(ROWS), ROWS.labels)


def test_out_of_fold_answers_come_from_models_that_never_saw_the_rows_group():
    noise = noisy_rows(200, classes=2, noise=1e6)
    twins = replace(noise[np.arange(600) % 200], ids=np.arange(600), groups=np.arange(600) % 200)
    assert (out_of_fold(parse_recipe("id3"), twins, 5, 0).argmax(axis=1) == twins.labels).mean() < 0.62
