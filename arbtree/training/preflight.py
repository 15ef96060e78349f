"""Fit each recipe on 16 rows first, so that a bad one fails before a checkpoint is written."""

from collections.abc import Iterable
from dataclasses import replace

import numpy as np

from arbtree.cluster.communicator import Communicator
from arbtree.data.rows import Shards
from arbtree.tree.filtered import own_shards
from arbtree.tree.settings import TreeSettings

_ROWS = 16  # so few that a plug-in is forgiven for wanting more


def dry_run(settings: Iterable[TreeSettings], shards: Shards, comm: Communicator) -> None:
    """Called by all ranks. The first recipe needs no dry run, since the work begins with it."""
    _, *later = dict.fromkeys(recipe for each in settings for recipe in each.recipes)
    if not later:
        return
    for shard in [shard for shard in own_shards(shards, comm) if shards.sizes[shard]][:1]:
        rows = shards.read(shard)[:_ROWS]
        rows = replace(rows, labels=np.arange(len(rows), dtype=np.int32) % min(rows.layout.classes, 2))
        for recipe in later:
            recipe.fit(rows, 0)
    comm.allreduce(0)
