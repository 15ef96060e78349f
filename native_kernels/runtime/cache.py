"""The folders in which machine code is kept. Nothing that goes wrong here costs more than compiling again.

An entry is a folder of Numba's files and their checksum, which is written last.
"""

import fcntl
import functools
import logging
import os
import shutil
import tempfile
import time
import zlib
from collections.abc import Callable, Iterator
from contextlib import ExitStack, contextmanager, suppress
from dataclasses import dataclass
from pathlib import Path

import platformdirs

_CHECKSUM = "checksum"
_LOCK_SECONDS = 60.0  # after which a process stops waiting for another, and compiles for itself
_POLL_SECONDS = 0.05
_QUIET_SECONDS = 5
_log = logging.getLogger(__name__)


@contextmanager
def entry(parent: str, key: str, kernel: str) -> Iterator[Path]:
    """A folder that holds the whole entry, or else an empty one, which the block must fill.

    `parent` is NUMBA_CACHE_DIR, or empty. Entries there are used even if it is read-only, as in an image.
    """
    if _is_whole(folder := _preferred_folder(parent) / key) or _is_whole(
        folder := writable_folder(parent) / key
    ):
        yield folder
        return
    _notes.begin()
    with _lock(kernel, unless=lambda: _is_whole(folder)):
        if _is_whole(folder):
            yield folder
        else:
            with _rebuilt(folder):
                yield folder
    _notes.kernels += 1


@functools.cache
def writable_folder(parent: str) -> Path:
    """The preferred one, else (for a read-only home) a temporary one."""
    folder = _preferred_folder(parent)
    try:
        folder.mkdir(parents=True, exist_ok=True)
        tempfile.TemporaryFile(dir=folder).close()
    except OSError:
        folder = Path(tempfile.gettempdir(), f"arbtree-{os.getuid()}")
        folder.mkdir(mode=0o700, exist_ok=True)
        if folder.lstat().st_uid != os.getuid():  # another user could plant machine code in it
            return Path(tempfile.mkdtemp(prefix="arbtree-"))
    return folder


def _preferred_folder(parent: str) -> Path:
    return Path(parent or platformdirs.user_cache_dir(), "arbtree")


def _is_whole(folder: Path) -> bool:
    try:
        return (folder / _CHECKSUM).read_bytes() == _checksum(folder)
    except OSError:
        return False


def _checksum(folder: Path) -> bytes:
    """Of Numba's index and data, which a crash or a full disk may have cut short or filled with zeros."""
    return repr([zlib.crc32(path.read_bytes()) for path in sorted(folder.glob("*.nb[ic]"))]).encode()


@contextmanager
def _rebuilt(folder: Path) -> Iterator[None]:
    shutil.rmtree(folder, ignore_errors=True)
    with suppress(OSError):
        folder.mkdir()
    yield
    with suppress(OSError):
        if any(folder.glob("*.nbc")):
            (folder / _CHECKSUM).write_bytes(_checksum(folder))


@contextmanager
def _lock(kernel: str, unless: Callable[[], bool]) -> Iterator[None]:
    """Spares a host's ranks from all compiling the same kernel. Where it cannot be had, they go without.

    It is a `flock`, which ends with its holder, in the temporary folder, which is mostly the host's own.
    """
    path = Path(tempfile.gettempdir(), f"arbtree-{os.getuid()}-{kernel}.lock")
    deadline = time.monotonic() + _LOCK_SECONDS
    with ExitStack() as stack:
        with suppress(OSError):
            file = os.open(path, os.O_RDWR | os.O_CREAT | os.O_NOFOLLOW, 0o600)
            stack.callback(os.close, file)
            while not (_try_lock(file) or unless()) and time.monotonic() < deadline:
                time.sleep(_POLL_SECONDS)
        yield


def _try_lock(file: int) -> bool:
    try:
        fcntl.flock(file, fcntl.LOCK_EX | fcntl.LOCK_NB)
    except BlockingIOError:
        return False
    return True


@dataclass
class _CompileNotes:
    """One note when compiling begins, and a line now and then while it lasts."""

    kernels: int = 0
    last_note: float | None = None

    def begin(self) -> None:
        if self.last_note is None:
            _log.info("Compiling the code that this command needs. It is kept, so this happens once.")
        elif time.monotonic() - self.last_note < _QUIET_SECONDS:
            return
        else:
            _log.info("compiling: %d done", self.kernels)
        self.last_note = time.monotonic()


_notes = _CompileNotes()
