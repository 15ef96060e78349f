import itertools

from arbtree.cluster.communicator import Communicator
from arbtree.cluster.ordered_map import ordered_map


def test_threads_keep_the_order_and_read_only_a_little_ahead():
    items = itertools.count()
    results = ordered_map(Communicator(cores=3), lambda item: item * 2, items)
    assert list(itertools.islice(results, 10)) == list(range(0, 20, 2))
    assert next(items) <= 10 + 3 + 1
