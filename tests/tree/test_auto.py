import numpy as np
import pytest

from arbtree import codec, metrics
from arbtree.cluster.communicator import Communicator
from arbtree.data.rows import ShardsInMemory
from arbtree.learners.bayes import Bayes
from arbtree.learners.boost.recipe import Boost
from arbtree.learners.ensembles.vote import Mean
from arbtree.learners.trees.cart import Cart
from arbtree.learners.trees.id3 import Id3
from arbtree.tree.grow import Growth, leaf_a_shard
from arbtree.tree.merges import auto, candidates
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
        def fit_watching(self, rows, held_out, seed):
            seen.update(rows.ids)
            held.update(held_out.ids)
            return self.fit(rows, seed)

    grown(dealt(noisy_rows(4000), 8), learner=Spy())
    assert len(held) > 300 and len(seen) + len(held) == 4000 and not seen & held


def test_the_models_in_a_node_are_bounded_whatever_the_number_of_shards(monkeypatch):
    monkeypatch.setattr(auto, "MOST_MEMBERS", 8)
    tree = grown(dealt(noisy_rows(6400), 64), learner=Bayes())
    assert codec.encode(tree.model).count(b'"$":"bayes"') <= 8 + 6


def test_the_guard_overrules_only_on_evidence_and_then_prefers_the_cheaper_of_equals():
    good, poor = (Bayes().fit(noisy_rows(count), 0) for count in (3000, 12))
    held_out = noisy_rows(3000, seed=1)
    rivals = [candidates.Candidate("", model, 1) for model in (poor, Mean((good,) * 8, (1.0,) * 8), good)]
    assert candidates.cheapest_of_the_best(rivals, held_out).model is good
    assert candidates.best(rivals, held_out[:20]).model is poor


def test_a_sample_of_the_held_out_rows_stands_for_all_of_them(monkeypatch):
    rows = noisy_rows(40_000)
    whole = grown(dealt(rows, 2), learner=Bayes(), cap=0.05).outline
    monkeypatch.setattr(auto, "_LEAST_HELD_OUT", 1500)
    sampled = grown(dealt(rows, 2), learner=Bayes(), cap=0.05).outline
    assert sampled.held_out_accuracy == pytest.approx(whole.held_out_accuracy, abs=0.04)


def test_the_roots_children_learn_to_find_its_rows_where_leaves_are_too_small(monkeypatch):
    monkeypatch.setattr(Boost, "comfortable_rows", 20_000)
    root = grown(dealt(rare(200_000, 0), 32), learner=Boost(), cap=None).outline
    learned = [node.learned_from for node in (root, root.children[0], root.children[0].children[0])]
    assert learned == [20_000, 6250, 0]


def test_on_noisy_rows_in_small_shards_only_the_root_fits_an_arbiter(monkeypatch):
    monkeypatch.setattr(Boost, "comfortable_rows", 2000)
    root = grown(dealt(noisy_rows(8000), 16), learner=Boost(), cap=None).outline
    assert [node.learned_from for node in root.walk() if node.children] == [2000] + [0] * 14
    assert root.children[0].kept == "mean"


def test_a_root_with_room_for_many_shards_answers_alone(monkeypatch):
    monkeypatch.setattr(Boost, "comfortable_rows", 1000)
    shards = dealt(noisy_rows(8000), 16)
    root = (
        Growth(
            shards,
            shards.read(0).layout,
            leaf_a_shard(shards),
            TreeSettings(Boost()),
            Communicator(),
            room=3000,
        )
        .grow()
        .outline
    )
    assert (root.kept, root.learned_from, root.children[0].kept) == ("arbiter", 3000, "one child")
    assert sum(node.learned_from for node in root.walk() if not node.children) == pytest.approx(
        1350, rel=0.05
    )
