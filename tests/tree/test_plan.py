import math

from hypothesis import given
from hypothesis import strategies as st

from arbtree.tree.plan import Node, Placement, plan


def tree(shards, arity=2):
    return plan([Node(0, (shard,)) for shard in shards], arity)


@given(st.integers(1, 200), st.integers(2, 9))
def test_every_shard_is_under_one_leaf_of_a_tree_of_least_depth(shards, arity):
    root = tree(range(shards), arity)
    assert [node.shards for node in root.walk() if not node.children] == [(n,) for n in range(shards)]
    assert root.level == math.ceil(math.log(shards, arity) - 1e-9)
    assert len({node.name for node in root.walk()}) == len(list(root.walk()))
    for node in (node for node in root.walk() if node.children):
        sizes = [len(child.shards) for child in node.children]
        assert 2 <= len(sizes) <= arity and max(sizes) - min(sizes) <= 1
        assert node.shards == sum((child.shards for child in node.children), ())


@given(st.integers(1, 40).flatmap(lambda n: st.permutations(range(n))), st.integers(1, 50), st.integers(2, 5))
def test_ranks_that_each_follow_their_schedule_all_finish(order, ranks, arity):
    nodes, placement = list(tree(order, arity).walk()), Placement(len(order), ranks)
    queues, done = [placement.schedule(nodes, rank) for rank in range(ranks)], []
    while ready := [
        node for node in nodes if all(queues[rank][:1] == [node] for rank in placement.ranks_of(node))
    ]:
        for node in ready:
            assert all(child in done for child in node.children)
            assert (
                placement.ranks_of(node)[0] == placement.owner(node) == node.shards[0] * ranks // len(order)
            )
            done.append(node)
            for rank in placement.ranks_of(node):
                queues[rank].pop(0)
    assert len(done) == len(nodes) and not any(queues)


def test_half_of_the_owners_go_idle_at_each_level():
    nodes = list(tree(range(8)).walk())
    owners = [[Placement(8, 8).owner(node) for node in nodes if node.level == level] for level in range(4)]
    assert owners == [[*range(8)], [0, 2, 4, 6], [0, 4], [0]]


def test_with_a_rank_for_each_of_4096_shards_a_rank_takes_part_in_one_node_a_level():
    nodes = list(plan([Node(0, (shard,)) for shard in range(4096)], 2).walk())
    for rank in (0, 2049, 4095):
        assert [node.level for node in Placement(4096, 4096).schedule(nodes, rank)] == list(range(13))
