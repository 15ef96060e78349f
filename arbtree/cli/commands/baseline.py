"""`arbtree baseline`."""

from typing import Any

import click

from arbtree.cli import options, training
from arbtree.cli.commands.recipes import recipes_help
from arbtree.cluster.communicator import Communicator
from arbtree.learners.recipe import Recipe
from arbtree.tree.grow import one_leaf
from arbtree.tree.settings import TreeSettings


@click.command(epilog=f"{recipes_help()}\n\n{options.example('arbtree baseline --learner cart')}")
@training.learner
@training.run_options("baseline.arb")
@click.pass_obj
def baseline(comm: Communicator, learner: Recipe, seed: int, **given: Any) -> None:
    """Train one learner on all rows, in one process's memory.

    This is what an arbiter tree is measured against. DATA is a shard folder (default ./shards) or a table.
    """
    training.run(comm, one_leaf, TreeSettings(learner, seed=seed), **given)
