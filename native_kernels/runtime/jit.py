"""How kernels are compiled, and what their cached machine code depends on.

No kernel uses fast-math: every CPU must round alike, or a model would depend on the node that fitted it.
"""

import functools
import hashlib
import platform
import re
from collections.abc import Callable
from contextlib import AbstractContextManager
from pathlib import Path
from typing import Any

import llvmlite.binding
import numba

from native_kernels.runtime.cache import entry, writable_folder

try:
    import native_kernels.runtime.numba_private as numba_private
except (ImportError, AttributeError):
    numba_private = None


def _cpu_features() -> str:
    """Those that Numba compiles for. It turns AVX off for some CPUs and virtual machines, or when told to."""
    if numba.config.CPU_FEATURES is not None:
        return numba.config.CPU_FEATURES
    try:
        features = llvmlite.binding.get_host_cpu_features()
    except RuntimeError:
        return ""
    if not numba.config.ENABLE_AVX:
        features.update({name: False for name in features if name.startswith("avx")})
    return features.flatten()


CPU_FEATURES = _cpu_features()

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


def cache_folder() -> Path:
    """Where newly compiled kernels are kept."""
    return writable_folder(numba.config.CACHE_DIR)


def _with_public_cache(function: Callable[..., Any]) -> Callable[..., Any]:
    """It starts more slowly, and every rank compiles for itself."""
    users_folder = numba.config.CACHE_DIR
    numba.config.CACHE_DIR = str(cache_folder() / _fingerprint(function.__module__))
    dispatcher = _jit(nogil=True, cache=True)(function)
    numba.config.CACHE_DIR = users_folder
    return dispatcher


def _signature_folder(function: Callable[..., Any], signature: Any) -> AbstractContextManager[Path]:
    """One for each signature, since two hosts that add to one index of Numba's can mix up its files."""
    key = _digest(f"{_fingerprint(function.__module__)}{function.__name__}{signature}")
    return entry(numba.config.CACHE_DIR, key, function.__name__)


@functools.cache
def _fingerprint(module: str) -> str:
    """Covers the modules that this one imports, since Numba's cache misses a change in another file."""
    path = Path(__file__).parents[2].joinpath(*module.split(".")).with_suffix(".py")
    source = path.read_text(encoding="utf-8")
    imported = [
        _fingerprint(name)
        for name in re.findall(r"^ *(?:from|import) (native_kernels\.[\w.]+)", source, re.M)
    ]
    cpu = numba.config.CPU_NAME or llvmlite.binding.get_host_cpu_name()
    machine = (cpu, CPU_FEATURES, platform.python_version(), numba.__version__, numba.config.BOUNDSCHECK)
    return _digest(repr((source, imported, machine)))


def _digest(text: str) -> str:
    return hashlib.sha256(text.encode()).hexdigest()[:20]
