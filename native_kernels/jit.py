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
from collections.abc import Callable
from pathlib import Path
from typing import Any

import filelock
import llvmlite.binding
import numba
import platformdirs

CPU_FEATURES: str = (
    llvmlite.binding.get_host_cpu_features().flatten()
    if numba.config.CPU_FEATURES is None
    else numba.config.CPU_FEATURES
)

_log = logging.getLogger(__name__)
_jit = functools.partial(numba.njit, error_model="numpy", no_cfunc_wrapper=True)


def inner(function: Callable[..., Any]) -> Callable[..., Any]:
    """A part of a kernel that allocates nothing, and so can skip counting references to its arrays."""
    return _jit(no_cpython_wrapper=True, _nrt=False)(function)


def view(function: Callable[..., Any]) -> Callable[..., Any]:
    """An `inner` that returns a slice, which without counted references it can do only when inlined."""
    return _jit(inline="always")(function)


def allocating(function: Callable[..., Any]) -> Callable[..., Any]:
    """A part of a kernel that makes or returns arrays."""
    return _jit(no_cpython_wrapper=True)(function)


def kernel(function: Callable[..., Any]) -> Callable[..., Any]:
    """A function that Python calls. It is compiled at its first call, by one process while the rest wait."""
    folder = cache_folder() / _fingerprint(function.__module__)
    users_folder, numba.config.CACHE_DIR = numba.config.CACHE_DIR, str(folder)
    dispatcher = _jit(cache=True, nogil=True)(function)
    numba.config.CACHE_DIR = users_folder
    load_or_compile = dispatcher.compile

    def compile_once(signature: Any) -> Any:
        ready = folder / _digest(f"{function.__name__}{signature}")
        if ready.exists():
            return load_or_compile(signature)
        with filelock.FileLock(Path(tempfile.gettempdir(), f"arbtree-{os.getuid()}-{ready.name}.lock")):
            if not ready.exists():
                _log.info("compiling %s, once for this kind of CPU", function.__name__)
            compiled = load_or_compile(signature)
            ready.touch()
        return compiled

    dispatcher.compile = compile_once
    return dispatcher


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
    path = Path(__file__).with_name(module.rpartition(".")[2] + ".py")
    source = path.read_text(encoding="utf-8")
    imported = [_fingerprint(name) for name in re.findall(r"^from (native_kernels\.\w+)", source, re.M)]
    machine = (CPU_FEATURES, platform.python_version(), numba.__version__, numba.config.BOUNDSCHECK)
    return _digest(repr((source, imported, machine, str(path), path.stat().st_mtime)))


def _digest(text: str) -> str:
    return hashlib.sha256(text.encode()).hexdigest()[:20]
