"""A recipe that cannot be fitted is refused before any work is done, and saved for a rerun that must fail."""

from collections.abc import Iterable
from dataclasses import replace

import numpy as np

from arbtree.cluster.communicator import Communicator
from arbtree.data.rows import Shards
from arbtree.tree.filtered import own_shards
from arbtree.tree.settings import TreeSettings

_ROWS = 16  # so few that a plug-in is forgiven for wanting more
_TURNS = 64  # within which every member of a `mix` has had one


def dry_run(settings: Iterable[TreeSettings], shards: Shards, comm: Communicator) -> None:
    """Called by all ranks. The first recipe needs no dry run, since the work begins with it."""
    given = dict.fromkeys(recipe for each in settings for recipe in (each.learner, each.arbiter_in_force))
    _, *later = dict.fromkeys(recipe.for_turn(turn) for recipe in given for turn in range(_TURNS))
    if not later:
        return
    for shard in [shard for shard in own_shards(shards, comm) if shards.sizes[shard]][:1]:
        rows = shards.read(shard)[:_ROWS]
        rows = replace(rows, labels=np.arange(len(rows), dtype=np.int32) % min(rows.layout.classes, 2))
        for recipe in later:
            recipe.fit(rows, 0)
    comm.allreduce(0)
