"""What `sites` and `scan` share."""

from collections.abc import Iterable, Iterator, Sized
from functools import partial
from pathlib import Path
from typing import TypeVar

import click

from arbtree.cli import tables
from arbtree.cli.output import report
from arbtree.data.genome.regions import Region, parse_regions
from arbtree.data.tables.reading import STANDARD_INPUT

Part = TypeVar("Part", bound=Sized)


def tracked(task: str, parts: Iterable[Part]) -> Iterator[Part]:
    """The parts of a genome, with progress in bases."""
    with report.progress(f"{task}, bases") as advance:
        for part in parts:
            yield part
            advance(len(part))


def _regions(context: click.Context, parameter: click.Parameter, texts: tuple[str, ...]) -> list[Region]:
    try:
        return [region for text in texts for region in parse_regions(text)]
    except ValueError as error:
        raise click.BadParameter(str(error)) from error


def _input(context: click.Context, parameter: click.Parameter, path: Path) -> Path:
    if path != STANDARD_INPUT:
        return path
    tables.check_input(path, context.obj)
    return Path("/dev/stdin")


_input_argument = partial(
    click.argument,
    type=click.Path(exists=True, dir_okay=False, allow_dash=True, path_type=Path),
    callback=_input,
)
genome, annotation = _input_argument("genome"), _input_argument("annotation")
name_field = click.option(
    "--name-field",
    type=click.IntRange(1),
    metavar="N",
    help="Name a sequence by this part of its FASTA header, cut at blanks and any of :|,;=",
)
_region_option = partial(click.option, metavar="NAME[:FROM-TO]", multiple=True, callback=_regions)
regions = _region_option(
    "--region", "regions", help="Only this: chr1,chr2 or chr2:1-5Mb, from 1 and inclusive. Repeatable."
)
excluded = _region_option("--exclude", "excluded", help="Leave out this sequence or part. Repeatable.")
