import itertools
from dataclasses import replace

import pytest

from arbtree.cluster.communicator import Communicator
from arbtree.cluster.ordered_map import ordered_map, serve
from arbtree.cluster.threads import in_threads


def test_threads_keep_the_order_and_read_only_a_little_ahead():
    items = itertools.count()
    results = ordered_map(Communicator(cores=3), lambda item: item * 2, items)
    assert list(itertools.islice(results, 10)) == list(range(0, 20, 2))
    assert next(items) <= 10 + 3 + 1


@pytest.mark.parametrize("count", [0, 1, 3, 4, 11])
def test_ranks_keep_the_order_and_all_return_for_any_number_of_items(count):
    def run(comm):
        if not comm.is_leader:
            return serve(comm, lambda item: (item, comm.rank))
        return list(ordered_map(replace(comm, cores=1), lambda item: (item, 0), range(count)))

    assert in_threads(3, run) == [(item, (item + 1) % 3) for item in range(count)]
