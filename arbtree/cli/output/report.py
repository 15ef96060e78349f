"""Results go to standard output; notes and progress to standard error. Only rank 0 prints."""

import json
import logging
import math
import os
import re
import shutil
import sys
import textwrap
import time
import unicodedata
from collections.abc import Callable, Collection, Iterable, Iterator, Mapping, Sequence
from contextlib import AbstractContextManager, contextmanager, redirect_stdout
from functools import partial
from pathlib import Path
from typing import Any, Protocol, TextIO

from arbtree.errors import abridged

RowPrinter = Callable[[Mapping[str, Any]], None]

LOG_SECONDS = 10  # between lines of progress in a batch log
_LISTED = 12  # names in a line
_CONTROLS = re.compile("[\x00-\x1f\x7f-\x9f\u2028-\u202e\u2066-\u2069\ud800-\udfff]")
_log = logging.getLogger("arbtree")


class Advance(Protocol):
    def __call__(self, amount: float, /, status: str = "") -> None:
        """Takes the amount done since the last call, and any words to show beside it."""


def plain(text: str) -> str:
    """Spell out the characters that would steer a terminal or break a line."""
    return _CONTROLS.sub(lambda match: ascii(match[0])[1:-1], text)


def plain_lines(text: str) -> str:
    return "\n".join(map(plain, text.split("\n")))


def listed(names: Sequence[str]) -> str:
    return abridged(names, _LISTED)


def hanging(lead: str, text: str, stream: TextIO) -> str:
    """On a terminal, broken between words, with the further lines under the text's start."""
    if not stream.isatty():
        return lead + text
    width = max(shutil.get_terminal_size().columns - len(lead), 20)
    parts = textwrap.wrap(text, width, break_long_words=False, break_on_hyphens=False)
    return lead + f"\n{' ' * len(lead)}".join(parts)


def note(text: str) -> None:
    _log.info("%s", text)


def lines(texts: Iterable[str]) -> None:
    for text in texts:
        print(plain(text))


def as_json(result: Mapping[str, Any], stream: TextIO | None = None) -> None:
    """One object on one line. A figure that is not defined is null."""
    print(json.dumps(_jsonable(result), allow_nan=False), file=stream, flush=True)


def json_lines() -> RowPrinter:
    """It holds on to the current standard output, which a progress bar may later replace."""
    return partial(as_json, stream=sys.stdout)


def summary(facts: Mapping[str, object]) -> None:
    """One fact on each line. Those that are None are left out."""
    shown = {plain(key): _for_reading(value) for key, value in facts.items() if value is not None}
    width = max(map(_width, shown), default=0)
    lines(f"{key}{' ' * (width - _width(key))}  {value}" for key, value in shown.items())


def table(header: Sequence[str], rows: Sequence[Sequence[object]]) -> None:
    """Aligned on a terminal, and TSV in a pipe."""
    if sys.stdout.isatty():
        aligned(header, rows)
    else:
        for row in (header, *rows):
            print("\t".join(map(_for_scripts, row)))


def aligned(header: Sequence[str], rows: Sequence[Sequence[object]]) -> None:
    """A table for people to read: text to the left, numbers to the right."""
    columns = []
    for column in zip(header, *rows, strict=True):
        cells = [_for_reading(value) for value in column]
        width = max(map(_width, cells))
        pad = str.ljust if all(isinstance(value, str) for value in column) else str.rjust
        columns.append([pad(cell, width + len(cell) - _width(cell)) for cell in cells])
    lines("  ".join(row).rstrip() for row in zip(*columns, strict=True))


def running_table(
    header: Sequence[str],
    hidden: Collection[str] = (),
    expected: Sequence[Mapping[str, Any]] = (),
    optional: Sequence[str] = (),
) -> RowPrinter:
    """A `table` whose rows are printed as they come, the header with the first.

    A terminal leaves out the `hidden` columns, and as many of the `optional` ones as do not fit. The others
    are made wide enough for the `expected` values.
    """
    widths = {
        name: max(_width(_for_reading(value)) for value in (name, 0.0, *(row.get(name) for row in expected)))
        for name in header
        if name not in hidden
    }
    for name in optional:
        if sum(widths.values()) + 2 * (len(widths) - 1) > shutil.get_terminal_size().columns:
            del widths[name]
    unprinted, stream = [dict(zip(header, header, strict=True))], sys.stdout

    def show(row: Mapping[str, Any]) -> None:
        for cells in (*unprinted, row):
            if stream.isatty():
                line = "  ".join(_padded(_for_reading(cells[name]), width) for name, width in widths.items())
            else:
                line = "\t".join(_for_scripts(cells[name]) for name in header)
            print(line, file=stream, flush=True)
        unprinted.clear()

    return show


