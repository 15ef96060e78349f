"""What `sites` and `scan` share."""

from collections.abc import Iterable, Iterator, Sized
from functools import partial
from pathlib import Path
from typing import TypeVar

import click

from arbtree.cli import report
from arbtree.data.genome.regions import Region

Part = TypeVar("Part", bound=Sized)


def tracked(task: str, parts: Iterable[Part]) -> Iterator[Part]:
    """The parts of a genome, with progress in bases."""
    with report.progress(f"{task}, bases") as advance:
        for part in parts:
            yield part
            advance(len(part))


def _regions(context: click.Context, parameter: click.Parameter, texts: tuple[str, ...]) -> list[Region]:
    try:
        return [Region.parse(text) for text in texts]
    except ValueError as error:
        raise click.BadParameter(str(error)) from error


FILE = click.Path(exists=True, dir_okay=False, path_type=Path)

genome = click.argument("genome", type=FILE)
_region_option = partial(click.option, metavar="NAME[:FROM-TO]", multiple=True, callback=_regions)
regions = _region_option(
    "--region", "regions", help="Only this sequence or part: from 1, inclusive. Repeatable."
)
excluded = _region_option("--exclude", "excluded", help="Leave out this sequence or part. Repeatable.")
