"""The options for reading and sharding tables, and the opening of a command's DATA."""

import codecs
import dataclasses
import functools
import sys
from collections.abc import Callable, Iterator, Mapping, Sequence
from contextlib import contextmanager, nullcontext
from pathlib import Path
from typing import TYPE_CHECKING, Any

import click

from arbtree.cli.output import report
from arbtree.data.tables.reading import (
    MAX_SHARDS,
    PARTITIONS,
    QUOTINGS,
    SEPARATORS,
    STANDARD_INPUT,
    Reading,
    Sharding,
)
from arbtree.errors import UserError

if TYPE_CHECKING:
    from arbtree.cluster.communicator import Communicator
    from arbtree.data.rows import Rows
    from arbtree.data.schema import Schema
    from arbtree.data.store import ShardFolder
    from arbtree.data.tables.stream import Stream
    from arbtree.data.tables.summary import Summary

Command = Callable[..., Any]
_MOST_THREADS = 8  # of a rank; more would only wait for the interpreter's lock


def _encoding(context: click.Context, parameter: click.Parameter, name: str | None) -> str | None:
    try:
        "".encode(name or "utf-8")
    except LookupError as error:
        raise click.BadParameter(f"{name!r} is no encoding. Try utf-8, cp1252 or utf-16.") from error
    return None if not name or codecs.lookup(name).name == "utf-8" else name


def _column(help: str, **settings: Any) -> dict[str, Any]:
    return {"metavar": "COL", "help": help, **settings}


_READING = {
    "label": _column("The class (target) column, by name or by position from 1.  [default: the last]"),
    "id": _column("A column that names the rows, and is carried into predictions.", multiple=True),
    "ignore": _column("A column to leave out; repeatable.", multiple=True),
    "sequence": _column("A column of strings with one attribute a letter.", multiple=True),
    "categorical": _column("A column of codes, whatever they look like.", multiple=True),
    "numeric": _column("A column of numbers, even if it looks like an id.", multiple=True),
    "weight": _column("A column of row weights."),
    "group": _column("A column whose equal rows must share a fold."),
    "time": _column("Dates or numbers that order the rows, or `row`. Models are then tested on later rows."),
    "dense": {"is_flag": True, "help": "Keep a sparse file's rare features as numbers, and bundle none."},
    "no_header": {"is_flag": True, "help": "The first row is data."},
    "skip": {"type": click.IntRange(0, 2**30), "metavar": "N", "help": "Rows above the header."},
    "encoding": {"metavar": "NAME", "callback": _encoding, "help": "Of a text file.  [default: utf-8]"},
    "missing": {"metavar": "TEXT", "multiple": True, "help": "A text that stands for a missing value."},
    "decimal": {"type": click.Choice([".", ","]), "help": "The mark that starts a fraction."},
    "date_format": {"metavar": "FORMAT", "help": "How dates are written, such as %d/%m/%Y."},
    "separator": {
        "type": click.Choice(list(SEPARATORS)),
        "metavar": "MARK",
        "help": "Between cells: , ; | tab or blank.",
    },
    "quoting": {
        "type": click.Choice(QUOTINGS),
        "help": 'Quotation marks enclose cells, with "" or \\" for one inside; or are plain text.',
    },
}
_SHARDING = {
    "shards": {
        "type": click.IntRange(1, MAX_SHARDS),
        "metavar": "N",
        "help": "How many.  [default: about 32]",
    },
    "partition": {
        "type": click.Choice(PARTITIONS),
        "help": f"How rows are divided.  [default: {PARTITIONS[0]}]",
    },
}


def _flag(field: str) -> str:
    return "--" + field.replace("_", "-")


def _bundled(kind: type, options: Mapping[str, Any]) -> Callable[[Command], Command]:
    """Options that reach a command as one value of `kind`, under that type's name in lower case."""

    def decorate(command: Command) -> Command:
        @functools.wraps(command)
        def with_value(*arguments: Any, **values: Any) -> Any:
            given = {field: value for field in options if (value := values.pop(field)) is not None}
            return command(*arguments, **values, **{kind.__name__.lower(): kind(**given)})

        for field, settings in reversed(list(options.items())):
            with_value = click.option(_flag(field), **settings)(with_value)
        return with_value

    return decorate


_KINDS_OF_COLUMN = ("ignore", "sequence", "categorical", "numeric", "group", "time", "dense")
reading_options = _bundled(Reading, _READING)
sharding_options = _bundled(Sharding, _SHARDING)
# For a command that has a model, which settles the kinds of column.
model_reading_options = _bundled(
    Reading,
    {key: _READING[key] for key in _READING if key not in _KINDS_OF_COLUMN}
    | {"label": _column("The class column, by name or by position from 1.  [default: as in training]")},
)