def progress(task: str, total: float | None = None) -> AbstractContextManager[Advance]:
    """A bar on a terminal, and a line now and then in a batch log. Without a total, it counts."""
    return (
        _bar(task, total)
        if sys.stderr.isatty() and _log.isEnabledFor(logging.INFO)
        else _log_lines(task, total)
    )


@contextmanager
def as_leader() -> Iterator[None]:
    try:
        with _notes_from("arbtree"), _notes_from("native_kernels"):
            yield
    finally:
        sys.stdout.flush()  # a failure ends the process with no further flush


@contextmanager
def as_follower() -> Iterator[None]:
    with Path(os.devnull).open("w") as nowhere, redirect_stdout(nowhere):
        yield


class _Notes(logging.Handler):
    def emit(self, record: logging.LogRecord) -> None:
        sys.stderr.write(plain_lines(record.getMessage()) + "\n")  # rich swaps the stream under a bar


@contextmanager
def _notes_from(package: str) -> Iterator[None]:
    logger, handler = logging.getLogger(package), _Notes()
    logger.setLevel(logging.INFO)
    logger.addHandler(handler)
    try:
        yield
    finally:
        logger.removeHandler(handler)
        logger.setLevel(logging.NOTSET)


@contextmanager
def _bar(task: str, total: float | None) -> Iterator[Advance]:
    from rich import progress as bars
    from rich.console import Console

    columns = (
        bars.TextColumn("{task.description}", markup=False),
        bars.BarColumn(),
        bars.TaskProgressColumn(text_format_no_percentage="{task.completed:,.0f}"),
        bars.TimeElapsedColumn(),
        bars.TextColumn("{task.fields[status]}", markup=False),
    )
    with bars.Progress(*columns, console=Console(stderr=True), transient=True, redirect_stdout=False) as bar:
        bar.console.show_cursor()  # a signal would leave it hidden
        identity = bar.add_task(plain(task), total=total, status="")
        yield lambda amount, status="": bar.update(identity, advance=amount, status=status)


@contextmanager
def _log_lines(task: str, total: float | None) -> Iterator[Advance]:
    start = last = time.monotonic()
    done = 0.0

    def advance(amount: float, /, status: str = "") -> None:
        nonlocal done, last
        done += amount
        if (now := time.monotonic()) - last >= LOG_SECONDS:
            last = now
            extent = f"{done / total:.0%}" if total else f"{done:,.0f}"
            note(f"{task}: {status or extent} after {now - start:.0f} s")

    yield advance


def _jsonable(value: Any) -> Any:
    if hasattr(value, "tolist"):
        value = value.tolist()
    if isinstance(value, Mapping):
        return {key: _jsonable(item) for key, item in value.items()}
    if isinstance(value, list | tuple):
        return [_jsonable(item) for item in value]
    return None if isinstance(value, float) and not math.isfinite(value) else value


def _for_reading(value: object) -> str:
    match _jsonable(value):
        case None:
            return "-"
        case bool(flag):
            return "yes" if flag else "no"
        case int(count):
            return f"{count:,}"
        case float(number):
            return f"{number:.4f}" if abs(number) < 100 else f"{number:,.1f}"
    return plain(str(value))


def _for_scripts(value: object) -> str:
    match _jsonable(value):
        case None:
            return ""
        case bool(flag):
            return json.dumps(flag)
        case float(number):
            return f"{number:.6g}"
    return plain(str(value))


def _padded(text: str, width: int) -> str:
    return " " * (width - _width(text)) + text


def _width(text: str) -> int:
    """In a terminal's cells."""
    wide = sum(unicodedata.east_asian_width(letter) in "WF" for letter in text)
    return len(text) + wide - sum(unicodedata.combining(letter) > 0 for letter in text)
