import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from arbtree.cluster.communicator import Communicator
from arbtree.data.seeds import derive_seed, uniform_hashes
from arbtree.tree.plan import Node
from arbtree.tree.union import UnionSet
from tests.samples import dealt, noisy_rows


def union_of(rows, shards, seed=0):
    return UnionSet(
        Node(1, tuple(range(shards))), dealt(rows, shards), rows.layout, range(shards), Communicator(), seed
    )


@given(st.integers(1, 9), st.integers(1, 700), st.floats(0, 1))
def test_the_selection_is_the_lowest_keys_of_the_whole_union_set(shards, cap, share):
    rows, rng = noisy_rows(600), np.random.default_rng(0)
    wanted = (rng.random(600) < share) * rng.choice([0.1, 1], 600)
    selected = union_of(rows, shards).select(lambda part: wanted[part.ids], cap)
    candidates = np.flatnonzero(wanted)
    keys = uniform_hashes(derive_seed(0, "arbiter"), candidates) / wanted[candidates]
    assert sorted(selected.own.ids) == sorted(candidates[np.argsort(keys)[:cap]])
    assert selected.bar == (np.sort(keys)[cap] if len(keys) > cap else np.inf)


def test_classifying_stops_once_the_set_is_settled():
    classified = []

    def every_tenth(rows):
        classified.extend(rows.ids)
        return rows.ids % 10 == 0

    assert union_of(noisy_rows(20_000), 4).select(every_tenth, 200).count == 200
    assert len(classified) == len(set(classified)) < 3500


def test_weighting_up_estimates_the_whole_without_bias():
    rows = noisy_rows(2000)
    samples = (
        union_of(rows, 3, seed).select(lambda part: 1 / (1 + 9 * part.labels), 100) for seed in range(200)
    )
    estimates = [sample.weighted_up().class_weights() for sample in samples]
    assert np.mean(estimates, axis=0) == pytest.approx(rows.class_weights(), rel=0.08)
