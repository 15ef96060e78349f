"""Temporary files and folders. They are listed, so that a process which must end at once leaves none."""

import secrets
import shutil
import tempfile
import threading
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from pathlib import Path

_drafts: set[Path] = set()
_listing = threading.RLock()


@contextmanager
def draft_beside(path: Path) -> Iterator[Path]:
    """An unused name in the folder of `path`, with its ending. Whatever is left there is removed."""
    draft = path.with_name(f".arbtree-{secrets.token_hex(4)}-{path.name[-60:]}")
    with _listing:
        _drafts.add(draft)
    try:
        yield draft
    finally:
        _remove(draft)
        _drafts.discard(draft)


@contextmanager
def scratch_folder(parent: Path | None = None) -> Iterator[Path]:
    """A private temporary folder in `parent`, by default the system's."""
    with draft_beside(Path(parent or tempfile.gettempdir(), "scratch")) as folder:
        folder.mkdir(mode=0o700)
        yield folder


@contextmanager
def undisturbed() -> Iterator[None]:
    """Makes another thread's `discard_drafts` wait."""
    with _listing:
        yield


def discard_drafts() -> None:
    """The last act of a process: other threads can begin no draft after it."""
    _listing.acquire()
    for draft in list(_drafts):
        with suppress(OSError):  # renamed first, so that those who still write can add nothing
            _remove(draft.rename(draft.with_name(f"{draft.name}~")))


def _remove(path: Path) -> None:
    if path.is_dir():
        shutil.rmtree(path, ignore_errors=True)
    else:
        with suppress(OSError):
            path.unlink()
