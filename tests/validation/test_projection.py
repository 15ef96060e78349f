import math

import pytest
from hypothesis import given
from hypothesis import strategies as st

from arbtree.cluster.network import Network
from arbtree.cluster.trace import Span
from arbtree.training.timing import Timing
from arbtree.tree.plan import Node, Placement, plan
from arbtree.validation.projection import Traffic, project


def serial_run(shards):
    """A fit takes 10 seconds, and classifying a shard 1."""
    root, spans = plan([Node(0, (shard,)) for shard in range(shards)], 2), []
    for node in root.walk():
        steps = [("classify", shard, 1) for shard in node.shards if node.children] + [("fit", None, 10)]
        spans += [Span(0, activity, node.name, shard, 0, time, time) for activity, shard, time in steps]
    return root, spans


def end(spans, shards, ranks, size=0):
    projected = project(spans, Placement(shards, ranks), Network(1e-4, 1e9), lambda _: Traffic(size, 0))
    return max(span.start + span.seconds for span in projected)


@given(st.integers(1, 40))
def test_one_rank_takes_the_sum_and_a_rank_a_shard_takes_the_critical_path(shards):
    root, spans = serial_run(shards)
    assert end(spans, shards, 1) == sum(span.seconds for span in spans)
    assert end(spans, shards, shards) == pytest.approx(Timing.of(spans).critical_path(root), rel=0.01)


def test_a_full_tree_takes_a_fit_a_level_as_in_the_paper():
    assert end(serial_run(32)[1], 32, 32) == pytest.approx(10 + 11 * math.log2(32), rel=0.01)


def test_two_ranks_share_all_but_the_roots_fit_and_its_messages():
    spans = serial_run(4)[1]
    assert end(spans, 4, 2, size=1e9) == pytest.approx(20 + 12 + (2 + 1) + 2 + 10, rel=0.001)


def test_a_shared_fit_divides_all_but_its_repeated_work_and_pays_for_its_collectives():
    reads = [Span(0, "read", "0.0", shard, 0, 0, 0) for shard in range(4)]
    fit = Span(0, "fit", "0.0", None, 0, 10, 10, shared_seconds=8, collectives=1000, collective_bytes=10**9)
    expected = [10, 2 + 4 + (0.2 + 1), 2 + 2 + (0.4 + 1.5)]
    assert [end([*reads, fit], 4, ranks) for ranks in (1, 2, 4)] == pytest.approx(expected, abs=0.01)
