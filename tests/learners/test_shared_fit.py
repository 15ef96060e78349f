"""Members that each hold some of the rows fit the very model that one member fits on them all."""

from dataclasses import replace

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from arbtree import codec
from arbtree.cluster.communicator import Communicator
from arbtree.cluster.threads import in_threads
from arbtree.cluster.trace import Trace
from arbtree.data.mapped import in_mapped_files
from arbtree.learners.boost.recipe import Boost
from arbtree.learners.notation import parse_recipe
from arbtree.learners.recipe import Monitor
from arbtree.learners.trees import growing
from tests.samples import noisy_rows

RECIPES = [
    "boost(rate=0.5)",
    "boost(rate=0.5, folds=1, bins=3, columns=0.5)",
    "standardize | boost(rounds=3)",
    "cart(folds=2, depth=9)",
    "id3",
    "bayes",
]
RECIPES += [
    "forest(trees=3)",
    "vote(bayes, boost(rounds=2, sampling=0))",
    "linear(steps=3)",
    "one_hot | bayes",
]


@pytest.fixture
def as_if_large(monkeypatch):
    monkeypatch.setattr("arbtree.learners.boost.rounds._STRIDE_CELLS", 30_000)
    for name in "boost.styles.SMALL", "trees.growing._SMALL", "pipeline._SAMPLE":
        monkeypatch.setattr(f"arbtree.learners.{name}", 3000)


def weighted_rows(count, classes, seed):
    rows = noisy_rows(count, classes, seed)
    return rows.weighted(np.random.default_rng(seed).lognormal(0, 1, count) * (1 + 9 * (rows.labels == 0)))


def fitted_together(recipe, rows, shares, seed):
    """Each member's model. A share of 0 leaves a member with no rows."""
    rng = np.random.default_rng(seed)
    members = rng.choice(len(shares), len(rows), p=np.divide(shares, sum(shares)))
    parts = [rows[rng.permutation(np.flatnonzero(members == member))] for member in range(len(shares))]
    return in_threads(len(parts), lambda comm: comm.gather(recipe.fit(parts[comm.place], 0, group=comm)))


@pytest.mark.parametrize("recipe", RECIPES)
def test_any_division_of_the_rows_gives_the_same_bytes(as_if_large, recipe):
    @settings(max_examples=4)
    @given(
        count=st.sampled_from([9000, 600]),
        classes=st.sampled_from([3, 2]),
        shares=st.lists(st.integers(0, 3), min_size=1, max_size=3),
        seed=st.integers(0, 99),
    )
    def check(count, classes, shares, seed):
        rows = weighted_rows(count, classes, seed)
        models = fitted_together(parse_recipe(recipe), rows, [*shares, 1], seed)
        assert set(map(codec.encode, models)) == {codec.encode(parse_recipe(recipe).fit(rows, 0))}

    check()


@pytest.mark.parametrize("recipe", ["id3", "cart(folds=0, depth=8, min_leaf=5)"])
def test_a_tree_that_is_grown_in_two_stages_is_the_tree_that_is_grown_in_one(monkeypatch, recipe):
    rows, tested = noisy_rows(9000), noisy_rows(3000, seed=1)
    whole = parse_recipe(recipe).fit(rows, 0)
    monkeypatch.setattr(growing, "_SMALL", 3000)
    staged = parse_recipe(recipe).fit(rows, 0)
    assert staged.leaf.tolist() != whole.leaf.tolist()
    np.testing.assert_array_equal(staged.probabilities(tested), whole.probabilities(tested))


@pytest.mark.parametrize("classes", [2, 7])
def test_a_round_of_31_leaves_takes_at_most_12_collectives(as_if_large, classes):
    comm = Communicator(trace=Trace(is_detailed=True))
    with comm.trace.span("fit"):
        model = Boost(rounds=5).fit(noisy_rows(9000, classes), 0, group=comm)
    assert set(np.diff(model.starts)) == {30} and 5 < comm.trace.spans[0].collectives <= 12 * 5


def test_mapped_files_change_nothing(as_if_large):
    rows = weighted_rows(9000, 3, 0)
    with in_mapped_files():
        mapped = Boost(rate=0.5).fit(rows, 0)
    assert codec.encode(mapped) == codec.encode(Boost(rate=0.5).fit(rows, 0))


@pytest.mark.parametrize("own_round", [None, 5, 7, 9])
def test_a_fit_resumes_from_its_checkpoint_and_gives_the_same_bytes(as_if_large, own_round):
    class Keeper(Monitor):
        kept, own, rounds = None, None, ()

        def restore_own(self, kind):
            return self.own

        def restore(self, kind, check):
            if self.kept:
                check(self.kept)
            return self.kept

        def after_round(self, rounds, loss, checkpoint, own):
            self.rounds += (rounds,)
            self.own = codec.decode(codec.encode(own())) if rounds == own_round else self.own
            self.kept = codec.decode(codec.encode(checkpoint())) if rounds == 7 else self.kept

    rows, keeper = weighted_rows(9000, 3, 0), Keeper()
    whole = Boost(rate=0.3).fit(rows, 0, monitor=keeper)
    last, keeper.rounds = keeper.rounds[-1], ()
    assert codec.encode(Boost(rate=0.3).fit(rows, 0, monitor=keeper)) == codec.encode(whole)
    assert keeper.rounds == tuple(range(8, last + 1))
    if own_round == 5:  # wrong scores show that they are used, but only for the rows that they are of
        keeper.own = replace(keeper.own, arrays=tuple(array * 2 for array in keeper.own.arrays))
        models = [Boost(rate=0.3).fit(each, 0, monitor=keeper) for each in (rows, rows[::-1])]
        assert [codec.encode(model) == codec.encode(whole) for model in models] == [False, True]


def test_a_member_that_fails_ends_those_inside_a_collective(as_if_large):
    class Failing(Monitor):
        def after_round(self, *_):
            raise ZeroDivisionError

    def fit(comm):
        rows = replace(noisy_rows(4000), ids=np.arange(4000) * 2 + comm.place)
        return Boost().fit(rows, 0, group=comm, monitor=Failing() if comm.place else Monitor())

    with pytest.raises(ZeroDivisionError):
        in_threads(2, fit)
