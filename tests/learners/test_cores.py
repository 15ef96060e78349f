import threading

import pytest

from arbtree import codec
from arbtree.learners.boost import recipe
from arbtree.learners.cores import lent, spread
from tests.samples import noisy_rows


def test_lent_cores_work_at_the_same_time_and_answer_in_order():
    meeting = threading.Barrier(3, timeout=10)
    with lent(3):
        assert spread(lambda part: (meeting.wait(), part)[1], 6) == [0, 1, 2, 3, 4, 5]


def test_a_helpers_failure_reaches_the_caller():
    meeting, caller = threading.Barrier(2, timeout=10), threading.current_thread()
    with lent(2), pytest.raises(ZeroDivisionError):
        spread(lambda _: (meeting.wait(), 1 / (threading.current_thread() is caller)), 2)


def test_boost_is_the_same_on_any_number_of_cores_and_about_the_same_in_one_part(monkeypatch):
    rows = noisy_rows(3000, classes=5)
    whole = recipe.Boost(rounds=5).fit(rows, 0)
    monkeypatch.setattr(recipe, "_GROWING_PART", 4000)
    monkeypatch.setattr(recipe, "_SCORING_PART", 300)
    with lent(4) as loan:
        shared = recipe.Boost().fit(rows, 0)
    assert 0 < loan.longest < loan.shared
    assert codec.encode(shared) == codec.encode(recipe.Boost().fit(rows, 0))
    in_parts = recipe.Boost(rounds=5).fit(rows, 0)
    assert abs(in_parts.probabilities(rows) - whole.probabilities(rows)).mean() < 1e-3
