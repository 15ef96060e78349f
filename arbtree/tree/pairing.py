"""Which leaves become siblings: those that agree most, or those that agree least."""

import operator
from collections.abc import Mapping, Sequence
from itertools import groupby

import numpy as np

from arbtree.collective import all_rows
from arbtree.learners.recipe import Model
from arbtree.tree.plan import Node
from arbtree.tree.union import UnionSet

_COMPARED_ON = 2000  # rows


def paired(pairing: str, union: UnionSet, own: Mapping[int, Model]) -> list[Node]:
    """The root's leaves in a new order, on all its ranks. `own` has this rank's models, by shard."""
    comm, sample = union.comm, union.select(lambda rows: np.ones(len(rows)), _COMPARED_ON, "pairing")
    rows = all_rows(sample.own, comm)
    with comm.trace.span("classify"):
        answers = tuple(own[shard].classify(rows).astype(np.int32) for shard in union.own)
    everyones = comm.reduce(answers, operator.add)
    order = comm.broadcast(everyones and _order(np.array(everyones), _families(union.node), pairing))
    return [Node(0, (union.node.shards[place],)) for place in order]


def _families(root: Node) -> list[int]:
    """The lengths of the runs of leaves that share a parent."""
    parents = {child.shards: node.name for node in root.walk() for child in node.children}
    return [len(list(run)) for _, run in groupby(parents[(shard,)] for shard in root.shards)]


def _order(answers: np.ndarray, families: Sequence[int], pairing: str) -> tuple[int, ...]:
    """Greedily: the first leaf that is still free takes its best matches."""
    free, order = np.arange(len(answers)), []
    for size in families:
        agreement = (answers[free[1:]] == answers[free[0]]).sum(axis=1)
        matches = np.argsort(-agreement if pairing == "min-size" else agreement, kind="stable")
        family = np.r_[0, 1 + matches[: size - 1]]
        order += free[family].tolist()
        free = np.delete(free, family)
    return tuple(order)
