"""Opening a genome's files, compressed or not."""

import io
from collections.abc import Iterator
from contextlib import AbstractContextManager
from pathlib import Path
from typing import Any

from arbtree.data.tables.files import File
from arbtree.data.tables.table import MAX_LINE_BYTES


def opened(path: Path) -> AbstractContextManager[Any]:
    return File(path, str(path), "utf-8").opened("rb")


def text_lines(path: Path) -> Iterator[str]:
    """Names are ASCII, so a description in another encoding does no harm."""
    with opened(path) as stream:
        text = io.TextIOWrapper(stream, "utf-8-sig", errors="replace")
        yield from iter(lambda: text.readline(MAX_LINE_BYTES), "")
