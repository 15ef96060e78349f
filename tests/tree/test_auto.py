from collections import Counter

import numpy as np
import pytest

from arbtree import codec, metrics
from arbtree.cluster.communicator import Communicator
from arbtree.data.rows import ShardsInMemory
from arbtree.learners.bayes import Bayes, BayesModel
from arbtree.learners.boost.recipe import Boost
from arbtree.learners.ensembles.vote import Mean
from arbtree.learners.notation import parse_recipe
from arbtree.learners.trees.cart import Cart
from arbtree.learners.trees.id3 import Id3
from arbtree.tree.merges import auto
from arbtree.tree.merges.candidates import Candidate, Judge
from arbtree.tree.merges.rule import Strategy
from arbtree.tree.settings import TreeSettings
from tests.samples import codes_of, dealt, noisy_rows, rows_of
from tests.tree.test_grow import grown


def accuracy(tree, rows):
    return (tree.model.classify(rows) == rows.labels).mean()


def rare(count, seed):
    rows = noisy_rows(count, classes=200, seed=seed, noise=0.5)
    return rows_of(codes_of(rows), rows.labels == 199, rows.layout.sizes, rows.layout.ordered)


def test_by_default_small_data_gives_the_baselines_model():
    rows = noisy_rows(1000)
    tree = grown(dealt(rows, 8), learner=Boost(), cap=None)
    assert codec.encode(tree.model) == codec.encode(Boost().fit(rows, 0))
    assert tree.outline.largest_arbiter_set == 1000


@pytest.mark.parametrize("learner", [Boost(), Cart(), Id3()], ids=str)
def test_under_a_cap_it_beats_the_soft_vote_of_leaves_too_small_for_the_task(learner):
    rng = np.random.default_rng(0)
    codes, truth = rng.integers(1, 9, (6000, 3)), rng.integers(0, 2, (9, 9))
    rows = rows_of(codes, truth[codes[:, 0], codes[:, 1]], ordered=[True] * 3)
    shards, tested = dealt(rows[:3200], 32), rows[3200:]
    tree = grown(shards, learner=learner, cap=4)
    assert tree.outline.largest_arbiter_set == 400
    assert accuracy(tree, tested) > accuracy(grown(shards, learner=learner, merge="soft-vote"), tested)


def test_shards_of_one_class_each_still_give_a_good_model():
    rows, tested = noisy_rows(8000, noise=0.3), noisy_rows(2000, seed=1, noise=0.3)
    by_class = np.array_split(np.argsort(rows.labels, kind="stable"), 16)
    tree = grown(ShardsInMemory([rows[part] for part in by_class]), learner=Boost(), cap=4)
    assert accuracy(tree, tested) > (Boost().fit(rows, 0).classify(tested) == tested.labels).mean() - 0.02


def test_a_rare_class_is_left_to_the_root_and_stays_calibrated():
    rows, tested = rare(200_000, 0), rare(100_000, 1)
    tree = grown(dealt(rows, 8), learner=Boost(), cap=1)
    assert (tree.outline.kept, tree.outline.learned_from) == ("arbiter", 25_000)
    shares, whole = tree.model.probabilities(tested), Boost().fit(rows, 0).probabilities(tested)
    assert shares[:, 1].mean() == pytest.approx(0.005, rel=0.1)
    losses = [metrics.log_loss(tested.labels, each, tested.weights) for each in (shares, whole)]
    assert losses[0] < 1.03 * losses[1]


def test_no_learner_sees_a_held_out_row():
    seen, held = set(), set()

    class Spy(Bayes):
        def fit(self, rows, seed, held_out, *others):
            seen.update(rows.ids)
            held.update(held_out.ids)
            return super().fit(rows, seed)

    grown(dealt(noisy_rows(4000), 8), learner=Spy())
    assert len(held) > 300 and len(seen) + len(held) == 4000 and not seen & held


def test_the_models_in_a_node_are_bounded_whatever_the_number_of_shards(monkeypatch):
    monkeypatch.setattr(auto, "MOST_MEMBERS", 8)
    tree = grown(dealt(noisy_rows(6400), 64), learner=Bayes())
    assert codec.encode(tree.model).count(b'"$":"bayes"') <= 8 + 6


