"""Opening a genome's files, compressed or not."""

import codecs
import io
from collections.abc import Iterator
from functools import partial
from pathlib import Path
from typing import Any

from arbtree.data.tables.readers.files import File
from arbtree.data.tables.table import MAX_LINE_BYTES


def text_lines(path: Path) -> Iterator[str]:
    """A byte that is not UTF-8, as in a Latin-1 description, is spelled out, so that names stay distinct."""
    stream: Any
    with File(path, str(path), "utf-8").opened("rb") as stream:
        is_wide = stream.peek(2).startswith((codecs.BOM_UTF16_LE, codecs.BOM_UTF16_BE))
        text = io.TextIOWrapper(stream, "utf-16" if is_wide else "utf-8-sig", "backslashreplace")
        yield from iter(partial(text.readline, MAX_LINE_BYTES), "")
