"""Temporary files and folders. They are listed, so that a process which must end at once leaves none."""

import errno
import os
import secrets
import shutil
import tempfile
import threading
from collections.abc import Callable, Iterable, Iterator
from contextlib import AbstractContextManager, ExitStack, contextmanager, suppress
from itertools import accumulate
from pathlib import Path
from typing import IO

from arbtree.errors import UserError

_DISK_FULL = (errno.ENOSPC, errno.EDQUOT, errno.EFBIG)

_temporary_files: set[Path] = set()
_listing = threading.RLock()


@contextmanager
def temporary_beside(path: Path) -> Iterator[Path]:
    """An unused name in the folder of `path`, with its ending. Whatever is left there is removed."""
    temporary = path.with_name(f".arbtree-{secrets.token_hex(4)}-{path.name[-60:]}")
    with _listing:
        _temporary_files.add(temporary)
    try:
        yield temporary
    finally:
        _remove(temporary)
        _temporary_files.discard(temporary)


@contextmanager
def scratch_folder(
    parent: Path | None = None, fill: Callable[[Path], object] = lambda folder: None
) -> Iterator[Path]:
    """A private temporary folder in `parent`, by default the system's, once `fill` has written into it.

    Only there can a full disk be told from the output's, since the error of a write names no file.
    """
    with temporary_beside(Path(parent or tempfile.gettempdir(), "scratch")) as folder:
        with writing_temporary_files(parent):
            folder.mkdir(mode=0o700)
            fill(folder)
        yield folder


@contextmanager
def scratch_copy(stream: IO[bytes], name: str) -> Iterator[Path]:
    """A temporary file of that name, with all that is left of `stream`."""

    def copy(folder: Path) -> None:
        with (folder / name).open("wb") as file:
            shutil.copyfileobj(stream, file)

    with scratch_folder(fill=copy) as folder:
        yield folder / name


@contextmanager
def spooled(pieces: Iterable[bytes | memoryview]) -> Iterator[list[Callable[[], bytes]]]:
    """Writes all the pieces to a temporary file, and yields a function for each that reads it back."""

    def reader(size: int, end: int) -> Callable[[], bytes]:
        return lambda: os.pread(file.fileno(), size, end - size)

    with ExitStack() as stack:
        with writing_temporary_files(None):
            file = stack.enter_context(tempfile.TemporaryFile(buffering=0))
            with open(
                file.fileno(), "wb", closefd=False
            ) as buffered:  # closing it may find the disk full too
                sizes = [buffered.write(piece) for piece in pieces]
        yield list(map(reader, sizes, accumulate(sizes)))


@contextmanager
def writing(what: str, alternative: str) -> Iterator[None]:
    """Within the block, a full disk becomes an error that names `what`."""
    try:
        yield
    except OSError as error:
        if error.errno not in _DISK_FULL:
            raise
        reason = os.strerror(error.errno)
        raise UserError(f"Cannot write {what}: {reason}. Make room, or {alternative}.") from error


def writing_temporary_files(parent: Path | None) -> AbstractContextManager[None]:
    alternative = "run from another folder" if parent else "set TMPDIR to a folder that has more"
    return writing(f"temporary files in {Path(parent or tempfile.gettempdir()).absolute()}", alternative)


@contextmanager
def cleanup_deferred() -> Iterator[None]:
    """Makes another thread's `discard_temporary_files` wait."""
    with _listing:
        yield


def discard_temporary_files() -> None:
    """The last act of a process: other threads can make no temporary file after it."""
    _listing.acquire()
    for temporary in list(_temporary_files):
        with suppress(OSError):  # renamed first, so that those who still write can add nothing
            _remove(temporary.rename(temporary.with_name(f"{temporary.name}~")))


def _remove(path: Path) -> None:
    if path.is_dir():
        shutil.rmtree(path, ignore_errors=True)
    else:
        with suppress(OSError):
            path.unlink()