def test_the_guard_overrules_only_on_evidence_and_then_prefers_the_cheaper_of_equals():
    good, poor = (Bayes().fit(noisy_rows(count), 0) for count in (3000, 12))
    held_out = noisy_rows(3000, seed=1)
    rivals = [Candidate("", model, 1) for model in (poor, Mean((good,) * 8, (1.0,) * 8), good)]
    assert Judge(held_out, Communicator(), lambda model: model).cheapest_of_the_best(rivals).model is good
    assert Judge(held_out[:20], Communicator(), lambda model: model).best(rivals).model is poor


def test_a_sample_of_the_held_out_rows_stands_for_all_of_them(monkeypatch):
    rows = noisy_rows(40_000)
    whole = grown(dealt(rows, 2), learner=Bayes(), cap=0.05).outline
    monkeypatch.setattr(auto, "_LEAST_ROWS", 1500)
    sampled = grown(dealt(rows, 2), learner=Bayes(), cap=0.05).outline
    assert sampled.held_out_accuracy == pytest.approx(whole.held_out_accuracy, abs=0.04)


@pytest.mark.parametrize(
    ("learner", "rows", "minority", "cap", "strategy", "root_cap"),
    [
        ("boost", 10_000_000, 0.4, None, Strategy.ONE_MODEL, 10_000_000),
        ("boost", 500_000, 0.005, None, Strategy.ONE_MODEL, 500_000),
        ("boost", 6_400_000, 0.01, None, Strategy.HARD_ROWS, 512_000),
        ("standardize | boost", 6_400_000, 0.001, None, Strategy.HARD_ROWS, 250_000),
        ("boost", 6_400_000, 0.4, 1, Strategy.ARBITERS, 200_000),
        ("mix(boost, cart)", 6_400_000, 0.001, None, Strategy.ARBITERS, 250_000),
        ("id3", 3200, 0.4, None, Strategy.ARBITERS, 3200),
        ("wpebls", 320_000, 0.4, None, Strategy.ARBITERS, 30_000),
    ],
)
def test_the_policy_is_the_manuals_table(learner, rows, minority, cap, strategy, root_cap):
    scope = TreeSettings(parse_recipe(learner), cap=cap).scope(rows, 32, minority)
    assert (scope.strategy, scope.root_cap) == (strategy, root_cap)


@pytest.mark.parametrize("learner", ["bayes", "mix(id3, cart, bayes)"])
def test_other_learners_get_an_arbiter_at_every_level_and_never_one_leaf_alone(learner):
    root = grown(dealt(noisy_rows(1600), 8), learner=parse_recipe(learner), cap=None).outline
    nodes = [node for node in root.walk() if node.children]
    assert len(nodes) == 7 and all(node.learned_from and node.kept != "one child" for node in nodes)


def test_a_member_of_a_mix_that_beats_the_tree_is_fitted_again_on_all_rows():
    rng = np.random.default_rng(0)
    codes, truth = rng.integers(1, 9, (1600, 2)), rng.integers(0, 2, (9, 9))
    rows = rows_of(codes, truth[codes[:, 0], codes[:, 1]], ordered=[True] * 2)
    tree = grown(dealt(rows, 32), learner=parse_recipe("mix(bayes, id3)"), cap=None)
    assert codec.encode(tree.model) == codec.encode(Id3().fit(rows, 0))


@pytest.mark.parametrize("merge", ["auto", "different"])
def test_no_slow_classifier_is_run_twice_on_a_row(monkeypatch, merge):
    def counted(model, rows):
        runs.update((model, row) for row in rows.ids.tolist())
        return probabilities(model, rows)

    runs, probabilities, shards = Counter(), BayesModel.probabilities, dealt(noisy_rows(1600), 8)
    monkeypatch.setattr(BayesModel, "cost", lambda *_: 1e4)
    monkeypatch.setattr(BayesModel, "probabilities", counted)
    tree = grown(shards, learner=Bayes(), merge=merge)
    assert len(runs) > 4 * 1600 and set(runs.values()) == {1}
    monkeypatch.setattr("arbtree.tree.answers._SLOW", np.inf)
    assert codec.encode(grown(shards, learner=Bayes(), merge=merge)) == codec.encode(tree)