@contextmanager
def open_shards(
    data: Path, reading: Reading, sharding: Sharding, comm: "Communicator", scratch: Path | None = None
) -> Iterator["ShardFolder"]:
    """A shard folder, or a table. Shards that must first be made go into a temporary folder in `scratch`."""
    from arbtree.data.store import ShardFolder, is_shard_folder
    from arbtree.training.local_shards import on_each_host, resharded

    check_input(data, comm)
    if is_shard_folder(data):
        _refuse_options(data, reading)
        with resharded(ShardFolder(data), sharding, comm, scratch) as shards:
            yield shards
        return

    def write(folder: Path | None) -> None:
        print_summary(shard_on_host([data], folder, reading, sharding, comm.on_this_host()))

    if not comm.on_this_host().is_leader:
        write(None)
    with on_each_host(comm, write, scratch) as shards:
        yield shards


def shard_on_host(
    paths: Sequence[Path], folder: Path | None, reading: Reading, sharding: Sharding, host: "Communicator"
) -> "Summary":
    """All the ranks of a host fill the `folder` that their leader gives, each with its threads."""
    import_arrow_alone()
    from arbtree.data.tables.sharding import shard_tables
    from arbtree.data.temporary import writing
    from arbtree.data.worker_pool import WorkerPool

    target = Path(host.broadcast(folder and str(folder.absolute())))
    threads = host.allreduce(min(host.cores, _MOST_THREADS), min)
    pool = WorkerPool(host.size * threads, host.place, host.size, host.allreduce)
    with nullcontext() if folder else writing(f"shards in {target.parent}", "use another folder"):
        return shard_tables(paths, target, reading, sharding, report.progress, pool)


def import_arrow_alone() -> None:
    """Arrow would import pandas to make its first array, which takes a quarter of a second."""
    import pyarrow

    sys.meta_path.insert(0, finder := _NoPandas())
    try:
        pyarrow.array([])  # it tries only once
    finally:
        sys.meta_path.remove(finder)


class _NoPandas:
    def find_spec(self, name: str, path: object, target: object = None) -> None:
        if name == "pandas":
            raise ModuleNotFoundError(name)


@contextmanager
def open_rows(data: Path, schema: "Schema", reading: Reading, comm: "Communicator") -> Iterator["Stream"]:
    """A shard folder or a table, in a model's schema."""
    from arbtree.data.store import is_shard_folder
    from arbtree.data.tables.stream import open_stream

    check_input(data, comm)
    if is_shard_folder(data):
        _refuse_options(data, reading)
    with open_stream(data, schema, reading) as stream:
        _print_notes(early := list(stream.notes))
        yield stream
    _print_notes([note for note in stream.notes if note not in early])
    if count := stream.rows_without_values:
        report.note(f"Note: rows with no value that the model knows, such as a row of units: {count:,}.")


def read_validation(data: Path, schema: "Schema", reading: Reading, comm: "Communicator") -> "Rows":
    """All its rows whose labels the schema has. `reading` is that of the training data."""
    from arbtree.data.store import is_shard_folder

    with open_rows(data, schema, Reading() if is_shard_folder(data) else reading, comm) as stream:
        rows = stream.rows_of_known_classes()
    if unknown := stream.unknown_labels:
        report.note(
            f"Note: {unknown.total():,} rows of {data} are left out, since the data lacks their "
            f"labels: {report.listed([*unknown])}."
        )
    return rows


def check_input(path: Path, comm: "Communicator") -> None:
    if path != STANDARD_INPUT and not path.exists():
        remedy = "Name a table, or run `arbtree shard` first" if path == Path("shards") else "Check its name"
        raise UserError(f"{path} does not exist. {remedy}.")
    if comm.size > 1 and (path == STANDARD_INPUT or path.is_fifo()):
        raise UserError("A launcher does not pass standard input or a pipe to all ranks. Save it as a file.")


def _refuse_options(folder: Path, reading: Reading) -> None:
    if words := as_arguments(reading):
        raise UserError(
            f"{words[0]} is for a table, and {folder} is already sharded. "
            "Give it to `arbtree shard`, or name the table here."
        )


def as_arguments(reading: Reading) -> list[str]:
    """The options that give `reading`."""
    words = []
    for field in dataclasses.fields(reading):
        if (given := getattr(reading, field.name)) != field.default:
            for value in given if isinstance(given, tuple) else [given]:
                words += [_flag(field.name)] if value is True else [_flag(field.name), str(value)]
    return words


def print_summary(summary: "Summary") -> None:
    print_facts(summary.facts(), summary.notes)


def print_facts(facts: Mapping[str, str], notes: list[str]) -> None:
    width = max(map(len, facts))
    for subject, fact in facts.items():
        report.note(report.hanging(f"{subject:{width}}  ", report.plain(fact), sys.stderr))
    _print_notes(notes)


def _print_notes(notes: list[str]) -> None:
    for note in notes:
        report.note(report.plain(f"Note: {note}."))
