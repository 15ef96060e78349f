"""Where a stream of results goes: standard output, or a file that its ending may compress."""

import io
import sys
from collections.abc import Iterable, Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import IO, Any

from arbtree.cli.output import report
from arbtree.data.outputs.atomic import Kind, new_file

_STANDARD_OUTPUT = Path("-")


@contextmanager
def destination(path: Path, kind: Kind, inputs: Iterable[Path], force: bool) -> Iterator[IO[bytes]]:
    from xopen import xopen

    if path == _STANDARD_OUTPUT:
        yield Terminal() if sys.stdout.isatty() else sys.stdout.buffer
        return
    with new_file(path, kind, inputs, force) as temporary, xopen(temporary, "wb", threads=0) as file:
        yield file


class Terminal(io.BytesIO):
    """Takes whole lines, and keeps the cells from steering the terminal."""

    def write(self, lines: Any) -> int:
        return sys.stdout.write("\t".join(map(report.plain_lines, str(lines, "utf-8").split("\t"))))
