"""Opening a file as text or bytes, compressed or not, with its faults as messages."""

import codecs
import os
import re
from collections.abc import Iterable, Iterator, Mapping
from contextlib import contextmanager
from dataclasses import dataclass, field
from functools import partial
from pathlib import Path
from typing import IO, Any, NamedTuple

import numpy as np
from xopen import xopen

from arbtree.data.tables.table import MAX_LINE_BYTES, SPARSE_BLOCK_ROWS
from arbtree.errors import UserError

_DECOMPRESSOR = re.compile("zip|zlib|isal|lzma|zstd")
_CHUNK_BYTES = MAX_LINE_BYTES


@dataclass(frozen=True)
class File:
    path: Path
    source: str  # what messages call it
    encoding: str
    keys: Mapping[str, str | None] = field(default_factory=dict)  # columns, from its folders' names
    constants: Mapping[str, str | None] = field(default_factory=dict)  # from those that all the files share
    parts: tuple["File", ...] = ()  # of a folder

    @contextmanager
    def opened(self, mode: Any) -> Iterator[IO[Any]]:
        try:
            with (
                os.fdopen(os.open(self.path, os.O_RDONLY), "rb") as nameless,  # so xopen goes by the content
                xopen(nameless, mode, threads=0, encoding=self.encoding) as stream,
            ):
                yield stream
        except UnicodeError as error:
            raise self.not_text() from error
        except Exception as error:  # each decompressor has errors of its own
            if not isinstance(error, EOFError | OSError) and not _DECOMPRESSOR.search(type(error).__module__):
                raise
            raise UserError(f"{self.source} cannot be read: {error}. Copy it again.") from error

    def start(self) -> bytes:
        """Enough of it to tell its format."""
        with self.opened("rb") as stream:
            return bytes(stream.read(64))

    def lines(self) -> Iterator[str]:
        with self.opened("rt") as stream:
            while line := stream.readline(MAX_LINE_BYTES):
                if len(line) == MAX_LINE_BYTES:
                    raise self.line_too_long()
                yield line

    def utf8_chunks(self, scale: int = 1) -> Iterator[bytes]:
        """The text in UTF-8, which is not checked where the file is said to be that already."""
        with self.opened("rb") as stream:
            chunks = iter(partial(stream.read, scale * _CHUNK_BYTES), b"")
            if self.encoding == "utf-8-sig":
                yield next(chunks, b"").removeprefix(codecs.BOM_UTF8)
                yield from chunks
            else:
                yield from map(str.encode, codecs.iterdecode(chunks, self.encoding))

    def not_text(self) -> UserError:
        return UserError(
            f"{self.source} is not {self.encoding.removesuffix('-sig')} text. Save it as UTF-8 CSV, or name "
            "its encoding: Windows programs write --encoding cp1252, or --encoding utf-16 for Unicode text."
        )

    def line_too_long(self) -> UserError:
        return UserError(
            f"{self.source} has a row of over {MAX_LINE_BYTES >> 20} MB, which is the limit. "
            "Look for a quotation mark that is never closed; --quoting none takes such marks for plain text."
        )


class NumberedLines(NamedTuple):
    numbers: np.ndarray
    texts: list[str]


def runs_of_lines(lines: Iterable[tuple[int, str]], most: int) -> Iterator[NumberedLines]:
    """The lines that are not empty, in runs of at most so many, and of about a chunk's bytes at most."""
    numbers, texts, letters = [], [], 0
    for number, text in lines:
        if text:
            numbers.append(number)
            texts.append(text)
            if (letters := letters + len(text)) > _CHUNK_BYTES or len(texts) == min(most, SPARSE_BLOCK_ROWS):
                yield NumberedLines(np.array(numbers), texts)
                numbers, texts, letters = [], [], 0
    if texts:
        yield NumberedLines(np.array(numbers), texts)
