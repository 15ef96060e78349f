"""`arbtree train`."""

import dataclasses
from typing import Any

import click

from arbtree.cli import options, training
from arbtree.cli.commands.recipes import recipes_help
from arbtree.cluster.communicator import Communicator
from arbtree.data.tables.reading import Sharding
from arbtree.tree.grow import leaf_a_shard
from arbtree.tree.settings import MERGES, PAIRINGS, TreeSettings

_EXAMPLES = options.example(
    "mpirun -n 32 arbtree train",
    "sbatch --ntasks 32 --wrap 'srun arbtree train'",
    "arbtree train splice.csv --learner cart --merge different --cap 2",
)


@click.command(epilog=f"{recipes_help()}\n\n{_EXAMPLES}")
@training.learner
@click.option("--arbiter", type=training.RecipeType(), help="The arbiters' recipe; by default the leaves'.")
@click.option(
    "--merge",
    type=click.Choice(MERGES, False),
    default=TreeSettings.merge,
    help="How a node merges its children.",
)
@click.option(
    "--cap",
    type=training.CapType(),
    show_default="auto under --merge auto, else 1",
    help="The most rows that an arbiter learns from, in shards.",
)
@click.option(
    "--pairing",
    type=click.Choice(PAIRINGS, False),
    default=TreeSettings.pairing,
    help="Pair the leaves as they lie, those that agree most, or those that agree least.",
)
@click.option("--arity", type=click.IntRange(2), default=2, metavar="N", help="The children of a node.")
@training.run_options("model.arb")
@click.pass_obj
def train(comm: Communicator, **given: Any) -> None:
    """Train a classifier, as an arbiter tree where that pays.

    DATA is a shard folder (default ./shards) or a table: one file, or a folder of parts. `arbtree shard`
    joins several files. The model depends on the shards, the options and the seed, and never on the
    number of ranks.
    """
    settings = TreeSettings(
        **{field.name: given.pop(field.name) for field in dataclasses.fields(TreeSettings)}
    )
    training.run(comm, leaf_a_shard, settings, **given)


# Those that decide the model, which `cv` sweeps and `speedup` passes on.
MODEL_OPTIONS = [
    option
    for option in train.params
    if isinstance(option, click.Option)
    and option.name in TreeSettings.__annotations__ | Sharding.__annotations__
]
