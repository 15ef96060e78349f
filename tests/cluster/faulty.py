"""arbtree, where each node that is made adds its name to made.txt, and FAULT=NODE:WHAT spoils one."""

import itertools
import os
import signal
import time
from pathlib import Path

from arbtree.cli import main as cli
from arbtree.cluster.communicator import Communicator
from arbtree.tree.merges.rule import Task

NODE, _, WHAT = os.environ.get("FAULT", "").partition(":")
subtree, add_up, sums_made = Task.subtree, Communicator.sum, itertools.count()
run = cli.run


def fail():
    Path("fault").touch()
    if WHAT == "exception":
        raise ArithmeticError("a learner's fault")
    os.kill(os.getpid(), signal.Signals[WHAT])
    time.sleep(100)


def spoiled(task, *arguments):
    time.sleep(float(os.environ.get("NODE_SECONDS", 0)))
    if task.union.node.name == NODE and task.union.comm.is_leader:
        fail()
    with Path("made.txt").open("a") as made:
        made.write(f"{task.union.node.name}\n" * task.union.comm.is_leader)
    return subtree(task, *arguments)


def spoiled_sum(comm, sums):
    """NODE may also be the number of one of the last rank's collectives."""
    if str(next(sums_made)) == NODE and comm.place == comm.size - 1:
        fail()
    add_up(comm, sums)


def timed_run(arguments, comm):
    """A fault that was there before, such as a bad shard, dates from when the ranks have met."""
    if comm.is_leader:
        Path("fault").touch()
    return run(arguments, comm)


Task.subtree, Communicator.sum, cli.run = spoiled, spoiled_sum, timed_run
cli.main()
