"""Finished work on disk, so that the same command resumes where a stopped one left off."""

import hashlib
import os
import shutil
from collections.abc import Callable
from contextlib import AbstractContextManager, nullcontext
from dataclasses import dataclass
from pathlib import Path
from typing import Any, TypeVar

import arbtree
import native_kernels
from arbtree import codec
from arbtree.cluster.communicator import Communicator
from arbtree.cluster.shutdown import if_stopped
from arbtree.data.temporary import temporary_beside
from arbtree.errors import UserError, require

T = TypeVar("T")


@dataclass(frozen=True)
class Checkpoints:
    """A folder with a file for each finished piece. The default has no folder, and keeps nothing.

    A piece is never synced: one that a crash tears fails its checksum, and is made anew.
    """

    folder: Path | None = None

    @classmethod
    def within(cls, parent: Path, key: object, comm: Communicator) -> "Checkpoints":
        """Called by all ranks. `key` is a value for the codec, which holds the data's manifest and
        the options. A rank on whose host `parent` does not exist keeps nothing.
        """
        own = digest(codec.encode(key))
        leaders, source = comm.broadcast((own, source_digest()) if comm.is_leader else None)
        if own != leaders:
            raise UserError(
                f"Rank {comm.rank} has other data or options than rank {comm.ranks[0]}. "
                "Give all ranks the same command, and all nodes the same manifest."
            )
        name = f".arbtree-saved-{digest(f'{own}{source}{os.geteuid()}'.encode())}"
        return cls(parent / name if parent.is_dir() else None)

    def exists(self) -> bool:
        return bool(self.folder and self.folder.is_dir())

    def resumable(self) -> AbstractContextManager[None]:
        """A block that tells whoever stops it, as at a time limit, how to go on."""
        return if_stopped("The same command resumes from what is finished.") if self.folder else nullcontext()

    def load(self, name: str, kind: type[T], check: Callable[[Any], None] = lambda _: None) -> T | None:
        """The piece, if this host has it whole, it is this user's, and `check` raises no DamagedError."""
        if not self.folder:
            return None
        try:
            with (self.folder / name).open("rb") as file:
                require(os.fstat(file.fileno()).st_uid == os.geteuid(), "it is another user's")
                value = codec.decode(file.read())
            require(isinstance(value, kind), "it is of another kind")
            check(value)
        except (OSError, UserError):
            return None
        return value

    def save(self, name: str, value: object) -> None:
        if not self.folder:
            return
        try:
            self.folder.mkdir(mode=0o700, exist_ok=True)  # some models hold training rows
            with temporary_beside(self.folder / name) as temporary:
                temporary.write_bytes(codec.encode(value))
                temporary.replace(self.folder / name)
        except OSError as error:
            raise UserError(
                f"Cannot save finished work in {self.folder.parent}: {error.strerror}. "
                "Make room, or choose another place."
            ) from error

    def remove(self, comm: Communicator) -> None:
        """Called by all ranks, and by its leader only when the result is safe."""
        comm.allreduce(0)
        if self.folder and comm.on_this_host().is_leader:
            shutil.rmtree(self.folder, ignore_errors=True)  # hosts may share the folder


def source_digest() -> str:
    """Another build of arbtree might have made other pieces."""
    packages = [Path(package.__path__[0]) for package in (arbtree, native_kernels)]
    return digest(b"".join(path.read_bytes() for root in packages for path in sorted(root.rglob("*.py"))))


def digest(data: bytes) -> str:
    return hashlib.sha256(data).hexdigest()[:24]
