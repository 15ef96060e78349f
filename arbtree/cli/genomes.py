"""What the commands on genomes share."""

import math
import re
from collections.abc import Callable, Iterable, Iterator, Sequence
from contextlib import contextmanager
from functools import partial
from pathlib import Path
from typing import IO, TYPE_CHECKING, Any, TypeVar

import click

from arbtree.cli import tables
from arbtree.cli.output import destination as plain
from arbtree.cli.output import report
from arbtree.data.genome.regions import Region, parse_regions
from arbtree.data.outputs.atomic import Kind, new_file
from arbtree.data.tables.reading import STANDARD_INPUT
from arbtree.errors import UserError

if TYPE_CHECKING:
    from arbtree.tree.trained import Threshold

T = TypeVar("T")

FILE = click.Path(exists=True, dir_okay=False, path_type=Path)
STDIN = Path("/dev/stdin")
_ENDING = re.compile(
    r"\.(bed|spsc|vcf|bcf|gff[23]?|gtf|csv|parquet|xlsx|json|bb|bigbed|bw|bigwig|wig|bedgraph|bg|sam|bam|cram|fa|fasta)"
    r"(\.(b?gz|bz2|xz|zst))?$",
    re.IGNORECASE,
)


def tracked(task: str, parts: Iterable[T], bases: Callable[[Any], int] = len) -> Iterator[T]:
    """The parts of a genome, with progress in bases."""
    with report.progress(f"{task}, bases") as advance:
        for part in parts:
            yield part
            advance(bases(part))


def format_for(output: Path, formats: Sequence[str], chosen: str | None) -> str:
    """The one that was chosen, else the one that the ending names, else the first."""
    named = match[1].lower() if (match := _ENDING.search(output.name)) else None
    allowed = [chosen] if chosen else formats
    if named and named not in allowed:
        raise UserError(
            f"{output} names another format, and this writes only {' or '.join(allowed).upper()}. "
            f"End its name in .{' or .'.join(allowed)}."
        )
    return named or allowed[0]


@contextmanager
def destination(path: Path, kind: Kind, inputs: Iterable[Path], force: bool) -> Iterator[IO[bytes]]:
    """As for tables, but .gz is BGZF, the form of gzip that tabix can index."""
    if path.suffix.lower() not in (".gz", ".bgz"):
        with plain.destination(path, kind, inputs, force) as file:
            yield file
        return
    from arbtree.data.genome.scores import bgzf_writer

    with new_file(path, kind, inputs, force) as temporary, bgzf_writer(temporary, path) as file:
        yield file


def performance(threshold: "Threshold") -> str:
    """A threshold, and what to expect of it."""
    start = f"from a probability of {threshold.probability:.4g}"
    if not threshold.positives:
        return f"{start}, since too few were held out to measure a better one"
    precision = "an unknown precision (train the model again to measure it)"
    if threshold.precision_range:
        low, high = threshold.precision_range
        precision = f"a precision of {math.floor(100 * low)}% to {math.ceil(100 * high)}%"
    return (
        f"{start}. In a genome like the model's, expect {precision} and a recall of about "
        f"{threshold.recall:.0%}, judged by {threshold.positives:,} held-out {threshold.label}s"
    )


def check_readable_twice(genome: Path) -> None:
    if not genome.is_file():
        raise UserError(f"{genome} is a pipe, and the genome is read twice. Name its file, even compressed.")


def _regions(context: click.Context, parameter: click.Parameter, texts: tuple[str, ...]) -> list[Region]:
    try:
        return [region for text in texts for region in parse_regions(text)]
    except ValueError as error:
        raise click.BadParameter(str(error)) from error


def _input(context: click.Context, parameter: click.Parameter, path: Path) -> Path:
    if path != STANDARD_INPUT:
        return path
    tables.check_input(path, context.obj)
    return STDIN


def _pairs(
    context: click.Context, parameter: click.Parameter, paths: Sequence[Path]
) -> list[tuple[Path, Path]]:
    if len(paths) % 2:
        raise click.UsageError("Give each GENOME together with its ANNOTATION.")
    paths = [_input(context, parameter, path) for path in paths]
    return list(zip(paths[::2], paths[1::2], strict=True))


input_argument = partial(
    click.argument,
    type=click.Path(exists=True, dir_okay=False, allow_dash=True, path_type=Path),
    callback=_input,
)
genome, annotation = input_argument("genome"), input_argument("annotation")
pairs = input_argument(
    "files", nargs=-1, required=True, metavar="GENOME ANNOTATION [GENOME ANNOTATION]...", callback=_pairs
)
aliases = click.option("--aliases", type=FILE, help="A file with the names of one sequence on each line.")
name_field = click.option(
    "--name-field",
    type=click.IntRange(1),
    metavar="N",
    help="Name a sequence by this part of its FASTA header, cut at blanks and any of :|,;=",
)
_region_option = partial(click.option, metavar="NAME[:FROM-TO]", multiple=True, callback=_regions)
regions = _region_option(
    "--region",
    "regions",
    help="Only this: chr1,chr2 or chr2:1-5Mb, from 1 and inclusive, or a .bed file. Repeatable.",
)
excluded = _region_option("--exclude", "excluded", help="Leave out this sequence or part. Repeatable.")
