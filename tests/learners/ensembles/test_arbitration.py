from dataclasses import dataclass, field

import numpy as np
from hypothesis import given
from hypothesis import strategies as st

from arbtree.learners.ensembles.arbitration import Arbitration, different, different_incorrect
from arbtree.learners.notation import parse_recipe
from tests.samples import noisy_rows, rows_of

EXON_INTRON, INTRON_EXON, NEITHER = range(3)


@dataclass
class Scripted:
    answers: np.ndarray
    asked: list = field(default_factory=list)

    def probabilities(self, rows):
        self.asked += rows.ids.tolist()
        return np.eye(3, dtype=np.float32)[self.answers[rows.ids]] * 0.7 + 0.1

    def classify(self, rows):
        return self.probabilities(rows).argmax(axis=1)


def test_the_selection_rules_give_the_training_sets_of_figure_6():
    labels = np.array([EXON_INTRON, INTRON_EXON, NEITHER])
    predictions = [np.array([EXON_INTRON] * 3), np.array([EXON_INTRON, INTRON_EXON, EXON_INTRON])]
    examples = np.array(["x1", "x2", "x3"])
    assert examples[different(predictions, labels)].tolist() == ["x2"]
    assert examples[different_incorrect(predictions, labels)].tolist() == ["x2", "x3"]


@given(st.integers(2, 5), st.integers(0, 100))
def test_a_majority_of_children_decides_and_otherwise_the_arbiter(arity, seed):
    *votes, ruling = np.random.default_rng(seed).integers(0, 3, (arity + 1, 200))
    tallies = np.eye(3)[votes].sum(axis=0)
    expected = np.where(2 * tallies.max(axis=1) > arity, tallies.argmax(axis=1), ruling)
    model = Arbitration(tuple(map(Scripted, votes)), Scripted(ruling))
    rows = rows_of(np.ones((200, 1)), ruling)
    np.testing.assert_array_equal(model.classify(rows), expected)
    np.testing.assert_array_equal(model.probabilities(rows).argmax(axis=1), expected)
    np.testing.assert_array_equal(different(votes, ruling), 2 * tallies.max(axis=1) <= arity)


def test_the_second_child_is_not_asked_where_the_arbiter_agrees_with_the_first():
    first, second, arbiter = (Scripted(np.array(answers)) for answers in ([0, 1, 2], [1, 1, 1], [0, 0, 2]))
    Arbitration((first, second), arbiter).classify(rows_of(np.ones((3, 1)), [0, 1, 2]))
    assert second.asked == [1]


def test_learners_on_the_same_rows_leave_only_their_disputes_to_the_arbiter():
    rows, tested = noisy_rows(500), noisy_rows(300, seed=1)
    model = parse_recipe("arbitrate(id3, bayes, arbiter=cart)").fit(rows, 0)
    first, second = (parse_recipe(name).fit(rows, 0).classify(tested) for name in ("id3", "bayes"))
    assert 20 < (first != second).sum() < 200
    expected = np.where(first == second, first, model.arbiter.classify(tested))
    np.testing.assert_array_equal(model.classify(tested), expected)
