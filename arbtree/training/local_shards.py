"""Shards on the nodes' own disks: a rank needs only the manifest and its own files."""

import socket
from collections import defaultdict
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from pathlib import Path

from arbtree.cluster.communicator import Communicator
from arbtree.data.store import ShardFolder, shard_path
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


def present_shards(folder: ShardFolder, comm: Communicator) -> list[int]:
    """This rank's shards. Called by all ranks, so that one message names what every host lacks."""
    own = own_shards(folder, comm)
    lacking = tuple(shard for shard in own if not shard_path(folder.path, shard).is_file())
    by_host = defaultdict(list)
    for host, shards in comm.gather((socket.gethostname(), lacking)):
        for shard in shards:
            by_host[host].append(shard_path(folder.path, shard).name)
    complaints = [f"{abridged(names, _NAMED_FILES)} on {host}" for host, names in by_host.items()]
    if complaint := comm.broadcast(abridged(complaints, _NAMED_HOSTS, "; ")):
        raise UserError(f"{folder.path} is missing {complaint}. Copy what it lacks, or shard the data again.")
    return own
