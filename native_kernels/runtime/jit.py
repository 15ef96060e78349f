"""How kernels are compiled, and where the machine code is kept.

No kernel uses fast-math: every CPU must round alike, or a model would depend on the node that fitted it.
"""

import functools
import hashlib
import logging
import os
import platform
import re
import tempfile
import time
from collections.abc import Callable, Iterator
from contextlib import contextmanager, nullcontext, suppress
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import llvmlite.binding
import numba
import platformdirs

try:
    import native_kernels.runtime.numba_private as numba_private
except (ImportError, AttributeError):
    numba_private = None

CPU_FEATURES: str = (
    llvmlite.binding.get_host_cpu_features().flatten()
    if numba.config.CPU_FEATURES is None
    else numba.config.CPU_FEATURES
)

_QUIET_SECONDS = 5
_log = logging.getLogger(__name__)
_jit = functools.partial(
    numba.njit, error_model="numpy", **numba_private.NO_C_WRAPPER if numba_private else {}
)
_INTERNAL = numba_private.NO_PYTHON_WRAPPER if numba_private else {}
UNCOUNTED = numba_private.NO_REFERENCE_COUNTS if numba_private else {}


def inner(function: Callable[..., Any]) -> Callable[..., Any]:
    """A part of a kernel that allocates nothing, and so can skip counting references to its arrays."""
    return _jit(**_INTERNAL, **UNCOUNTED)(function)


def inlined(function: Callable[..., Any]) -> Callable[..., Any]:
    """An `inner` of a hot loop, whose tuples of arrays would take longer to pass than it takes to run."""
    return _jit(**_INTERNAL, **UNCOUNTED, forceinline=True)(function)


def view(function: Callable[..., Any]) -> Callable[..., Any]:
    """An `inner` that returns a slice, which without counted references it can do only when inlined."""
    return _jit(inline="always")(function)


def allocating(function: Callable[..., Any]) -> Callable[..., Any]:
    """A part of a kernel that makes or returns arrays."""
    return _jit(**_INTERNAL)(function)


def kernel(function: Callable[..., Any]) -> Callable[..., Any]:
    """A function that Python calls. It is compiled at its first call, by one process while the rest wait."""
    if not numba_private:
        return _with_public_cache(function)
    dispatcher = _jit(nogil=True)(function)
    numba_private.manage_cache(dispatcher, functools.partial(_signature_folder, function))
    return dispatcher


def _with_public_cache(function: Callable[..., Any]) -> Callable[..., Any]:
    """It starts more slowly, and every rank compiles for itself."""
    users_folder = numba.config.CACHE_DIR
    numba.config.CACHE_DIR = str(cache_folder() / _fingerprint(function.__module__))
    dispatcher = _jit(nogil=True, cache=True)(function)
    numba.config.CACHE_DIR = users_folder
    return dispatcher


@contextmanager
def _signature_folder(function: Callable[..., Any], signature: Any) -> Iterator[Path]:
    """One for each signature, since two hosts that add to one index of Numba's can mix up its files."""
    folder = cache_folder() / _digest(f"{_fingerprint(function.__module__)}{function.__name__}{signature}")
    with nullcontext() if (folder / "ready").exists() else _compiling(function.__name__, folder):
        yield folder


@dataclass
class _CompileNotes:
    """One note when compiling begins, and a line now and then while it lasts."""

    kernels: int = 0
    spoke: float | None = None

    def begin(self) -> None:
        if self.spoke is None:
            _log.info("Compiling the code that this command needs. It is kept, so this happens once.")
        elif time.monotonic() - self.spoke < _QUIET_SECONDS:
            return
        else:
            _log.info("compiling: %d done", self.kernels)
        self.spoke = time.monotonic()


_notes = _CompileNotes()


@contextmanager
def _compiling(name: str, folder: Path) -> Iterator[None]:
    """The lock is on the host's own disk, since some cluster file systems have none."""
    import filelock

    _notes.begin()
    with suppress(OSError):
        folder.mkdir(exist_ok=True)
    with filelock.FileLock(Path(tempfile.gettempdir(), f"arbtree-{os.getuid()}-{name}.lock")):
        yield
        with suppress(OSError):
            (folder / "ready").touch()
    _notes.kernels += 1


@functools.cache
def cache_folder() -> Path:
    """`NUMBA_CACHE_DIR`, else the user's cache folder, else (for a read-only home) a temporary one."""
    folder = Path(numba.config.CACHE_DIR or platformdirs.user_cache_dir(), "arbtree")
    try:
        folder.mkdir(parents=True, exist_ok=True)
        tempfile.TemporaryFile(dir=folder).close()
    except OSError:
        folder = Path(tempfile.gettempdir(), f"arbtree-{os.getuid()}")
        folder.mkdir(mode=0o700, exist_ok=True)
        if folder.lstat().st_uid != os.getuid():  # another user could plant machine code in it
            return Path(tempfile.mkdtemp(prefix="arbtree-"))
    return folder


@functools.cache
def _fingerprint(module: str) -> str:
    """Covers the modules that this one imports, since Numba's cache misses a change in another file."""
    path = Path(__file__).parents[2].joinpath(*module.split(".")).with_suffix(".py")
    source = path.read_text(encoding="utf-8")
    imported = [
        _fingerprint(name)
        for name in re.findall(r"^ *(?:from|import) (native_kernels\.[\w.]+)", source, re.M)
    ]
    machine = (CPU_FEATURES, platform.python_version(), numba.__version__, numba.config.BOUNDSCHECK)
    return _digest(repr((source, imported, machine)))


def _digest(text: str) -> str:
    return hashlib.sha256(text.encode()).hexdigest()[:20]
