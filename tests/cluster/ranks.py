"""arbtree with some more commands, which exercise the ranks."""

import hashlib
import os
import signal
import time
from pathlib import Path

import click

from arbtree.cli import report
from arbtree.cli.main import arbtree, main
from arbtree.errors import UserError


@arbtree.command()
@click.pass_obj
def talk(team):
    import numpy as np

    from arbtree.cluster.mpi import PIECE

    large = np.arange(PIECE // 4 + 3)
    whole = np.array_equal(team.broadcast(large if team.rank == 1 else None, source=1), large)
    report.note("a note")
    report.as_json(
        {
            "gathered": team.gather(team.rank),
            "whole": team.total(int(whole)),
            "node": team.on_this_node().ranks,
            "cores": team.cores,
        }
    )


@arbtree.command()
@click.pass_obj
def huge(team):
    """From the last rank to the first."""
    import numpy as np

    values = None
    if team.rank == team.size - 1:
        team.send(values := np.arange(2**28 + 1000), 0)
    elif team.leads:
        values = team.receive(team.size - 1)
    digest = () if values is None else ((values.nbytes, hashlib.sha256(values).hexdigest()),)
    report.as_json({"digests": team.reduce(digest, tuple.__add__)})


@arbtree.command()
@click.pass_obj
def idle(team):
    start = time.process_time()
    team.broadcast(time.sleep(1) if team.leads else None)
    report.as_json({"cpu_seconds": team.gather(time.process_time() - start)})


@arbtree.command()
@click.argument("how")
@click.pass_obj
def fail(team, how):
    from arbtree.data.outputs import SHARDS, new_folder

    with team.on_leader(new_folder(Path("shards"), SHARDS)):
        team.total(1)
        if how.startswith("SIG") and team.rank == team.size - 1:
            os.kill(os.getpid(), signal.Signals[how])
        if how == "all" or (how == "one" and team.rank == 2):
            raise UserError("a bad shard")
        if team.leads and not how.startswith("SIG"):
            hashlib.pbkdf2_hmac("sha256", b"", b"", 10**9)  # minutes of native code, like a kernel
        if team.size > 1:
            team.send("x" * 1_000_000, 0)
        time.sleep(100)


main()
