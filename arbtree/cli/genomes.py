"""The arguments and options that `sites` and `scan` share."""

from pathlib import Path

import click

from arbtree.data.genome.regions import Region


def _regions(context: click.Context, parameter: click.Parameter, texts: tuple[str, ...]) -> list[Region]:
    try:
        return [Region.parse(text) for text in texts]
    except ValueError as error:
        raise click.BadParameter(str(error)) from error


FILE = click.Path(exists=True, dir_okay=False, path_type=Path)

genome = click.argument("genome", type=FILE)
regions = click.option(
    "--region",
    "regions",
    metavar="NAME[:FROM-TO]",
    multiple=True,
    callback=_regions,
    help="Only this sequence, or this part of it: from 1, inclusive. Repeatable.",
)
