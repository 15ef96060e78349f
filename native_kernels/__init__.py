"""Numba kernels: arrays in, arrays out. They check no bounds, so callers validate what they pass.

A module is imported when it is first named, as in `native_kernels.packing.pack`, so that a command
that runs no kernel never pays for importing Numba.
"""

import importlib
import threading
from typing import Any

_importing = threading.RLock()  # threads that enter Numba by different modules can deadlock


def __getattr__(name: str) -> Any:
    if name.startswith("_"):
        raise AttributeError(name)
    with _importing:
        return importlib.import_module(f"{__name__}.{name}")
