"""Numba kernels: arrays in, arrays out. They check no bounds, so callers validate what they pass.

A module is imported when it is first named, as in `native_kernels.packing.pack`, so that a command
that runs no kernel never pays for importing Numba.
"""

import importlib
import threading
import time
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from typing import Any

_importing = threading.RLock()  # threads that enter Numba by different modules can deadlock
_loading = threading.local()


def lazy_submodules(package: str) -> Callable[[str], Any]:
    """A package's `__getattr__` (PEP 562)."""

    def submodule(name: str) -> Any:
        if name.startswith("_"):
            raise AttributeError(name)
        with _importing, loading():
            return importlib.import_module(f"{package}.{name}")

    return submodule


__getattr__ = lazy_submodules(__name__)


def work_clock() -> float:
    """This thread's CPU seconds, less those for loading and compiling kernels, which a process does once."""
    return time.thread_time() - getattr(_loading, "seconds", 0.0)


@contextmanager
def loading() -> Iterator[None]:
    """Stops the `work_clock`."""
    stopped_at = work_clock()
    yield
    _loading.seconds = time.thread_time() - stopped_at
