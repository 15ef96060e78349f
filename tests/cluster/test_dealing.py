import itertools

from arbtree.cluster.dealing import deal
from arbtree.cluster.team import Team


def test_threads_keep_the_order_and_read_only_a_little_ahead():
    items = itertools.count()
    results = deal(Team(cores=3), lambda item: item * 2, items)
    assert list(itertools.islice(results, 10)) == list(range(0, 20, 2))
    assert next(items) <= 10 + 3 + 1
