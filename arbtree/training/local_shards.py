"""Shards on the nodes' own disks: a rank needs only the manifest and its own files."""

import socket
from collections import defaultdict
from collections.abc import Callable, Iterator
from contextlib import AbstractContextManager, contextmanager, nullcontext
from dataclasses import replace
from functools import partial
from itertools import pairwise
from pathlib import Path

import numpy as np

from arbtree.cluster.communicator import Communicator
from arbtree.data.rows import Rows, Shards, by_id, concatenate
from arbtree.data.splits.partition import Partitioner
from arbtree.data.store import ShardFolder, shard_path
from arbtree.data.tables.reading import Sharding
from arbtree.data.temporary import scratch_folder
from arbtree.errors import UserError, abridged
from arbtree.tree.filtered import own_shards

_NAMED_FILES, _NAMED_HOSTS = 32, 8


@contextmanager
def on_each_host(
    comm: Communicator, write: Callable[[Path], None], parent: Path | None = None
) -> Iterator[ShardFolder]:
    """Shards that one rank of each host writes into a temporary folder, by default among the system's."""
    host = comm.on_this_host()
    with host.on_leader(scratch_folder(parent, write)) as folder:
        yield ShardFolder(Path(host.broadcast(str(folder))))
        host.gather(None)  # the folder must outlast every rank's last read


def resharded(
    folder: ShardFolder, sharding: Sharding, comm: Communicator, parent: Path | None = None
) -> AbstractContextManager[ShardFolder]:
    """The folder itself, unless `sharding` asks for another number of shards or another partition."""
    own = Sharding(len(folder.sizes), folder.manifest.partition, sharding.seed)
    wanted = Sharding(sharding.shards or own.shards, sharding.partition or own.partition, sharding.seed)
    if wanted == own:
        return nullcontext(folder)
    return on_each_host(comm, partial(write_resharded, folder, wanted), parent)


def write_resharded(folder: ShardFolder, sharding: Sharding, target: Path) -> None:
    """The shards that `arbtree shard` would make of the folder's table, without its id column."""
    from arbtree.data.shard_writer import AssignedRows, write_shards

    layout = folder.schema.layout
    partitioner = Partitioner(sharding, layout, np.array(folder.manifest.class_counts))
    batches = (AssignedRows(rows, None, partitioner.assign(rows)) for rows in _in_source_order(folder))
    entries = write_shards(target, partitioner.shards, layout, batches)
    replace(folder.manifest, partition=partitioner.partition, entries=entries).write(target)


def _in_source_order(shards: Shards) -> Iterator[Rows]:
    """Ranges of ids, each about a shard in size. Each reads all shards, so there are at most 32."""
    numbers = range(len(shards.sizes))
    end = 1 + max(shards.read(shard).ids.max(initial=0) for shard in numbers)
    for low, high in pairwise(np.linspace(0, end, min(len(numbers), 32) + 1)):
        parts = [rows[(low <= rows.ids) & (rows.ids < high)] for rows in map(shards.read, numbers)]
        yield by_id(concatenate(parts))


def present_shards(folder: ShardFolder, comm: Communicator) -> list[int]:
    """This rank's shards. Called by all ranks, so that one message names what every host lacks."""
    own = own_shards(folder, comm)
    lacking = tuple(shard for shard in own if not folder.has(shard))
    by_host = defaultdict(list)
    for host, shards in comm.gather((socket.gethostname(), lacking)):
        for shard in shards:
            by_host[host].append(shard_path(folder.path, shard).name)
    complaints = [f"{abridged(names, _NAMED_FILES)} on {host}" for host, names in by_host.items()]
    if complaint := comm.broadcast(abridged(complaints, _NAMED_HOSTS, "; ")):
        raise UserError(f"{folder.path} is missing {complaint}. Copy what it lacks, or shard the data again.")
    return own
