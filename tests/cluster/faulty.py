"""arbtree, where each node that is made adds its name to made.txt, and FAULT=NODE:WHAT spoils one."""

import os
import signal
import time
from pathlib import Path

from arbtree.cli.main import main
from arbtree.tree.merges.rule import Task

NODE, _, WHAT = os.environ.get("FAULT", "").partition(":")
subtree = Task.subtree


def fail():
    Path("fault").touch()
    if WHAT == "exception":
        raise ArithmeticError("a learner's fault")
    os.kill(os.getpid(), signal.Signals[WHAT])
    time.sleep(100)


def spoiled(task, *arguments):
    time.sleep(float(os.environ.get("NODE_SECONDS", 0)))
    if task.union.node.name == NODE:
        fail()
    with Path("made.txt").open("a") as made:
        made.write(f"{task.union.node.name}\n" * task.union.comm.is_leader)
    return subtree(task, *arguments)


Task.subtree = spoiled
main()
