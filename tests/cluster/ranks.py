"""arbtree with some more commands, which exercise the ranks."""

import hashlib
import os
import signal
import time
from pathlib import Path

import click

from arbtree.cli.main import arbtree, main
from arbtree.cli.output import report
from arbtree.errors import UserError


@arbtree.command()
@click.pass_obj
def talk(comm):
    import numpy as np

    from arbtree.cluster.mpi import PIECE

    large = np.arange(PIECE // 4 + 3)
    whole = np.array_equal(comm.broadcast(large if comm.rank == 1 else None, source=1), large)
    report.note("a note")
    report.as_json(
        {
            "gathered": comm.gather(comm.rank),
            "whole": comm.allreduce(int(whole)),
            "node": comm.on_this_host().ranks,
            "cores": comm.cores,
        }
    )


@arbtree.command()
@click.pass_obj
def huge(comm):
    """From the last rank to the first."""
    import numpy as np

    values = None
    if comm.rank == comm.size - 1:
        comm.send(values := np.arange(2**28 + 1000), 0)
    elif comm.is_leader:
        values = comm.receive(comm.size - 1)
    digest = () if values is None else ((values.nbytes, hashlib.sha256(values).hexdigest()),)
    report.as_json({"digests": comm.reduce(digest, tuple.__add__)})


@arbtree.command()
@click.pass_obj
def idle(comm):
    start = time.process_time()
    comm.broadcast(time.sleep(1) if comm.is_leader else None)
    report.as_json({"cpu_seconds": comm.gather(time.process_time() - start)})


@arbtree.command()
@click.pass_obj
def stuck(comm):
    """The last rank dies while the others are in a blocking call."""
    comm.allreduce(1)
    if comm.rank == comm.size - 1:
        time.sleep(0.5)
        Path("fault").touch()
        os.kill(os.getpid(), signal.SIGKILL)
    comm.transport._call(time.sleep, 100)


@arbtree.command()
@click.argument("how")
@click.pass_obj
def fail(comm, how):
    from arbtree.data.outputs.atomic import SHARDS, new_folder

    with comm.on_leader(new_folder(Path("shards"), SHARDS)):
        comm.allreduce(1)
        if how.startswith("SIG") and comm.rank == comm.size - 1:
            os.kill(os.getpid(), signal.Signals[how])
        if how == "all" or (how == "one" and comm.rank == 2):
            raise UserError("a bad shard")
        if comm.is_leader and not how.startswith("SIG"):
            hashlib.pbkdf2_hmac("sha256", b"", b"", 10**9)  # minutes of native code, like a kernel
        if comm.size > 1:
            comm.send("x" * 1_000_000, 0)
        time.sleep(100)


main()
