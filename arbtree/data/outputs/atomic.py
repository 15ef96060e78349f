"""Outputs that appear whole or not at all, and replace nothing that the user would miss."""

import errno
import os
import shutil
from collections.abc import Callable, Iterable, Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from pathlib import Path

from arbtree import codec
from arbtree.data.store import MANIFEST
from arbtree.data.temporary import cleanup_deferred, temporary_beside, writing
from arbtree.errors import UserError


@dataclass(frozen=True)
class Kind:
    noun: str  # with its article
    recognises: Callable[[Path], bool]  # an earlier output; for a folder, each file in it


def head(path: Path, size: int = 4096) -> bytes:
    with path.open("rb") as file:
        return file.read(size)


MODEL = Kind("a model", lambda path: head(path).startswith(codec.MAGIC) and b'"$":"model"' in head(path, 64))
SHARDS = Kind("a shard folder", lambda path: path.name == MANIFEST or path.match("shard-[0-9]*[0-9].h5"))


@contextmanager
def new_file(path: Path, kind: Kind, inputs: Iterable[Path] = (), force: bool = False) -> Iterator[Path]:
    """Checks `path`, and yields the name to write to. The file takes its place when the block succeeds."""
    if path.is_char_device() or path.is_fifo():  # such as /dev/null, which a rename would destroy
        yield path
        return
    if path.is_dir():
        raise UserError(f"{path} is a folder. Name a file to write.")
    _protect_inputs(path, inputs)
    if path.exists() and path.stat().st_size and not force and not kind.recognises(path):
        raise UserError(f"{path} exists and is not {kind.noun}. Choose another name, or add --force.")
    with _temporary_for(path) as temporary:
        yield temporary
        _sync(temporary, path)
        temporary.replace(path.resolve())


@contextmanager
def new_folder(path: Path, kind: Kind, inputs: Iterable[Path] = (), force: bool = False) -> Iterator[Path]:
    """Checks `path`, and yields an empty folder, which takes its place when the block succeeds."""
    target = path.resolve()
    _protect_inputs(path, inputs)
    _protect_other_files(path, kind)
    if target == Path.cwd() or target.is_mount():
        raise UserError(f"{path} cannot be replaced as a whole. Name a folder in it: {path / 'shards'}.")
    if path.exists() and not path.is_dir() and not (force and path.is_file()):
        raise UserError(f"{path} exists and is not {kind.noun}. Choose another name, or add --force.")
    with _temporary_for(path) as temporary, temporary_beside(target) as earlier:
        temporary.mkdir()
        yield temporary
        _protect_other_files(path, kind)
        _sync(temporary, path)
        with cleanup_deferred():
            if target.exists():
                target.rename(earlier)
            temporary.rename(target)


def _protect_inputs(path: Path, inputs: Iterable[Path]) -> None:
    for source in inputs if path.exists() else ():
        if source.exists() and (path.samefile(source) or path.resolve() in source.resolve().parents):
            raise UserError(f"Writing {path} would replace the input {source}. Choose another name.")
        if source.resolve() == path.resolve().parent and SHARDS.recognises(path):
            raise UserError(f"{path} is part of the input {source}. Choose another name.")


def _protect_other_files(path: Path, kind: Kind) -> None:
    for entry in sorted(path.iterdir()) if path.is_dir() else ():
        if not (entry.is_file() and kind.recognises(entry)):
            raise UserError(
                f"{path} holds {entry.name}, which is no part of {kind.noun}. Choose another name."
            )


@contextmanager
def _temporary_for(path: Path) -> Iterator[Path]:
    if path.exists() and not os.access(path, os.W_OK):
        raise UserError(f"Cannot write {path}: it is read-only. Choose another name.")
    with temporary_beside(path.resolve()) as temporary:
        try:
            temporary.touch()
            temporary.unlink()  # a process that is killed during the work then leaves nothing
        except OSError as error:
            remedy = "Make its folder first" if error.errno == errno.ENOENT else "Choose another place"
            raise UserError(f"Cannot write {path}: {error.strerror}. {remedy}.") from error
        with writing(str(path), "choose another place"):
            yield temporary


def _sync(temporary: Path, path: Path) -> None:
    """Flush to disk, so that a crash cannot leave an empty output, and keep an earlier output's mode."""
    for file in temporary.iterdir() if temporary.is_dir() else [temporary]:
        with file.open("rb") as opened:
            os.fsync(opened.fileno())
    if path.exists() and path.is_dir() == temporary.is_dir():
        shutil.copymode(path, temporary)
