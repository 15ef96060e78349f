"""Opening a genome's text files, compressed or not."""

import codecs
import io
from collections.abc import Iterator
from contextlib import contextmanager
from functools import partial
from pathlib import Path
from typing import IO, Any

from arbtree.data.tables.readers.files import File
from arbtree.data.tables.table import MAX_LINE_BYTES

_BLOCK = 1 << 20  # characters


def text_lines(path: Path) -> Iterator[str]:
    with _opened(path) as text:
        yield from iter(partial(text.readline, MAX_LINE_BYTES), "")


def text_blocks(path: Path) -> Iterator[str]:
    """Many lines at a time. Only a line that is longer than a block may be cut."""
    with _opened(path) as text:
        while block := text.read(_BLOCK):
            yield block + text.readline(_BLOCK)


def is_feature(line: str) -> bool:
    """Whether a line of BED or GFF is neither blank, a comment nor a browser's setting."""
    return bool(line.strip()) and not line.startswith(("#", "track ", "track\t", "browser "))


@contextmanager
def _opened(path: Path) -> Iterator[IO[str]]:
    """A byte that is not UTF-8, as in a Latin-1 description, is spelled out, so that names stay distinct."""
    stream: Any
    with File(path, str(path), "utf-8").opened("rb") as stream:
        is_wide = stream.peek(2).startswith((codecs.BOM_UTF16_LE, codecs.BOM_UTF16_BE))
        yield io.TextIOWrapper(stream, "utf-16" if is_wide else "utf-8-sig", "backslashreplace")
